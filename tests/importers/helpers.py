"""A sample conversation, and functions that parse in-memory files."""

from io import BytesIO

import pytest

from bot.errors import BadInputError
from bot.importers.detection import parse_file
from tests.importers.writers import Message

CHAT = [
    Message("Has anyone tried the café's compost?", 100000000000000001, 1400000000000000001),
    Message('Yes, twice; they call it "black gold" 🌱', 100000000000000002, 1400000000000000002),
    Message("トマトが赤くなった", 100000000000000003, 1400000000000000003),
    Message("[citation needed] but {mine} <3 it", 100000000000000001, 1400000000000000004),
]


def parse_content(content, name="chat"):
    data = content if isinstance(content, bytes) else "".join(content).encode()
    return parse_file(BytesIO(data), name)


def read_records(content, name="chat"):
    return list(parse_content(content, name).records)


def read_texts(content, name="chat"):
    return [record.text for record in read_records(content, name)]


def get_rejection_message(content, name="chat"):
    with pytest.raises(BadInputError) as exception_info:
        read_records(content, name)
    assert str(exception_info.value).startswith(name)
    return str(exception_info.value)
