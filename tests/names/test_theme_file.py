import json

import pytest

from bot.errors import BadInputError
from bot.names.definition import ThemeDefinition
from bot.names.theme_file import read_theme_file
from bot.names.themes import list_bundled_themes, load_bundled_lines

FEMALE = ["Ada", "Ber+ta", "Cora", "Dagna", "Elsa", "Frida", "Gerda", "Hilda", "Inga", "Jorun"]
MALE = ["Arn", "Borin", "Dain", "Egil", "Finn", "Gorm", "Hakon", "Ivar", "Ketil", "Leif"]
SECTIONS = {
    "female": FEMALE,
    "male": MALE,
    "full": ["{given} the {epithet}"],
    "epithet": ["Bold", "Far-Travelled"],
}
TEXT = "\n".join(ThemeDefinition(SECTIONS).to_lines()) + "\n"


def read_sections(text):
    return read_theme_file(text.encode(), "folk.txt").sections


VARIANTS = {
    "canonical": TEXT,
    "bom and crlf": "\ufeff" + TEXT.replace("\n", "\r\n"),
    "title and comments": "Hill folk\n# Version 2\n\n" + TEXT.replace("[male]", "[male] # men"),
    "synonyms": TEXT.replace("[female]", "[ Women ]").replace("[male]", "## [Male names]:"),
    "placeholder case": TEXT.replace("{given}", "{ First name }"),
    "spreadsheet": "".join(f'"{line}";;\n' for line in TEXT.splitlines()),
    "commas": TEXT.replace("\n".join(MALE), ", ".join(MALE)).replace("Bold\n", "Bold, "),
    "spaced joint": TEXT.replace("+", " + "),
    "repeated heading": TEXT.replace("Gorm\n", "[male]\nGorm\n"),
}


@pytest.mark.parametrize("text", VARIANTS.values(), ids=VARIANTS)
def test_every_variant_gives_the_same_sections(text):
    assert read_sections(text) == SECTIONS


@pytest.mark.parametrize("theme", list_bundled_themes())
def test_bundled_theme_is_a_valid_upload(theme):
    lines = load_bundled_lines(theme)
    assert read_sections("\n".join(lines)) == ThemeDefinition.from_lines(lines).sections


def test_names_above_the_first_heading_are_given_names_and_full_names_have_a_default():
    sections = read_sections("\n".join([*FEMALE, "[Last names]", *MALE]))
    assert sections == {"given": FEMALE, "surname": MALE, "full": ["{given} {surname}"]}


def test_json_keys_are_sections():
    text = json.dumps({"tags": ["old"], "femaleNames": FEMALE, "men": MALE})
    assert read_sections(text) == {"female": FEMALE, "male": MALE}


@pytest.mark.parametrize(
    ("old", "new", "expected_error"),
    [
        ("[male]", "[mael]", r"section \[mael\], which no pattern uses. .* female, male, given"),
        ("Gorm\n", "", r"section \[male\], has too few examples: 9"),
        ("{epithet}", "{title}", r"uses \{title\}, but there is no such section"),
        ("{epithet}", "{epithet", r'invalid pattern "\{given\} the \{epithet"'),
        (" the ", " @everyone ", "invalid pattern"),
        ("{epithet}", "{epithet} {full}", r"uses \{full\}, which has patterns itself"),
        ("Gorm\n", "Gorm\n{male}son\n", "has patterns itself"),
        ("Bold", "{male}", "is a word list"),
        ("Bold\nFar-Travelled", "", "has no words"),
        ("{epithet}", "{epithet}" * 4, "5 placeholders"),
        ("[full]\n", "[full]\n" + "{male}\n" * 20, "21 patterns"),
        ("[full]", "".join(f"[a{index}]\n" for index in range(30)) + "[full]", "34 sections"),
    ],
    ids=range(12),
)
def test_invalid_theme_is_rejected_with_its_cause(old, new, expected_error):
    with pytest.raises(BadInputError, match=f"folk.txt.*{expected_error}"):
        read_sections(TEXT.replace(old, new))
