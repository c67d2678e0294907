"""Splits each example name into a head and a tail, such as Ash-ford and Thor-grim."""

from collections import defaultdict
from collections.abc import Sequence

from bot.names.definition import JOINT
from bot.names.phonotactics import CONSONANT, get_onset, get_sound_pattern

_ITERATION_COUNT = 4
# Smoothing: the probability of each letter of a part that no other name contains.
_UNSEEN_LETTER_PROBABILITY = 0.2
# Kana that modify the preceding or the following sound, and so cannot be split from it.
_KANA_BOUND_TO_PREVIOUS = "ーァィゥェォャュョンぁぃぅぇぉゃゅょんッっ"
_KANA_BOUND_TO_NEXT = "ッっ"

Split = tuple[str, str]


def split_names(names: Sequence[str]) -> list[Split]:
    """Return the most probable (head, tail) of each of `names`, omitting names with no split.

    A name with a JOINT is split there. The others use expectation-maximization: the splits of a
    name start equally probable, and each iteration reweights a split by the frequency of its head
    and tail in the *other* names.
    """
    onsets = set(map(get_onset, names))
    candidates = [_list_splits(name, onsets) for name in names]
    distributions = [dict.fromkeys(splits, 1 / len(splits)) for splits in candidates if splits]
    for _ in range(_ITERATION_COUNT):
        head_counts: defaultdict[str, float] = defaultdict(float)
        tail_counts: defaultdict[str, float] = defaultdict(float)
        for distribution in distributions:
            for (head, tail), probability in distribution.items():
                head_counts[head] += probability
                tail_counts[tail] += probability
        for distribution in distributions:
            if len(distribution) == 1:
                continue
            scores = {
                (head, tail): _score_part(head, head_counts[head] - probability)
                * _score_part(tail, tail_counts[tail] - probability)
                for (head, tail), probability in distribution.items()
            }
            total = sum(scores.values())
            distribution.update((split, score / total) for split, score in scores.items())
    return [max(distribution, key=distribution.__getitem__) for distribution in distributions]


def _score_part(part: str, count_in_other_names: float) -> float:
    return count_in_other_names + _UNSEEN_LETTER_PROBABILITY ** len(part)


def _list_splits(name: str, onsets: set[str]) -> list[Split]:
    """Return the splits of `name` between words, else those between syllables, else all."""
    head, joint, tail = name.partition(JOINT)
    if joint:
        return [(head, tail)] if head and tail else []
    splits = [
        (name[:index], name[index:])
        for index in range(1, len(name))
        if name[index].isalpha()
        and name[index] not in _KANA_BOUND_TO_PREVIOUS
        and name[index - 1] not in _KANA_BOUND_TO_NEXT
    ]
    word_splits = [(head, tail) for head, tail in splits if head[-1] in " -"]
    syllable_splits = [
        (head, tail)
        for head, tail in splits
        if _has_syllable(head) and _has_syllable(tail) and _is_valid_onset(get_onset(tail), onsets)
    ]
    return word_splits or syllable_splits or splits


def _is_valid_onset(cluster: str, onsets: set[str]) -> bool:
    return len(cluster) <= 1 or cluster in onsets or cluster.removeprefix("s") in onsets


def _has_syllable(part: str) -> bool:
    return len(part) > 1 and bool(get_sound_pattern(part).strip(CONSONANT))
