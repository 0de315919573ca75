"""Distillation of the encoder into the early exits."""
