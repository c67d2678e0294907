"""The Discord interface: slash commands, buttons and listeners that call the services.

discord.py publishes the docstring of a command or command group as its description, so those
docstrings are written for members and must match docs/commands.md.
"""
