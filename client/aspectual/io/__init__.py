"""File input and output: streams, tables and atomic writes. Nothing here is about language."""
