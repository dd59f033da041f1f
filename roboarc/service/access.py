"""Access control: the tokens and their roles, the allowed origins, and the refusal of proxies.

A token is never read from a URL's query, and never logged. A proxy that leaves no sign looks like a
local program, and only a token keeps its callers out. Examples are a TCP relay, and nginx with
`proxy_http_version 1.1` and no added header. If `Connection: upgrade` is a proxy's only sign, its
WebSockets still get through, but they can only read.
"""

import hmac
import re
from collections.abc import Iterable
from urllib.parse import urlsplit

from werkzeug.datastructures import Headers

from roboarc.contracts.api import CLIENT_HEADER, IDEMPOTENCY_KEY, Role
from roboarc.errors import RoboArcError
from roboarc.service.routes.routing import Refusal, Route
from roboarc.support.network import as_subprotocol, is_loopback

BEARER_SUBPROTOCOL = "bearer"
"""A web page cannot set a WebSocket's headers, so it offers the subprotocols [bearer, TOKEN]."""

_PROXY_HEADER = re.compile(r"forwarded|^via$|(real|client|connecting)-ip$|^x-original-", re.I)


class Access:
    """A host's tokens and allowed origins. Each check raises a `Refusal` if a request fails it."""

    def __init__(
        self, token: str | None, operator_token: str | None, allowed_origins: Iterable[str]
    ) -> None:
        if operator_token and token in (None, operator_token):
            raise RoboArcError(
                "ROBOARC_OPERATOR_TOKEN limits nobody unless ROBOARC_TOKEN is set too, and to"
                " another secret. Make each with `openssl rand -hex 32`."
            )
        self._token = token
        self._roles: dict[str | None, Role] = {token: "full", operator_token: "operator"}
        self._allowed_origins = {_normal_origin(origin) for origin in allowed_origins}

    @property
    def has_token(self) -> bool:
        return self._token is not None

    def sharing_headers(self, origin: str | None) -> dict[str, str]:
        """Return the CORS headers that let a page read a reply, or none if it is not allowed."""
        if origin is None or origin not in self._allowed_origins:
            return {}
        return {
            "Access-Control-Allow-Origin": origin,
            "Access-Control-Allow-Methods": "GET, POST, DELETE",
            "Access-Control-Allow-Headers": (
                f"Authorization, Content-Type, {IDEMPOTENCY_KEY}, {CLIENT_HEADER}"
            ),
            "Access-Control-Expose-Headers": "Retry-After",
        }

    def check_direct(self, headers: Headers, http_version: str) -> None:
        """Refuse a request that seems to come through a proxy, if the host has no token."""
        if not self.has_token and (sign := _sign_of_forwarding(headers, http_version)):
            raise Refusal(
                403,
                f"this request seems to come through a proxy: {sign}. Without a token, this host"
                " answers only direct requests to localhost or a loopback address. Set"
                " ROBOARC_TOKEN, on the host and on its clients, to a secret such as the output"
                " of `openssl rand -hex 32`.",
            )

    def check_page(self, headers: Headers) -> None:
        """Refuse what a browser sends on behalf of a page that the operator did not allow."""
        host = headers.get("Host", "")
        origin = headers.get("Origin")
        if origin is None:  # Browsers leave it out for images and scripts.
            foreign = headers.get("Sec-Fetch-Site") in ("cross-site", "same-site")
        else:
            foreign = origin not in self._allowed_origins and origin.partition("://")[2] != host
        if foreign:
            raise Refusal(403, "pages from this origin are not allowed. See --allow-origin.")

    def role_of(self, headers: Headers) -> Role:
        """Return the role of the request's token. Raise a 401 if it is missing or wrong.

        On a host with no token, every request has the full role.
        """
        if self._token is None:
            return "full"
        offered = _offered_token(headers).encode()
        for token, role in self._roles.items():
            forms = (token, as_subprotocol(token)) if token else ()
            if any(hmac.compare_digest(offered, form.encode()) for form in forms):
                return role
        raise Refusal(
            401,
            "the host's token is missing or wrong. Set ROBOARC_TOKEN, "
            "or send it as `Authorization: Bearer TOKEN`.",
        )


def check_operator(route: Route, *, sends_body: bool) -> None:
    """Raise a 403 unless the operator's token may make this request.

    It may read, and use routes that are `for_operators`. It may name a workflow, but not send one.
    """
    if route.method != "GET" and not route.for_operators:
        raise Refusal(403, "the operator's token may not do this. Use the host's main token.")
    if route.named_body and sends_body:
        raise Refusal(403, "the operator's token may only start workflows of the host's library.")


def _sign_of_forwarding(headers: Headers, http_version: str) -> str | None:
    """Return, in words, the first sign that a request came through a proxy, or None."""
    for name, _ in headers:
        if _PROXY_HEADER.search(name):
            return f"it has the header {name}"
    # This also stops a page that points its own name at 127.0.0.1, to pass as same-origin.
    if not is_loopback(_host_name(headers.get("Host", ""))):
        return "its Host is another name"
    if http_version == "1.0":
        return "it uses HTTP/1.0, as nginx does, and not HTTP/1.1"
    if headers.get("Connection", "").lower() == "upgrade" and "Upgrade" not in headers:
        return "it has `Connection: upgrade` and no Upgrade, as from a proxy for WebSockets"
    page = headers.get("Origin") or headers.get("Referer")
    is_to_own_origin = headers.get("Sec-Fetch-Site") == "same-origin"
    if page and is_to_own_origin and not is_loopback(_host_name(page.partition("://")[2])):
        return "the browser sent it to another name"
    return None


def _host_name(host_header: str) -> str:
    try:
        return urlsplit(f"//{host_header}").hostname or ""
    except ValueError:
        return ""


def _offered_token(headers: Headers) -> str:
    """Return the token in `Authorization`, or else in a WebSocket's subprotocols, or ""."""
    if "Authorization" in headers:
        scheme, _, token = headers["Authorization"].partition(" ")
    else:
        scheme, _, token = headers.get("Sec-WebSocket-Protocol", "").partition(",")
    return token.strip() if scheme.lower() == BEARER_SUBPROTOCOL else ""


def _normal_origin(text: str) -> str:
    """Return an origin as a browser writes it: lower case, with no default port and no slash."""
    scheme, _, address = text.strip().lower().removesuffix("/").partition("://")
    if scheme not in ("http", "https") or not _host_name(address) or set(address) & set("/*?#@"):
        raise RoboArcError(
            f"--allow-origin {text!r} is not an origin. "
            "Give one scheme, host and port, such as http://localhost:5173"
        )
    return f"{scheme}://{address.removesuffix(':80' if scheme == 'http' else ':443')}"
