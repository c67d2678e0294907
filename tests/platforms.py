"""Marks for tests that cannot run on every operating system."""

import os

import pytest

requires_unix = pytest.mark.skipif(
    os.name != "posix", reason="needs Unix signals, terminals, symbolic links or file modes"
)
