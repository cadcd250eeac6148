"""Lane following, cloned from a few minutes of driving."""
