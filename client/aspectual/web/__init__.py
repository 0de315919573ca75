"""The HTTP server and application shared by studies and the concordance."""
