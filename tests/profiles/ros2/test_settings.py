"""What a settings file gives, and what is said of a bad one, with no ROS."""

import json
import re
import sys

import pytest

from roboarc_profiles.ros2.operation import Operation
from roboarc_profiles.ros2.settings import Service
from tests.helpers.support import ROOT, call
from tests.helpers.workflows import save, sequence, step

EXAMPLES = ROOT / "examples/profiles"
DRIVE = """
[actions."base.drive"]
name = "/drive"
type = "test_msgs/action/Fibonacci"
resources = ["base"]
"""
DECLARED = DRIVE + 'inputs = { order = "integer" }\noutputs = {}\n'
REST = '[rest.base]\nodometry = "/odom"\n'
TOPIC = '[topics.a]\nname = "/a"\ntype = "b/msg/C"\nsense = "number"\n'


def check(verb, tmp_path, settings, node=None):
    (config := tmp_path / "robot.toml").write_text(settings)
    path = save(tmp_path, node or step("drive", "base.drive", order=3))
    return call(verb, path, "--profile", "ros2", "--profile-config", config)


@pytest.mark.parametrize("verb", ["validate", "rehearse"])
def test_declared_fields_need_no_ros(verb, tmp_path, state_folder):
    both = sequence(step("drive", "base.drive", order=3), step("stop", "base.stop"))
    done = check(verb, tmp_path, f'python = "/no/such/python"\n{DECLARED}{REST}', both)
    assert done.exit_code == 0, done.output
    assert "server's word" not in done.output
    assert not state_folder.exists()  # The robot's store is left alone.


def test_a_rest_sensor_gives_way_to_a_topic_of_its_name_and_cannot_be_declared_over(tmp_path):
    def waiting_for(sense, **test):
        return step("wait", "sense.wait", field=sense, **test)

    topic = '[topics.base_moves]\nname = "/n"\ntype = "std_msgs/msg/Int32"\nsense = "integer"\n'
    both = sequence(
        waiting_for("base_moves", op="gt", value=1),
        waiting_for("base_moves_2", op="is_false") | {"id": "rest"},
    )
    done = check("validate", tmp_path, DECLARED + REST + topic, both)
    assert (done.exit_code, json.loads(done.stdout)["issues"]) == (0, [])

    outside = '[senses.base_moves]\ntype = "boolean"\nmax_age_ms = 500\n'
    done = check("validate", tmp_path, DECLARED + REST + outside)
    assert (done.exit_code, "own rest sensor" in done.output) == (2, True)


def test_validation_warns_where_only_the_servers_word_is_had(tmp_path):
    done = check("validate", tmp_path, DECLARED)
    report = json.loads(done.stdout)
    (issue,) = report["issues"]
    assert (done.exit_code, report["valid"], issue["severity"]) == (0, True, "warning")
    assert "Only the server's word" in issue["message"]
    assert "[rest.base]" in issue["message"]


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ("", "roboarc ros2 discover"),
        (f'python = "{sys.executable}"\n{DRIVE}', "cannot import rclpy"),
        (f'python = "/no/such/python"\n{DRIVE}', "cannot start /no/such/python"),
        (f'python = "true"\n{DRIVE}', "without an answer"),
        (DECLARED.replace('"/drive"', '"drive"'), "'drive' is not a full ROS name"),
        (DECLARED.replace("/action/", "/"), "package/action/Name"),
        (DECLARED.replace('"integer"', '"int"'), "in inputs.order: type: unknown value 'int'. Did"),
        (DECLARED.replace('["base"]', '["Base!"]'), "'Base!' cannot name a resource"),
        (DECLARED.replace('"base.drive"', "base.drive"), "drive"),
        (DECLARED + REST.replace("base", "bsae"), "Did you mean 'base'?"),
        (DECLARED + "[rest.base]\n", "by `pose` or by `joint_states`"),
        (DECLARED + '[rest.base]\njoint_states = "/j"\n', "go together"),
        (DECLARED + REST + '[rest.arm]\nodometry = "/a"\nmax_sped = 1', "rest.arm.max_sped: "),
        (DECLARED.replace('"integer"', '{type = "int"}'), "Did you mean 'integer'?"),
        (DECLARED.replace("order", '"a[0]"'), 'name it, as in NAME = { field = "data[0]"'),
        (DECLARED.replace("order =", '"a.b" = "number", a ='), "'a' is declared twice"),
        (DECLARED.replace('["base"]', '"base"'), "`resources` is a list, such as ['base']"),
        (DECLARED + 'success = "ok"\n', "`success` is a table"),
        (
            "[nav2.places]\ndoor = [1, 2, 90]",
            "For degrees write { x = 1, y = 2, heading_deg = 90 }",
        ),
        ("[nav2.places]\ndoor = [1, 2, 0, 1]", "nav2.places.door: must have at most 3"),
        ("[nav2.places]\ndoor = [nan, 2, 0]", "the place 'door'"),
        (DECLARED + REST + TOPIC.replace("/a", "/odom"), "write `pose` for `odometry`"),
        (TOPIC + 'field = "data[0"', "is not a field"),
        (TOPIC + "minimum = 2\nmaximum = 1", "the minimum is above the maximum"),
        ('[nav2.places]\na = {x = 0, y = 0}\nb = {x = 0, y = "1"}', "nav2.places.b.y: must be"),
        (DECLARED + REST + "window_ms = 5000\n", "longer than window_ms"),
        (DECLARED + REST + 'stop = "base.drive"\n', "two capabilities are called 'base.drive'"),
        (DECLARED + DECLARED.replace("base.drive", "b").replace("Fib", "Gib"), "two types"),
        (
            '[topics.a]\nname = "/a"\ntype = "b/msg/C"\nsense = "list"',
            "Name an item, as in `data[0]`",
        ),
    ],
)
def test_a_bad_file_is_refused_with_its_name_and_the_cause(tmp_path, settings, said):
    done = check("validate", tmp_path, settings)
    assert done.exit_code == 2
    assert "robot.toml" in done.stderr
    assert said in done.stderr


