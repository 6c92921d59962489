"""A time limit on a request's headers, which uvicorn lacks."""

import asyncio
from typing import Any

from uvicorn.protocols.http.h11_impl import H11Protocol

HEADER_SECONDS = 10


class TimedProtocol(H11Protocol):
    """uvicorn's own timer runs only from a reply to the next byte, so a silent or trickling client stays for ever."""

    _header_timer: asyncio.TimerHandle | None = None

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self._time_headers(True)

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        is_http = self.transport.get_protocol() is self  # and not handed on as a WebSocket
        self._time_headers(is_http and (self.cycle is None or self.cycle.response_complete))

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self._time_headers(False)

    def _time_headers(self, awaited: bool) -> None:
        if awaited and self._header_timer is None:
            self._header_timer = self.loop.call_later(HEADER_SECONDS, self.transport.close)
        elif not awaited and self._header_timer is not None:
            self._header_timer.cancel()
            self._header_timer = None
