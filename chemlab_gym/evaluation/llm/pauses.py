"""How long to wait before a request is sent again."""

import logging
import math
import random
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime

LONGEST_WAIT = 3600  # seconds; a server that asks for more has run out of a day's quota
_WORTH_SAYING = 10
_log = logging.getLogger(__name__)


def backoff(retry: int, rate_limited: bool) -> float:
    """Where the server names no time. Limits are mostly by the minute, so five retries outlast one."""
    first, longest = (4.0, 60.0) if rate_limited else (0.5, 8.0)
    return min(first * 2.0**retry, longest) * random.uniform(0.75, 1)


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The seconds that a response asks for: as OpenAI's milliseconds, or as HTTP's seconds or date."""
    for name, unit in (("retry-after-ms", 1e-3), ("retry-after", 1.0)):
        with suppress(KeyError, ValueError):
            if math.isfinite(seconds := float(headers[name]) * unit):
                return seconds if seconds > 0 else None
    with suppress(KeyError, ValueError, OverflowError):
        if (seconds := parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time()) > 0:
            return seconds
    return None


class Pause:
    """A wait that a server has asked for. It holds for all episodes, or each new one would only be refused too."""

    def __init__(self) -> None:
        self._until, self._lock = 0.0, threading.Lock()

    def extend(self, seconds: float) -> None:
        with self._lock:
            now = time.monotonic()
            if seconds >= _WORTH_SAYING and self._until <= now:
                _log.warning("the server asks for a pause of %.0f s; waiting", seconds)
            self._until = max(self._until, now + seconds)

    def wait(self) -> None:
        while (seconds := self._until - time.monotonic()) > 0:
            time.sleep(seconds)
