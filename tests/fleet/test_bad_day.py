import pytest

from tests.fleet.bad_day import FAULTS, live_through


@pytest.mark.timeout(400)
def test_no_mission_is_lost_run_twice_or_called_ended_too_soon(tmp_path, monkeypatch):
    seen = live_through(tmp_path, 300, seed=1, set_variable=monkeypatch.setenv)
    assert all(seen[each] for each in (*FAULTS, "succeeded", "canceled", "never began")), seen
