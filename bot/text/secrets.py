"""Finds phone, card and bank numbers, network addresses, and strings shaped like keys."""

import re
import string
from collections.abc import Callable
lazy import ipaddress

lazy import phonenumbers

from bot.text.markup import ATOM

# A pattern for candidates, and the test that confirms one.
type _Detector = tuple[re.Pattern[str], Callable[[re.Match[str]], bool]]

_MIN_NUMBER_DIGIT_COUNT = 6
_MIN_KEY_LENGTH = 16
# Maps each byte to "0" (a digit), "k" (any other character of a key) or a space.
_KEY_BYTES = f"{string.ascii_letters}_+/=.:-".encode()
_SHAPE_TABLE = bytes(
    ord("0" if byte in b"0123456789" else "k" if byte in _KEY_BYTES else " ") for byte in range(256)
)
_SHORTEST_KEY_SHAPE = b"k" * _MIN_KEY_LENGTH
# Arabic, Persian, Devanagari, Bengali, Thai and full-width digits.
_find_non_ascii_digits = re.compile("[٠-٩۰-۹०-९০-৯๐-๙０-９]").findall

_ASCII_BOUNDARY = "A-Za-z0-9"
_DASHES = "\u2010-\u2015\u2212\uff0d-"
_ATOM = re.compile(ATOM)

# Digit groups with short separators. Times, decimals with a comma and prices are excluded.
_NUMBER = re.compile(
    rf"(?=[+(\d])(?<![{_ASCII_BOUNDARY}$€£¥])(?<!\d[.,:])\(?\+?\(?\d++"
    rf"(?:(?:\)? ?[/{_DASHES}] ?| ?\(|\)? |[).])\d++(?![:,]\d)){{0,11}}"
)
_DIGIT_GROUP = re.compile(r"\d+")
_DATE = re.compile(r"(?:19|20)\d\d([./-])\d\d?\1\d\d?(?!\d)|\d\d?([./-])\d\d?\2(?:19|20)\d\d(?!\d)")
_UNIT = re.compile(r"(?i) ?(?:[kmg]?hz|[kmg]?bps|[kmgt]i?b|bytes|ms|px)\b")
# Shorter or irregular numbers count only after one of these words.
_NUMBER_LABEL = re.compile(
    r"(?i)\b(?:call|ring|text|dial|sms|tel|phone|mobile|cell|fax|whatsapp|my number|card"
    r"|account|acct|bank|transfer|routing|sort code|ssn|iban)\b[^\d\n]{0,20}$"
)
_LABEL_WINDOW = 35
_PHONE_GROUPINGS = {
    (3, 3, 4),
    (1, 3, 3, 4),
    (3, 4, 4),
    (2, 4, 4),
    (2, 5, 4),
    (3, 2, 2, 2),
    (3, 3, 2, 2),
    (2, 3, 2, 2),
    (1, 3, 3, 2, 2),
}
# A local phone number or an account number, but not a round range or a date such as 20260314.
_is_short_personal_number = re.compile(
    r"\d{3,4}-(?!19|20)\d{3}[1-9]|(?!19|20)\d{6}(?!00)\d\d"
).fullmatch
_SOCIAL_SECURITY_GROUPING = (3, 2, 4)
_MIN_CARD_DIGIT_COUNT = 13

_IBAN = re.compile(
    rf"(?<![{_ASCII_BOUNDARY}])"
    rf"(?:[A-Z]{{2}}\d\d(?:[ -]?[A-Z\d]{{4}}){{2,7}}(?:[ -]?[A-Z\d]{{1,3}})?"
    rf"|[a-z]{{2}}\d\d[ -]?[a-z\d]{{4}}(?:[ -]?\d{{4}}){{2,6}}(?:[ -]?\d{{1,3}})?)"
    rf"(?![{_ASCII_BOUNDARY}])"
)
_MIN_IBAN_DIGIT_COUNT = 10

