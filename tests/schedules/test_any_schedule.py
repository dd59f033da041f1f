from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.schedules import invariants
from tests.schedules.drawing import draw_schedule, play


def test_every_report_agrees_with_what_the_robot_really_did():
    occurred = set()

    @settings(
        max_examples=400, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck)
    )
    @given(st.randoms(note_method_calls=False).map(draw_schedule))
    def check(schedule):
        invariants.check(record := play(schedule))
        occurred.update(invariants.census(record))

    check()
    assert occurred == {"run.admitted", "run.made_way", "steps compete"}
