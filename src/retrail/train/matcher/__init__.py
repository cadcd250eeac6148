"""The route matcher: its network, its rendered data, its losses and its export."""
