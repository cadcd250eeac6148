"""The three stages of learning to fly, and their baselines."""
