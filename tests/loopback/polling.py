"""Polling with a timeout, on which every other wait in this package is built."""

import asyncio
import time

DEFAULT_TIMEOUT_SECONDS = 20.0


async def wait_until(condition, description="the condition", timeout=DEFAULT_TIMEOUT_SECONDS):
    """Return the first truthy value of `condition()`, or raise TimeoutError.

    `description` names the condition in the error. If callable, it is evaluated at the timeout.
    """
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            text = description() if callable(description) else description
            raise TimeoutError(f"Timed out after {timeout} s waiting for {text}")
        await asyncio.sleep(0.005)
    return value
