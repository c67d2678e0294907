"""Application logic in terms of ids and strings, shared by the cogs and the command line."""
