"""Discord's global rate limit, which spans every route that takes the bot's token."""

import bisect
import time

from .protocol import build_json_response

GLOBAL_LIMIT = 50  # Requests a second.


class GlobalRateLimit:
    """Records each request. Rejects those over the limit only if `is_enforced` is set."""

    def __init__(self):
        self.is_enforced = False
        self.request_times = []  # The `time.monotonic()` of each request, rejected or not.
        self.rejected_count = 0

    def record_request(self):
        """Return a 429 response if this request exceeds the limit, and otherwise None."""
        self.request_times.append(time.monotonic())
        if not self.is_enforced or self._count_window(len(self.request_times) - 1) <= GLOBAL_LIMIT:
            return None
        self.rejected_count += 1
        body = {"message": "You are being rate limited.", "retry_after": 1, "global": True}
        headers = {"Via": "1.1 loopback", "Retry-After": "1", "X-RateLimit-Scope": "global"}
        return build_json_response(body, 429, headers)

    def compute_peak_rate(self):
        """Return the most requests that arrived within one second."""
        return max(map(self._count_window, range(len(self.request_times))), default=0)

    def _count_window(self, index):
        """Count the requests in the second that ends with request `index`."""
        return index + 1 - bisect.bisect_right(self.request_times, self.request_times[index] - 1)
