from roboarc.contracts.api import LogFrame
from roboarc_tui.model.connection import HostConnection, LinkHealth


def heartbeat(sent_at):
    return LogFrame(log_id="log", position=0, newest=0, now=5000 + sent_at, missed=0, entries=[])


def test_silence_reads_as_stale_within_two_seconds_and_so_does_a_frame_from_a_queue():
    now = 0.0
    connection = HostConnection("url", clock=lambda: now)
    connection.note_frame(heartbeat(0))
    now = 1.0
    assert connection.health is LinkHealth.LIVE
    now = 1.8
    assert connection.health is LinkHealth.STALE
    now = 10.0
    connection.note_frame(heartbeat(0.5))
    assert connection.health is LinkHealth.STALE
    connection.note_frame(heartbeat(10))
    assert connection.health is LinkHealth.LIVE


def test_a_host_whose_clock_was_set_back_during_an_outage_is_live_again():
    now = 0.0
    connection = HostConnection("url", clock=lambda: now)
    connection.note_frame(heartbeat(0))
    connection.trouble = "the host closed the connection"
    now = 60.0
    connection.note_frame(heartbeat(55))
    assert connection.health is LinkHealth.LIVE
