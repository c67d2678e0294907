"""Finds tokens that may be secrets which no pattern can recognise, such as passwords."""

import re

import numpy as np

from bot.markov.arrays import IntArray
from bot.markov.chain import UNKNOWN_AUTHOR_ID, Chain
from bot.text.markup import ATOM
from bot.text.tokens import WORDS, strip_punctuation

_MIN_CODE_LENGTH = 4
# A word that occurs more often is that author's vocabulary, not a secret.
_MAX_PRIVATE_WORD_COUNT = 3
_LABEL_RADIUS = 8

_find_digit = re.compile(r"\d").search
# Custom emoji are exempt, both as Discord sends them and as people type or export them.
_EXEMPT = re.compile(rf"{ATOM}|(?<!\S):\w+:(?!\S)")
_ESCAPE = re.compile(r"\\(?=[*_])")
# Model-written. Words that announce a credential, a reference or an address.
_find_label = re.compile(
    r"\b(?:pass(?:words?|phrase|code|wd)?|pwd?|psk|log ?in|logon|credentials?|creds|booking"
    r"|reservation|confirmation|ref|reference|(?:live|living|moved|moving) (?:at|to)|my address"
    r"|passwort|contraseña|senha|mot de passe|пароль)\b"
).search
_is_code_shaped = re.compile(r"[A-Z]{6}|\d[A-Z]{2}|[A-Z]{2}\d|\w+(?:[-_.]\w+){3,}").fullmatch
_STREET_WORDS = frozenset(("avenue", "cottage", "crescent", "lane", "rd", "road", "street"))
_is_house_number = re.compile(r"\d{1,4}[a-z]?").fullmatch


def contains_private_token(word_chain: Chain, text: str) -> bool:
    """Return whether `text` has a token that fewer than two authors have used, and that either:

    - has a digit and at least four characters. Such a token counts even if nobody has used it,
      because it can be part of a private one, and a different answer would confirm guesses;
    - or is rare, and is shaped like a reference or a passphrase, or occurs only near a word such
      as "password" or in a street address.
    """
    if "<" in text or ":" in text or "\\" in text:
        text = _ESCAPE.sub("", _EXEMPT.sub(" ", text))
    return any(_is_private(word_chain, token) for token in WORDS.split(text))


def _is_private(word_chain: Chain, token: str) -> bool:
    word, key = WORDS.fold(token), word_chain.find_key(token)
    is_code = len(word) >= _MIN_CODE_LENGTH and _find_digit(word) is not None
    if key is None:
        return is_code
    if not is_code and (word_chain.counts.item(key) > _MAX_PRIVATE_WORD_COUNT or len(word) < 3):
        return False
    positions = word_chain.find_positions((key,))
    if len(positions) > 1 and _has_two_authors(word_chain, positions):
        return False
    if is_code or _is_code_shaped(strip_punctuation(word_chain.get_spelling_at(positions.item(0)))):
        return True
    return all(_has_private_context(word_chain, each) for each in positions.tolist())


def _has_two_authors(word_chain: Chain, positions: IntArray) -> bool:
    """A message whose author is unknown counts as having its own."""
    author_ids = word_chain.get_author_ids(positions)
    message_ids = word_chain.get_message_ids(positions)
    sources = np.where(author_ids == UNKNOWN_AUTHOR_ID, message_ids, author_ids)
    return bool((sources != sources[0]).any())


def _has_private_context(word_chain: Chain, position: int) -> bool:
    def read_words(step: int) -> list[str]:
        words = []
        for offset in range(step, step * (_LABEL_RADIUS + 1), step):
            if not (key := word_chain.get_key_at(position + offset)):
                break
            words.append(word_chain.vocabulary.spellings[key])
        return words

    before, after = read_words(-1), read_words(1)
    # The articles and particles of "9 The Paddocks" and "14 rue des Acacias" are skipped.
    previous_words = [word for word in before[:3] if word not in ("the", "rue", "de", "des", "la")]
    is_address = any(map(_is_house_number, previous_words[:1] + after[:1]))
    return (
        is_address
        or not _STREET_WORDS.isdisjoint(after[:1])
        or bool(_find_label(" ".join(reversed(before))) or _find_label(" ".join(after)))
    )
