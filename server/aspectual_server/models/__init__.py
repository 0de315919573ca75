"""What the parser and the ranker share: the encoder, its runtimes, and the model cache."""
