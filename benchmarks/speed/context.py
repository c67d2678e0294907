"""Inputs shared by every section: channels of any size, and a temporary directory for them."""

import json
import re
from collections import Counter
from functools import cached_property
from itertools import count, islice
from random import Random
from typing import NamedTuple

from benchmarks.chat import read_chat
from benchmarks.speed.measurement import run_mynah
from bot import snowflakes
from bot.text.cleaning import clean_message

GUILD_ID = CHANNEL_ID = 1

_FIRST_ID = snowflakes.from_unix_time(1_700_000_000)
_FIRST_AUTHOR = 10**17
_WORD = re.compile(r"[^\W\d_]+")
_DIGITS_AS_LETTERS = str.maketrans("0123456789", "aeiouhlnst")


class ChatMessage(NamedTuple):
    author: int
    text: str


class BenchmarkContext:
    def __init__(self, options, directory):
        self.options, self.directory = options, directory
        self.real_messages = _read_learnable(options.chat)
        self._databases = {}

    def scale_size(self, full_size):
        return max(min(full_size, 200), full_size // 50) if self.options.quick else full_size

    def format_size(self, size):
        return f"{size:,}{' (synthetic)' if size > len(self.real_messages) else ''}"

    def get_messages(self, size):
        """Return the last `size` real messages, padded with synthetic ones if there are too few."""
        return (
            self.real_messages[-size:]
            if size <= len(self.real_messages)
            else list(islice(self._iter_synthetic_messages(), size))
        )

    def get_channels(self):
        """Return the channels in which every command is timed, by column heading."""
        sizes = map(self.scale_size, (200, 20_000, 400_000))
        columns = {self.format_size(size): self.get_messages(size) for size in sizes}
        if unspaced := _read_learnable(self.options.unspaced)[-self.scale_size(20_000) :]:
            columns[f"{len(unspaced):,} without spaces"] = unspaced
        return columns

    def get_database(self, size):
        """Return a cached one-channel database. Sections share it, so they must not modify it."""
        if size not in self._databases:
            self._databases[size] = self.create_database(self.get_messages(size))
        return self._databases[size]

    def create_database(self, messages, guild=GUILD_ID, channel=CHANNEL_ID):
        database = self.make_path(".db")
        self.import_messages(database, messages, guild, channel)
        return database

    def import_messages(self, database, messages, guild, channel):
        file = self.write_json_lines(messages)
        run_mynah("import", file, "--guild", guild, "--channel", channel, database=database)
        file.unlink()

    def write_json_lines(self, messages, *, with_ids=True):
        """Write `messages` to a new file. With `with_ids`, they import as /train stores them."""
        file = self.make_path(".jsonl")
        with file.open("w", encoding="utf-8") as lines:
            for index, message in enumerate(messages):
                row = message._asdict() | ({"id": get_message_id(index)} if with_ids else {})
                print(json.dumps(row), file=lines)
        return file

    def make_path(self, suffix):
        return self.directory / f"{Random().getrandbits(64):x}{suffix}"

    def _iter_synthetic_messages(self):
        """Repeat the real messages, changing the words that occur once so the vocabulary grows."""
        yield from self.real_messages
        for repetition in count(1):
            suffix = str(repetition).translate(_DIGITS_AS_LETTERS) + "q"

            def add_suffix(word, suffix=suffix):
                return word[0] + suffix if word[0].lower() in self._rare_words else word[0]

            for author, text in self.real_messages:
                if clean_message(modified := _WORD.sub(add_suffix, text)):
                    yield ChatMessage(author, modified)

    @cached_property
    def _rare_words(self):
        words = Counter(
            word for _, text in self.real_messages for word in _WORD.findall(text.lower())
        )
        return {word for word, frequency in words.items() if frequency == 1}


def get_message_id(index):
    return _FIRST_ID + (index << 22)


def sample_seeds(messages, limit):
    """Sample up to `limit` distinct words. In unspaced text, use two-character prefixes."""
    rng, found = Random(1), {}
    for message in rng.sample(messages, min(len(messages), limit * 20)):
        if words := _WORD.findall(clean_message(message.text).lower()):
            word = rng.choice(words)
            found[word if word.isascii() or " " in message.text else word[:2]] = None
    return [word for word in found if len(word) > 1][:limit]


def find_top_authors(messages, limit):
    return [author for author, _ in Counter(m.author for m in messages).most_common(limit)]


def _read_learnable(paths):
    authors = {}
    return [
        ChatMessage(authors.setdefault(line.author, _FIRST_AUTHOR + len(authors)), line.text)
        for line in read_chat(paths)
        if clean_message(line.text)
    ]
