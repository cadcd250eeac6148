"""A simulator that needs no OpenGL and no display."""
