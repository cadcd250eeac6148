"""The route benchmark."""
