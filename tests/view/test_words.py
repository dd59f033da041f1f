import pytest

from roboarc import ErrorInfo, State
from roboarc.view.statuses import RunStatus
from roboarc.view.words import LOOKS, look_of, sentence_of

ASKED = {"cancel_requested_at": 10.0, "finished_at": 10.4}
UNSEEN = ErrorInfo("cancellation_incomplete", "no end", {"resources": ["arm"]})


def said(state, *, of_the_run_only=False, **known):
    run = RunStatus(has_called="is_summary" not in known, state=state, **known)
    how = {"of_the_run_only": of_the_run_only}
    return f"{look_of(run, run, **how).word}: {sentence_of(run, **how)}"


@pytest.mark.parametrize(
    ("state", "known", "words"),
    [
        (State.CANCELED, ASKED, "stopped: Confirmed 0.40 s after the request."),
        (
            State.CANCELED,
            {**ASKED, "caveat": "Hearsay."},
            "stopped: Reported 0.40 s after the request. Hearsay.",
        ),
        (
            State.CANCELED,
            {**ASKED, "in_queue": True},
            "cancelled: It left the queue, and never began.",
        ),
        (State.CANCELED, {"is_summary": True}, "cancelled: "),
        (State.FAILED, {**ASKED, "error": UNSEEN}, "stop NOT confirmed: arm may still be moving."),
        (State.PAUSED, {"caveat": "Hearsay."}, "paused: Reported at rest. Hearsay."),
    ],
)
def test_a_stop_is_called_confirmed_only_if_it_was_seen(state, known, words):
    assert said(state, **known) == words


@pytest.mark.parametrize("state", State)
def test_the_words_for_a_run_alone_cannot_be_taken_for_the_robots_stop(state):
    words = said(state, of_the_run_only=True, **ASKED).lower()
    assert ("stopped" in words, "confirmed" in words) == (False, False)
    assert len(LOOKS[state].short) <= 9
