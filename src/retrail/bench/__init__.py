"""Benchmarks: protocols, baselines and statistics."""
