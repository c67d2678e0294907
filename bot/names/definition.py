"""The sections of a theme, and the canonical lines in which a theme is bundled and stored."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Self

from bot.names.request import Gender, Kind

JOINT = "+"
"""Marks where an example splits into its head and its tail: "Ash+ford"."""
PLACEHOLDER = re.compile(r"\{([^{}]*)\}")

STANDARD_SECTIONS = {
    "female": (Kind.GIVEN, Gender.FEMALE),
    "male": (Kind.GIVEN, Gender.MALE),
    "given": (Kind.GIVEN, Gender.ANY),
    "female full": (Kind.FULL, Gender.FEMALE),
    "male full": (Kind.FULL, Gender.MALE),
    "full": (Kind.FULL, Gender.ANY),
    "female surname": (Kind.SURNAME, Gender.FEMALE),
    "male surname": (Kind.SURNAME, Gender.MALE),
    "surname": (Kind.SURNAME, Gender.ANY),
    "place": (Kind.PLACE, Gender.ANY),
}
"""The kind and gender of each section that is learned from. Any other section is a word list."""
DEFAULT_SECTION = "given"

_DEFAULT_FULL_PATTERN = "{given} {surname}"


@dataclass(frozen=True)
class ThemeDefinition:
    sections: dict[str, list[str]]
    """The examples, patterns or words under each heading."""

    @classmethod
    def from_lines(cls, lines: Iterable[str]) -> Self:
        """Parse canonical `lines`, without validation. Those before a heading are given names."""
        sections: dict[str, list[str]] = {}
        section = DEFAULT_SECTION
        for line in lines:
            if line.startswith("["):
                section = line.strip("[]")
            elif line and not line.startswith("#"):
                sections.setdefault(section, []).append(line)
        kinds = cls(sections).kinds
        if Kind.GIVEN in kinds and Kind.SURNAME in kinds and Kind.FULL not in kinds:
            sections["full"] = [_DEFAULT_FULL_PATTERN]
        return cls(sections)

    def to_lines(self) -> list[str]:
        return [*[f"[{section}]", *entries] for section, entries in self.sections.items()]

    @property
    def kinds(self) -> list[Kind]:
        """The kinds that this theme has. The first is its default."""
        return [kind for kind in Kind if self.find_sections(kind, Gender.ANY)]

    @property
    def genders(self) -> list[Gender]:
        """The genders, other than ANY, that have a section of their own."""
        found = {STANDARD_SECTIONS[name][1] for name in self.sections.keys() & STANDARD_SECTIONS}
        return [gender for gender in (Gender.FEMALE, Gender.MALE) if gender in found]

    def find_sections(self, kind: Kind, gender: Gender) -> list[str]:
        """Return the sections of `kind` that suit `gender`, including those without a gender."""
        return [
            section
            for section, (section_kind, section_gender) in STANDARD_SECTIONS.items()
            if section in self.sections
            and section_kind == kind
            and (gender == section_gender or Gender.ANY in (gender, section_gender))
        ]

    def get_examples(self, section: str) -> list[str]:
        """Return the entries of `section` that are not patterns, with their joints."""
        return [entry for entry in self.sections[section] if "{" not in entry]

    def get_patterns(self, section: str) -> list[str]:
        return [entry for entry in self.sections[section] if "{" in entry]

    def iter_examples(self) -> Iterator[str]:
        """Yield the examples of every standard section, without their joints."""
        for section in filter(STANDARD_SECTIONS.__contains__, self.sections):
            yield from map(remove_joint, self.get_examples(section))


def remove_joint(example: str) -> str:
    return example.replace(JOINT, "", 1)
