import re

import pytest

from tests.helpers.support import ROOT, call
from tests.helpers.workflows import ask, save

ROUND = """\
workflow_schema_version: 3
id: check
name: Check the rack
description: Twice a day.
priority: 5
start_when: {field: charge, op: ge, value: {ref: inputs.least}}
inputs:
  slots: {type: list, items: {type: integer}, default: [1, 2]}
  least: {type: number, title: Least charge, minimum: 0.0004, default: 30}
  rest: {type: duration_ms, default: 90s, description: Between vials.}
outputs:
  grams: {first: [rack.collected, {value: []}]}
workflow:
  type: guard
  while: {field: charge, op: gt, value: 10, for_ms: 2s}
  child:
    - id: rack
      type: for_each
      in: inputs.slots
      as: slot
      until: {not: {ref: weigh.grams, op: within, value: 10, percent: 2}}
      collect: weigh.grams
      child:
        - {id: weigh, type: call, workflow: weigh.yaml, bind: {slot: slot}}
        - {type: wait, bind: {duration_ms: inputs.rest}}
    - type: race
      children:
        - {do: sense.wait, args: {field: charge, op: ge, value: 80}}
        - [{type: wait, duration_ms: 50}, {type: fail, reason: flat, message: No charge.}]
    - type: ensure
      cleanup_timeout_ms: 61500
      child: {type: repeat, count: 3, child: {type: checkpoint, on_return: []}}
      cleanup: {type: ask, text: Done?, choices: [Yes, No], timeout_ms: 1h, description: Sign off.}
"""
WEIGH = """\
workflow_schema_version: 3
id: weigh
name: Weigh one
inputs: {slot: {type: integer}}
outputs: {grams: scale.grams}
workflow:
  type: retry
  attempts: 2
  delay_ms: 1s
  child: {id: scale, do: demo.weigh, bind: {slot: inputs.slot}, timeout_ms: 2m}
"""
SHOWN = """\
Check the rack, on Ada
Twice a day.
Priority: 5
Waits until: charge ≥ inputs.least
Inputs:
  slots: list of integer, by default 1, 2
  least (Least charge): number, at least 0.0004, by default 30
  rest: duration_ms, by default 1 min 30 s – Between vials.
Steps:
  While charge > 10 (trips after 2s)
    For each slot in {inputs.slots}, until not (weigh.grams within 2% of 10), \
collecting {weigh.grams} [rack]
      Weigh one “{slot}” [weigh]
        Try up to 2 times, 1 s apart
          Weigh “{inputs.slot}”, within 2 min [scale]
      Wait {inputs.rest}
    Until one ends
      Wait for a sense (charge ≥ 80)
      In order
        Wait 0.05 s
        Fail with flat, “No charge.”
    With a cleanup of at most 1 min 1.5 s
      Repeat 3 times
        Checkpoint
          on return: Do nothing
      cleanup: Ask “Done?” (Yes / No), within 1 h – Sign off.
Outputs:
  grams: {rack.collected} or []
"""


@pytest.fixture
def arguments(tmp_path):
    (tmp_path / "round.yaml").write_text(ROUND)
    (tmp_path / "weigh.yaml").write_text(WEIGH)
    settings = 'display_name = "Ada"\nsenses.charge = {type = "number", max_age_ms = 1000}'
    (tmp_path / "site.toml").write_text(settings)
    return [tmp_path / "round.yaml", "--profile-config", tmp_path / "site.toml"]


def unescaped(label):
    return re.sub(r"#(\d+);", lambda code: chr(int(code[1])), label)


def test_a_mission_reads_in_plain_words_with_what_it_calls(arguments):
    done = call("show", *arguments)
    assert (done.exit_code, done.stdout) == (0, SHOWN)
    assert "cannot" not in done.stderr


def test_the_diagram_has_the_same_steps_and_numbers_only_those_that_take_turns(arguments):
    diagram = call("show", *arguments, "--mermaid").stdout
    edges = re.findall(r'(n\d+) -->(?:\|(.*)\|)? (n\d+)\(?\["(.*)"\]', diagram)
    steps = SHOWN.partition("Steps:\n")[2].partition("Outputs")[0].splitlines()
    assert [unescaped(edge[3]) for edge in edges] == [
        re.sub("^ *(cleanup: |on return: )?", "", line) for line in steps
    ]
    roles = {parent: [it[1] for it in edges if it[0] == parent] for parent, *_ in edges}
    under = {unescaped(label).split()[0]: roles.get(name) for _, _, name, label in edges}
    assert (under["While"], under["Until"]) == (["1", "2", "3"], ["", ""])
    assert under["With"] == ["", "cleanup"]


def test_a_users_text_stays_text_in_a_terminal_and_in_mermaid(tmp_path):
    text = '"] --> x\nclick n1 <b>`a`</b> %%{init}%% #9; *a* $$x$$ direction TB ﬂ°°60¶ß \x1b[2J'
    path = save(tmp_path, ask("ask-1", text), name=text)
    lines = call("show", path).stdout.splitlines()
    assert (len(lines), all(map(str.isprintable, lines))) == (3, True)
    _, *boxes = call("show", path, "--mermaid").stdout.splitlines()
    labels = [re.fullmatch(r'  (?:n0 --> )?n\d\["(.*)"\]', box)[1] for box in boxes]
    assert [unescaped(label) for label in labels] == [lines[0], lines[2].strip()]
    assert re.fullmatch(r"([\w ,?“”]|#\d+;)+", "".join(labels))
    assert "direction TB" not in "".join(labels)


def test_a_workflow_that_this_robot_cannot_run_is_shown_with_a_warning(arguments):
    done = call("show", arguments[0])
    assert (done.exit_code, "While charge > 10" in done.stdout) == (0, True)
    assert re.search(r"warning: \S*round.yaml:\d+: .*'charge'", done.stderr)


@pytest.mark.parametrize("node", ["{type: wait, bind: {duration_ms: [3]}}", "{type: wiat}"])
def test_a_malformed_workflow_is_named_by_its_line(tmp_path, node):
    path = tmp_path / "bad.yaml"
    path.write_text(f"workflow_schema_version: 3\nid: a\nname: A\nworkflow: {node}")
    done = call("show", path)
    assert (done.exit_code, done.stdout, "bad.yaml:4" in done.stderr) == (2, "", True)


def test_each_example_is_shown_with_no_warning_of_an_unknown_step():
    for path in (ROOT / "examples/workflows").iterdir():
        done = call("show", path)
        assert (done.exit_code, "Steps:" in done.stdout) == (0, True), path
        assert "no capability" not in done.stderr


def test_a_sample_of_a_working_day_is_shown(shared):
    clinic = shared / "samples/day/clinic"
    done = call("show", clinic / "round.yaml", "--profile-config", clinic / "site.toml")
    assert (done.exit_code, done.stderr) == (0, "")
    assert re.search(r"on Rosie\n.*battery > 25.*Go to location.*within 4 min", done.stdout, re.S)


def test_a_written_duration_is_not_shown_as_a_text(tmp_path):
    (path := tmp_path / "go.yaml").write_text(
        "{workflow_schema_version: 3, id: go, name: Go,"
        " workflow: {do: demo.move, args: {duration_ms: 2s}}}"
    )
    assert "Move duration_ms: 2s" in call("show", path).output
