"""`python -m tests.missions SEED` shrinks a day that breaks an invariant, and tells of it."""

import sys
from dataclasses import replace

from roboarc.contracts.workflow import children_of
from tests.missions.drawing import draw_day
from tests.missions.invariants import violations
from tests.missions.playing import play
from tests.missions.story import Story


def shrink(day, broken):
    """Leave happenings out for as long as the day still breaks the invariant named `broken`."""
    for left_out in day.happenings:
        simpler = replace(day, happenings=[it for it in day.happenings if it is not left_out])
        if broken in violations(play(simpler)):
            return shrink(simpler, broken)
    return day


def outline(node):
    what = node.capability.id if node.type == "capability" else node.type
    below = ", ".join(map(outline, children_of(node)))
    return f"{node.id}:{what}" + (f"({below})" if below else "")


def tell(day):
    """Play a day, and print its mission, all that happened in order, and its violations."""
    story = Story(record := play(day))
    print(outline(next(iter(story.tree.nodes.values()))))
    lines = [(it.arrived, f"{it.kind} at {it.arrived.time}") for it in record.deeds if it.states]
    lines += [(it.sent, f"  {story.name(it.run_id)}: {it}") for it in record.goals]
    for each in record.take_ups:
        lines.append((each.deed.arrived, f"{' '.join(each.plan.text)} -> {each.decision}"))
    for run_id, events in record.events.items():
        for event in (each for each in events if each.type.startswith("run.")):
            error = (event.data.get("error") or {}).get("code", "")
            words = f"  {story.name(run_id)}: {event.type} {event.data['state']} {error}"
            lines.append(((story.time_of(event), sys.maxsize), words))
    print(*(line for _, line in sorted(lines, key=lambda each: each[0])), sep="\n")
    print(*(f"{name}: {violation}" for name, violation in violations(record).items()), sep="\n")


if __name__ == "__main__":
    drawn = draw_day(int(sys.argv[1]))
    first = next(iter(violations(play(drawn))), None)
    tell(shrink(drawn, first) if first else drawn)
