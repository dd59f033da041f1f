"""RoboArc runs robots from declarative files, and never claims a stop that it did not observe.

The names here are the public API. Every other module may change. They are imported when the first
is used, so that a command such as `roboarc stop` does not wait for the whole runtime to load.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from roboarc.public import *  # noqa: F403
else:

    def __getattr__(name: str) -> object:
        public = import_module("roboarc.public")
        for each in ("__all__", *public.__all__):
            globals().setdefault(each, getattr(public, each))
        if name not in globals():
            raise AttributeError(f"module 'roboarc' has no attribute {name!r}")
        return globals()[name]

    def __dir__() -> list[str]:
        return __getattr__("__all__")
