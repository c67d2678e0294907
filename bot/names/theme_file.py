"""Reads and validates a user's theme file: a plain list, or lists under [section] headings."""

import re
from collections import defaultdict

from bot.errors import BadInputError
from bot.names.definition import DEFAULT_SECTION, PLACEHOLDER, STANDARD_SECTIONS, ThemeDefinition
from bot.names.examples import MAX_TITLE_ROWS, decode_list, parse_examples, parse_words, split_cells
from bot.names.json_lists import find_json_lists, starts_with_json_object
from bot.names.normalization import MAX_NAME_LENGTH, is_name, normalize_name, normalize_text
from bot.names.request import Kind

MAX_SECTIONS = 30
MAX_PATTERNS = 20  # In one section.
MAX_PLACEHOLDERS = 4  # In one pattern.

_MAX_QUOTED_LENGTH = 80
# A spreadsheet adds quotes and empty cells, and an editor can add markdown or a comment.
_HEADING = re.compile(r"""[\s"'*#]*\[([^\[\]"]{1,40})\][\s"'*:,;|]*(?:#.*)?""")
_SECTION_WORD_SYNONYMS = {
    synonym: word
    for word, synonyms in {
        "female": "female woman women girl feminine",
        "male": "male man men boy masculine",
        "given": "given first forename unisex neutral",
        "full": "full",
        "surname": "surname last family",
        "place": "place",
        "": "name",
    }.items()
    for synonym in synonyms.split()
}


def read_theme_file(data: bytes, filename: str) -> ThemeDefinition:
    """Return the theme in `data`. Raise BadInputError, naming `filename`, if it is invalid."""
    text = decode_list(data, filename)
    lines_by_section = _split_sections(text) or _split_json_sections(text)
    if not lines_by_section:
        # Read as a plain list, its keys would become examples.
        if starts_with_json_object(text):
            raise BadInputError(
                f"{filename} is JSON that is malformed or has no array of names. "
                "Correct it, or save the names one a line."
            )
        return ThemeDefinition({DEFAULT_SECTION: parse_examples(text, filename)})
    if len(lines_by_section) > MAX_SECTIONS:
        raise BadInputError(
            f"{filename} has {len(lines_by_section)} sections, and at most {MAX_SECTIONS} are read."
        )
    sections = {
        section: _parse_section(section, lines, f"{filename}, section [{section}],")
        for section, lines in lines_by_section.items()
    }
    definition = ThemeDefinition.from_lines(ThemeDefinition(sections).to_lines())
    _check_references(definition, filename)
    return definition


def is_sectioned(text: str) -> bool:
    return bool(_split_sections(text))


def _split_sections(text: str) -> dict[str, list[str]]:
    """Return the lines under each heading, or {} if `text` has no standard heading."""
    lines_by_section: dict[str, list[str]] = {}
    lines = preamble = list[str]()
    for line in text.splitlines():
        if match := _HEADING.fullmatch(line):
            lines = lines_by_section.setdefault(_normalize_section_name(match[1]), [])
        elif any(map(str.isalpha, line)) and not re.match(r"\s*#(?!\d)", line):
            lines.append(line)
    if lines_by_section.keys().isdisjoint(STANDARD_SECTIONS):
        return {}
    if len(parse_words(preamble)) > MAX_TITLE_ROWS:
        lines_by_section.setdefault(DEFAULT_SECTION, []).extend(preamble)
    return lines_by_section


def _split_json_sections(text: str) -> dict[str, list[str]]:
    """Return the lists in JSON `text`: those whose keys are section names, or else all as one."""
    lines_by_section: defaultdict[str, list[str]] = defaultdict(list)
    for key, names in find_json_lists(text).items():
        lines_by_section[_normalize_section_name(re.sub("(?<=[a-z])(?=[A-Z])", " ", key))] += names
    standard_sections = {
        section: names
        for section, names in lines_by_section.items()
        if section in STANDARD_SECTIONS
    }
    all_names = [*names for names in lines_by_section.values()]
    return standard_sections or ({DEFAULT_SECTION: all_names} if all_names else {})


