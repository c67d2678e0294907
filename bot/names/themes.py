"""Theme name matching, and the bundled themes: one text file of canonical lines each."""

import re
from collections.abc import Sequence
from importlib.resources import files
lazy from difflib import get_close_matches

from bot.errors import BadInputError
from bot.names.definition import ThemeDefinition
from bot.names.normalization import normalize_name

_THEME_DIRECTORY = files("bot") / "data" / "themes"
_FILE_SUFFIX = ".txt"
# Limits on the theme list and on the quoted query in an error message.
_MAX_LISTED_THEMES = 60
_MAX_QUERY_LENGTH = 50

# A regular plural of a theme or of a synonym needs no entry.
_SYNONYMS = {
    "arabic": "arab arabian",
    "celtic": "celt gaelic irish scottish scots welsh",
    "demon": "demonic devil fiend infernal daemon",
    "dragon": "draconic drake wyrm wyvern",
    "dwarf": "dwarves dwarven dwarvish dwarfish",
    "elf": "elves elven elvish elfin elfish",
    "fairy": "faerie faery fae fey pixie sprite",
    "fantasy": "hero heroes",
    "french": "france frankish",
    "german": "germany germanic teutonic",
    "gnome": "gnomish",
    "goblin": "gremlin",
    "greek": "greece hellenic",
    "halfling": "hobbit",
    "human": "english medieval person people",
    "japanese": "japan samurai",
    "norse": "viking nordic scandinavian",
    "orc": "orcish ork orkish",
    "pet": "cat dog familiar",
    "planet": "world moon",
    "roman": "rome latin",
    "ship": "boat vessel starship spaceship",
    "slavic": "slav slavonic russian",
    "tavern": "inn pub bar alehouse",
    "town": "city village hamlet settlement",
}
_THEMES_BY_SYNONYM = {word: theme for theme, words in _SYNONYMS.items() for word in words.split()}


def list_bundled_themes() -> list[str]:
    filenames = (file.name for file in _THEME_DIRECTORY.iterdir())
    return sorted(
        name.removesuffix(_FILE_SUFFIX) for name in filenames if name.endswith(_FILE_SUFFIX)
    )


def load_bundled_lines(theme: str) -> list[str]:
    """Return the lines of the bundled `theme`. Raise BadInputError if there is no such theme."""
    file = _THEME_DIRECTORY / (match_theme(theme, list_bundled_themes()) + _FILE_SUFFIX)
    return list(map(str.strip, file.read_text("utf-8-sig").splitlines()))


def load_bundled_examples(theme: str) -> list[str]:
    """Return the examples of all sections of the bundled `theme`, as plain names."""
    return list(ThemeDefinition.from_lines(load_bundled_lines(theme)).iter_examples())


def normalize_theme_name(name: str) -> str:
    """Return the lowercase form in which the theme name `name` is stored and displayed."""
    return normalize_name(name)


def find_theme(query: str, available: Sequence[str]) -> str | None:
    """Return the item of `available` that `query` names in any case, as a plural or by a synonym.

    A closer match has priority, so a guild's own "elves" is not hidden by "elf".
    """
    if (name := normalize_theme_name(query)) in available:
        return name
    themes = {_to_lookup_key(theme): theme for theme in available}
    query_key = _to_lookup_key(query)
    spellings = (query_key, query_key.removesuffix("s"), re.sub("ies$", "y", query_key))
    keys = (*spellings, *map(_THEMES_BY_SYNONYM.get, spellings))
    return next((themes[key] for key in keys if key in themes), None)


def match_theme(query: str, available: Sequence[str]) -> str:
    """Return the result of `find_theme`. Raise BadInputError, with suggestions, if it is None."""
    if match := find_theme(query, available):
        return match
    themes = {_to_lookup_key(theme): theme for theme in available}
    query_key = _to_lookup_key(query)
    message = f'There is no theme called "{query[:_MAX_QUERY_LENGTH]}".'
    similar_keys = [key for key in themes if query_key and key.startswith(query_key)][:3]
    if not similar_keys:
        similar_keys = get_close_matches(query_key[:_MAX_QUERY_LENGTH], themes, cutoff=0.55)
    if similar_keys:
        suggestions = " or ".join(themes[key] for key in similar_keys)
        raise BadInputError(f"{message} Did you mean {suggestions}?")
    theme_list = ", ".join(list(themes.values())[:_MAX_LISTED_THEMES])
    raise BadInputError(f"{message} Try one of these: {theme_list}.")


def _to_lookup_key(name: str) -> str:
    # The stored form keeps "ß", which only casefold() equates with "SS".
    return normalize_theme_name(name).casefold()
