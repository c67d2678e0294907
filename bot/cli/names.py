"""The `name` command. Its docstring is the --help text."""

import sys
from pathlib import Path

import click

from bot.cli import console, options
from bot.errors import BadInputError
from bot.names.normalization import MAX_NAME_LENGTH
from bot.names.request import (
    MAX_COUNT,
    MIN_NAME_LENGTH,
    Gender,
    Kind,
    NameRequest,
    choose_random_seed,
)
lazy from bot.cli.inputs import is_stdin_redirected, open_input
lazy from bot.names.definition import ThemeDefinition
lazy from bot.names.generator import NamePredicate, generate_names
lazy from bot.names.model import ThemeModel
lazy from bot.names.themes import list_bundled_themes, load_bundled_lines
lazy from bot.services.name_files import read_name_source

DEFAULT_THEME = "fantasy"

_NAME_LENGTH_RANGE = f"from {MIN_NAME_LENGTH} to {MAX_NAME_LENGTH}"


def _complete_theme(context: click.Context, parameter: click.Parameter, text: str) -> list[str]:
    return [theme for theme in list_bundled_themes() if theme.startswith(text.lower())]


@click.command("name")
@click.argument("theme", required=False, shell_complete=_complete_theme)
@options.input_paths_option
@options.encoding_option
@options.make_choice_option("--kind", Kind, "Which names. The default is given, if there are any.")
@options.make_choice_option("--gender", Gender, "Whose names. The default is any.", Gender.ANY)
@click.option("--seed", default="", help="The opening letters.")
@click.option("--ends-with", default="", help="The last letters.")
@options.make_integer_option(
    "--count", f"How many, up to {MAX_COUNT:,}. The default is 5.", default=5
)
@options.make_integer_option("--min-length", f"The shortest, {_NAME_LENGTH_RANGE}.")
@options.make_integer_option("--max-length", f"The longest, {_NAME_LENGTH_RANGE}.")
@click.option("--blend", metavar="THEME", help="A theme to mix in.", shell_complete=_complete_theme)
@options.random_seed_option
@options.json_option
@click.option("--list", "list_themes", is_flag=True, help="List the bundled themes instead.")
def print_names(
    theme: str | None,
    input_paths: tuple[Path, ...],
    encoding: str | None,
    kind: Kind | None,
    gender: Gender,
    seed: str,
    ends_with: str,
    count: int,
    min_length: int | None,
    max_length: int | None,
    blend: str | None,
    random_seed: int | None,
    as_json: bool,
    list_themes: bool,
) -> None:
    """Invent names from a theme, or words from any list or text.

    THEME is a bundled theme. The default is fantasy.
    """
    if list_themes:
        _print_themes(as_json)
        return
    options.require_at_most_one("a theme", theme, "--from", input_paths or None)
    if encoding and not input_paths:
        raise BadInputError(f"--encoding {encoding} applies only to files. Give one with --from.")
    if theme is None and not input_paths and is_stdin_redirected():
        console.print_diagnostic(
            f"Using {DEFAULT_THEME}. Standard input is read only with --from -."
        )
    effective_seed = choose_random_seed() if random_seed is None else random_seed
    request = NameRequest(
        seed, ends_with, count, min_length, max_length, effective_seed, kind, gender, _format_flag
    )
    blend_models = [] if blend is None else [ThemeModel(load_bundled_lines(blend))]
    lines = [] if input_paths else load_bundled_lines(theme or DEFAULT_THEME)
    exclude: list[NamePredicate] = []
    for path in dict.fromkeys(input_paths):
        with open_input(path, encoding) as stream:
            source = read_name_source(stream, str(path))
        lines += source.lines
        exclude += source.exclude
    names = generate_names([ThemeModel(lines), *blend_models], request, exclude=exclude)
    if as_json:
        console.print_json({"names": names, "random_seed": effective_seed})
    else:
        console.print_result(*names)
        # A script gets the seed from --json.
        if random_seed is None and sys.stderr.isatty():
            console.print_diagnostic(f"--random-seed {effective_seed} gives these names again.")
    if len(names) < count:
        console.print_diagnostic(
            f"Only {len(names):,} of {count:,} new names could be made for this request."
        )


def _print_themes(as_json: bool) -> None:
    context = click.get_current_context()
    for parameter in context.command.params:
        source = context.get_parameter_source(parameter.name or "")
        is_given = source == click.core.ParameterSource.COMMANDLINE
        if is_given and parameter.name not in ("as_json", "list_themes"):
            raise click.UsageError(f"--list takes only --json, got {parameter.opts[0]}.")
    themes = list_bundled_themes()
    if not as_json:
        console.print_result(*themes)
        return
    definitions = (ThemeDefinition.from_lines(load_bundled_lines(theme)) for theme in themes)
    descriptions = [
        {"name": theme, "kinds": definition.kinds, "genders": definition.genders}
        for theme, definition in zip(themes, definitions, strict=True)
    ]
    console.print_json({"themes": descriptions})


def _format_flag(option_name: str) -> str:
    return "--" + option_name.replace("_", "-")
