"""Reads the `[http."ID"]` tables of a settings file, and makes each step's request from its table.

An address can hold a secret, so no message here quotes one.
"""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Literal
from urllib.parse import quote as percent_encoded

import httpx
from msgspec import field

from roboarc.contracts.base import Contract, FieldName, Id, ResourceName, TimeoutMs, Title, encode
from roboarc.contracts.decoding import Misfit, convert
from roboarc.contracts.manifest import Execution, Manifest, ValueSpec
from roboarc.contracts.text import did_you_mean, quote

MAX_URL_VALUE_CHARS = 2000  # Of one value, once it is encoded.

_PLACEHOLDER = re.compile(r"\{([\w.-]*)\}")
_ORIGIN = re.compile(r"https?://[^/?#]+", re.IGNORECASE)


class HttpTable(Contract):
    """A step that sends one HTTP request. ID is the id of its capability.

    Raises `ValueError` if its keys do not go together.
    """

    url: str
    """An `http` or `https` address. In its path or its query, `{NAME}` stands for an input."""
    method: Literal["GET", "POST", "PUT", "PATCH", "DELETE"] = "POST"
    """The request's method."""
    inputs: dict[FieldName, ValueSpec] = field(default_factory=dict)
    """The step's arguments. Each has a type's name, or a table as for a workflow's input. It is
    required unless it has a `default` or `required = false`. Those that the URL does not use go in
    a JSON body."""
    outputs: dict[FieldName, ValueSpec] = field(default_factory=dict)
    """The fields to take from the JSON object in the reply, written as `inputs` are. Other fields
    are dropped."""
    token_env: str | None = None
    """The environment variable that holds a bearer token. The host reads it before it opens the
    robot, and does not start without it."""
    timeout_ms: TimeoutMs = 10_000
    """The time for the whole request, from the connection to the reply's last byte. A node's own
    `timeout_ms` takes its place."""
    resources: list[ResourceName] = field(default_factory=list)
    """What the request sets moving, such as `["belt"]`. The server must then reply only once the
    motion has ended."""
    resumable: bool = False
    """Whether it does no harm to send the request twice. A run that makes way, or goes on after an
    end, may then send it again."""
    title: Title | None = None
    """The step's name on screens."""

    def __post_init__(self) -> None:
        _check_url(self.url)
        for name in _PLACEHOLDER.findall(self.url):
            if (spec := self.inputs.get(name)) is None:
                hint = did_you_mean(name, self.inputs)
                raise ValueError(f"the url uses {quote(name)}, which is not in inputs.{hint}")
            if spec.items or spec.fields:
                raise ValueError(f"the input {name!r} is in the url, so it must be a single value")
            if not spec.required and spec.default is None:
                raise ValueError(f"the input {name!r} is in the url, so it cannot be left out")
        if self.token_env is not None and not self.token_env.isidentifier():
            raise ValueError("token_env is the name of an environment variable, not the token")

    def manifest(self, step_id: str) -> Manifest:
        """Return the step's manifest. It is not cancellable: nothing calls a request back."""
        return Manifest(
            id=step_id,
            title=self.title or step_id[:120],
            category="HTTP",
            description=f"Sends one {self.method} request.",
            inputs=self.inputs,
            outputs=self.outputs,
            execution=Execution(timeout_ms=self.timeout_ms),
            resources=self.resources,
        )

    def check(self, args: Mapping[str, Any], settings: Any) -> dict[str, str]:
        """Return the problem of each argument that cannot go into the URL."""
        problems, in_path = {}, _PLACEHOLDER.findall(self.url.partition("?")[0])
        for name in _PLACEHOLDER.findall(self.url):
            with suppress(LookupError):  # It is not known yet, and is checked again later.
                if problem := _url_problem(args[name], in_path=name in in_path):
                    problems[name] = f"The input {name!r} goes into a URL, so it {problem}."
        return problems

    def request(self, args: Mapping[str, Any], token: str | None) -> httpx.Request:
        """Return the request for arguments that have passed `check`."""
        url = _PLACEHOLDER.sub(lambda found: _in_url(args[found[1]]), self.url)
        headers = {
            "Accept": "application/json",
            "Accept-Encoding": "identity",
            "Connection": "close",  # On a stale connection, nobody could tell what was sent.
            "User-Agent": "RoboArc",
        }
        if token:
            headers["Authorization"] = f"Bearer {token}"
        body = None
        if in_body := self.inputs.keys() - set(_PLACEHOLDER.findall(self.url)):
            headers["Content-Type"] = "application/json"
            body = encode({name: value for name, value in args.items() if name in in_body})
        return httpx.Request(self.method, url, headers=headers, content=body)


