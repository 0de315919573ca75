"""The commands that write candidate files: `extract`, `rank` and `export`."""
