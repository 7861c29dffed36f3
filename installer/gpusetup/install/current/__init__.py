"""A stack as it is now: its recipe, with what pip or uv has changed in it since."""
