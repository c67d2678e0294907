"""Entry point for `python -m bot`, which is equivalent to `mynah`."""

from bot.cli import main

main()
