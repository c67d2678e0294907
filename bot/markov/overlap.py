"""Measures how much of a text is copied from one message, ignoring case, punctuation and emoji.

An *overlap* is a sequence of consecutive words that the text shares with a single message.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from enum import IntEnum
from functools import lru_cache
from itertools import pairwise
from zlib import crc32

from bot.markov.arrays import BoolArray, IntArray
from bot.markov.budget import spend_array_steps, spend_steps
from bot.markov.chain import Chain
from bot.text.tokens import WORDS, count_words, find_letter_runs, get_word_weight

# A text with fewer words than this may repeat a message.
MIN_CHECKED_WORDS = 4
MAX_OVERLAP_WORDS = 15
MAX_OVERLAP_RATIO = 0.7
# A message of this many words may be a secret, so even a longer text must not contain all of it.
MIN_PROTECTED_WORDS = 5

# Up to this many positions, comparing each one is faster than prefiltering them.
_PREFILTER_THRESHOLD = 12
_STEPS_PER_CHARACTER = 3
_STEPS_PER_ANCHOR = 100
_STEPS_PER_POSITION = 3


class Novelty(IntEnum):
    COPY = 0  # An overlap is the whole text or exceeds MAX_OVERLAP_WORDS. Never allowed.
    NEAR_COPY = 1  # An overlap exceeds MAX_OVERLAP_RATIO. Allowed only if nothing NEW is found.
    NEW = 2


def classify_novelty(chain: Chain, text: str) -> Novelty:
    """Classify `text` by its longest overlap with a message in `chain`."""
    spend_steps(len(text) * _STEPS_PER_CHARACTER)
    matcher = _OverlapMatcher(text)
    if matcher.word_count < MIN_CHECKED_WORDS:
        return Novelty.NEW
    max_words = min(MAX_OVERLAP_WORDS, MAX_OVERLAP_RATIO * matcher.word_count) + 1e-9
    novelty = Novelty.NEW
    for overlap_words in matcher.iter_overlap_lengths(chain, max_words):
        if overlap_words > min(MAX_OVERLAP_WORDS + 1e-9, matcher.word_count - 1e-9):
            return Novelty.COPY
        if overlap_words > max_words:
            novelty = Novelty.NEAR_COPY
    return novelty


def contains_whole_message(chain: Chain, positions: IntArray, text: str, seed_text: str) -> bool:
    """Return whether `text` contains all of a message at `positions` that `seed_text` does not."""
    text_letters, seed_letters = _normalize_text(text), _normalize_text(seed_text)
    starts, ends = chain.get_message_spans(positions)
    for start, end in set(zip(starts.tolist(), ends.tolist(), strict=True)):
        if MIN_PROTECTED_WORDS <= end - start <= len(text) and all(
            _normalize_token(chain.get_spelling_at(position)) in text_letters
            for position in range(start, end)
        ):
            spend_steps(_STEPS_PER_POSITION * (end - start))
            message = chain.tokenizer.join(map(chain.get_spelling_at, range(start, end)))
            message_letters = _normalize_text(message)
            if (
                message_letters in text_letters
                and message_letters not in seed_letters
                and count_words(message) >= MIN_PROTECTED_WORDS
            ):
                return True
    return False


def _normalize_text(text: str) -> str:
    return "".join(map(_normalize_token, WORDS.split(text)))


@lru_cache(maxsize=4096)
def _normalize_token(spelling: str) -> str:
    """Return the case-folded letters and digits of `spelling`."""
    if spelling.isalnum() and spelling.isascii():
        return spelling.lower()
    return "".join(find_letter_runs(spelling))


def _split_runs(spelling: str) -> tuple[list[str], float]:
    """Return the letter runs of `spelling`, and the word count of each."""
    if spelling.isalnum() and spelling.isascii():
        return [spelling.lower()], 1.0
    runs = find_letter_runs(spelling)
    return runs, get_word_weight(spelling) / max(len(runs), 1)


def _hash_letters(letters: str) -> int:
    """Return an odd hash that fits in an int32. `Vocabulary.map_spellings` reserves 0."""
    return crc32(letters.encode()) >> 2 | 1


def _hash_token(folded: str) -> int:
    """Hash the letters of the token `folded`. The boundary gets 2, which matches no letters."""
    return _hash_letters(_normalize_token.__wrapped__(folded)) if folded else 2


class _NormalizedTokens(dict[int, str | None]):
    """Maps a token id to its normalized letters, or to None for the boundary.

    Results are memoized, because similar contexts repeat the same tokens.
    """

    def __init__(self, chain: Chain) -> None:
        self.token_ids = chain.tokens.data
        self._spellings = chain.vocabulary.spellings

    def __missing__(self, token_id: int) -> str | None:
        spelling = self._spellings[token_id]
        letters = self[token_id] = _normalize_token(spelling) if spelling else None
        return letters


class _OverlapMatcher:
    """Finds the overlaps of one text.

    The text is compared as a single string of letters, so that "apt-get" matches "apt get", and
    "don't" matches "dont". An *offset* is an index into that string.
    """

    def __init__(self, text: str) -> None:
        self._tokens: list[tuple[str, int]] = []  # Each token with its offset.
        self._letters = ""
        # The number of words before each offset at which a word may end.
        self._words_before = {0: 0.0}
        self.word_count = 0.0
        for token in WORDS.split(text):
            runs, run_weight = _split_runs(token)
            if runs:
                self._tokens.append((token, len(self._letters)))
                for run in runs:
                    self._letters += run
                    self.word_count = round(self.word_count + run_weight, 12)
                    self._words_before[len(self._letters)] = self.word_count
        self.word_count = round(self.word_count, 6)
        self._word_offsets = list(self._words_before)

    def iter_overlap_lengths(self, chain: Chain, max_words: float) -> Iterator[float]:
        """Yield the word count of every overlap over `max_words`, and of some shorter ones."""
        normalized = _NormalizedTokens(chain)
        for anchor in self._iter_anchors(chain, max_words):
            spend_steps(_STEPS_PER_ANCHOR)
            for key, offset in self._find_variants(chain, anchor):
                positions = chain.find_positions((key,))
                if len(positions) > _PREFILTER_THRESHOLD:
                    spend_array_steps(4 * len(positions))
                    end = offset + len(_normalize_token(chain.vocabulary.spellings[key]))
                    positions = self._filter_positions(chain, positions, offset, end, max_words)
                for position in positions.tolist():
                    end, end_words = self._match_forward(normalized, position, offset)
                    start, start_words = self._match_backward(normalized, position - 1, offset)
                    spend_steps(_STEPS_PER_POSITION + (end - start) // 2)
                    yield end_words - start_words

    def _iter_anchors(self, chain: Chain, max_words: float) -> Iterator[int]:
        """Yield indexes of rare tokens, such that every overlap over `max_words` contains one."""
        counts = [
            chain.counts[key] if (key := chain.find_key(token)) else 0 for token, _ in self._tokens
        ]
        word_totals = [self._words_before[offset] for _, offset in self._tokens] + [self.word_count]
        start = 0
        for end in range(1, len(word_totals)):
            if word_totals[end] - word_totals[start] > max_words:
                # Of equally rare tokens, the last one is in the most later windows.
                rarest = min(reversed(range(start, end)), key=counts.__getitem__)
                yield rarest
                start = rarest + 1

    def _find_variants(self, chain: Chain, index: int) -> list[tuple[int, int]]:
        """Return (key, offset) for each way to punctuate token `index` or merge it with another."""
        token, offset = self._tokens[index]
        letters = _normalize_token(token)
        variants = [(letters, offset), (_split_runs(token)[0][0], offset)]
        separators = ",." if letters.isdigit() else "'-"
        for split in range(1, min(len(letters), 12)):
            variants += [
                (letters[:split] + separator + letters[split:], offset) for separator in separators
            ]
        for (left, start), (right, _) in pairwise(self._tokens[max(index - 1, 0) : index + 2]):
            variants += [
                (separator.join(map(_normalize_token, (left, right))), start)
                for separator in ("", *"-/,")
            ]
        # These variants are folded already, unlike `token`.
        find_id, get_count = chain.vocabulary.spellings.find_id, chain.counts.item
        keys = [(chain.find_key(token), offset)]
        keys += [(find_id(variant), start) for variant, start in dict.fromkeys(variants)]
        # The order affects the step count, so it must not depend on hashes or on token ids.
        return list(dict.fromkeys((key, start) for key, start in keys if key and get_count(key)))

    def _filter_positions(
        self, chain: Chain, positions: IntArray, start: int, end: int, max_words: float
    ) -> IntArray:
        """Return the `positions` whose adjacent tokens could extend an overlap past `max_words`.

        The token at `positions` matches the letters from offset `start` to offset `end`.
        """
        offsets = self._word_offsets
        next_index, start_index = bisect_right(offsets, end), bisect_left(offsets, start)
        next_ends = offsets[next_index : next_index + 3]
        previous_starts = offsets[max(start_index - 3, 0) : start_index]

        def matches_any(neighbours: IntArray, substrings: list[str]) -> BoolArray:
            hashes = chain.vocabulary.map_spellings(_hash_token, chain.get_keys_at(neighbours))
            # A token without letters, such as an emoji, does not end an overlap.
            is_match: BoolArray = hashes == _hash_letters("")
            for substring in substrings:
                is_match |= hashes == _hash_letters(substring)
            return is_match

        def matches_right(positions: IntArray) -> BoolArray:
            return matches_any(positions + 1, [self._letters[end:i] for i in next_ends])

        def matches_left(positions: IntArray) -> BoolArray:
            return matches_any(positions - 1, [self._letters[i:start] for i in previous_starts])

        needs_right = self._words_before.get(end, self.word_count) <= max_words
        needs_left = self.word_count - self._words_before[start] <= max_words
        if not needs_right and not needs_left:
            return positions[matches_right(positions) | matches_left(positions)]
        if needs_right:
            positions = positions[matches_right(positions)]
        if needs_left and len(positions) > _PREFILTER_THRESHOLD:
            positions = positions[matches_left(positions)]
        return positions

    def _match_forward(
        self, normalized: _NormalizedTokens, position: int, offset: int
    ) -> tuple[int, float]:
        """Match `position` against `offset` onward.

        Return the first position that does not match, and the word count before it.
        """
        word_count, token_ids = self._words_before[offset], normalized.token_ids
        starts_with = self._letters.startswith
        while (letters := normalized[token_ids[position]]) is not None and starts_with(
            letters, offset
        ):
            offset += len(letters)
            word_count = self._words_before.get(offset, word_count)
            position += 1
        return position, word_count

    def _match_backward(
        self, normalized: _NormalizedTokens, position: int, offset: int
    ) -> tuple[int, float]:
        """Like `_match_forward`, in the other direction."""
        word_count, token_ids = self._words_before[offset], normalized.token_ids
        ends_with = self._letters.endswith
        while (letters := normalized[token_ids[position]]) is not None and ends_with(
            letters, 0, offset
        ):
            offset -= len(letters)
            word_count = self._words_before.get(offset, word_count)
            position -= 1
        return position, word_count
