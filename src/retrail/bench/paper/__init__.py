"""The experiments of Kumar et al., "Visual Memory for Robust Path Following" (2018)."""
