"""Each way to answer a prompt from a command line."""

import json
import subprocess

import pytest

from tests.helpers.served import serve_process
from tests.helpers.support import call, roboarc, wait_until
from tests.helpers.terminal import terminal
from tests.helpers.workflows import ask, document, json_lines, node, save, sequence, wait

SAID = {"outputs": {"said": "q.answer", "by": "q.answered_by"}}


def output_of(stdout):
    return json_lines(stdout)[-1]["data"]["output"]


@pytest.fixture(scope="module")
def host():
    with serve_process() as served:
        yield served


@pytest.mark.parametrize("name", ["visit/q", "q"])
def test_the_flag_answers_inside_a_call(tmp_path, name):
    visit = node("visit", "call", workflow=document(ask("q"), **SAID))
    path = save(tmp_path, visit, outputs={"said": "visit.said", "by": "visit.by"})
    ran = roboarc("simulate", path, "--json", "--answer", f"{name}=no")
    assert output_of(ran.stdout) == {"said": "no", "by": "--answer"}


@pytest.mark.parametrize(("given", "words"), [("x=no", "It has 'q'"), ("q=ye", "mean 'yes'")])
def test_a_flag_that_fits_no_prompt_is_refused(tmp_path, given, words):
    refused = call("run", save(tmp_path, ask("q")), "--answer", given)
    assert (refused.exit_code, words in refused.stderr) == (2, True)


@pytest.mark.parametrize("verb", ["run", "simulate"])
def test_a_prompt_that_nobody_can_answer_does_not_hang(tmp_path, verb):
    ran = roboarc(verb, save(tmp_path, ask("q")), stdin=subprocess.DEVNULL)
    assert (ran.returncode, "--answer q=yes" in ran.stderr) == (1, True)


def test_a_terminal_asks_and_drops_what_was_typed_ahead(tmp_path):
    root = sequence(ask("first", "Ready?"), wait("w", 300), ask("q", "Taken \x1b[2J[b]it?"))
    with terminal("run", save(tmp_path, root, **SAID)) as shown:
        shown.wait_for("[1] yes  [2] no")
        shown.press("maybe\r")
        shown.wait_for("'maybe' is not one of")
        shown.press("YEZ\x7fS\ryes\r")
        shown.wait_for("\nTaken \\x1b[2J[b]it?")
        shown.press("2\r")
        assert shown.wait_for_exit() == 0
        assert 'said: "no"\nby: "the terminal"' in shown.screen()


def test_ctrl_c_at_a_question_cancels_the_run(tmp_path):
    with terminal("run", save(tmp_path, ask("q"))) as shown:
        shown.wait_for("then Enter")
        shown.press("\x03")
        assert (shown.wait_for_exit(), "CANCELLED" in shown.screen()) == (1, True)


def test_a_run_on_a_host_is_answered_from_its_terminal_or_by_the_flag(tmp_path, host):
    path = save(tmp_path, ask("q"), **SAID)
    ran = roboarc("run", path, "--connect", host.url, "--answer", "q=no")
    assert output_of(ran.stdout)["said"] == "no"
    with terminal("run", path, "--json", "--connect", host.url, columns=200) as shown:
        shown.wait_for("Taken?  [1] yes")
        shown.press("yes\r")
        assert shown.wait_for_exit() == 0


def test_the_verb_lists_and_answers(host):
    run_id = host.start(document(ask("q"), **SAID))
    prompt_id, *words = call("answer", "--connect", host.url).stdout.split()
    assert words == ["Taken?", "[yes", "|", "no]"]
    assert call("answer", prompt_id, "yes", "--connect", host.url).exit_code == 0
    late = call("answer", prompt_id, "no", "--connect", host.url)
    assert (late.exit_code, "has answered 'yes'" in late.stderr) == (2, True)
    assert host.result(run_id)["output"] == {"said": "yes", "by": "command-line at 127.0.0.1"}


def test_the_routes_tell_a_late_answer_from_a_wrong_one(host):
    def status(prompt_id, body):
        return host.http.post(f"/prompts/{prompt_id}/answer", content=json.dumps(body)).status_code

    host.start(document(ask("q")))
    (prompt,) = wait_until(lambda: host.http.get("/prompts").json())
    assert list(prompt) == ["id", "run_id", "node_id", "text", "choices"]
    bodies = [{"answer": "maybe"}, {"answer": True}, {}, {"answer": "no"}, {"answer": "no"}]
    assert [status(prompt["id"], body) for body in bodies] == [422, 422, 422, 200, 409]
    assert status("nothing", {"answer": "no"}) == 404
