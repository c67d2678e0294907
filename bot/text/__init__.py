"""Text cleaning, tokenization and output sanitization. Performs no I/O."""
