"""The token that a host demands and its clients send."""

import os
import re

from roboarc.errors import RoboArcError


def token_from_environment() -> str | None:
    token = os.environ.get("ROBOARC_TOKEN", "").strip()
    if token and not re.fullmatch(r"[!-~]+", token):
        raise RoboArcError(
            "ROBOARC_TOKEN must be printable ASCII without spaces. "
            "Make one with `openssl rand -hex 32`."
        )
    return token or None
