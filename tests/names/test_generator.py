import os
import random
import re
import subprocess
import sys
from itertools import islice, product

import pytest

from bot.errors import BadInputError, NoResultError
from bot.names.generator import generate_names
from bot.names.model import ThemeModel
from bot.names.request import NameRequest
from bot.names.segmentation import split_names
from bot.names.themes import load_bundled_examples
from tests.names.helpers import generate_themed_names, load_model

RUSSIAN = [
    "Владимир",
    "Владислав",
    "Святослав",
    "Святополк",
    "Ярослав",
    "Ярополк",
    "Радомир",
    "Радослав",
    "Мирослав",
    "Борислав",
    "Добромир",
    "Доброгнева",
    "Всеволод",
    "Всеслав",
    "Изяслав",
    "Любомир",
    "Станислав",
]


def sample_constraints(count):
    rng = random.Random(1)
    choices = [
        ["fantasy", "elf", "dwarf", "town", "greek"],
        ["", "a", "TH", "Mor", "Zy", "Q"],
        ["", "a", "IN", "wyn", "os"],
        [6, 7, 8],
    ]
    return [tuple(map(rng.choice, choices)) for _ in range(count)]


@pytest.mark.parametrize(("theme", "seed", "suffix", "min_length"), sample_constraints(60))
def test_combined_constraints_are_all_satisfied(theme, seed, suffix, min_length):
    names = generate_themed_names(
        theme, seed=seed, ends_with=suffix, min_length=min_length, max_length=min_length + 3
    )
    assert len(names) == 5
    for name in map(str.lower, names):
        assert name.startswith(seed.lower())
        assert name.endswith(suffix.lower())
        assert min_length <= len(name) <= min_length + 3


@pytest.mark.parametrize(
    "options", [{"max_length": 3}, {"min_length": 14}, {"seed": "Bartholomew"}]
)
def test_default_lengths_adapt_to_the_request(options):
    assert len(generate_themed_names("fantasy", **options)) == 5


def test_prefix_and_suffix_can_overlap():
    assert generate_themed_names("dwarf", seed="Zumb", ends_with="mbek", max_length=6) == ["Zumbek"]


def test_leading_hyphen_in_suffix_is_ignored():
    assert generate_themed_names("elf", ends_with="-iel") == generate_themed_names(
        "elf", ends_with="iel"
    )


@pytest.mark.parametrize("theme", ["town", "elf", "ship"])
@pytest.mark.parametrize(
    ("options", "pattern"),
    [
        ({"seed": "New "}, r"New [A-Z].{2,}"),
        ({"seed": "St "}, r"St [A-Z].{2,}"),
        ({"ends_with": " bay"}, r".{3,} Bay"),
        ({"seed": " north  ", "ends_with": " Bay "}, r"North [A-Z].{2,} Bay"),
    ],
)
def test_space_makes_an_affix_a_whole_word(theme, options, pattern):
    names = generate_themed_names(theme, count=20, **options)
    assert len(names) == 20
    assert all(re.fullmatch(pattern, name) for name in names)


def test_space_not_adjacent_to_a_letter_is_ignored():
    assert generate_themed_names("elf", seed=" ", ends_with=" -iel") == generate_themed_names(
        "elf", ends_with="iel"
    )


def test_repetition_in_prefix_is_allowed():
    assert all(name.startswith("Coco") for name in generate_themed_names("pet", seed="Coco"))


@pytest.mark.parametrize(
    ("options", "hint"),
    [
        ({"seed": "Qxz"}, "Please change seed."),
        ({"seed": "Ж", "ends_with": "in"}, "Please change seed."),
        ({"seed": "Fuck"}, "Please change seed."),
        ({"seed": "Th", "ends_with": "qqq"}, "Please change ends_with."),
        ({"seed": "Qxz", "ends_with": "qqq"}, "change seed and change ends_with."),
        ({"min_length": 39}, "Please lower min_length."),
        ({"min_length": 9, "max_length": 4}, "Lower min_length or raise max_length."),
        ({"seed": "Thor", "ends_with": "grim", "max_length": 7}, "shorten seed or ends_with."),
    ],
)
def test_unsatisfiable_request_names_the_options_to_relax(options, hint):
    with pytest.raises(NoResultError, match=re.escape(hint)):
        generate_themed_names("dwarf", **options)


@pytest.mark.parametrize(
    "options",
    [
        {"count": 0},
        {"count": 10_001},
        {"min_length": 1},
        {"min_length": 41},
        {"max_length": 1},
        {"max_length": 41},
        {"seed": "@all"},
        {"seed": "a" * 41},
        {"ends_with": "42"},
    ],
)
def test_error_names_the_invalid_option(options):
    with pytest.raises(BadInputError, match=next(iter(options))):
        NameRequest(**options)


