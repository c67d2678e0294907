"""Options that several commands share, and their parsers."""

import re
from collections.abc import Callable, Iterable
from enum import Enum
from pathlib import Path

import click

from bot import snowflakes
from bot.errors import BadInputError
lazy from bot.importers.records import list_name_hashes

type Decorator = Callable[[Callable[..., None]], Callable[..., None]]

_INTEGER_PATTERN = re.compile(r"\s*[-+]?\d+\s*")
# Longer input is not converted to an int, and is truncated in error messages.
_MAX_ID_TEXT_LENGTH = 24


def parse_discord_id(text: str, minimum: int = 1) -> int:
    if not (_INTEGER_PATTERN.fullmatch(text) and len(text) <= _MAX_ID_TEXT_LENGTH):
        excerpt = text[:_MAX_ID_TEXT_LENGTH] + ("..." if len(text) > _MAX_ID_TEXT_LENGTH else "")
        raise click.BadParameter(
            f"give the number from Discord's Copy ID, in Developer Mode, got {excerpt!r}."
        )
    discord_id = snowflakes.parse_id(int(text), minimum=minimum)
    if discord_id is None:
        raise click.BadParameter(
            f"an id is a number from {minimum} to {snowflakes.MAX_ID - 1}, got {int(text)}."
        )
    return discord_id


def parse_author_ids(text: str) -> tuple[int, ...]:
    """Parse a Discord user id, or an author's name in a file, which may have several hashes."""
    if _INTEGER_PATTERN.fullmatch(text):
        return (parse_discord_id(text, minimum=0),)
    if not text:
        raise click.BadParameter("give a member's id, or an author's name in a file, got ''.")
    return list_name_hashes(text)


def _parse_encoding(name: str) -> str:
    try:
        "".encode(name)
    except LookupError, ValueError:
        raise click.BadParameter(f"give a text encoding such as cp1252, got {name!r}.") from None
    return name


def require_at_most_one(
    first_name: str, first_value: object, second_name: str, second_value: object
) -> None:
    if first_value is not None and second_value is not None:
        raise BadInputError(f"Give either {first_name} or {second_name}, not both.")


def make_id_option(flag: str, help_text: str) -> Decorator:
    """Return an id option. The flag `--guild` is passed as the parameter `guild_id`, and so on."""
    parameter_name = f"{flag.removeprefix('--')}_id"
    return click.option(flag, parameter_name, type=parse_discord_id, metavar="ID", help=help_text)


def make_user_option(help_text: str) -> Decorator:
    return click.option(
        "--user", "author_ids", type=parse_author_ids, metavar="ID|NAME", help=help_text
    )


def make_integer_option(flag: str, help_text: str, default: int | None = None) -> Decorator:
    return click.option(flag, type=int, metavar="N", default=default, help=help_text)


def make_choice_option[E: Enum](
    flag: str, choices: Iterable[E], help_text: str, default: E | None = None
) -> Decorator:
    choice_type = click.Choice(choices, case_sensitive=False)
    return click.option(flag, type=choice_type, default=default, help=help_text)


channel_option = make_id_option("--channel", "A stored channel or thread.")
random_seed_option = make_integer_option("--random-seed", "The same number gives the same result.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
input_path_type = click.Path(readable=False, allow_dash=True, path_type=Path)
input_paths_option = click.option(
    "--from",
    "input_paths",
    type=input_path_type,
    multiple=True,
    metavar="FILE",
    help="Learn from this file (- is standard input), and store nothing. May be repeated.",
)
encoding_option = click.option(
    "--encoding",
    type=_parse_encoding,
    metavar="NAME",
    help="The files' text encoding, such as cp1252. The default is UTF-8.",
)
