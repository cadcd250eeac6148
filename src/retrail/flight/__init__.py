"""The flight skill: a controller that knows only gates, shown an imagined gate wherever the way is free."""