def test_exhausted_search_returns_fewer_names_without_duplicates():
    names = generate_themed_names("dwarf", seed="Thor", max_length=6, count=10_000)
    assert 0 < len(names) == len(set(names)) < 1000


def test_seeded_output_is_independent_of_process_and_example_order():
    request = NameRequest("Zy", "wyn", count=40, random_seed=7)
    script = (
        "from bot.names import generator as g, themes as t;"
        "from bot.names.request import NameRequest;"
        "model = g.ThemeModel(t.load_bundled_examples('dragon')[::-1]);"
        "print(g.generate_names([model], NameRequest('Zy', 'wyn', count=40, random_seed=7)))"
    )
    environment = os.environ | {"PYTHONHASHSEED": "123"}
    output = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    assert output.strip() == str(generate_names([load_model("dragon")], request))


def test_unseeded_output_differs_between_calls():
    assert generate_themed_names("elf", random_seed=None) != generate_themed_names(
        "elf", random_seed=None
    )


def test_blend_takes_a_part_from_each_theme():
    names = generate_names(
        [
            ThemeModel(["Bala" + end for end in ("mo", "lo", "mula")] + ["Lumabo", "Mobalu"]),
            ThemeModel(["Kirise", "Kirite", "Setiki", "Tesire", "Rekesi"]),
        ],
        NameRequest(count=6, random_seed=1),
    )
    assert all(set(name.lower()) & set("blm") and set(name.lower()) & set("krst") for name in names)
    assert {name[0] in "BLM" for name in names} == {True, False}


def test_blend_excludes_examples_of_both_themes():
    names = generate_names(
        [load_model("norse"), load_model("dwarf")], NameRequest(count=2000, random_seed=1)
    )
    assert set(names).isdisjoint(load_bundled_examples("norse") + load_bundled_examples("dwarf"))


def test_exclude_predicates_reject_names():
    request = NameRequest(count=50, random_seed=1)
    names = generate_names(
        [load_model("elf")], request, exclude=[lambda name: "th" in name.lower()]
    )
    assert len(names) == 50
    assert not any("th" in name.lower() for name in names)
    with pytest.raises(NoResultError):
        generate_names(
            [load_model("elf")], request, exclude=[lambda name: False, lambda name: True]
        )


@pytest.mark.parametrize("examples", [[], ["a"], ["Bob"], ["123", "<:wave:1>", "😀", ""]])
def test_too_few_valid_examples_raise_an_error(examples):
    with pytest.raises(NoResultError, match="too few"):
        generate_names([ThemeModel(examples)], NameRequest())


def test_near_duplicates_are_the_final_fallback():
    examples = ["Mala", "Malo", "Tala"]
    assert "Talo" in generate_names([ThemeModel(examples)], NameRequest(max_length=4))


def test_alphabets_are_not_mixed_within_a_name():
    mixed_model = ThemeModel(RUSSIAN + load_bundled_examples("fantasy")[::15])
    names = generate_names([mixed_model], NameRequest(count=60, random_seed=1))
    assert all(re.fullmatch("[A-Z][a-z]+|[А-Я][а-я]+", name) for name in names)
    assert {name.isascii() for name in names} == {True, False}


@pytest.mark.parametrize(
    "examples",
    [
        "さくらこ さくらみ はなこ はなえ ゆきこ ゆきみ あきこ あきな なつみ なつえ",
        "रामदास रामलाल हरिदास हरिराम देवदास देवराज शिवराज शिवलाल",
    ],
)
def test_scripts_without_vowel_letters_make_names(examples):
    names = generate_names([ThemeModel(examples.split())], NameRequest(count=3, random_seed=1))
    assert len(names) == 3
    assert set("".join(names)) <= set(examples)
    assert set(names).isdisjoint(examples.split())


def test_no_example_of_a_large_vocabulary_is_generated():
    syllables = [c + v for c, v in product("bdlmr", "aeiou")]
    words = set(map("".join, islice(product(syllables, repeat=3), 0, None, 2)))
    names = generate_names([ThemeModel(words)], NameRequest(count=200, random_seed=1))
    assert len(names) == 200
    assert words.isdisjoint(map(str.lower, names))


def test_names_are_split_at_shared_parts():
    parts = list(product(["ash", "bramble", "stone"], ["ford", "wick", "minster"]))
    assert split_names([head + tail for head, tail in parts]) == parts


def test_kana_of_one_sound_are_not_split():
    assert split_names(["キャット", "シャーク", "ラーメン"]) == [("シャー", "ク"), ("ラー", "メン")]
