"""A reader for each format. It cuts a stream into chunks, and defers slow work to their loaders."""
