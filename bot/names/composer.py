"""Combines the sections of a theme into one stream of names of the requested kind and gender."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from random import Random

from bot.errors import BadInputError
from bot.names.definition import STANDARD_SECTIONS
from bot.names.model import NameModel, ThemeModel
from bot.names.normalization import MAX_NAME_LENGTH, WORD_SEPARATORS
from bot.names.patterns import BoundPattern, Slot, bind_affixes
from bot.names.phonotactics import count_letters
from bot.names.profanity import is_profane
from bot.names.request import MIN_NAME_LENGTH, Gender, Kind, NameRequest
from bot.names.sampler import sample_names
from bot.names.variety import VarietyWindow, interleave_streams

# A slot reuses its values after this many, because later ones come from lower orders.
_MAX_SLOT_VALUES = 600
_MAX_CONSECUTIVE_REJECTIONS = 100
# With max_length, this many letters are reserved for each of the other slots of a pattern.
_MIN_SLOT_LENGTH = 5


class NameComposer:
    """The state of one request. `themes` is one theme, or that and a second to blend in.

    The names end after `max_attempts` sampled paths and filled patterns in total.
    """

    def __init__(
        self,
        themes: Sequence[ThemeModel],
        rng: Random,
        is_excluded: Callable[[str], bool],
        max_attempts: int,
    ) -> None:
        self._themes = themes
        self._definition = themes[0].definition
        self._rng = rng
        self._is_excluded = is_excluded
        self._attempts = iter(range(max_attempts))
        self._window = VarietyWindow()
        self._slot_streams: dict[tuple[str, NameRequest], Iterator[str]] = {}

    def iter_names(self, request: NameRequest) -> Iterator[str]:
        """Yield distinct names, best first. The order does not depend on `request.count`."""
        kind = request.kind or self._definition.kinds[0]
        seen: set[str] = set()
        sections = self._definition.find_sections(kind, request.gender)
        for name in self._iter_sections(sections, request):
            if name not in seen:
                seen.add(name)
                self._window.add_name(name)
                yield name

    def _iter_sections(self, sections: list[str], request: NameRequest) -> Iterator[str]:
        """Alternate between `sections`, and within each between its examples and its patterns."""
        streams = []
        for section in sections:
            gender = STANDARD_SECTIONS[section][1]
            section_request = request if gender == Gender.ANY else replace(request, gender=gender)
            if self._definition.get_examples(section):
                streams.append(self._iter_sampled_names(section, section_request))
            if patterns := self._definition.get_patterns(section):
                streams.append(self._iter_pattern_names(patterns, section_request))
        return interleave_streams(streams, self._rng)

    def _iter_sampled_names(self, section: str, request: NameRequest) -> Iterator[str]:
        model = self._themes[0].get_model(section)
        blend_models = self._find_blend_models(STANDARD_SECTIONS[section][0], request.gender)
        model_lists = [[model, blend_model] for blend_model in blend_models] or [[model]]
        streams = (
            sample_names(models, request, self._rng, self._is_rejected, self._attempts)
            for models in model_lists
        )
        names = interleave_streams(streams, self._rng)
        return self._window.reorder_names(names, request.prefix, request.suffix)

    def _find_blend_models(self, kind: Kind, gender: Gender) -> list[NameModel]:
        """Return the second theme's models for `kind` and `gender`, or else the nearest it has."""
        if len(self._themes) == 1:
            return []
        theme = self._themes[1]
        for blend_kind in (kind, *Kind):
            for blend_gender in (gender, Gender.ANY):
                sections = theme.definition.find_sections(blend_kind, blend_gender)
                if sections := list(filter(theme.definition.get_examples, sections)):
                    return list(map(theme.get_model, sections))
        raise BadInputError("The theme to blend has only patterns, and no examples. Pick another.")

    def _iter_pattern_names(self, patterns: list[str], request: NameRequest) -> Iterator[str]:
        # All slots of one name have the same gender.
        genders = self._definition.genders if request.gender == Gender.ANY else []
        bound_patterns = [
            bound_pattern
            for pattern in patterns
            if (bound_pattern := bind_affixes(pattern, request.prefix, request.suffix))
        ]
        seen: set[str] = set()
        streams = (
            interleave_streams(
                [
                    self._fill_pattern(pattern, replace(request, gender=gender), seen)
                    for pattern in bound_patterns
                ],
                self._rng,
            )
            for gender in genders or [request.gender]
        )
        return interleave_streams(streams, self._rng)

    def _fill_pattern(
        self, pattern: BoundPattern, request: NameRequest, seen: set[str]
    ) -> Iterator[str]:
        """Yield the names of `pattern` that are not in `seen`, and add them to it."""
        slot_requests = [_build_slot_request(slot, pattern, request) for slot in pattern.slots]
        streams = [
            self._get_slot_stream(slot.section, slot_request) if slot_request else iter(())
            for slot, slot_request in zip(pattern.slots, slot_requests, strict=True)
        ]
        min_length, max_length = request.min_length or 0, request.max_length or MAX_NAME_LENGTH
        rejection_count = 0
        for _, *values in zip(self._attempts, *streams, strict=False):
            name = pattern.fill_slots(values)
            if (
                name
                and name not in seen
                and len(set(values)) == len(values)
                and min_length <= count_letters(name) <= max_length
                and not is_profane(name)
                and not self._is_rejected(name)
            ):
                rejection_count = 0
                seen.add(name)
                yield name
            elif (rejection_count := rejection_count + 1) > _MAX_CONSECUTIVE_REJECTIONS:
                return

    def _get_slot_stream(self, section: str, request: NameRequest) -> Iterator[str]:
        """Return the values of a placeholder. Patterns share a stream, so values seldom repeat."""
        kind, gender = STANDARD_SECTIONS.get(section, (None, Gender.ANY))
        if gender != Gender.ANY:
            request = replace(request, gender=gender)
        if (section, request) not in self._slot_streams:
            if kind is None:
                values = self._iter_words(section, request)
            else:
                sections = self._definition.find_sections(kind, request.gender)
                values = self._iter_sections(sections, request)
            self._slot_streams[section, request] = self._repeat_values(values, request)
        return self._slot_streams[section, request]

    def _iter_words(self, section: str, request: NameRequest) -> Iterator[str]:
        prefix, suffix = request.prefix, request.suffix
        words = [
            word
            for word in self._definition.sections[section]
            if word.lower().startswith(prefix) and word.lower().endswith(suffix)
        ]
        return self._window.reorder_names(self._rng.sample(words, len(words)), prefix, suffix)

    def _repeat_values(self, values: Iterator[str], request: NameRequest) -> Iterator[str]:
        """Yield the first of `values`, and then those again and again in random order."""
        used_values = []
        for value in islice(values, _MAX_SLOT_VALUES):
            used_values.append(value)
            yield value
        while used_values:
            self._rng.shuffle(used_values)
            yield from self._window.reorder_names(used_values, request.prefix, request.suffix)

    def _is_rejected(self, name: str) -> bool:
        return any(theme.has_example(name) for theme in self._themes) or self._is_excluded(name)


def _build_slot_request(
    slot: Slot, pattern: BoundPattern, request: NameRequest
) -> NameRequest | None:
    """Return the options for the value of `slot`, or None if no value can satisfy them."""
    if slot.prefix.startswith(tuple(WORD_SEPARATORS)) or slot.suffix.endswith(
        tuple(WORD_SEPARATORS)
    ):
        return None
    max_length = None
    if request.max_length is not None:
        reserved_length = len("".join(pattern.literals)) + _MIN_SLOT_LENGTH * (
            len(pattern.slots) - 1
        )
        max_length = request.max_length - reserved_length
        if max_length < max(len(slot.prefix + slot.suffix), MIN_NAME_LENGTH):
            return None
    return NameRequest(slot.prefix, slot.suffix, max_length=max_length, gender=request.gender)
