"""Anchor forms, sentences and words in English text. The client and the server both use it."""
