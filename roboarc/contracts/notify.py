"""A `[[notify]]` table of a settings file: whom to tell, and of what."""

import re
from typing import Annotated, Literal

from msgspec import Meta

from roboarc.contracts.base import Contract, DurationMs

Occasion = Literal["unconfirmed", "stop_all", "failed", "prompt"]
"""What a receiver can be told of.

- `unconfirmed`: The host raises an alarm, because something may still be moving. Another alert
  follows when the alarm ends.
- `stop_all`: A person, an interlock or a signal such as SIGTERM sets the latch. The alert waits up
  to 3 s for the verdict, and another follows when the state changes. An interlock that only awaits
  its first reading is told after 30 s.
- `failed`: A run ends as `failed` or `timed_out`, and not as `canceled`. A run that was asked to
  stop can still fail, as when an HTTP request is left with no reply.
- `prompt`: An `ask` waits for an answer. If the prompt closes before the alert could be sent, the
  alert is dropped.
"""


class Notify(Contract):
    """One receiver of alerts. Give either `url` or `url_env`."""

    on: Annotated[list[Occasion], Meta(min_length=1)]
    """The occasions of which this receiver is told."""
    after_ms: DurationMs = 0
    """A prompt is sent only if it is still open after this long. A shorter time than half a second
    counts as half a second."""
    url: str | None = None
    """One of Apprise's URLs. `apprise --details` lists the services."""
    url_env: str | None = None
    """The environment variable that holds the URL. Use this for a URL that has a secret."""

    def __post_init__(self) -> None:
        if (self.url is None) == (self.url_env is None):
            raise ValueError("give either `url` or `url_env`")
        if self.url_env is not None and not re.fullmatch(r"[A-Za-z_]\w*", self.url_env):
            raise ValueError("`url_env` must be the name of a variable, such as ALERTS_URL")

    def __repr__(self) -> str:
        return f"Notify(on={self.on!r}, ...)"  # A URL can hold a secret.
