import pytest

from roboarc.engine.rule_files import MAX_RULES, load_rules
from roboarc.engine.rules import Inhibit
from roboarc.errors import RoboArcError
from tests.engine.helpers import rules_from

DEFAULT_IDS = ["pat-acknowledge", "look-toward-sound", "greet-when-addressed"]
WHEN = '{ field = "speech", op = "is_true" }'


def rule(kind="react", **changes):
    keys = {"id": '"mine"', "when": WHEN, **({"run": '"thoughtful"'} if kind == "react" else {})}
    lines = [f"{key} = {value}\n" for key, value in {**keys, **changes}.items() if value]
    return f"[[{kind}]]\n" + "".join(lines)


def test_an_overlay_replaces_in_place_appends_and_removes(tmp_path):
    text = (
        rule()
        + rule(id='"pat-acknowledge"')
        + '[[react]]\nid = "look-toward-sound"\nenabled = false\n'
        + rule("inhibit", id='"greet-when-addressed"', disable='["face-lock"]')
    )
    rules = rules_from(tmp_path, text).rules
    assert [rule.id for rule in rules] == ["pat-acknowledge", "greet-when-addressed", "mine"]
    assert (rules[0].run, rules[0].cooldown_s, type(rules[1])) == ("thoughtful", 5, Inhibit)


def test_an_empty_file_leaves_the_default_rules(tmp_path):
    assert [rule.id for rule in rules_from(tmp_path, "").rules] == DEFAULT_IDS


def test_names_are_added_to_the_built_in_ones(tmp_path):
    assert rules_from(tmp_path, 'names = ["Nova", "robot"]').names == ("reachy", "robot", "nova")


def test_a_bom_and_crlf_change_nothing(tmp_path):
    saved = tmp_path / "windows.toml"
    saved.write_bytes(b"\xef\xbb\xbf\r\n" + rule().replace("\n", "\r\n").encode())
    assert load_rules(saved, None) == rules_from(tmp_path, rule())


@pytest.mark.parametrize(
    ("text", "key", "words"),
    [
        (rule(cooldown="1"), "cooldown", "Did you mean 'cooldown_s'?"),
        (rule(cooldown_s="true"), "cooldown_s", "a number, not true"),
        (rule(cooldown_s="-1"), "cooldown_s", "at least 0"),
        (rule(hysteresis="nan"), "hysteresis", "finite"),
        (rule(enabled='"no"'), "enabled", "true or false"),
        (rule(run='"nodd"'), "run", "Did you mean 'nod'?"),
        (rule(run='"face-lock"'), "run", "no behavior 'face-lock'"),
        (rule(run=None), "run", "Give either"),
        (rule(workflow='"a.json"'), "run", "Give either"),
        (rule(run='"nod"'), "duration_s", "nod loops"),
        (rule(duration_s="0"), "duration_s", "more than 0"),
        (rule(duration_s="inf"), "duration_s", "finite"),
        (rule(params="{ yaww = 1 }"), "params", "Did you mean 'yaw'?"),
        (rule(params="{ yaw = true }"), "params.yaw", "finite number"),
        (rule(params="{ yaw = 2026-01-01 }"), "params.yaw", "finite number"),
        (rule(params=f"{{ yaw = {10**400} }}"), "params.yaw", "finite number"),
        (rule(inputs='{ who = "face" }'), "inputs", "only with `workflow`"),
        (rule(say='"  "'), "say", "blank"),
        (rule(say=f'"{"a" * 501}"'), "say", "500"),
        (rule(when=None), "when", "missing"),
        (rule(when=f"[{WHEN}]"), "when", "not a list"),
        (rule(when='{ field = "speech" }'), "when.op", "missing"),
        (rule(when='{ field = "speach", op = "is_true" }'), "when.field", "mean 'speech'?"),
        (rule(when='{ field = "doa", op = ">" }'), "when.op", "Use one of: is_true"),
        (rule(when='{ field = "doa", op = "lt" }'), "when.value", "needs a value"),
        (rule(when='{ field = "doa", op = "lt", value = true }'), "when.value", "a number"),
        (rule(when='{ field = "doa", op = "absent_for", value = -1 }'), "when.value", "0 or more"),
        (rule(when='{ field = "doa", op = "is_true", value = 1 }'), "when.value", "no value"),
        (
            rule(when='{ field = "doa", op = "eq", value = 2026-01-01 }'),
            "when.value",
            "not 2026-01-01",
        ),
        (rule(when='{ field = "doa", op = "lt", val = 1 }'), "when.val", "mean 'value'?"),
        (rule("inhibit", disable="[]"), "disable", "List behaviors"),
        (rule("inhibit", disable='["nodd"]'), "disable", "Did you mean 'nod'?"),
        (rule("inhibit", cancel='["two words"]'), "cancel[0]", "workflow's id"),
        (rule("inhibit", run='"nod"'), "run", "unknown key"),
        (rule() + rule("inhibit", disable='["nod"]'), "id", "Another rule has this id"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_bad_rule_is_named_with_its_key(tmp_path, text, key, words):
    with pytest.raises(RoboArcError) as refusal:
        rules_from(tmp_path, text)
    assert f"rules.toml: rule 'mine': key '{key}': " in str(refusal.value)
    assert words in str(refusal.value)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[[reacts]]", "key 'reacts': unknown key. Did you mean 'react'?"),
        ("[react]", "key 'react': Write each rule under [[react]]"),
        (rule() + rule(id=None), "[[react]] number 2: key 'id'"),
        ("[modes.calm]", "key 'active_mode': It must name one of the file's modes (calm)."),
        ('active_mode = "clam"\n[modes.calm]', "Did you mean 'calm'?"),
        ('active_mode = "calm"\n[modes.calm]\namp = "6"', "key 'modes.calm.amp'"),
        ('names = ["r2d2"]', "'r2d2' is not one word"),
        (f"names = {['abc'] * 9}", "key 'names'"),
        ("[[react]]\n" * (MAX_RULES + 1), "limit of 1000 rules"),
        ("[[react]", "not valid TOML"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_file_is_refused_with_the_cause(tmp_path, text, words):
    with pytest.raises(RoboArcError) as refusal:
        rules_from(tmp_path, text)
    assert words in str(refusal.value)


def test_reachy_mini_clis_own_default_rules_mean_the_same_as_ours(shared):
    theirs = load_rules(shared / "samples/behavior/default_rules.toml", None)
    assert theirs == load_rules(None, None)
