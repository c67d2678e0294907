"""Limits the memory that glibc's allocator keeps. With another C library, these do nothing."""

import ctypes
import platform

_M_ARENA_MAX = -8  # The mallopt parameter, from glibc's malloc.h.


def _is_glibc() -> bool:
    return platform.libc_ver()[0] == "glibc"


def use_single_arena() -> None:
    """Let each thread reuse what another has freed. Call this before any thread starts."""
    if _is_glibc():
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)


def release_free_memory() -> None:
    """Return the heap's free pages to the system. glibc keeps those between live blocks."""
    if _is_glibc():
        ctypes.CDLL(None).malloc_trim(0)
