"""The models trained on one list of examples and on a whole theme, and an LRU cache."""

import threading
from bisect import bisect_left
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple
from zlib import crc32

lazy import cachetools

from bot.names.definition import STANDARD_SECTIONS, ThemeDefinition, remove_joint
from bot.names.graph import ORDERS, Graph, iter_graphs
from bot.names.normalization import MAX_NAME_LENGTH, find_particles, is_name, normalize_name
from bot.names.phonotactics import Phonotactics, count_letters
from bot.names.segmentation import split_names

# More examples than this make a model slower to build without improving its names.
MAX_TRAINING_EXAMPLES = 1_200

# Short names built from marked parts differ by one letter as a rule ("Sam+ira", "Sam+ina"), so
# treating those as near-duplicates would leave only the oddest combinations.
_MAX_SHORT_NAME_LENGTH = 6
_BYTES_PER_EXAMPLE = 150
_BYTES_PER_NODE = 620
_DEFAULT_CACHE_BYTES = 32 * 2**20


class NameModel:
    """The order of `examples` does not affect the model."""

    def __init__(self, examples: Sequence[str]) -> None:
        marked_examples = sorted(set(map(normalize_name, examples)))
        self._examples = sorted(
            name
            for example in marked_examples
            if len(name := remove_joint(example)) > _MAX_SHORT_NAME_LENGTH or name == example
        )
        self._reversed_examples = sorted(example[::-1] for example in self._examples)
        self.particles = frozenset({*find_particles(example) for example in examples})
        names = [
            example
            for example in marked_examples
            if len(name := remove_joint(example)) <= MAX_NAME_LENGTH and is_name(name)
        ]
        # Sorting by checksum gives a uniform sample that barely changes when an example is added.
        names.sort(key=lambda name: crc32(name.encode()))
        splits = split_names(names[:MAX_TRAINING_EXAMPLES])
        self.phonotactics = Phonotactics.from_splits(splits)
        self._graphs: dict[int, tuple[Graph, Graph]] = {}
        self._pending_graphs = zip(ORDERS, iter_graphs(splits), strict=True)
        lengths = sorted(count_letters(head + tail) for head, tail in splits) or [0]
        # The 5th and 98th percentiles.
        self.default_min_length = lengths[len(lengths) // 20]
        self.default_max_length = lengths[-1 - len(lengths) // 50]

    @property
    def nbytes(self) -> int:
        """The estimated memory use."""
        node_count = sum(len(graph.edges) for pair in self._graphs.values() for graph in pair)
        return len(self._examples) * _BYTES_PER_EXAMPLE + node_count * _BYTES_PER_NODE

    def get_graphs(self, order: int) -> tuple[Graph, Graph]:
        """Return the head and tail graphs, built on first use: most requests need one order."""
        while order not in self._graphs:
            built_order, graphs = next(self._pending_graphs)
            self._graphs[built_order] = graphs
        return self._graphs[order]

    def build_graphs(self) -> None:
        """Build every order now, which also releases the training data."""
        self._graphs.update(self._pending_graphs)

    def has_near_duplicate(self, name: str) -> bool:
        """Return whether an example is within one insertion, deletion or substitution of `name`."""
        # One edit leaves the first or the second half of `name` intact, so search by each half.
        midpoint = len(name) // 2
        return any(
            _is_within_one_edit(text, example)
            for text, prefix_length, examples in (
                (name, midpoint, self._examples),
                (name[::-1], len(name) - midpoint, self._reversed_examples),
            )
            for example in _iter_with_prefix(text[:prefix_length], examples)
            if abs(len(example) - len(text)) <= 1
        )


class ThemeModel:
    """A theme, given as canonical `lines` or a plain list. Sections are trained on first use."""

    def __init__(self, lines: Iterable[str]) -> None:
        self.definition = ThemeDefinition.from_lines(lines)
        self._examples = frozenset(map(normalize_name, self.definition.iter_examples()))
        self._models: dict[str, NameModel] = {}

    @property
    def nbytes(self) -> int:
        """The estimated memory use, with the sections that have been trained."""
        entry_count = sum(map(len, self.definition.sections.values()))
        model_bytes = sum(model.nbytes for model in self._models.values())
        return entry_count * _BYTES_PER_EXAMPLE + model_bytes

    def get_model(self, section: str) -> NameModel:
        if section not in self._models:
            self._models[section] = NameModel(self.definition.get_examples(section))
        return self._models[section]

    def train_sections(self) -> None:
        """Train every section now. The theme is then immutable, so threads can share it."""
        for section in self.definition.sections.keys() & STANDARD_SECTIONS:
            if self.definition.get_examples(section):
                self.get_model(section).build_graphs()

    def has_example(self, name: str) -> bool:
        return name.lower() in self._examples


class _CacheEntry(NamedTuple):
    lines_hash: int
    model: ThemeModel


class ModelCache:
    """A thread-safe LRU cache of models, with a total size of at most `max_bytes`."""

    def __init__(self, max_bytes: int = _DEFAULT_CACHE_BYTES) -> None:
        self._entries: cachetools.LRUCache[Hashable, _CacheEntry] = cachetools.LRUCache(
            max_bytes, getsizeof=lambda entry: entry.model.nbytes
        )
        self._lock = threading.Lock()

    @property
    def nbytes(self) -> int:
        return int(self._entries.currsize)

    def get_or_build(self, key: Hashable, lines: Sequence[str]) -> ThemeModel:
        """Return the model cached under `key`, building it if absent or if `lines` changed."""
        lines_hash = hash(tuple(lines))
        with self._lock:
            entry = self._entries.get(key)
        if entry is not None and entry.lines_hash == lines_hash:
            return entry.model
        # Build outside the lock, so that requests for other models do not wait.
        model = ThemeModel(lines)
        model.train_sections()
        with self._lock:
            self._entries.pop(key, None)
            if model.nbytes <= self._entries.maxsize:
                self._entries[key] = _CacheEntry(lines_hash, model)
        return model

    def evict_model(self, key: Hashable) -> None:
        with self._lock:
            self._entries.pop(key, None)


def _iter_with_prefix(prefix: str, sorted_texts: list[str]) -> Iterator[str]:
    index = bisect_left(sorted_texts, prefix)
    while index < len(sorted_texts) and sorted_texts[index].startswith(prefix):
        yield sorted_texts[index]
        index += 1


def _is_within_one_edit(first: str, second: str) -> bool:
    shorter, longer = (first, second) if len(first) <= len(second) else (second, first)
    index = 0
    while index < len(shorter) and shorter[index] == longer[index]:
        index += 1
    return shorter[index + (len(shorter) == len(longer)) :] == longer[index + 1 :]
