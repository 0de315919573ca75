"""Scripts that make the committed weights."""
