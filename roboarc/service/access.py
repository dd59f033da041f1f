"""Who may talk to a port that moves a robot."""

import hmac
import ipaddress
from collections.abc import Iterable
from urllib.parse import urlsplit

from werkzeug.datastructures import Headers

from roboarc.errors import RoboArcError
from roboarc.service.routing import Refusal

BEARER_SUBPROTOCOL = "bearer"
"""A web page cannot set a WebSocket's headers, so it offers the subprotocols [bearer, TOKEN]."""


class Access:
    def __init__(self, token: str | None = None, allowed_origins: Iterable[str] = ()) -> None:
        self._token = token
        self._allowed_origins = {_normal_origin(origin) for origin in allowed_origins}

    @property
    def has_token(self) -> bool:
        return self._token is not None

    def allows_origin(self, origin: str | None) -> bool:
        return origin in self._allowed_origins

    def check_page(self, headers: Headers) -> None:
        """Refuse what a browser sends on behalf of a page that the operator did not allow."""
        host = headers.get("Host", "")
        # A page can point its own name at 127.0.0.1 and so pass as same-origin. With a token
        # it gains nothing by that, and a robot may then go by any name.
        if not self.has_token and not is_loopback(_host_name(host)):
            raise Refusal(
                403,
                "without ROBOARC_TOKEN this host answers only to localhost or a loopback address",
            )
        origin = headers.get("Origin")
        if origin is None:  # Browsers leave it out for images and scripts.
            foreign = headers.get("Sec-Fetch-Site") in ("cross-site", "same-site")
        else:
            foreign = not self.allows_origin(origin) and origin.partition("://")[2] != host
        if foreign:
            raise Refusal(403, "pages from this origin are not allowed. See --allow-origin.")

    def check_token(self, headers: Headers) -> None:
        if self._token is None:
            return
        if not hmac.compare_digest(_offered_token(headers).encode(), self._token.encode()):
            raise Refusal(
                401,
                "the host's token is missing or wrong. Set ROBOARC_TOKEN, "
                "or send it as `Authorization: Bearer TOKEN`.",
            )


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _host_name(host_header: str) -> str:
    try:
        return urlsplit(f"//{host_header}").hostname or ""
    except ValueError:
        return ""


def _offered_token(headers: Headers) -> str:
    if "Authorization" in headers:
        scheme, _, token = headers["Authorization"].partition(" ")
    else:
        scheme, _, token = headers.get("Sec-WebSocket-Protocol", "").partition(",")
    return token.strip() if scheme.lower() == BEARER_SUBPROTOCOL else ""


def _normal_origin(text: str) -> str:
    """An origin as a browser writes it: lower case, with no default port and no slash."""
    scheme, _, address = text.strip().lower().removesuffix("/").partition("://")
    if scheme not in ("http", "https") or not _host_name(address) or set(address) & set("/*?#@"):
        raise RoboArcError(
            f"--allow-origin {text!r} is not an origin. "
            "Give one scheme, host and port, such as http://localhost:5173"
        )
    return f"{scheme}://{address.removesuffix(':80' if scheme == 'http' else ':443')}"