def read_tables(written: Any) -> dict[str, HttpTable]:
    """Return the tables by their steps' ids. Raises `ValueError`, which names the table."""
    if not isinstance(written, dict) or not all(isinstance(t, dict) for t in written.values()):
        raise ValueError('write each HTTP step under [http."ITS.ID"], with one pair of brackets.')
    return {step_id: _read_table(step_id, table) for step_id, table in written.items()}


def heading(step_id: str) -> str:
    """Return a table's heading, as a file has it."""
    return f"[http.{encode(step_id).decode()}]"


def _read_table(step_id: str, table: dict[str, Any]) -> HttpTable:
    for key in table.keys() - set(HttpTable.__struct_fields__):
        if isinstance(table[key], dict) and "url" not in table:
            raise ValueError(f"put an id that has a dot in quotes: {heading(f'{step_id}.{key}')}.")
    spelt_out = table | {key: _specs(table[key]) for key in table.keys() & {"inputs", "outputs"}}
    if isinstance(method := table.get("method"), str):
        spelt_out["method"] = method.upper()
    try:
        convert(step_id, Id)
        read = convert(spelt_out, HttpTable)
        read.manifest(step_id)
    except (Misfit, ValueError) as error:
        raise ValueError(f"{heading(step_id)}: {error}") from None
    return read


def _specs(written: Any) -> Any:
    """Spell out named values. Each is required, unless it has a default or says otherwise."""
    if not isinstance(written, dict):
        return written
    return {name: _spec(each, is_named=True) for name, each in written.items()}


def _spec(written: Any, *, is_named: bool) -> Any:
    spec = {"type": written} if isinstance(written, str) else written
    if not isinstance(spec, dict):
        return spec
    spec = {"required": is_named and "default" not in spec, **spec}
    if "items" in spec:
        spec["items"] = _spec(spec["items"], is_named=False)
    if "fields" in spec:
        spec["fields"] = _specs(spec["fields"])
    return spec


def _check_url(template: str) -> None:
    if not (origin := _ORIGIN.match(template)):
        raise ValueError("the url must begin with http:// or https://, and then a host")
    if "{" in origin[0]:
        raise ValueError("an input cannot be part of the url's host or port. Put it after a '/'")
    if "@" in origin[0]:
        raise ValueError("the url cannot hold a user or a password. Use token_env")
    fixed = _PLACEHOLDER.sub("_", template)
    if stray := re.search(r"[{}#\s]|%(?![0-9A-Fa-f]{2})", fixed):
        encoded = percent_encoded(stray[0])
        raise ValueError(f"the url has a stray {stray[0]!r}. Remove it, or write it as {encoded}")
    with suppress(httpx.InvalidURL, UnicodeError):
        url = httpx.URL(fixed)
        if url.raw_host.decode().encode("idna") and (url.port is None or 0 < url.port < 65536):
            return
    raise ValueError("the url is not a valid address. Check its host and its port")


def _url_problem(value: Any, *, in_path: bool) -> str | None:
    if in_path and value in ("", ".", ".."):  # However it is encoded, it would name another path.
        return f"cannot be {value!r}"
    try:
        is_too_long = len(_in_url(value)) > MAX_URL_VALUE_CHARS
    except UnicodeError:
        return "must be valid Unicode"
    return f"can have at most {MAX_URL_VALUE_CHARS:,} characters there" if is_too_long else None


def _in_url(value: Any) -> str:
    return percent_encoded(value if isinstance(value, str) else encode(value), safe="")
