"""What `rehearse` says of urgent jobs and of crashes, and that the real runtime bears it out."""

from random import Random

import pytest
import trio

from roboarc.rehearsal.rehearse import rehearse
from roboarc.rehearsal.report import total_wait_ms
from roboarc.rehearsal.shortcuts import Shortcuts
from roboarc.rehearsal.stand_ins import StandIns
from roboarc.rehearsal.waiting import longest_wait
from roboarc.support.clock import run_virtual
from tests.helpers.porter import CHARGED, Porter, checkpoint, drive, pour, rooms, round_of
from tests.helpers.support import call
from tests.helpers.workflows import (
    ask,
    calling,
    ensure,
    group,
    node,
    save,
    sequence,
    step,
    wait,
    workflow,
)

STOP_MS = 2000
STEP_MS = 60_000 + STOP_MS
GO, DOSE = drive(to="a"), pour(to="a")


def rehearsal(document, inputs=None):
    return rehearse(document, Porter().profile, inputs or {}, STOP_MS)


def ways(document):
    rows = rehearsal(document).interruptions
    return [(r.node_id, r.later_lap, r.makes_way, r.checkpoint, r.done_again) for r in rows]


def plans(document):
    rows = ((r.node_id, r.remaining) for r in rehearsal(document).interruptions)
    return [(id, it.checkpoint, it.done_again, it.asks_about, it.choices) for id, it in rows]


def repeat(count, *lap, **fields):
    return node("loop", "repeat", count=count, child=group("lap", "sequence", *lap), **fields)


def test_a_round_makes_way_at_once_or_in_its_next_lap():
    document = round_of(rooms(checkpoint(), wait("rest", 5), drive(), pour()), start_when=CHARGED)
    assert ways(document) == [
        ("drive", False, "at_once", "here", ["rest", "drive"]),
        ("pour", False, "at_checkpoint", "here", []),
    ]
    assert plans(document) == [
        ("drive", "here", ["rest", "drive"], [], []),
        ("pour", "here", ["rest", "drive"], ["pour"], ["redo", "skip"]),
    ]


def test_a_later_lap_is_listed_if_it_goes_otherwise():
    document = workflow(sequence(checkpoint(), repeat(9, GO, DOSE, until=CHARGED)), priority=10**6)
    assert ways(document)[:2] == [
        ("drive", False, "at_once", "here", ["drive"]),
        ("drive", True, "never", None, []),
    ]
    assert plans(document)[1] == ("drive", "here", ["drive"], ["pour"], ["redo", "skip"])


def test_a_loop_with_no_checkpoint_never_makes_way_and_is_taken_up_at_its_lap():
    document = round_of(sequence(drive("out", "x"), rooms(ask("sure"), drive(), pour())))
    assert {row[2] for row in ways(document)} == {"never"}
    assert plans(document) == [
        ("out", None, ["out"], [], []),
        ("sure", "rooms", ["sure"], [], []),
        ("drive", "rooms", ["sure", "drive"], [], []),
        ("pour", "rooms", ["sure", "drive"], ["pour"], ["redo", "skip"]),
    ]


def test_the_steps_of_an_on_return_are_reached_through_a_call():
    back = group("back", "sequence", drive("fetch", "x"), ask("empty"))
    document = workflow(calling("sub", sequence(checkpoint(on_return=back), GO)))
    report = rehearsal(document)
    assert {trial.node_id for trial in report.trials} == {"sub/fetch", "sub/empty", "sub/drive"}
    assert {row.on_return for row in report.interruptions} == {"sub/back"}
    assert ways(document) == [
        ("sub/fetch", False, "at_once", "sub/here", ["sub/fetch"]),
        ("sub/empty", False, "at_checkpoint", "sub/here", []),
        ("sub/drive", False, "at_once", "sub/here", ["sub/drive"]),
    ]
    assert plans(document)[1] == ("sub/empty", "sub/here", ["sub/fetch", "sub/empty"], [], [])


def test_a_run_that_keeps_nothing_between_its_steps_need_not_make_way():
    assert ways(workflow(sequence(checkpoint(), ask("sure"), GO), holds=[])) == [
        ("sure", False, "not_needed", None, []),
        ("drive", False, "never", None, []),
    ]


