"""Writes sheets for a blind rater of names, and scores the answers. From the repository's root:

python -m benchmarks.name_rating sheets SHEET_DIRECTORY KEY_FILE
python -m benchmarks.name_rating score SHEET_DIRECTORY KEY_FILE
"""

import json
import random
import re
from collections import defaultdict
from pathlib import Path

import click

from benchmarks.names import (
    generate_baseline_names,
    generate_theme_names,
    list_examples,
    list_theme_kinds,
    load_model,
)
from bot.names.request import choose_random_seed
from bot.names.themes import list_bundled_themes

app = click.Group()

NAMES_PER_THEME = 24
CONTROLS_PER_THEME = 4
# The options for a theme come from the first group that has it.
RELATED_THEMES = [
    ("fantasy", "elf", "human", "celtic"),
    ("halfling", "gnome", "human", "dwarf"),
    ("orc", "goblin", "demon", "dragon"),
    ("norse", "german", "dwarf", "slavic"),
    ("greek", "roman", "french", "arabic"),
    ("japanese", "arabic", "slavic", "elf"),
    ("fairy", "pet", "halfling", "gnome"),
    ("town", "tavern", "ship", "planet"),
]
INSTRUCTIONS = {
    "usable": """\
Each line gives a theme, a kind of name (given name, full name, surname or place) and a name. Would
a game master or writer who asked for an invented name of that theme and kind use this one as it
stands? Answer y if it can be read aloud at first sight, suits the theme and is not embarrassing;
otherwise n. Judge each name alone. An answer is y or n, as in "17 y".""",
    "gender": """\
Each line gives a theme and the name of a person. Is that person female or male? Guess if unsure.
An answer is female or male, as in "17 female".""",
    "themes": """\
Each line is five names from one theme, followed by four options. Pick the theme.
An answer is one of the options, as in "17 norse".""",
}


def build_usable_items():
    """Yield (question, expected answer, labels to report it under), as the other builders do."""
    for theme in list_bundled_themes():
        kinds = load_model(theme).definition.kinds
        for kind in kinds:
            count = NAMES_PER_THEME // len(kinds)
            for name in generate_theme_names(theme, count, choose_random_seed(), kind=kind):
                yield f"[{theme}, {kind}] {name}", "y", ["mynah", f"theme {theme}", f"kind {kind}"]
        listed_kinds = [kind for kind in kinds if list_examples(theme, kind)]
        for kind in random.choices(listed_kinds, k=CONTROLS_PER_THEME):
            example = random.choice(list_examples(theme, kind))
            [baseline_name] = generate_baseline_names(theme, kind, 1)
            yield f"[{theme}, {kind}] {example}", "y", ["list"]
            yield f"[{theme}, {kind}] {baseline_name}", "y", ["markovname"]


def build_gender_items():
    for theme in list_bundled_themes():
        for gender in load_model(theme).definition.genders:
            for name in generate_theme_names(theme, 6, choose_random_seed(), gender=gender):
                yield f"[{theme}] {name}", gender, ["mynah", f"theme {theme}"]


def build_theme_items():
    for theme, kind in list_theme_kinds():
        options = next(group for group in RELATED_THEMES if theme in group)
        names = generate_theme_names(theme, 5, choose_random_seed(), kind=kind)
        question = f"({kind}) {', '.join(names)}   [{' / '.join(sorted(options))}]"
        yield question, theme, ["mynah", f"kind {kind}"]


@app.command()
@click.argument("directory", type=Path)
@click.argument("key_file", type=Path)
@click.option("--seed", default=0)
def sheets(directory, key_file, seed):
    """Write usable.txt, gender.txt and themes.txt, and their key. Names are not curated."""
    random.seed(seed)
    key = {
        "usable": list(build_usable_items()),
        "gender": list(build_gender_items()),
        "themes": list(build_theme_items()),
    }
    directory.mkdir(parents=True, exist_ok=True)
    for sheet, items in key.items():
        random.shuffle(items)
        header = (
            f"{INSTRUCTIONS[sheet]}\nWrite {sheet}.answers.txt beside this file, with one line for"
            f" each of the {len(items)} items: its number and the answer.\n"
        )
        questions = (f"{number}. {item[0]}" for number, item in enumerate(items, 1))
        (directory / f"{sheet}.txt").write_text("\n".join([header, *questions, ""]))
    key_file.write_text(json.dumps(key))


def read_answers(path, count):
    answers = dict(re.findall(r"(?m)^\W*(\d+)\W+(\w+)", path.read_text().lower()))
    if missing := [number for number in range(1, count + 1) if str(number) not in answers]:
        raise click.BadParameter(f"{path} has no answer for {missing}")
    return [answers[str(number)] for number in range(1, count + 1)]


@app.command()
@click.argument("directory", type=Path)
@click.argument("key_file", type=Path)
def score(directory, key_file):
    """Score the answers to each sheet, and list Mynah's items that failed."""
    for sheet, items in json.loads(key_file.read_text()).items():
        answers = read_answers(directory / f"{sheet}.answers.txt", len(items))
        results_by_label, failures = defaultdict(list), []
        for (question, expected, labels), answer in zip(items, answers, strict=True):
            for label in labels:
                results_by_label[label].append(answer == expected)
            if answer != expected and "mynah" in labels:
                failures.append(f"{question}: {answer}, not {expected}")
        for label, results in sorted(results_by_label.items()):
            share = sum(results) / len(results)
            print(f"{sheet}, {label}: {sum(results)}/{len(results)} = {share:.1%}")
        print(*sorted(failures), sep="\n")


if __name__ == "__main__":
    app()
