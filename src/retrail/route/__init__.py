"""Teaching a route, finding oneself on it, and driving it either way."""