ASK = ask("sure", timeout_ms=7000)
BOUNDS = {
    "a stop": (sequence(checkpoint(), GO), STOP_MS),
    "the whole run": (sequence(GO, DOSE), 2 * STEP_MS),
    "a lap's end": (rooms(checkpoint(), drive(), pour()), STEP_MS),
    "into the next lap": (rooms(drive(), checkpoint(), pour()), 2 * STEP_MS),
    "every lap": (repeat(5, GO, wait("rest", 10)), 5 * (STEP_MS + 10)),
    "a list of any length": (rooms(drive(), pour()), None),
    "a person": (sequence(checkpoint(), GO, ask("sure")), None),
    "a person on return": (sequence(checkpoint(on_return=ASK), GO), 7000),
    "a deadline": (node("t", "timeout", timeout_ms=50, child=sequence(GO, ask("sure"))), 2050),
    "a race": (group("race", "race", GO, ask("sure"), wait("rest", 50)), 2050),
    "a cleanup": (ensure("e", sequence(checkpoint(), GO), DOSE, 300), STOP_MS + 300 + STOP_MS),
    "a failure that passes the checkpoint by": (
        group("or", "fallback", sequence(ASK, checkpoint()), GO),
        7000 + STEP_MS,
    ),
    "every attempt": (node("r", "retry", attempts=3, delay_ms=5, child=DOSE), 3 * STEP_MS + 10),
    "nothing, if it keeps nothing": (ask("sure"), 0),
}


@pytest.mark.parametrize(("root", "bound"), BOUNDS.values(), ids=BOUNDS)
def test_an_urgent_job_waits_for(root, bound):
    assert rehearsal(round_of(root, outputs={})).longest_wait_ms == bound


def test_inputs_that_are_set_or_have_a_maximum_give_a_bound():
    assert rehearsal(round_of(rooms(pour())), {"rooms": [*"abcde"]}).longest_wait_ms == 5 * STEP_MS
    loop = node("loop", "repeat", bind={"count": "inputs.n"}, child=GO)
    for limit, bound in [({}, None), ({"maximum": 4}, 4 * STEP_MS)]:
        inputs = {"n": {"type": "integer", "default": 1, **limit}}
        assert rehearsal(workflow(loop, inputs=inputs)).longest_wait_ms == bound


def test_loops_that_nest_deeply_are_rehearsed():
    root = sequence(GO, DOSE)
    for depth in range(30):
        root = node(f"loop-{depth}", "repeat", count=2, child=root)
    assert rehearsal(workflow(root)).longest_wait_ms == 2**31 * STEP_MS


def draw(random, depth, may_stop=True):
    """Return a random tree, in which each step's deadline is as long as the step."""
    name = f"n{random.getrandbits(40)}"

    def below(may_stop=may_stop):
        return draw(random, depth - 1, may_stop)

    to = random.choice(["a", "a", "a", "blocked"])
    leaves = [
        lambda: drive(name, to) | {"timeout_ms": random.choice([10_000, 3000])},
        lambda: pour(name, to) | {"timeout_ms": 2000},
        lambda: wait(name, 4000),
        lambda: ask(name, timeout_ms=3000),
        *[lambda: checkpoint(name)] * 2 * may_stop,
    ]
    parents = [
        *[lambda: group(name, "sequence", below(), below(), below())] * 4,
        lambda: group(name, "fallback", below(), below()),
        lambda: group(
            name, random.choice(["race", "parallel_all"]), below(False), wait(name + "w", 5000)
        ),
        lambda: node(name, "repeat", count=3, child=below()),
        lambda: node(name, "retry", attempts=2, delay_ms=1000, child=below()),
        lambda: node(name, "timeout", timeout_ms=9000, child=below()),
        lambda: ensure(name, below(), below(False), 6000),
    ]
    return random.choice(parents if depth else leaves)()


@pytest.mark.parametrize("seed", range(4))
def test_leaving_out_what_was_already_passed_changes_no_interruption(monkeypatch, seed):
    random = Random(seed)
    root = sequence(*(draw(random, depth, may_stop=seed > 0) for depth in [0, 0, 1, 0, 0] * 2))
    document = workflow(node("loop", "repeat", count=3, child=root) if seed % 2 == 0 else root)
    quick = rehearsal(document)
    monkeypatch.setattr(Shortcuts, "learn", lambda self, cut, events: None)
    assert quick.interruptions
    assert quick == rehearsal(document)


