from tests.missions.census import EXPECTED, census
from tests.missions.drawing import draw_day
from tests.missions.invariants import violations
from tests.missions.playing import play

# Rare: stops that are called early, a skip in a cleanup or in a loop that ends early, and rows
# from a call in an earlier run.
SEEDS = [*range(150), 234, 290, 662, 2406, 11492, 11737]


def test_a_mission_that_is_interrupted_in_every_way_does_its_work_once():
    broken, occurred = {}, set()
    for seed in SEEDS:
        record = play(draw_day(seed))
        occurred |= census(record)
        if found := violations(record):
            broken[seed] = found
    assert not broken, "`python -m tests.missions SEED` tells what happened"
    assert occurred == EXPECTED