def _normalize_section_name(heading: str) -> str:
    """Return the standard section that `heading` means, such as "surname" for "Last names"."""
    name = normalize_name(heading.replace("_", " "))
    words = {_SECTION_WORD_SYNONYMS.get(word.removesuffix("s"), word) for word in name.split()}
    if not words:
        return name
    words -= {"", DEFAULT_SECTION}
    return next(
        (section for section in STANDARD_SECTIONS if set(section.split()) == words),
        name if words else DEFAULT_SECTION,
    )


def _parse_section(section: str, lines: list[str], location: str) -> list[str]:
    patterns = [_parse_pattern(line, location) for line in lines if _has_brace(line)]
    lines = [line for line in lines if not _has_brace(line)]
    if len(patterns) > MAX_PATTERNS:
        raise BadInputError(
            f"{location} has {len(patterns)} patterns, and the limit is {MAX_PATTERNS}."
        )
    if section in STANDARD_SECTIONS:
        if patterns and not lines:
            return patterns
        return patterns + parse_examples("\n".join(lines), location)
    if patterns:
        raise BadInputError(
            f"{location} is a word list, so it cannot have a pattern. {_describe_sections()}"
        )
    if not (words := parse_words(lines)):
        raise BadInputError(f"{location} has no words. Add some, or remove its heading.")
    return words


def _has_brace(line: str) -> bool:
    return "{" in line or "}" in line


def _parse_pattern(line: str, location: str) -> str:
    cells = list(filter(None, map(normalize_text, split_cells(line))))
    pattern = PLACEHOLDER.sub(
        lambda match: f"{{{_normalize_section_name(match[1])}}}", ", ".join(cells)
    )
    # "a" stands for the value of each placeholder.
    example, placeholder_count = PLACEHOLDER.subn("a", pattern)
    if not is_name(example) or len(example) > MAX_NAME_LENGTH:
        raise BadInputError(
            f'{location} has the invalid pattern "{line.strip()[:_MAX_QUOTED_LENGTH]}". A pattern '
            f"is one line of up to {MAX_NAME_LENGTH} letters, spaces, hyphens, apostrophes and "
            "placeholders, such as {given} of {place}."
        )
    if placeholder_count > MAX_PLACEHOLDERS:
        raise BadInputError(
            f"{location} has a pattern with {placeholder_count} placeholders, and the limit is "
            f"{MAX_PLACEHOLDERS}."
        )
    return pattern


def _check_references(definition: ThemeDefinition, filename: str) -> None:
    """Raise BadInputError for an unresolvable placeholder, or a word list that none refers to."""
    unused_sections = definition.sections.keys() - STANDARD_SECTIONS
    for section in filter(STANDARD_SECTIONS.__contains__, definition.sections):
        kind = STANDARD_SECTIONS[section][0]
        for name in PLACEHOLDER.findall(" ".join(definition.get_patterns(section))):
            unused_sections.discard(name)
            targets = [name] if name in definition.sections else []
            if name in STANDARD_SECTIONS:
                targets = definition.find_sections(*STANDARD_SECTIONS[name])
            location = f"{filename}, section [{section}], uses {{{name[:_MAX_QUOTED_LENGTH]}}}"
            if not targets:
                raise BadInputError(f"{location}, but there is no such section. Add it.")
            # This limits nesting to two levels, which also excludes cycles.
            if any(map(definition.get_patterns, targets)) and (
                kind != Kind.FULL or STANDARD_SECTIONS[name][0] == Kind.FULL
            ):
                raise BadInputError(
                    f"{location}, which has patterns itself. Only a [full] pattern can use another "
                    "kind's patterns."
                )
    if unused_sections:
        raise BadInputError(
            f"{filename} has the section [{min(unused_sections)}], which no pattern uses. "
            f"{_describe_sections()}"
        )


def _describe_sections() -> str:
    return f"The standard sections are: {', '.join(STANDARD_SECTIONS)}."
