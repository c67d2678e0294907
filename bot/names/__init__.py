"""Generates names from a list of examples. Uses neither the database nor Discord."""
