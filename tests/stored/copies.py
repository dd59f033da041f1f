"""A stored store, as its crash left it."""

import gzip
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path


def with_a_wal(name, folder):
    """Return a copy of a store that has a -wal file. A crash leaves one, which these lack."""
    live = shutil.copy(Path(__file__).parent / name / "robot.db", folder / "live.db")
    with closing(sqlite3.connect(live)) as db:
        db.executescript("PRAGMA journal_mode = WAL; PRAGMA user_version = 1")
        for suffix in ("", "-wal"):
            shutil.copy(f"{live}{suffix}", folder / f"robot.db{suffix}")
    return folder / "robot.db"


def unpacked(name, folder):
    """Return a copy of a store whose files, with its own -wal file, are each kept as .gz."""
    for packed in (Path(__file__).parent / name).glob("*.gz"):
        (folder / packed.stem).write_bytes(gzip.decompress(packed.read_bytes()))
    return folder / "robot.db"
