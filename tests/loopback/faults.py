"""Injection of errors, delays and blocked responses, by route.

A route has the form "GET /channels/*/messages", where * matches one path segment. A fault ignores
the first `skip_count` matching requests, then applies to `max_hits` of them (None: unlimited) or
until it is released.
"""

import asyncio
import re
from http import HTTPStatus

from aiohttp import web

from .polling import DEFAULT_TIMEOUT_SECONDS, wait_until
from .protocol import build_json_response

MAX_BLOCK_SECONDS = 120


class Fault:
    def __init__(self, route, handle_request, max_hits, skip_count):
        self.pattern = re.compile(re.escape(route).replace(r"\*", "[^/]+"))
        self.handle_request, self.max_hits, self.skip_count = handle_request, max_hits, skip_count
        self.hit_count = 0
        self.released = asyncio.Event()

    def consume_request(self, route):
        """Count a request to `route`, and return whether this fault applies to it."""
        is_finished = self.released.is_set() or self.hit_count == self.max_hits
        if is_finished or not self.pattern.fullmatch(route):
            return False
        if self.skip_count:
            self.skip_count -= 1
            return False
        self.hit_count += 1
        return True

    async def wait_for_request(self, timeout=DEFAULT_TIMEOUT_SECONDS):
        await wait_until(lambda: self.hit_count, f"a request to {self.pattern.pattern}", timeout)

    def release(self):
        self.released.set()


class FaultInjector:
    def __init__(self):
        self._faults = []

    def inject_error(self, route, status, *, code=None, retry_after=0.05, max_hits=1, skip_count=0):
        body = {"message": HTTPStatus(status).phrase, "code": code or {403: 50001}.get(status, 0)}
        if status == HTTPStatus.TOO_MANY_REQUESTS:
            body |= {"retry_after": retry_after, "global": False}

        async def handle_request(fault, call_handler):
            # discord.py treats a 429 without a Via header as a Cloudflare ban.
            return build_json_response(body, status, {"Via": "1.1 loopback"})

        return self._add_fault(route, handle_request, max_hits, skip_count)

    def inject_ban(self, route, *, retry_after, max_hits=1, skip_count=0):
        """Respond as Cloudflare does to a banned address: a 429 with neither Via nor JSON."""

        async def handle_request(fault, call_handler):
            headers = {"Retry-After": str(retry_after)}
            return web.Response(status=429, text="error code: 1015", headers=headers)

        return self._add_fault(route, handle_request, max_hits, skip_count)

    def truncate_response(self, route, *, max_hits=1, skip_count=0):
        """Send a body shorter than its Content-Length, as when a connection is lost."""

        async def handle_request(fault, call_handler):
            response = web.Response(body=b"[", headers={"Content-Length": "100"})
            response.force_close()
            return response

        return self._add_fault(route, handle_request, max_hits, skip_count)

    def drop_response(self, route, *, max_hits=1, skip_count=0):
        """Process the request, then respond with status 503, as a failing proxy does."""

        async def handle_request(fault, call_handler):
            await call_handler()
            return build_json_response({"message": "Service Unavailable", "code": 0}, 503)

        return self._add_fault(route, handle_request, max_hits, skip_count)

    def delay_request(self, route, seconds, *, max_hits=None, skip_count=0):
        async def handle_request(fault, call_handler):
            await asyncio.sleep(seconds)
            return await call_handler()

        return self._add_fault(route, handle_request, max_hits, skip_count)

    def block_response(self, route, *, max_hits=1, skip_count=0):
        """Compute the response immediately but send it on release, when it may be stale."""

        async def handle_request(fault, call_handler):
            response = await call_handler()
            await asyncio.wait_for(fault.released.wait(), MAX_BLOCK_SECONDS)
            return response

        return self._add_fault(route, handle_request, max_hits, skip_count)

    def clear_faults(self):
        while self._faults:
            self._faults.pop().release()

    async def apply_faults(self, route, call_handler):
        fault = next((fault for fault in self._faults if fault.consume_request(route)), None)
        return await (fault.handle_request(fault, call_handler) if fault else call_handler())

    def _add_fault(self, route, handle_request, max_hits, skip_count):
        self._faults.append(Fault(route, handle_request, max_hits, skip_count))
        return self._faults[-1]
