"""Many WebSocket readers on one thread, at a small cost, so that the host is what is measured."""

import selectors
import socket
from contextlib import suppress

import httpx
from wsproto import ConnectionType, WSConnection
from wsproto.events import Request, TextMessage


def follow(url, path, count):
    """Yields (reader's number, frame) until the host has closed every socket."""
    address, selector = httpx.URL(url), selectors.DefaultSelector()
    for number in range(count):
        connection = socket.create_connection((address.host, address.port))
        protocol = WSConnection(ConnectionType.CLIENT)
        connection.sendall(protocol.send(Request(address.netloc.decode(), f"/api/v1{path}")))
        selector.register(connection, selectors.EVENT_READ, (number, protocol, []))
    while selector.get_map():
        for key, _ in selector.select():
            number, protocol, parts = key.data
            data = b""
            with suppress(ConnectionResetError):  # The host was killed.
                data = key.fileobj.recv(2**20)
            if not data:
                selector.unregister(key.fileobj).fileobj.close()
                continue
            protocol.receive_data(data)
            for event in protocol.events():
                if isinstance(event, TextMessage):
                    parts.append(event.data)
                    if event.message_finished:
                        yield number, "".join(parts)
                        parts.clear()
