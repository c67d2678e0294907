"""Builds an in-memory corpus from a file, without using the database."""

from collections.abc import Iterable
from importlib import resources
from io import BytesIO
from typing import BinaryIO

from bot.errors import NoResultError
from bot.importers.detection import parse_file
from bot.importers.records import MAX_MESSAGE_CHARACTERS, to_messages
from bot.markov.corpus import Corpus
from bot.models import Message

_SAMPLE_CHAT = resources.files("bot") / "data" / "sample_chat.txt"


def load_sample_corpus() -> Corpus:
    return read_corpus(BytesIO(_SAMPLE_CHAT.read_bytes()), _SAMPLE_CHAT.name)


def read_corpus(stream: BinaryIO, filename: str) -> Corpus:
    """Return a corpus of the messages that an import of `stream` would store."""
    return build_corpus(read_messages(stream, filename))


def read_messages(stream: BinaryIO, filename: str) -> list[Message]:
    """Return the messages that an import of `stream` would store. Raise NoResultError if none."""
    messages = list(filter(None, to_messages(parse_file(stream, filename).records)))
    if not messages:
        raise NoResultError(
            f"{filename}: it holds no words that people wrote, in a message of up to"
            f" {MAX_MESSAGE_CHARACTERS:,} characters. Try another file."
        )
    return messages


def build_corpus(messages: Iterable[Message]) -> Corpus:
    """Return a corpus of `messages`, without those that repeat an id."""
    messages_by_id: dict[int, tuple[int | None, str]] = {}
    for message in messages:
        messages_by_id.setdefault(message.id, (message.author_id, message.text))
    return Corpus.from_messages(list(messages_by_id.values()))
