"""Reads an imported file in bounded memory. Defines the size limits and the shared errors."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import BinaryIO

from bot.errors import SAVE_AS_UTF8_HINT, BadInputError

# The documented limits. Each is well above what real files need.
MAX_UPLOAD_BYTES = 100_000_000
# A 4,000-character message written entirely in JSON escapes takes 48,000 bytes.
MAX_LINE_BYTES = 100_000
# An export lists every user who reacted to a message inside that message's entry.
MAX_JSON_ENTRY_BYTES = 16_000_000
MAX_JSON_DEPTH = 64

REEXPORT_HINT = "Export or copy it again, and import it unedited."
SUPPORTED_FORMATS_HINT = (
    "Use a DiscordChatExporter export, a chat log, CSV or JSON with a text field,"
    " or text with one message a line."
)

_CHUNK_BYTES = 65_536
_COLOUR_CODE = re.compile(r"\x1b\[[\d;]*m")


def normalize_spacing(text: str) -> str:
    """Remove the colour codes and no-break spaces of text copied from a terminal or a web page."""
    return (_COLOUR_CODE.sub("", text) if "\x1b" in text else text).replace("\xa0", " ")


class EncodingError(BadInputError):
    """The file is not UTF-8 text."""


@dataclass(frozen=True)
class InputFile:
    """A seekable `stream`, and the file `name` that its errors show."""

    stream: BinaryIO
    name: str

    def make_error(self, cause: str, hint: str, line_number: int | None = None) -> BadInputError:
        location = self.name if line_number is None else f"{self.name}, line {line_number}"
        return BadInputError(f"{location}: {cause}. {hint}")

    def make_truncation_error(self, line_number: int) -> BadInputError:
        return self.make_error("the file is cut short", REEXPORT_HINT, line_number)

    def make_encoding_error(
        self, line_number: int | None = None, cause: str = "the text is not UTF-8"
    ) -> EncodingError:
        return EncodingError(*self.make_error(cause, SAVE_AS_UTF8_HINT, line_number).args)

    def make_prefix_error(self, prefix: str) -> BadInputError:
        return self.make_error(
            f"most messages carry {prefix}, in a layout that Mynah cannot separate from their text",
            "Save the messages alone, one a line, or as CSV with the columns author and text.",
        )

    def make_direct_messages_error(self) -> BadInputError:
        return self.make_error(
            "this is an export of direct messages (DMs), which are never learned",
            "Export a server channel or a group instead.",
        )

    def make_data_package_error(self) -> BadInputError:
        return self.make_error(
            "this comes from Discord's data package, which holds only one person's messages, "
            "with their DMs mixed in",
            "Export the channel as JSON with DiscordChatExporter, or run /train in it.",
        )

    def read_chunks(self) -> Iterator[bytes]:
        """Rewind the stream and yield its bytes, without a byte-order mark."""
        self.stream.seek(0)
        chunk = self.stream.read(_CHUNK_BYTES).removeprefix(BOM_UTF8)
        while chunk:
            yield chunk
            chunk = self.stream.read(_CHUNK_BYTES)

    def read_lines(self) -> Iterator[str]:
        """Rewind the stream and yield its lines, decoded and without line endings."""
        return chain.from_iterable(self._read_line_blocks())

    def read_text_lines(self) -> Iterator[str]:
        """Like `read_lines`, for unstructured text: also apply `normalize_spacing`."""
        return chain.from_iterable(
            normalize_spacing("\n".join(lines)).split("\n")
            for lines in self._read_line_blocks()
            if lines
        )

    def _read_line_blocks(self) -> Iterator[list[str]]:
        line_count = 0
        for block in self._read_byte_blocks():
            byte_lines = block.splitlines()
            try:
                lines = list(map(bytes.decode, byte_lines))
            except UnicodeDecodeError:
                lines = []
            if not lines or b"\0" in block or max(map(len, byte_lines)) > MAX_LINE_BYTES:
                for line_number, line in enumerate(byte_lines, line_count + 1):
                    self._validate_line(line, line_number)
            line_count += len(lines)
            # Files concatenated with `cat` keep their byte-order marks.
            yield [line.removeprefix("\ufeff") for line in lines] if BOM_UTF8 in block else lines

    def _validate_line(self, line: bytes, line_number: int) -> None:
        if len(line) > MAX_LINE_BYTES:
            cause = f"the line is longer than the limit of {MAX_LINE_BYTES:,} bytes"
            raise self.make_error(cause, "Put each message on a line of its own.", line_number)
        try:
            line.decode()
        except UnicodeDecodeError:
            raise self.make_encoding_error(line_number) from None
        if b"\0" in line:
            raise self.make_encoding_error(line_number, "this is binary data, not UTF-8 text")

    def _read_byte_blocks(self) -> Iterator[bytes]:
        """Yield blocks of whole lines. The last block may be the start of an overlong line."""
        remainder = b""
        for chunk in self.read_chunks():
            buffer = remainder + chunk
            # A trailing \r may be the first half of \r\n, so keep it for the next chunk.
            end = max(buffer.rfind(b"\n"), buffer.rfind(b"\r", 0, -1)) + 1
            yield buffer[:end]
            remainder = buffer[end:]
            if len(remainder) > MAX_LINE_BYTES + 1:
                break
        yield remainder
