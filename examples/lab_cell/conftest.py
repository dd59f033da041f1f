from pathlib import Path

import pytest


@pytest.fixture(autouse=True)
def machine_of_its_own(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    """Give each test its own store, lock and door, since `lab_sdk` only plays a cell.

    Leave this out of tests that move a real robot: they must meet its host and its quarantines.
    """
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    monkeypatch.setenv("ROBOARC_MACHINE_DIR", str(tmp_path))
    monkeypatch.chdir(tmp_path)
