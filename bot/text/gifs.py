"""Recognises a message that consists of one link to a GIF."""

import re

# Cleaning removes every link, so a stored text with this prefix is always a GIF link.
GIF_PREFIX = "https://"

_SLUG = r"[A-Za-z0-9_-]{1,150}"
_match_gif_link = re.compile(
    r"https://(?:"
    rf"tenor\.com/(?:[a-z]{{2}}(?:-[A-Za-z]{{2}})?/)?view/{_SLUG}"
    rf"|media1?\.tenor\.com/(?:m/)?{_SLUG}/{_SLUG}\.gif"
    rf"|(?:giphy|klipy)\.com/gifs/{_SLUG}"
    rf"|media[0-4]?\.giphy\.com/media/{_SLUG}/giphy\.gif"
    r")"
).fullmatch


def parse_gif_link(raw_text: str) -> str | None:
    """Return the link if `raw_text` is nothing but a GIF's address on a known host."""
    match = _match_gif_link(raw_text.strip())
    return match[0] if match else None


def is_gif(stored_text: str) -> bool:
    return stored_text.startswith(GIF_PREFIX)
