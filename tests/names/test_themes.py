import subprocess
import sys

import pytest

from bot.errors import BadInputError
from bot.names.normalization import is_name
from bot.names.themes import (
    list_bundled_themes,
    load_bundled_examples,
    match_theme,
    normalize_theme_name,
)


def test_documented_themes_are_bundled():
    expected = {"fantasy", "elf", "dwarf", "orc", "dragon", "norse", "greek", "town", "tavern"}
    assert expected <= set(list_bundled_themes())
    assert len(list_bundled_themes()) >= 25


@pytest.mark.parametrize("theme", list_bundled_themes())
def test_theme_has_250_distinct_examples(theme):
    examples = load_bundled_examples(theme)
    assert len({example.lower() for example in examples}) == len(examples) >= 250
    assert all(map(is_name, examples))


def test_theme_matching_ignores_case():
    assert match_theme(" PIRATES ", ["elf", "Pirates"]) == "Pirates"
    assert match_theme("STRASSE", ["elf", "straße"]) == "straße"


def test_theme_matches_the_input_that_it_was_stored_from():
    query = " Kit’s  Straße "
    assert normalize_theme_name(query) == "kit's straße"
    assert match_theme(query, ["elf", "kit's straße"]) == "kit's straße"


@pytest.mark.parametrize(
    ("query", "hint"),
    [("dwarfe", "mean dwarf"), ("fan", "mean fantasy"), ("zzz", "elf, fairy"), ("../x", "elf")],
)
def test_unknown_theme_error_has_suggestions(query, hint):
    with pytest.raises(BadInputError, match=hint):
        load_bundled_examples(query)


def test_generator_loads_without_numpy():
    script = "import sys, bot.names.themes, bot.names.generator; print('numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        *[("Elves", "elf"), ("dwarves", "dwarf"), ("orcs", "orc"), ("fairies", "fairy")],
        *[("city", "town"), ("cities", "town"), ("inns", "tavern"), ("viking", "norse")],
    ],
)
def test_plural_or_synonym_finds_its_theme(query, expected):
    assert match_theme(query, list_bundled_themes()) == expected


def test_exact_name_has_priority():
    assert match_theme("elves", ["elf", "elves"]) == "elves"
    assert match_theme("strasse", ["strasse", "straße"]) == "strasse"
