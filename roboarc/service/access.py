"""Who may talk to a port that moves a robot."""

import hmac
from collections.abc import Iterable
from urllib.parse import urlsplit

from werkzeug.datastructures import Headers

from roboarc.bearer import as_subprotocol
from roboarc.contracts.api import Role
from roboarc.errors import RoboArcError
from roboarc.loopback import is_loopback
from roboarc.service.routing import Refusal, Route

BEARER_SUBPROTOCOL = "bearer"
"""A web page cannot set a WebSocket's headers, so it offers the subprotocols [bearer, TOKEN]."""


class Access:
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

    def role_of(self, headers: Headers) -> Role:
        """Raises a 401 unless the request brings one of the host's tokens."""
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
    """Beyond reading, an operator may use only the routes that say so."""
    if route.method != "GET" and not route.for_operators:
        raise Refusal(403, "the operator's token may not do this. It takes ROBOARC_TOKEN.")
    if route.named_body and sends_body:
        raise Refusal(403, "the operator's token may only start workflows of the host's library.")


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
