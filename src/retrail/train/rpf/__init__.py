"""Robust Path Following (Kumar et al., 2018), with its learned baselines and ablations."""