_IPV4 = re.compile(
    rf"(?=\d)(?<![{_ASCII_BOUNDARY}])(?<!\d\.)(\d{{1,3}}(?:\.\d{{1,3}}){{3}})(?!\.?\d)"
    r"(?:[:/]\d{1,5})?"
)
_IPV6_OR_MAC = re.compile(r"(?i)(?<![a-z\d])[\da-f]{0,4}(?:[:-][\da-f]{0,4}){2,8}(?![a-z\d])")
_MAC = re.compile(r"(?i)[\da-f]{2}([:-])[\da-f]{2}(?:\1[\da-f]{2}){4}").fullmatch

_KEY_CANDIDATE = re.compile(rf"[{_ASCII_BOUNDARY}_+/=.:-]{{{_MIN_KEY_LENGTH - 1},}}[\w=]", re.ASCII)
_KEY_FORMAT = re.compile(
    r"(?<![A-Za-z\d])(?:"
    r"(?:[sprw]k[-_]|gh[pousr]_|github_pat_|gl[a-z]{2,3}-|xox[a-z]-|xapp-|hf_|npm_|pypi-|whsec_"
    r"|shp[a-z]{2}_|dop_v1_|SG\.|AKIA|ASIA|AIza|ya29\.|eyJ)(?=[\w-]{0,60}[A-Z\d])[\w-]{14}"
    r"|[\da-fA-F]{8}(?:-[\da-fA-F]{4}){3}-[\da-fA-F]{12}"  # UUID
    r"|(?=[A-Z-]{0,24}\d)[A-Z\d]{4,6}(?:-[A-Z\d]{4,6}){3})"  # Product key
)
_ALPHANUMERIC_RUN = re.compile(rf"[{_ASCII_BOUNDARY}]+")
_SEGMENT = re.compile(r"[A-Z]?[a-z]+|[A-Z]+|\d+")
_MIN_RANDOM_RUN_LENGTH = 16
_MAX_RANDOM_SEGMENT_LENGTH = 3.0


def contains_secret(text: str) -> bool:
    return replace_secrets(text, "") != text


def replace_secrets(text: str, replacement: str) -> str:
    """Return `text` with `replacement` in place of each secret."""
    if not (detectors := _select_detectors(text)):
        return text
    # The ids in custom emoji, channel mentions and timestamps are public.
    searched = _ATOM.sub(lambda atom: "<" * len(atom[0]), text) if "<" in text else text
    spans = [
        match.span()
        for pattern, is_secret in detectors
        for match in pattern.finditer(searched)
        if is_secret(match)
    ]
    parts, position = [], 0
    for start, end in sorted(spans):
        if start >= position:
            parts += [text[position:start], replacement]
        position = max(position, end)
    return "".join([*parts, text[position:]])


def _select_detectors(text: str) -> list[_Detector]:
    """Return the detectors that could match `text`. For most chat there are none."""
    shape = text.encode("utf-8", "replace").translate(_SHAPE_TABLE)
    digit_count = shape.count(b"0")
    if len(shape) != len(text):
        digit_count += len(_find_non_ascii_digits(text))
    detectors: list[_Detector] = []
    if (shape.replace(b"0", b"k") if digit_count else shape).count(_SHORTEST_KEY_SHAPE):
        detectors.append((_KEY_CANDIDATE, _is_key))
    if digit_count < 3:
        return detectors
    if "::" in text or text.count(":") >= 5 or text.count("-") >= 5:
        detectors.append((_IPV6_OR_MAC, _is_ipv6_or_mac_address))
    if digit_count >= 4 and text.count(".") >= 3:
        detectors.append((_IPV4, _is_ipv4_address))
    if digit_count >= _MIN_NUMBER_DIGIT_COUNT:
        detectors.append((_NUMBER, _is_personal_number))
    if digit_count >= _MIN_IBAN_DIGIT_COUNT:
        detectors.append((_IBAN, _is_iban))
    return detectors


