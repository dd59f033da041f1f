"""Asks again when the host says that it is too busy for now."""

from typing import Any

import httpx
import trio

PATIENCE_S = 30.0


class RetryingClient(httpx.AsyncClient):
    """Waits, and repeats a read that got a 429 with a Retry-After.

    Once the next try would be more than PATIENCE_S after the first, the 429 is the reply.
    """

    async def send(self, request: httpx.Request, **options: Any) -> httpx.Response:
        deadline = trio.current_time() + PATIENCE_S
        while True:
            response = await super().send(request, **options)
            wait = response.headers.get("Retry-After", "")
            is_busy = response.status_code == 429 and request.method == "GET" and wait.isdecimal()
            if not is_busy or trio.current_time() + float(wait) > deadline:
                return response
            await trio.sleep(float(wait))
