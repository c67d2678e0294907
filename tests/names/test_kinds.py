"""Kinds, genders, patterns, variety within a draw, and Again's seeds."""

import re
from itertools import product

import pytest

from bot.errors import BadInputError, NoResultError
from bot.names.definition import PLACEHOLDER, ThemeDefinition
from bot.names.generator import generate_names, generate_other_names
from bot.names.model import ThemeModel
from bot.names.profanity import is_profane
from bot.names.request import Gender, Kind, NameRequest
from bot.names.themes import list_bundled_themes, load_bundled_examples, load_bundled_lines
from tests.names.helpers import generate_themed_names, load_model

PEOPLES = [
    *("fantasy", "elf", "dwarf", "orc", "norse", "greek", "roman", "japanese"),
    *("human", "halfling", "gnome", "german", "french", "slavic", "celtic", "arabic"),
]
THEME_KINDS = [
    (theme, kind)
    for theme in list_bundled_themes()
    for kind in ThemeDefinition.from_lines(load_bundled_lines(theme)).kinds
]


@pytest.mark.parametrize("theme", PEOPLES)
def test_people_has_every_kind_and_both_genders(theme):
    assert load_model(theme).definition.kinds == list(Kind)
    for kind, gender in product((Kind.GIVEN, Kind.FULL, Kind.SURNAME), Gender):
        assert len(generate_themed_names(theme, kind=kind, gender=gender)) == 5


@pytest.mark.parametrize(("theme", "kind"), THEME_KINDS)
def test_thousand_names_are_new_distinct_and_well_formed(theme, kind):
    names = generate_themed_names(theme, kind=kind, count=1000)
    assert len(set(names) - set(load_bundled_examples(theme))) == 1000
    for name in names:
        assert re.fullmatch(r"(Mac|O')?[A-Z][a-z]+([ '-](Mac)?[A-Za-z][a-z]*)*", name)
        assert not re.search(r"(?i)(.)\1\1|[^aeiouy '-]{5}", name)
        assert not is_profane(name)


@pytest.mark.parametrize(("theme", "kind"), THEME_KINDS)
def test_no_two_of_ten_names_share_an_ending(theme, kind):
    for random_seed in range(3):
        names = generate_themed_names(theme, kind=kind, count=10, random_seed=random_seed)
        # Every Norse patronymic has one of two endings, so the father's name is compared.
        stems = [
            re.sub("(sson|sdottir)$", "", name) if theme == "norse" else name for name in names
        ]
        assert len({stem[-4:] for stem in stems}) >= (7 if stems != names else 10)


def test_short_suffix_leaves_the_endings_varied():
    names = generate_themed_names("fantasy", ends_with="a", count=10)
    assert len({name[-4:] for name in names}) == 10


@pytest.mark.parametrize(
    ("theme", "kind", "gender", "pattern"),
    [
        ("norse", Kind.SURNAME, Gender.FEMALE, r"\w+sdottir"),
        ("norse", Kind.SURNAME, Gender.MALE, r"\w+sson"),
        ("roman", Kind.FULL, Gender.FEMALE, r"\w+a \w+a"),
        ("roman", Kind.FULL, Gender.MALE, r"\w+us \w+us \w+s"),
        ("arabic", Kind.FULL, Gender.FEMALE, r"\w+( bint \w+)?( al-\w+)?"),
        ("slavic", Kind.FULL, Gender.MALE, r"\w+( \w+ovich)? \w+[^a]"),
        ("japanese", Kind.FULL, Gender.FEMALE, r"\w+ \w+(ko|mi|ka|no|yo|na|ne|ri|hime)"),
        ("tavern", None, Gender.ANY, r"The [A-Z]\w+( and)? [A-Z]\w+"),
    ],
)
def test_names_follow_the_form_of_their_culture(theme, kind, gender, pattern):
    names = generate_themed_names(theme, kind=kind, gender=gender, count=30)
    assert [name for name in names if not re.fullmatch(pattern, name)] == []


def test_all_parts_of_a_full_name_have_one_gender():
    theme = ThemeModel(
        [
            "[female]",
            "Ka+la",
            "Mi+ra",
            "Lu+na",
            "[male]",
            "Bo+rek",
            "Du+mak",
            "Gi+nok",
            "[full]",
            "{given} {surname}",
            "[female surname]",
            "{male}ova",
            "[male surname]",
            "{male}ov",
        ]
    )
    names = generate_names([theme], NameRequest(kind=Kind.FULL, count=12, random_seed=1))
    assert {tuple(word[-1] for word in name.split()) for name in names} == {("a", "a"), ("k", "v")}