def test_a_stop_that_is_left_out_still_keeps_a_run_from_going_back():
    document = workflow(sequence(checkpoint(), step("shut", "shut"), GO, checkpoint("next")))
    assert ways(document)[-1] == ("drive", False, "at_checkpoint", "next", [])


def test_the_steps_that_are_played_grow_as_the_workflow_does(monkeypatch):
    played, perform = [], StandIns.perform
    monkeypatch.setattr(StandIns, "perform", lambda *all: played.append(1) or perform(*all))
    room = {"room": {"type": "string"}}
    far = {"ref": "inputs.room", "op": "eq", "value": "attic"}
    body = sequence(checkpoint(), GO, node("far", "if", condition=far, then=DOSE))
    top = {"inputs": room | {"from": {"type": "string"}}, "outputs": {"at": "drive.to"}}

    def played_for(count):
        sources = ["inputs.room", *(f"c{n}.at" for n in range(count - 1))]
        calls = (
            calling(f"c{n}", body, bind={"room": "inputs.room", "from": source}, **top)
            for n, source in enumerate(sources)
        )
        played.clear()
        assert len(rehearsal(workflow(sequence(*calls), inputs=room)).interruptions) == 2 * count
        return len(played)

    assert played_for(18) < 3.6 * played_for(6)


def test_no_lasting_step_is_said_to_be_redone_however_many_there_are():
    doses = [pour(f"dose-{number}", "a") for number in range(103)]
    plan = rehearsal(workflow(sequence(checkpoint(), *doses))).interruptions[-1].remaining
    assert (plan.done_again, len(plan.asks_about)) == ([], 103)


async def waits_of_jobs(document, random):
    """Start one urgent job after another during a run, and return how many ms each waited."""
    porter, waits = Porter(), []
    porter.blocked.add("blocked")
    async with porter.open(cleanup_ms=500) as runtime:
        run = runtime.start(document)
        while not run.done and len(waits) < 6:
            await trio.sleep(random.uniform(0, 12))
            began = trio.current_time()
            await runtime.run(workflow(sequence(drive(to="x"), pour(to="x")), priority=1))
            waits.append(round((trio.current_time() - began - 12) * 1000))
    return waits


def test_no_urgent_job_waits_longer_than_the_bound():
    shares = []
    for random in map(Random, range(60)):
        document = workflow(sequence(checkpoint(), draw(random, 2), draw(random, 2)))
        bound = total_wait_ms(longest_wait(document, Porter().profile, {}, 500))
        waits = run_virtual(lambda d=document, r=random: waits_of_jobs(d, r))
        shares.append(max(waits) / max(bound, 1))
    assert 0.9 < max(shares) <= 1


@pytest.mark.parametrize(
    ("child", "warned"),
    [
        (sequence(DOSE, checkpoint(), GO), True),
        (sequence(DOSE, repeat(2, GO)), True),
        (sequence(DOSE, checkpoint(on_return=pour("again", "a")), GO), False),
        (repeat(2, checkpoint(), DOSE), False),
        (sequence(GO, checkpoint(), DOSE), False),
    ],
)
def test_a_cleanup_that_may_undo_what_came_before_a_checkpoint_is_warned_of(child, warned):
    report = rehearsal(workflow(ensure("e", child, pour("empty", "sink"))))
    assert ("cleanup_may_undo" in [each.code for each in report.warnings]) == warned


def test_the_text_says_why_there_is_no_bound_and_what_the_bound_on_a_stop_leaves_out(tmp_path):
    lap = sequence(checkpoint(), step("go", "demo.move"), ask("sure"))
    text = call("rehearse", save(tmp_path, ensure("e", lap, wait("rest", 5)))).stdout
    assert "at once, back to 'here'" in text
    assert "can wait: no bound\n   for ever for sure to be answered: it has no timeout_ms" in text
    assert "its cleanups wait their turn" in text


def test_a_workflow_with_no_checkpoint_or_loop_gets_two_lines(tmp_path):
    text = call("rehearse", save(tmp_path, step("go", "demo.move", timeout_ms=900))).stdout
    assert text.split("\n\n")[2].splitlines() == [
        "The longest that an urgent job can wait: 2900 ms",
        "It never makes way. After a crash, --remaining starts over, and asks about what is not"
        " resumable.",
    ]
