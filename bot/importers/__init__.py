"""Parsers for imported files: chat exports, training files, chat logs and books."""
