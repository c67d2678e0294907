"""Prompts for the bot token when `mynah` starts without one, and generates a database key."""

import re
import sys
from getpass import getpass

from bot.cli import console
from bot.cli.env_file import save_settings
from bot.errors import BadInputError
from bot.settings import ENV_FILE, Settings
from bot.storage.database import is_database_present
from bot.storage.keys import generate_key

_INSTRUCTIONS = """\
Mynah needs a bot token from Discord.

  1. Open https://discord.com/developers/applications and press New Application.
  2. On its Bot page, turn on Message Content Intent. Turn off Public Bot too, unless anyone
     may add your bot (first set Install Link to None, on the Installation page). Save.
  3. On the same page, press Reset Token and copy the token.
"""
_NONINTERACTIVE_INSTRUCTIONS = f"""\
{_INSTRUCTIONS}\
  4. Put DISCORD_TOKEN=your-token in {ENV_FILE} or the environment, and start Mynah again.
     To encrypt a new database, also set DATABASE_KEY to the output of `openssl rand -hex 32`.

`mynah generate` and `mynah name` work without a token."""

_NEW_KEY_NOTICE = (
    f"The database will be encrypted with a new DATABASE_KEY, which is in {ENV_FILE}."
    " Keep a copy of it elsewhere: without it, the database and its backups cannot be read."
)

_TOKEN_PATTERN = re.compile(r"[\w.-]+", re.ASCII)


def set_up_token() -> None:
    """Prompt for the token and save it. Without a terminal, raise an error with instructions."""
    if not (sys.stdin and sys.stdin.isatty() and sys.stderr.isatty()):
        raise BadInputError(_NONINTERACTIVE_INSTRUCTIONS)
    console.print_diagnostic(_INSTRUCTIONS)
    token = _prompt_for_token()
    settings = Settings.load()
    if settings.database_key is None and not is_database_present(settings.database_path):
        save_settings(DISCORD_TOKEN=token, DATABASE_KEY=generate_key())
        console.print_diagnostic(_NEW_KEY_NOTICE)
    else:
        save_settings(DISCORD_TOKEN=token)
    console.print_diagnostic(
        f"Saved in {ENV_FILE}. Mynah now starts, and shows the link that invites it."
    )


def _prompt_for_token() -> str:
    while True:
        try:
            # getpass discards pending input, so it must print the prompt itself.
            raw_input = getpass("Paste the token (it stays hidden): ", sys.stderr)
        except EOFError, KeyboardInterrupt:
            raise BadInputError(
                "\nNo token was saved. Run mynah again when you have one."
            ) from None
        token = raw_input.strip().strip("\"'")
        if token.isdecimal():
            console.print_diagnostic("That is the application's id. The token is on the Bot page.")
        elif _TOKEN_PATTERN.fullmatch(token):
            return token
        else:
            console.print_diagnostic(
                "A token has only letters, digits, dots and dashes. Copy it again."
            )
