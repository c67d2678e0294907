"""Finds lists of names in a JSON document."""

import json
import re

_COMMENT_LINE = re.compile(r"(?m)^[ \t]*(#|//).*")
_OBJECT_START = re.compile(r'\s*(?:\[\s*)?\{\s*"')


def find_json_lists(text: str) -> dict[str, list[str]]:
    """Return the lists of names in `text` by key, or {} if it is not JSON or has none.

    A list is an array of strings, or of objects with a "name". It is the whole document, with the
    key "names", or a value of the top-level object.
    """
    try:
        document = json.loads(_COMMENT_LINE.sub("", text))
    except ValueError, RecursionError:
        return {}
    values_by_key = document if isinstance(document, dict) else {"names": document}
    return {
        key: names
        for key, value in values_by_key.items()
        if isinstance(value, list) and (names := list(filter(None, map(_get_name, value))))
    }


def starts_with_json_object(text: str) -> bool:
    return _OBJECT_START.match(_COMMENT_LINE.sub("", text)) is not None


def _get_name(item: object) -> str | None:
    if isinstance(item, dict):
        item = next((value for key, value in item.items() if key.lower() == "name"), None)
    return item if isinstance(item, str) else None
