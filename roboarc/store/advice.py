"""The commands that lift what a store keeps, for when no host is running."""

import shlex
from pathlib import Path


def how_to_release(resource: str, store: Path) -> str:
    return f"once you have seen it at rest: roboarc release {resource} {_flag(store)}"


def how_to_resume(store: Path) -> str:
    return f"to lift the stop-all: roboarc resume {_flag(store)}"


def _flag(store: Path) -> str:
    return f"--store {shlex.quote(str(store.absolute()))}"
