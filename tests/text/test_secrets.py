"""Every secret here is made up. Keys are assembled at run time, so that no scanner flags them."""

import random
import string

import pytest

from bot.text.cleaning import clean_message, remove_secrets, to_display_text
from bot.text.sanitization import sanitize_sentence
from bot.text.secrets import contains_secret

BASE62 = string.ascii_letters + string.digits


def make_key(template, alphabet=BASE62, seed=0):
    """Replace each {N} in `template` with N random characters."""
    rng = random.Random(seed)
    return template.format(*("".join(rng.choices(alphabet, k=length)) for length in range(65)))


SECRETS = [
    "555-010-4477",
    "(555) 010 4477",
    "555.010.4477",
    "1-800-555-0199",
    "+44 7700 900123",
    "+49 (0)30 5550123",
    "07700 900123",
    "06 39 98 12 34",
    "０９０－５５５０－１２３４",
    "5550104477",
    "555-0104",
    "655 50 10 44",
    "nl42-bank-8029-2988-12",
    "4111 1111 1111 1111",
    "4111-1111-1111-1112",
    "3782 822463 10005",
    "GB82 WEST 1234 5698 7654 32",
    "DE89370400440532013000",
    "123-45-6789",
    "203.0.113.45",
    "198.51.100.7:25565",
    "2001:db8::8a2e:370:7334",
    "00:1A:2B:3C:4D:5E",
    "123e4567-e89b-42d3-a456-426614174000",
    "AB3DE-FG4HJ-KL5MN-PQ6RS",
    make_key("sk-{48}"),
    make_key("ghp_{36}"),
    make_key("{24}.{6}.{38}"),
    make_key("AKIA{16}", string.ascii_uppercase),
    make_key("{32}", "0123456789abcdef"),
]


@pytest.mark.parametrize("secret", SECRETS)
def test_secret_is_not_stored(secret):
    assert to_display_text(clean_message(f"use {secret} after six")) == "use after six"


@pytest.mark.parametrize("secret", SECRETS)
def test_stored_secret_is_not_loaded_or_posted(secret):
    assert remove_secrets(f"use {secret}, thanks") == "use,\t thanks"
    assert sanitize_sentence(f"use {secret} after six") is None


@pytest.mark.parametrize("text", ["call 555 0104", "my account number is 3192681"])
def test_short_number_is_a_secret_after_a_label(text):
    assert not any(map(str.isdigit, clean_message(text)))


@pytest.mark.parametrize("template", ["{32}", "{40}", "token={28}", "{20}/{19}"])
def test_random_keys_are_detected(template):
    assert all(contains_secret(make_key(template, seed=seed)) for seed in range(200))


@pytest.mark.parametrize(
    "text",
    [
        "firmware 1.7.2 and kernel 2.6.32.5",
        "see you on 2026-03-14 at 19:30, or 14/03/2026",
        "it costs $1,299.99 or 1000000000 gold",
        "try 869.525 250 11 5 or 869525000 Hz",
        "the 433 868 915 bands, between 900-1000",
        "call me at 7 or 8",
        "pi is 3.14159265358979",
        "count 1 2 3 4 5 6 7 8 9 10",
        "getElementsByClassName and XMLHttpRequestUpload",
        "linux-image-2.6.15-26-386",
        "hahahahahahahahahahahahaha",
        "nice <:ladle:123456789012345678> in <#123456789012345678>",
        "open setup.py and notes.md",
    ],
)
def test_ordinary_text_is_kept(text):
    assert clean_message(text) == text


@pytest.mark.parametrize("domain", ["steamgift.shop", "free.nitro.click", "example.com.txt"])
def test_bare_domain_is_a_link(domain):
    assert to_display_text(clean_message(f"go to {domain} now")) == "go to now"
    assert sanitize_sentence(f"go to {domain} now") is None
