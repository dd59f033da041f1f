"""Where the robot's daemon listens.

It reads this environment variable:

- `REACHY_BASE_URL`: The address of a Reachy Mini's daemon, unless the setting `base_url` gives one.
  It also makes `engine run` choose the profile `reachy-mini`.
"""

import os
import re
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import urlsplit

from roboarc import RoboArcError

DEFAULT_PORT = 8000
DEFAULT_URL = f"http://localhost:{DEFAULT_PORT}"


class Address(NamedTuple):
    host: str
    port: int

    @property
    def authority(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    def __str__(self) -> str:
        return f"http://{self.authority}"


def daemon_address(base_url: str | None) -> Address:
    """Parse `base_url`, or else REACHY_BASE_URL, or else the default. Raise RoboArcError if bad."""
    text = (base_url or os.environ.get("REACHY_BASE_URL", "")).strip() or DEFAULT_URL
    with suppress(ValueError):
        url = urlsplit(text if "://" in text else f"http://{text}")
        host = (url.hostname or "").encode("idna").decode()
        if url.scheme == "http" and re.fullmatch(r"[\w.:-]+", host) and not url.path.strip("/"):
            return Address(host, url.port or DEFAULT_PORT)
    raise RoboArcError(
        f"the Reachy Mini's address (--base-url or REACHY_BASE_URL) must look like {DEFAULT_URL}"
    )
