"""A loopback HTTP server that writes raw bytes, so that it can break the protocol in any way."""

import json
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from functools import partial

import h11
import trio


@dataclass
class Request:
    method: str
    target: str
    headers: dict
    body: bytes = b""


@dataclass
class Building:
    """`answer` is the bytes of each reply, or `async answer(stream)`. It then hangs up."""

    answer: object
    url: str = ""
    requests: list = field(default_factory=list)
    connections: int = 0

    async def serve(self, stream):
        self.connections += 1
        with suppress(trio.BrokenResourceError, h11.RemoteProtocolError):
            if request := await _read(stream):
                self.requests.append(request)
                await (
                    self.answer(stream) if callable(self.answer) else stream.send_all(self.answer)
                )


def reply(content=b"", status=200, **headers):
    """Return the bytes of a reply. Content that is not bytes is sent as JSON."""
    body = content if isinstance(content, bytes) else json.dumps(content).encode()
    headers = {"content_length": len(body), **headers}
    lines = [f"{name.replace('_', '-')}: {v}\r\n" for name, v in headers.items() if v is not None]
    return f"HTTP/1.1 {status} Fine\r\n{''.join(lines)}\r\n".encode() + body


async def silence(stream):
    await trio.sleep_forever()


def held_until(event, answer):
    async def hold(stream):
        await event.wait()
        await stream.send_all(answer)

    return hold


@asynccontextmanager
async def open_building(answer=None, tls=None):
    building = Building(reply() if answer is None else answer)
    [listener] = await trio.open_tcp_listeners(0, host="127.0.0.1")
    building.url = f"{'https' if tls else 'http'}://127.0.0.1:{listener.socket.getsockname()[1]}"
    listeners = [trio.SSLListener(listener, tls, https_compatible=True) if tls else listener]
    async with trio.open_nursery() as nursery:
        await nursery.start(partial(trio.serve_listeners, building.serve, listeners))
        yield building
        nursery.cancel_scope.cancel()


async def _read(stream):
    connection, request = h11.Connection(h11.SERVER), None
    while True:
        match event := connection.next_event():
            case h11.NEED_DATA:
                connection.receive_data(await stream.receive_some())
            case h11.Request():
                headers = {name.decode(): value.decode() for name, value in event.headers}
                request = Request(event.method.decode(), event.target.decode(), headers)
            case h11.Data():
                request.body += event.data
            case _:
                return request
