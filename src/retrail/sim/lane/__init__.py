"""Generated lane tracks, a human-like demonstrator, and scored laps."""
