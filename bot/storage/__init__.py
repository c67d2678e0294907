"""The SQLite database, which holds all persistent state. All SQL is in this package.

A function that takes a `Connection` runs in the caller's transaction, if there is one.
"""
