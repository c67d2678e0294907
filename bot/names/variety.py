"""Orders candidates so that consecutive names do not share an ending or a start."""

from collections import deque
from collections.abc import Iterable, Iterator
from random import Random
from typing import NamedTuple

_WINDOW_SIZE = 10
_ENDING_LENGTH = 4
_START_LENGTH = 3
# When this many candidates are deferred, the best of them is used even if it repeats a key.
_MAX_DEFERRED = 40


class _Candidate(NamedTuple):
    name: str
    ending: str | None
    start: str | None


class VarietyWindow:
    """The endings and starts of the words of the most recent names."""

    def __init__(self) -> None:
        self._recent_words: deque[list[str]] = deque(maxlen=_WINDOW_SIZE - 1)
        self._endings: set[str] = set()
        self._starts: set[str] = set()

    def add_name(self, name: str) -> None:
        self._recent_words.append(name.lower().split())
        words = [*words for words in self._recent_words]
        self._endings = {word[-_ENDING_LENGTH:] for word in words}
        self._starts = {word[:_START_LENGTH] for word in words}

    def reorder_names(self, names: Iterable[str], prefix: str, suffix: str) -> Iterator[str]:
        """Yield all of `names`, deferring each that resembles a name in the window.

        A start or an ending that the requested `prefix` or `suffix` determines is not compared.
        """
        candidates = (_build_candidate(name, prefix, suffix) for name in names)
        deferred: list[_Candidate] = []
        while True:
            best = next((item for item in deferred if not self._compute_penalty(item)), None)
            while best is None and len(deferred) < _MAX_DEFERRED:
                if (candidate := next(candidates, None)) is None:
                    break
                deferred.append(candidate)
                best = None if self._compute_penalty(candidate) else candidate
            if not deferred:
                return
            best = best or min(deferred, key=self._compute_penalty)
            deferred.remove(best)
            yield best.name

    def _compute_penalty(self, candidate: _Candidate) -> int:
        return 2 * (candidate.ending in self._endings) + (candidate.start in self._starts)


def _build_candidate(name: str, prefix: str, suffix: str) -> _Candidate:
    words = name.lower().split()
    # A shorter word is usually an article, which every name of the theme may have.
    start = next((word[:_START_LENGTH] for word in words if len(word) > _START_LENGTH), None)
    is_ending_fixed = len(suffix) >= _ENDING_LENGTH or " " in suffix
    return _Candidate(
        name, None if is_ending_fixed else words[-1][-_ENDING_LENGTH:], None if prefix else start
    )


def interleave_streams(streams: Iterable[Iterator[str]], rng: Random) -> Iterator[str]:
    """Yield one item from each of `streams` per round, in random order, until all are exhausted."""
    active_streams = list(streams)
    while active_streams:
        for stream in rng.sample(active_streams, len(active_streams)):
            if (item := next(stream, None)) is None:
                active_streams.remove(stream)
            else:
                yield item
