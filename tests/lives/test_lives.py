from tests.lives.census import EXPECTED, census
from tests.lives.drawing import draw_life
from tests.lives.invariants import violations
from tests.lives.playing import play

SEEDS = range(250)


def test_what_was_stopped_stays_stopped_and_a_confirmed_stop_is_true_for_a_whole_life():
    broken, occurred = {}, set()
    for seed in SEEDS:
        record = play(draw_life(seed))
        occurred |= census(record)
        if found := violations(record):
            broken[seed] = found
    assert not broken, "`python -m tests.lives SEED` tells what happened"
    assert occurred == EXPECTED
