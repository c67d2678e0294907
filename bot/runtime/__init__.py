"""The bot process: the Discord client, login, logging, startup, shutdown and diagnostics."""
