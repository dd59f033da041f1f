"""The table of a run's phases, held against what the manual says of states and events."""

from roboarc.execution.states import STATE_OF, TRANSITIONS, UNDER_WAY, RunPhase, Trigger


def reachable_from(*phases):
    found = set(phases)
    while more := {row.to for (phase, _), row in TRANSITIONS.items() if phase in found} - found:
        found |= more
    return found


def test_each_phase_can_be_reached_and_has_a_state():
    assert reachable_from(RunPhase.QUEUED, RunPhase.RESTORED) == set(STATE_OF)
    assert set(RunPhase) - set(STATE_OF) == {RunPhase.ENDED}


def test_there_is_an_event_exactly_when_the_state_changes_or_resources_change_hands():
    for (phase, trigger), row in TRANSITIONS.items():
        is_news = STATE_OF[phase] != STATE_OF[row.to] or trigger in (Trigger.ADMIT, Trigger.LEAVE)
        assert (row.event is not None) == is_news, (phase, trigger)


def test_nothing_takes_back_a_cancel():
    cancelled = [row.to for (_, trigger), row in TRANSITIONS.items() if trigger is Trigger.CANCEL]
    assert {STATE_OF[phase] for phase in reachable_from(*cancelled)} == {"canceling"}


def test_only_the_queue_puts_a_run_under_way():
    entering = [
        key for key, row in TRANSITIONS.items() if key[0] not in UNDER_WAY and row.to in UNDER_WAY
    ]
    unadmitted = [(phase, trigger) for phase, trigger in entering if trigger is not Trigger.ADMIT]
    assert unadmitted == [(RunPhase.AWAY_CANCELING, Trigger.WIND_UP)]  # It is halted.
