"""The bus's two topic trees: which messages a block or a change of state becomes."""

import re
from collections.abc import Callable, Iterable, Mapping

import msgspec

from roboarc.contracts.blocks import BLOCK_TYPES
from roboarc.export.broker import Drop, Message

_UNSAFE_IN_SEGMENT = re.compile(r"[^0-9A-Za-z._-]")
_MEDIA = re.compile(rb"\bdata:[a-z]+/[\w.+-]+[;,]|[A-Za-z0-9+/]{160}")
_JSON_STRING = re.compile(rb'"(?:[^"\\]|\\.)*+"')


class _BlockHead(msgspec.Struct):
    t: str = ""
    action: str = "snapshot"


_decode_head = msgspec.json.Decoder(_BlockHead).decode


class Topics:
    """Remembers what the broker retains, so that only changes are published."""

    def __init__(self, root: str, on_drop: Callable[[Drop], None]) -> None:
        self.root = "/".join(_segment(level) for level in root.strip("/").split("/"))
        self._on_drop = on_drop
        self._retained: dict[str, bytes] = {}

    def online(self, value: bool) -> Message:
        return Message(f"{self.root}/state/online", msgspec.json.encode(value), retain=True)

    def events(self, blocks: Iterable[bytes]) -> list[Message]:
        messages = []
        for block in blocks:
            head = _decode_head(block)
            if head.t not in BLOCK_TYPES:
                self._on_drop(Drop("unknown-event-type", head.t))
            elif self._is_text(block, f"a {head.t} block"):
                messages.append(
                    Message(f"{self.root}/events/{head.t}/{_segment(head.action)}", block)
                )
        return messages

    def changed_state(self, values: Mapping[str, bytes]) -> list[Message]:
        """The keys that changed. `updated` rides along with them, and never goes by itself."""
        changed = {key: value for key, value in values.items() if self._retained.get(key) != value}
        if changed.keys() <= {"updated"}:
            return []
        self._retained.update(changed)
        return self._state(changed)

    def whole_state(self, values: Mapping[str, bytes]) -> list[Message]:
        """Every key, for a new session. `updated` still tells when the state last changed."""
        self.changed_state(values)
        return self._state(self._retained)

    def _state(self, values: Mapping[str, bytes]) -> list[Message]:
        messages = []
        for key, value in values.items():
            if key == "online":
                self._on_drop(Drop("state-key-reserved", key))
                continue
            # Dropping the whole key would leave its old value retained: a run that never ends.
            text = value if self._is_text(value, f"the state key {key}") else _without_media(value)
            messages.append(Message(f"{self.root}/state/{_segment(key)}", text, retain=True))
        return messages

    def _is_text(self, payload: bytes, what: str) -> bool:
        if _MEDIA.search(payload):
            self._on_drop(Drop("unserializable-payload", f"inline media in {what}"))
            return False
        return True


def _without_media(value: bytes) -> bytes:
    return _JSON_STRING.sub(lambda s: b'"[media]"' if _MEDIA.search(s[0]) else s[0], value)


def _segment(text: str) -> str:
    return _UNSAFE_IN_SEGMENT.sub("-", text) or "-"
