"""Loopback addresses, and the token that a host demands from its clients.

Hosts and clients read this environment variable:

- `ROBOARC_TOKEN`: The secret that a host demands, and that a client sends. A host on any address
  but loopback needs one. A client may hold the operator's token here.
"""

import base64
import ipaddress
import os
import re

from roboarc.errors import RoboArcError


def is_loopback(host: str) -> bool:
    """Return whether `host` is a loopback address or `localhost`. No name is looked up."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def token_from_environment(variable: str = "ROBOARC_TOKEN") -> str | None:
    """Return the token in `variable`, or None. Refuse one that an HTTP header cannot carry."""
    token = os.environ.get(variable, "").strip()
    if token and not re.fullmatch(r"[!-~]+", token):
        raise RoboArcError(
            f"{variable} must be printable ASCII without spaces. "
            "Make one with `openssl rand -hex 32`."
        )
    return token or None


def as_subprotocol(token: str) -> str:
    """Encode a token as a WebSocket subprotocol, in which browsers allow no `=` or `/`."""
    return "base64url." + base64.urlsafe_b64encode(token.encode()).decode().rstrip("=")
