"""Samples names: draws constrained paths, backing off to lower orders, and filters them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce
from itertools import chain, zip_longest
from operator import or_
from random import Random

from bot.names.model import NameModel
from bot.names.normalization import MAX_NAME_LENGTH, capitalize_name, is_name
from bot.names.path_search import FULL_CONTEXT, NameConstraints, sample_paths
from bot.names.phonotactics import count_letters, has_repetition
from bot.names.profanity import is_profane
from bot.names.request import MIN_NAME_LENGTH, NameRequest

# Each stage is (order, context_length). Earlier stages give better names.
_BACKOFF_STAGES = (
    (5, FULL_CONTEXT),
    (4, FULL_CONTEXT),
    (3, FULL_CONTEXT),
    (5, 1),
    (2, FULL_CONTEXT),
    (5, 0),
    (2, 1),
    (1, FULL_CONTEXT),
)
# A stage ends after this many consecutive rejections, divided by its order, so that the low-order
# stages, which are the last fallback, get the most attempts.
_MAX_ATTEMPTS = 400
# The default max_length exceeds the affixes and min_length by at least this many letters.
_MIN_LENGTH_MARGIN = 4


def sample_names(
    models: Sequence[NameModel],
    request: NameRequest,
    rng: Random,
    is_excluded: Callable[[str], bool],
    attempts: Iterator[int],
) -> Iterator[str]:
    """Yield the distinct names of one model, or of a blend of two, best first.

    `is_excluded` receives each name in its capitalized form. Each sampled path consumes an item of
    `attempts`, and sampling stops when there are none left.
    """
    return _NameSearch(models, request, rng, is_excluded).iter_names(attempts)


class _NameSearch:
    """The state of the search for one request."""

    def __init__(
        self,
        models: Sequence[NameModel],
        request: NameRequest,
        rng: Random,
        is_excluded: Callable[[str], bool],
    ) -> None:
        self._models = models
        self._request = request
        self._is_excluded = is_excluded
        self._constraints = _build_constraints(request, models)
        self._phonotactics = reduce(or_, (model.phonotactics for model in models))
        self._has_affix = bool(request.prefix or request.suffix)
        if self._has_affix:
            self._phonotactics = self._phonotactics.with_affixes(request.prefix, request.suffix)
        self._rng = rng
        self._particles = frozenset().union(*(model.particles for model in models))
        self._seen: set[str] = set()
        self._near_duplicates: list[str] = []

    def iter_names(self, attempts: Iterator[int]) -> Iterator[str]:
        """Yield the names of each stage, then the joined affixes, then the near-duplicates."""
        for order, context_length in _BACKOFF_STAGES:
            if self._has_affix or context_length == FULL_CONTEXT:
                paths = self._sample_candidates(order, context_length)
                candidates = (path for _, path in zip(attempts, paths, strict=False))
                yield from self._filter_candidates(candidates, _MAX_ATTEMPTS // order)
        if self._constraints.prefix and self._constraints.suffix:
            yield from self._filter_candidates(self._request.join_affixes(), _MAX_ATTEMPTS)
        yield from self._near_duplicates

    def _sample_candidates(self, order: int, context_length: int) -> Iterator[str]:
        """Sample paths. A blend alternates which model gives the head and which the tail."""
        graphs = (
            head_model.get_graphs(order)[0].with_tails(tail_model.get_graphs(order)[1])
            for head_model, tail_model in zip(self._models, reversed(self._models), strict=True)
        )
        streams = [
            sample_paths(graph, self._constraints, self._rng, context_length) for graph in graphs
        ]
        return filter(None, chain.from_iterable(zip_longest(*streams)))

    def _filter_candidates(self, candidates: Iterable[str], max_attempts: int) -> Iterator[str]:
        """Yield the accepted `candidates`, capitalized, and save near-duplicates for last.

        Stop after `max_attempts` consecutive rejections, plus one for every 20 candidates seen.
        """
        attempt_count = 0
        for candidate in candidates:
            attempt_count += 1
            if attempt_count > max_attempts + len(self._seen) // 20:
                return
            if candidate in self._seen:
                continue
            self._seen.add(candidate)
            if not self._is_valid(candidate):
                continue
            name = capitalize_name(candidate, self._particles)
            if self._is_excluded(name):
                continue
            if any(model.has_near_duplicate(candidate) for model in self._models):
                self._near_duplicates.append(name)
            else:
                attempt_count = 0
                yield name

    def _is_valid(self, name: str) -> bool:
        prefix, suffix, min_length, max_length = self._constraints
        # A repetition inside a requested affix, such as "Coco", is allowed.
        remainder = name.removeprefix(prefix) if has_repetition(prefix) else name
        remainder = remainder.removesuffix(suffix) if has_repetition(suffix) else remainder
        return (
            min_length <= count_letters(name) <= max_length
            and is_name(name)
            and not has_repetition(remainder)
            and self._phonotactics.is_pronounceable(self._strip_whole_word_affixes(name))
            and not is_profane(name)
        )

    def _strip_whole_word_affixes(self, name: str) -> str:
        """Remove requested whole words, such as "St": they need not follow the phonotactics."""
        prefix, suffix = self._request.whole_word_affixes
        return name.removeprefix(prefix).removesuffix(suffix)


def _build_constraints(request: NameRequest, models: Sequence[NameModel]) -> NameConstraints:
    """Take the lengths that `request` omits from `models`, adjusted to fit its other options."""
    # Whole-word affixes, such as "New ", are added to a name of the default length.
    whole_word_length = sum(map(len, request.whole_word_affixes))
    min_length = min(model.default_min_length for model in models) + whole_word_length
    max_length = max(model.default_max_length for model in models) + whole_word_length
    if required_length := max(len(request.prefix + request.suffix), request.min_length or 0):
        max_length = max(max_length, required_length + _MIN_LENGTH_MARGIN)
    max_length = min(request.max_length or max_length, MAX_NAME_LENGTH)
    min_length = max(request.min_length or min(min_length, max_length - 1), MIN_NAME_LENGTH)
    return NameConstraints(request.prefix, request.suffix, min_length, max_length)