@pytest.mark.parametrize(
    ("theme", "options", "pattern"),
    [
        ("dwarf", {"seed": "Th", "ends_with": "er"}, r"Th.* .*er"),
        ("dwarf", {"ends_with": " Oakenkeg"}, r"\w+ (of )?Oakenkeg"),
        ("halfling", {"seed": "Anna "}, r"Anna \w+"),
        ("halfling", {"seed": "Anna B"}, r"Anna B\w+"),
        ("halfling", {"seed": "Old ", "ends_with": " Junior"}, r"Old \w+ \w+ Junior"),
        ("norse", {"ends_with": "rsson"}, r"\w+ \w+rsson"),
        ("roman", {"seed": "Mar", "gender": Gender.MALE}, r"Marcus \w+ \w+"),
        ("french", {"min_length": 12, "max_length": 14}, r".{12,14}"),
    ],
)
def test_options_apply_to_the_whole_full_name(theme, options, pattern):
    names = generate_themed_names(theme, kind=Kind.FULL, count=10, **options)
    assert len(names) == 10
    assert [name for name in names if not re.fullmatch(pattern, name)] == []


def test_seed_can_start_the_word_after_an_article():
    assert all(name.startswith("Golden ") for name in generate_themed_names("tavern", seed="Gol"))


def test_obscenity_across_the_joint_is_rejected():
    theme = ThemeModel(["[full]", "{a} {b}", "[a]", "Anash", "[b]", "Itor", "Olom"])
    assert generate_names([theme], NameRequest()) == ["Anash Olom"]


def test_exclusion_applies_to_the_whole_full_name():
    request = NameRequest(kind=Kind.FULL, count=20, random_seed=1)
    names = generate_names([load_model("elf")], request, exclude=[lambda name: " of " in name])
    assert [len(name.split()) for name in names] == [2] * 20


def test_blend_theme_without_the_kind_uses_its_own_examples():
    request = NameRequest(kind=Kind.SURNAME, random_seed=1)
    blended_names = generate_names([load_model("german"), load_model("town")], request)
    assert blended_names != generate_names([load_model("german")], request)


@pytest.mark.parametrize(
    ("theme", "options", "expected_error"),
    [
        ("town", {"kind": Kind.SURNAME}, "no kind surname. It has: place."),
        ("demon", {"kind": Kind.PLACE}, "It has: given, full."),
        ("dragon", {"gender": Gender.MALE}, "no gender male. It has: any."),
        ("elf", {"kind": Kind.PLACE, "gender": Gender.MALE}, "Leave gender out"),
    ],
)
def test_missing_kind_or_gender_lists_the_available_ones(theme, options, expected_error):
    with pytest.raises(BadInputError, match=expected_error):
        generate_themed_names(theme, **options)


@pytest.mark.parametrize("options", [{"count": 20}, {"seed": "Thor", "max_length": 7, "count": 8}])
def test_other_names_are_new_and_reproducible(options):
    shown_names, random_seed = generate_themed_names("dwarf", **options), 1
    for _ in range(6):
        request = NameRequest(random_seed=random_seed, **options)
        names, random_seed = generate_other_names([load_model("dwarf")], request, shown_names)
        assert set(names).isdisjoint(shown_names)
        assert names == generate_themed_names("dwarf", random_seed=random_seed, **options)
        shown_names = names


def test_negative_seed_selects_a_page():
    names = generate_themed_names("elf", random_seed=12, count=20)
    assert generate_themed_names("elf", random_seed=-123) == names[15:]


def test_no_other_names_is_an_error():
    request = NameRequest("Zumb", "mbek", max_length=6, random_seed=1)
    with pytest.raises(NoResultError, match="no other names"):
        generate_other_names([load_model("dwarf")], request, ["Zumbek"])


def test_rejections_are_bounded_across_nested_patterns():
    lines = [*load_bundled_lines("norse"), "[full]", *["{surname} {surname} {surname}"] * 15]
    rejected_names = []

    def reject_full_name(name):
        rejected_names.append(name)
        return " " in name

    with pytest.raises(NoResultError):
        generate_names([ThemeModel(lines)], NameRequest(kind=Kind.FULL), exclude=[reject_full_name])
    assert 0 < len(rejected_names) < 4200


@pytest.mark.parametrize("theme", list_bundled_themes())
def test_no_bundled_pattern_is_always_rejected(theme):
    definition = load_model(theme).definition
    patterns = [*definition.get_patterns(section) for section in definition.sections]
    assert [pattern for pattern in patterns if is_profane(PLACEHOLDER.sub("e", pattern))] == []
