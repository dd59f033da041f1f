"""Reads the files that users write."""

from os import PathLike
from pathlib import Path
from typing import Any

from roboarc.errors import RoboArcError

MAX_FILE_BYTES = 4 * 2**20
YAML_SUFFIXES = (".yaml", ".yml")


def read_text(path: str | PathLike[str], limit: int = MAX_FILE_BYTES) -> str:
    try:
        with Path(path).open("rb") as file:
            content = file.read(limit + 1)
    except OSError as error:
        raise RoboArcError(f"{path}: cannot read it: {error.strerror}") from None
    if len(content) > limit:
        raise RoboArcError(f"{path}: the file is larger than the limit of {limit:,} bytes")
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise RoboArcError(
            f"{path}: byte {error.start} is not UTF-8 text. Save the file with the UTF-8 encoding."
        ) from None


def read_toml(path: str | PathLike[str], limit: int = MAX_FILE_BYTES) -> dict[str, Any]:
    import tomllib  # Most commands read no TOML, and start faster without it.

    try:
        return tomllib.loads(read_text(path, limit))
    except ValueError as error:
        raise RoboArcError(f"{path}: not valid TOML: {error}") from None
    except RecursionError:
        raise RoboArcError(f"{path}: the TOML is nested too deeply") from None


def is_yaml(path: str | PathLike[str]) -> bool:
    return Path(path).suffix.lower() in YAML_SUFFIXES


def workflows_in(folder: Path) -> list[Path]:
    """A folder's JSON and YAML files, by name, without hidden ones and editors' schemas."""
    visible = (path for path in folder.glob("[!.]*") if not path.name.endswith(".schema.json"))
    return sorted(path for path in visible if path.suffix.lower() in (".json", *YAML_SUFFIXES))
