"""A `[[notify]]` table of a settings file: whom to tell, and of what."""

import re
from typing import Annotated, Literal

from msgspec import Meta

from roboarc.contracts.base import Contract, DurationMs

Occasion = Literal["unconfirmed", "stop_all", "failed", "prompt"]


class Notify(Contract):
    """One receiver of alerts. It has an Apprise `url`, or the name of a variable that holds one."""

    on: Annotated[list[Occasion], Meta(min_length=1)]
    after_ms: DurationMs = 0
    url: str | None = None
    url_env: str | None = None

    def __post_init__(self) -> None:
        if (self.url is None) == (self.url_env is None):
            raise ValueError("give either `url` or `url_env`")
        if self.url_env is not None and not re.fullmatch(r"[A-Za-z_]\w*", self.url_env):
            raise ValueError("`url_env` must be the name of a variable, such as ALERTS_URL")

    def __repr__(self) -> str:
        return f"Notify(on={self.on!r}, ...)"  # A URL can hold a secret.
