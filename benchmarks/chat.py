"""Reads the real chat that benchmarks run on. None of it is kept in this repository."""

import json
import lzma
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple


class ChatLine(NamedTuple):
    channel: str
    author: int | str
    text: str  # As it was written, uncleaned.


def read_chat(paths: Iterable[str | Path]) -> list[ChatLine]:
    """The lines of .jsonl and .jsonl.xz files of {"channel", "author", "text"}, in order."""
    chat = []
    for path in map(Path, paths):
        opener = lzma.open if path.suffix == ".xz" else open
        with opener(path, "rt", encoding="utf-8-sig") as lines:
            rows = map(json.loads, filter(str.strip, lines))
            chat += (ChatLine(row["channel"], row["author"], row["text"]) for row in rows)
    return chat