def _is_personal_number(match: re.Match[str]) -> bool:
    """Return whether `match` is a phone, card, account or identity number."""
    number, text = match[0], match.string
    groups = _DIGIT_GROUP.findall(number)
    digits, grouping = "".join(groups), tuple(map(len, groups))
    if (
        len(digits) < _MIN_NUMBER_DIGIT_COUNT
        or _DATE.match(number.lstrip("("))
        or _UNIT.match(text, match.end())
    ):
        return False
    if number.lstrip("(").startswith("+") and _contains_international_number(number):
        return True
    has_decimal = "." in number and number.count(".") < max(len(groups) - 2, 2)
    if has_decimal:
        return max(grouping) >= _MIN_CARD_DIGIT_COUNT and grouping[0] > 3
    if _NUMBER_LABEL.search(text[max(0, match.start() - _LABEL_WINDOW) : match.start()]):
        return len(digits) > 6 or len(groups) > 1
    if len(digits) < 9:
        return _is_short_personal_number(number) is not None
    if len(groups) == 1:
        return len(set(digits)) > 1 and not digits.endswith("000")
    return _has_personal_grouping(number, groups)


def _has_personal_grouping(number: str, groups: list[str]) -> bool:
    grouping = tuple(map(len, groups))
    has_trunk_prefix = int(groups[0][0]) == 0 and min(grouping) >= 2
    return (
        has_trunk_prefix
        or max(grouping) >= 7
        or grouping in ((5, 5), _SOCIAL_SECURITY_GROUPING)
        or any(grouping[: len(known)] == known for known in _PHONE_GROUPINGS)
        or any(
            grouping[index : index + 3] in ((4, 4, 4), (4, 6, 5), (4, 6, 4)) for index in range(3)
        )
        or (number.count("-") >= 2 and min(grouping) >= 3)
    )


def _contains_international_number(number: str) -> bool:
    possible = phonenumbers.Leniency.POSSIBLE
    return bool(phonenumbers.PhoneNumberMatcher(number, None, possible).has_next())


def _is_iban(match: re.Match[str]) -> bool:
    # The checksum is not required: a mistyped account number is as private as a correct one.
    return sum(map(str.isdigit, match[0])) >= _MIN_IBAN_DIGIT_COUNT


def _is_ipv4_address(match: re.Match[str]) -> bool:
    try:
        octets = ipaddress.IPv4Address(match[1]).packed
    except ValueError:
        return False
    is_version = octets[0] < 10 and max(octets[1:3]) < 40 and match[0] == match[1]
    return not is_version


def _is_ipv6_or_mac_address(match: re.Match[str]) -> bool:
    if _MAC(match[0]):
        return True
    try:
        ipaddress.IPv6Address(match[0])
    except ValueError:
        return False
    # Excludes scope operators between hexadecimal words, as in "Face::add".
    return len(match[0]) > 5 and any(map(str.isdigit, match[0]))


def _is_key(match: re.Match[str]) -> bool:
    candidate = match[0]
    if candidate.islower() and not any(map(str.isdigit, candidate)):  # A path or a compound word.
        return False
    if _KEY_FORMAT.search(candidate):
        return True
    runs = _ALPHANUMERIC_RUN.findall(candidate)
    if any(len(run) >= _MIN_RANDOM_RUN_LENGTH and _is_random(run) for run in runs):
        return True
    # Base64 symbols can split a key into short runs. Versions and paths are not in mixed case.
    joined = "".join(runs)
    return sum(map(str.isupper, joined)) * 4 > len(joined) and _is_mixed_case_key(joined, runs)


def _is_mixed_case_key(joined: str, runs: list[str]) -> bool:
    return not joined.isupper() and len(joined) >= 6 * len(runs) and _is_random(joined)


def _is_random(run: str) -> bool:
    """Return whether `run` changes character class more often than words and identifiers do."""
    segment_count = len(_SEGMENT.findall(run))
    has_digit = any(map(str.isdigit, run))
    if has_digit and (run.islower() or run.isupper()):
        return segment_count >= 4
    # Identifiers in camel case have longer segments and fewer capitals than random text.
    has_many_capitals = sum(map(str.isupper, run)) >= 0.35 * len(run)
    max_segment_length = _MAX_RANDOM_SEGMENT_LENGTH + 0.5 * has_digit + 2 * has_many_capitals
    return segment_count >= 5 and len(run) / segment_count <= max_segment_length
