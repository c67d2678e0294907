"""Builds a name theme from files, without using the database."""

from collections.abc import Sequence
from typing import BinaryIO, NamedTuple

from bot.errors import BadInputError
from bot.importers.detection import parse_file
from bot.importers.input_file import EncodingError
from bot.names.chat_vocabulary import WordPredicate, extract_chat_vocabulary
from bot.names.examples import MAX_LIST_BYTES, MIN_EXAMPLES
from bot.names.json_lists import find_json_lists
from bot.names.theme_file import is_sectioned, read_theme_file
from bot.services.file_corpus import read_corpus

# Other formats have metadata fields, so only their message text supplies name examples.
_UNSTRUCTURED_FORMATS = ("plain text", "prose")


class NameSource(NamedTuple):
    lines: list[str]
    """The theme, as canonical lines that start with a heading, so that they can be concatenated."""
    exclude: Sequence[WordPredicate] = ()


def read_name_source(stream: BinaryIO, filename: str) -> NameSource:
    """Return the theme in `stream`, which holds a theme file, a list, prose or a chat export."""
    data = stream.read(MAX_LIST_BYTES + 1)
    if not _is_chat_export(stream, filename, data.decode("utf-8-sig", errors="replace")):
        try:
            return NameSource(read_theme_file(data, filename).to_lines())
        except BadInputError as error:
            # The caller adds a hint about --encoding to an EncodingError.
            if isinstance(error.__cause__, UnicodeError):
                raise EncodingError(*error.args) from error
            raise
    chain = read_corpus(stream, filename).get_chain()
    vocabulary = extract_chat_vocabulary(chain, f"Try a longer file than {filename}.")
    return NameSource(["[given]", *vocabulary.examples], [vocabulary.contains])


def _is_chat_export(stream: BinaryIO, filename: str, text: str) -> bool:
    """`text` is the start of `stream`. Raise BadInputError if it is an export that is refused."""
    if is_sectioned(text):
        return False
    try:
        return parse_file(stream, filename).format_name not in _UNSTRUCTURED_FORMATS
    except EncodingError:
        raise
    except BadInputError:
        # A refused table may still be a list of names. HTML cannot, nor JSON without such a list.
        name_count = sum(map(len, find_json_lists(text).values()))
        if text.lstrip().startswith(("{", "<")) and name_count < MIN_EXAMPLES:
            raise
        return False
