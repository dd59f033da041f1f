"""`python -m tests.lives SEED` shrinks a life that breaks an invariant, and tells what is left."""

import sys
from dataclasses import replace

from tests.helpers.fake_robot import Script
from tests.lives.drawing import Quirks, draw_life
from tests.lives.invariants import violations
from tests.lives.playing import play
from tests.lives.story import Story

SLOTS = ("child", "cleanup", "on_return")


def simpler(life):
    """Yield copies of a life, each with one happening or one driver's quirks taken out."""
    for left_out in life.happenings:
        yield replace(life, happenings=[it for it in life.happenings if it is not left_out])
    for name, quirks in life.quirks.items():
        if quirks != (plain := Quirks(Script(work_s=quirks.script.work_s))):
            yield replace(life, quirks=life.quirks | {name: plain})
    if life.stop_quirks != (plain := [Quirks(Script(work_s=0.125))]):
        yield replace(life, stop_quirks=plain)


def shrink(life, broken):
    """Simplify a life for as long as it still breaks the invariant named `broken`."""
    while found := next((it for it in simpler(life) if broken in violations(play(it))), None):
        life = found
    return life


def outline(node):
    below = [*node.get("children", ()), *filter(None, map(node.get, SLOTS))]
    what = node.get("capability", {}).get("id", node["type"])
    return f"{node['id']}:{what}" + (f"({', '.join(map(outline, below))})" if below else "")


def unusual(quirks):
    fields, usual = vars(quirks.script) | vars(quirks), vars(Script()) | vars(Quirks(quirks.script))
    return {name: value for name, value in fields.items() if value != usual[name]}


def tell(life):
    """Play a life, and print its setup, all that happened in order, and its violations."""
    record = play(life)
    story = Story(record)
    print(life.parts, life.engine, f"cleanup_ms={life.cleanup_ms}", sep="\n")
    for name in dict.fromkeys(run.workflow_id for run in story.runs.values()):
        document = life.documents[name]
        print(
            f"{name}, version {document['workflow_schema_version']}:", outline(document["workflow"])
        )
    lines = [(it.arrived, story.name(it) + " (refused)" * (not it.accepted)) for it in record.deeds]
    lines += [(at, f"{sense} is {value} at {at.time}") for at, sense, value in record.readings]
    lines += [(it.sent, story.name(it)) for it in record.setpoints]
    for goal in record.goals:
        lines.append((goal.sent, f"{story.name(goal)} to {goal.ends_at} {unusual(goal.quirks)}"))
        lines += [(at, f"{goal.node_id} is asked to stop at {at.time}") for at in goal.asked]
    lines += [(it.opened, f"a host starts at {it.opened.time}") for it in record.links]
    verdict = None
    for look in record.looks:
        if verdict != (verdict := look.verdict):
            lines.append((look.at, f"the verdict is {verdict} at {look.at.time}"))
    print(*(line for _, line in sorted(lines)), sep="\n")
    print(*(f"{name}: {violation}" for name, violation in violations(record).items()), sep="\n")


if __name__ == "__main__":
    drawn = draw_life(int(sys.argv[1]))
    first = next(iter(violations(play(drawn))), None)
    tell(shrink(drawn, first) if first else drawn)