def test_a_misspelt_place_is_caught_in_validation(tmp_path):
    go = step("go", "navigation.goto_location", target="kitchn")
    done = check("validate", tmp_path, (EXAMPLES / "ros2-nav2.toml").read_text(), go)
    assert done.exit_code == 2
    assert "Did you mean 'kitchen'?" in done.stderr


@pytest.mark.parametrize("verb", ["validate", "rehearse"])
def test_tiagos_delivery_round_suits_the_nav2_preset(verb):
    flags = "--profile", "ros2", "--profile-config", EXAMPLES / "ros2-nav2.toml"
    done = call(verb, ROOT / "examples/workflows/delivery-round.yaml", *flags)
    assert done.exit_code == 0, done.output


def test_capabilities_lists_what_the_settings_give():
    flags = "--profile", "ros2", "--profile-config", EXAMPLES / "ros2-arm.toml"
    listed = [
        manifest["id"] for manifest in json.loads(call("capabilities", *flags, "--json").stdout)
    ]
    stops = ["arm.stop", "gripper.stop"]
    assert listed == ["arm.move", "gripper.open", "gripper.grasp", *stops, "sense.wait"]


def test_nav2s_movers_share_the_base_whatever_the_file_calls_them(tmp_path):
    (config := tmp_path / "robot.toml").write_text("[nav2]\n" + DECLARED.replace("/drive", "/spin"))
    flags = "--profile", "ros2", "--profile-config", config, "--json"
    listed = {each["id"]: each for each in json.loads(call("capabilities", *flags).stdout)}
    assert listed["base.drive"]["resources"] == ["base", "base_motion"]


@pytest.mark.parametrize(
    ("settings", "args", "said"),
    [
        (
            'inputs = { "to.x" = "number", "to.y" = "number" }',
            {"to": {"x": 1}},
            "needs the field 'y'",
        ),
        ('inputs.to.x = "number"\ninputs.to.y = "number"', {}, "'to' (object) is required"),
        ('inputs.x = { field = "to.x", type = "number" }', {}, "'x' (number) is required"),
        ('inputs.on = "boolean"', {}, "'on' (boolean) is required"),
        ('inputs.to.x = "number"\noptional = ["to"]', {}, None),
        ('inputs.to.x = "number"\nfixed.to.x = 2', {}, None),
        ('inputs."to.x" = { type = "number", default = 2 }', {}, None),
        ('inputs.text = "string"', {}, None),
    ],
)
def test_an_input_that_would_be_sent_as_zero_is_required(tmp_path, settings, args, said):
    node = step("drive", "base.drive", **args)
    done = check("validate", tmp_path, f"{DRIVE}outputs = {{}}\n{settings}\n", node)
    assert done.exit_code == (2 if said else 0)
    assert (said or "") in done.stderr


def test_a_trajectory_with_no_goal_tolerance_is_refused_until_that_is_settled(tmp_path):
    arm = (EXAMPLES / "ros2-arm.toml").read_text()
    move = step("move", "arm.move", trajectory={"points": []})
    lax = re.sub("(?m)^fixed.goal_tolerance.*", "#", arm)
    assert "a blocked arm would succeed" in check("validate", tmp_path, lax, move).stderr
    waived = lax.replace("outputs = {}", 'outputs = {}\noptional = ["goal_tolerance"]', 1)
    assert check("validate", tmp_path, waived, move).exit_code == 0


def test_a_files_own_capability_wins_over_the_presets(tmp_path):
    settings = "[nav2]\n" + DECLARED.replace("base.drive", "navigation.goto_pose")
    go = step("go", "navigation.goto_pose", order=3)
    assert check("validate", tmp_path, settings, go).exit_code == 0


def test_a_result_that_is_a_list_of_outcomes_is_not_trusted():
    outcome = {"type": "object", "fields": {"success": {"type": "boolean"}}}
    parts = {"request": {}, "response": {"each": {"type": "list", "items": outcome}}}
    operation = Operation("it", "it", Service(name="/it", type="a/srv/B"), [], parts)
    assert "`each[0].success` may tell of a failure" in operation.refusal
