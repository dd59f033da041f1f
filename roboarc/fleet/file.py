"""The fleet's file: its robots, and how to reach Temporal."""

import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, TypeVar

from msgspec import Meta, Struct
from msgspec.structs import replace

from roboarc.client import Client, Refused
from roboarc.client.connection import host_url
from roboarc.contracts.base import Contract
from roboarc.contracts.decoding import Misfit, convert
from roboarc.contracts.text import did_you_mean, quote
from roboarc.errors import RoboArcError
from roboarc.support.files import read_toml
from roboarc.support.network import token_from_environment

T = TypeVar("T")

Text = Annotated[str, Meta(min_length=1, max_length=1000)]
DEFAULT_TOKEN = "ROBOARC_TOKEN"
NO_TOKEN = "none"  # Sent for a token that is not set, so that no other token goes in its place.
_VARIABLE = r"(?![0-9A-F]{16,}$)[A-Z_][A-Z0-9_]*"  # Narrow, so that no secret passes for a name.


class _RobotTable(Contract):
    """One robot of the fleet. Its NAME has 1 to 64 characters, and no `/`."""

    url: Text
    """The address of the robot's host."""
    token_env: Text = DEFAULT_TOKEN
    """The environment variable that holds that host's token."""

    def __post_init__(self) -> None:
        _check_variable("token_env", self.token_env)


class Member(Struct, frozen=True):
    """One robot of a fleet: its host's URL, and the variable that holds that host's token."""

    name: str
    url: str
    token_env: str | None
    """None if the file has a mistake there."""

    def client(self, as_name: str) -> Client:
        """Return a client of the robot's host. A missing token shows only when it is refused."""
        return Client(self.url, token=self._token() or NO_TOKEN, name=as_name)

    def explain(self, error: RoboArcError) -> str:
        """Word the error of a call to this robot's host. A refused token names its variable."""
        if not (isinstance(error, Refused) and error.status == 401):
            return str(error)
        if self.token_env is None:
            return "its host needs a token, and its token_env has a mistake"
        if self._token():
            return f"its host refuses the token in {self.token_env}"
        return f"its host needs a token, and {self.token_env} does not hold one"

    def _token(self) -> str | None:
        with suppress(RoboArcError):  # One robot's bad token must not keep a stop from the others.
            return token_from_environment(self.token_env) if self.token_env else None
        return None


class Temporal(Contract):
    """How to reach Temporal. An API key or any of the files switches TLS on."""

    address: Text
    """The server's address, as `HOST:PORT`."""
    namespace: Text = "default"
    """The fleet's namespace in Temporal."""
    tls: bool = False
    """Whether to use TLS."""
    api_key_env: Text | None = None
    """The environment variable that holds an API key."""
    ca_file: Text | None = None
    """The authority that signed the server's certificate, if it is your own. Each path starts at
    the folder of the fleet's file."""
    cert_file: Text | None = None
    """A client certificate."""
    key_file: Text | None = None
    """The key of that certificate."""

    def __post_init__(self) -> None:
        if set("/@") & set(self.address):
            raise ValueError("write its address as HOST:PORT. For https, add tls = true.")
        if self.api_key_env:
            _check_variable("api_key_env", self.api_key_env)
        if (self.cert_file is None) != (self.key_file is None):
            raise ValueError("give both cert_file and key_file, or neither.")


class _File(Contract):
    robots: dict[str, dict[str, Any]] = {}  # noqa: RUF012 - msgspec copies an empty default.
    """The robots. There must be at least one."""
    temporal: Text | dict[str, Any] | None = None
    """Temporal's address as `HOST:PORT`, or a table. It is needed only to hand out missions."""


