"""An HTTP client that bounds the time and the size of a whole response. Its own time-out is for one read."""

import sys
import threading
import time
from queue import Empty, SimpleQueue
from typing import Any

from openai import DefaultHttpxClient

MAX_RESPONSE_BYTES = 2**24  # millions of tokens

# openai retries only the errors of its own HTTP library, which is httpx in version 2 and httpx2 in version 3.
_ReadTimeout = sys.modules[DefaultHttpxClient.__bases__[0].__module__].ReadTimeout


class BoundedClient(DefaultHttpxClient):
    def __init__(self, seconds: float) -> None:
        super().__init__()
        self._seconds = seconds

    def send(self, request: Any, **options: Any) -> Any:
        outcomes, deadline = SimpleQueue[Any](), time.monotonic() + self._seconds
        options["stream"] = True

        def fetch() -> None:
            try:
                outcomes.put(self._fetch(request, options, deadline))
            except Exception as error:
                outcomes.put(error)

        threading.Thread(target=fetch, daemon=True).start()  # a blocked read cannot be interrupted, only left behind
        try:
            outcome = outcomes.get(timeout=self._seconds)
        except Empty:
            raise _ReadTimeout("no whole response", request=request) from None
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    def _fetch(self, request: Any, options: dict[str, Any], deadline: float) -> Any:
        response, content = super().send(request, **options), bytearray()
        try:
            for chunk in response.iter_bytes():
                content += chunk
                if time.monotonic() > deadline:
                    raise _ReadTimeout("no whole response", request=request)
                if len(content) > MAX_RESPONSE_BYTES:
                    refusal = f"chemlab reads no response larger than {MAX_RESPONSE_BYTES // 2**20} MB"
                    return type(response)(413, text=refusal, request=request)  # a status that is not retried
        finally:
            response.close()
        response.headers.pop("content-encoding", None)  # it has been unpacked
        return type(response)(response.status_code, headers=response.headers, content=bytes(content), request=request)
