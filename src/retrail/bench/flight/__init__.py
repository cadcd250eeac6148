"""The flight benchmark."""
