"""Where a host is, and how we introduce ourselves to it."""

import os
import ssl

import httpx

from roboarc.bearer import token_from_environment
from roboarc.contracts.api import API_ROOT, DEFAULT_HOST, DEFAULT_PORT
from roboarc.contracts.text import quote
from roboarc.errors import RoboArcError

DEFAULT_URL = f"http://{DEFAULT_HOST}:{DEFAULT_PORT}"


class Address:
    def __init__(self, url: str | None, token: str | None, name: str) -> None:
        self.url = _host_url(url or os.environ.get("ROBOARC_URL", "").strip() or DEFAULT_URL)
        self.tls = ssl.create_default_context() if self.url.startswith("https:") else None
        self.headers = {"User-Agent": name}
        if token := token or token_from_environment():
            self.headers["Authorization"] = f"Bearer {token}"


def _host_url(text: str) -> str:
    """Accept an address as people type it: `robot:8000`, or with a trailing slash or /api/v1."""
    text = text.strip()
    if "@" in text or "?" in text:  # Not echoed: either may hold a secret.
        raise RoboArcError("a host's URL takes no password or query. Set ROBOARC_TOKEN instead.")
    try:
        url = httpx.URL(text if "://" in text else f"http://{text}")
        well_formed = (
            url.scheme in ("http", "https")
            and url.host.encode("idna")
            and not url.host.isdigit()  # A port alone, which would be taken for an IP address.
            and "%" not in url.host
            and 0 < (80 if url.port is None else url.port) < 2**16
            and not url.fragment
        )
    except (httpx.InvalidURL, UnicodeError):
        well_formed = False
    if not well_formed:
        raise RoboArcError(f"{quote(text)} is not a host's URL. It should look like {DEFAULT_URL}")
    return str(url).rstrip("/").removesuffix(API_ROOT)
