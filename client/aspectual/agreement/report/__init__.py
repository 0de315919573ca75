"""An analysis as tables, as a methods paragraph, and as an HTML page."""
