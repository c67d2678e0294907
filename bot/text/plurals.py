"""Pluralization of English nouns."""


def format_count(count: int, noun: str) -> str:
    """Return `count` followed by `noun`, pluralized if needed: "1 word", "1,000 words"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
