"""What every skill shares: frames, cameras, commands, geometry, errors and model files."""
