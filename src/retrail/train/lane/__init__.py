"""Training a lane model from driving logs."""
