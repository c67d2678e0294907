"""A range of messages as token arrays, which a chain can load without tokenizing their text."""

import struct
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np

from bot.markov.arrays import IntArray
from bot.markov.vocabulary import Vocabulary
from bot.text.tokens import Tokenizer

# Message ids in ascending order, their non-empty texts and their author ids.
Page = tuple[Sequence[int], Sequence[str], Sequence[int]]

# The numbers of messages, spellings and tokens. The arrays follow, in the order of the fields.
_HEADER = struct.Struct("<3q")


class Segment(NamedTuple):
    """Has its own vocabulary, so that deleting it leaves none of its words in another segment."""

    message_ids: IntArray  # In ascending order.
    author_ids: IntArray
    keys: IntArray  # The key of each spelling.
    tokens: IntArray  # With BOUNDARY_ID after each message.
    spellings: bytes  # In UTF-8, joined by the tokenizer's separator, in the order of their ids.

    @classmethod
    def from_page(cls, tokenizer: Tokenizer, page: Page) -> Self:
        message_ids, texts, author_ids = page
        vocabulary = Vocabulary(tokenizer)
        tokens = vocabulary.encode_texts(texts) if texts else np.zeros(0, np.int32)
        spellings = tokenizer.separator.encode().join(vocabulary.spellings.list_utf8())
        id_arrays = np.array(message_ids, np.int64), np.array(author_ids, np.int64)
        return cls(*id_arrays, vocabulary.keys, tokens, spellings)

    @classmethod
    def from_bytes(cls, data: bytes | memoryview) -> Self:
        message_count, spelling_count, token_count = _HEADER.unpack_from(data)
        lengths = message_count, message_count, spelling_count, token_count
        arrays, offset = [], _HEADER.size
        for dtype, length in zip(_get_dtypes(spelling_count), lengths, strict=True):
            arrays.append(np.frombuffer(data, dtype, length, offset))
            offset += arrays[-1].nbytes
        return cls._make([*arrays, bytes(data[offset:])])

    def to_bytes(self) -> bytes:
        header = _HEADER.pack(len(self.message_ids), len(self.keys), len(self.tokens))
        arrays = map(np.ndarray.astype, self[:-1], _get_dtypes(len(self.keys)), strict=True)
        return b"".join([header, *map(np.ndarray.tobytes, arrays), self.spellings])


def encode_pages(
    vocabulary: Vocabulary, pages: Iterable[Page | Segment], batch_bytes: float
) -> Iterator[tuple[IntArray, IntArray, IntArray]]:
    """Add `pages` to `vocabulary`, and yield the message ids, author ids and tokens of each.

    Consecutive segments are merged in batches of about `batch_bytes` of spellings, which is twice
    as fast as one at a time.
    """
    batch: list[Segment] = []
    for page in pages:
        if isinstance(page, Segment):
            batch.append(page)
            if sum(len(segment.spellings) for segment in batch) < batch_bytes:
                continue
        yield from _encode_segments(vocabulary, batch)
        batch.clear()
        if not isinstance(page, Segment):
            message_ids, texts, author_ids = page
            tokens = vocabulary.encode_texts(texts)
            yield np.array(message_ids, np.int64), np.array(author_ids, np.int64), tokens
    yield from _encode_segments(vocabulary, batch)


def _encode_segments(
    vocabulary: Vocabulary, segments: Sequence[Segment]
) -> Iterator[tuple[IntArray, IntArray, IntArray]]:
    if not segments:
        return
    merged_ids = vocabulary.merge_vocabularies([(each.spellings, each.keys) for each in segments])
    for segment, token_ids in zip(segments, merged_ids, strict=True):
        yield segment.message_ids, segment.author_ids, token_ids.take(segment.tokens)


def _get_dtypes(spelling_count: int) -> tuple[str, ...]:
    token_dtype = "<u2" if spelling_count <= 1 << 16 else "<i4"
    return "<i8", "<i8", token_dtype, token_dtype
