"""The host over HTTP and WebSocket.

A request comes in through `transport/`. `app.py` checks it with `access.py`, decodes it, and gives
it to a handler in `routes/`. `page/` is the operator's page.
"""
