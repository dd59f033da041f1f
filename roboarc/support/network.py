"""Tells this machine from the network, and carries the token that a host demands."""

import base64
import ipaddress
import os
import re

from roboarc.errors import RoboArcError

# Tells this machine from the network.


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


# The token that a host demands and its clients send.


def token_from_environment(variable: str = "ROBOARC_TOKEN") -> str | None:
    token = os.environ.get(variable, "").strip()
    if token and not re.fullmatch(r"[!-~]+", token):
        raise RoboArcError(
            f"{variable} must be printable ASCII without spaces. "
            "Make one with `openssl rand -hex 32`."
        )
    return token or None


def as_subprotocol(token: str) -> str:
    """The token in a form that browsers allow in a WebSocket's subprotocol: without `=` or `/`."""
    return "base64url." + base64.urlsafe_b64encode(token.encode()).decode().rstrip("=")