class Fleet(Struct, frozen=True):
    """A fleet's file, as it was read. `robots` are by name, in the file's order."""

    path: Path
    robots: Mapping[str, Member]
    temporal: Temporal | None

    def robot(self, name: str) -> Member:
        """Return the robot of this name. Raises `RoboArcError`."""
        if name not in self.robots:
            hint = did_you_mean(name, self.robots) or f" It has {', '.join(self.robots)}."
            raise RoboArcError(f"{self.path} has no robot {quote(name)}.{hint}")
        return self.robots[name]


def read_fleet(path: Path) -> Fleet:
    """Read a fleet's file. Raises `RoboArcError`, which names the file and the mistake."""
    tables = read_toml(path)
    try:
        file = convert(tables, _File)
        return Fleet(path, _members(file.robots), _temporal(file.temporal, path.parent))
    except (Misfit, RoboArcError) as error:
        raise RoboArcError(f"{path}: {error}") from None


def robots_in_spite_of_mistakes(path: Path) -> Fleet:
    """Return each robot whose url can be made out in a file that `read_fleet` refuses."""
    members = {}
    with suppress(RoboArcError, Misfit):
        for name, table in convert(read_toml(path).get("robots"), dict[str, Any]).items():
            with suppress(RoboArcError, Misfit):
                keys = convert(table, dict[str, Any])
                url = host_url(convert(keys.get("url"), str))
                members[name] = Member(name, url, _token_env_if_certain(keys))
    return Fleet(path, members, None)


def _token_env_if_certain(keys: Mapping[str, Any]) -> str | None:
    """Return a robot's `token_env`, or None if the mistake may be in that."""
    if "token_env" in keys:
        return name if re.fullmatch(_VARIABLE, name := str(keys["token_env"])) else None
    is_meant = any("token" in key.lower() or did_you_mean(key, ["token_env"]) for key in keys)
    return None if is_meant else DEFAULT_TOKEN


def _members(tables: Mapping[str, dict[str, Any]]) -> dict[str, Member]:
    if not tables:
        raise RoboArcError("it has no robot. Write each as [robots.NAME], with its url.")
    by_url: dict[str, Member] = {}
    for name, table in tables.items():
        if not (re.fullmatch(r"[^/]{1,64}", name) and name.isprintable()):
            raise RoboArcError(
                f"{quote(name)} cannot name a robot: use 1 to 64 characters, no '/'."
            )
        if "temporal" in table:  # In TOML, a key below a table's heading belongs to that table.
            raise RoboArcError(f"robots.{name}.temporal: move it above the first table.")
        robot = _read(table, _RobotTable, "robots", name)
        try:
            url = host_url(robot.url)
        except RoboArcError as error:
            raise RoboArcError(f"robots.{name}.url: {error}") from None
        if url in by_url:  # One of them would be called stopped, and never be told to.
            raise RoboArcError(f"{by_url[url].name} and {name} have the same url, {url}.")
        by_url[url] = Member(name, url, robot.token_env)
    return {member.name: member for member in by_url.values()}


def _temporal(given: str | dict[str, Any] | None, folder: Path) -> Temporal | None:
    """Return Temporal's settings, with its files as seen from the fleet file's `folder`."""
    if given is None:
        return None
    settings = _read({"address": given} if isinstance(given, str) else given, Temporal, "temporal")
    names = ("ca_file", "cert_file", "key_file")
    files = {name: str(folder / file) for name in names if (file := getattr(settings, name))}
    tls = settings.tls or bool(files or settings.api_key_env)
    return replace(settings, address=settings.address.strip(), tls=tls, **files)


def _check_variable(key: str, name: str) -> None:
    if not re.fullmatch(_VARIABLE, name):  # Not echoed: it may be the secret itself.
        raise ValueError(
            f"{key} is the name of a variable in capitals, such as ROSIE_TOKEN, and not a secret."
        )


def _read(table: dict[str, Any], shape: type[T], *keys: str) -> T:
    try:
        return convert(table, shape)
    except Misfit as error:
        raise Misfit((*keys, *error.keys), error.problem) from None
