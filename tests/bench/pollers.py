"""Many clients that poll as fast as they can, on one thread, to leave the host a core."""

import asyncio
import re
import ssl
from contextlib import suppress
from itertools import count

import httpx

WARM_UP_ROUNDS = 2


def poll(pipe, url, clients, reconnect, request="GET /health"):
    """Each asks again the moment that it has a reply, and takes no notice of Retry-After."""
    address, replies = httpx.URL(url), count(1)
    method, path = request.split()
    message = f"{method} /api/v1{path} HTTP/1.1\r\nHost: {address.netloc.decode()}\r\n\r\n".encode()
    tls = None
    if address.scheme == "https":
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE

    async def ask_on_one_connection():
        reader, writer = await asyncio.open_connection(address.host, address.port, ssl=tls)
        is_kept = True
        while is_kept:
            writer.write(message)
            head = (await reader.readuntil(b"\r\n\r\n")).lower()
            await reader.readexactly(int(re.search(rb"content-length: (\d+)", head)[1]))
            is_kept = not reconnect and b"connection: close" not in head
            if next(replies) == WARM_UP_ROUNDS * clients:
                pipe.send("begun")
        writer.transport.abort()

    async def client():
        while True:
            with suppress(EOFError, ConnectionResetError):  # The host needed the connection.
                await ask_on_one_connection()

    async def crowd():
        await asyncio.gather(*(client() for _ in range(clients)))

    asyncio.run(crowd())
