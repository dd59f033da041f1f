"""No verb keeps the last of two values and drops the first."""

import json

import click
import pytest

from roboarc.cli import main
from tests.helpers.served import serve_process
from tests.helpers.support import call


def every_option(command=main, path=()):
    context = click.Context(command)
    yield from ((path, command, o) for o in command.params if isinstance(o, click.Option))
    if isinstance(command, click.Group):
        for name in command.list_commands(context):
            yield from every_option(command.get_command(context, name), (*path, name))


def test_every_verb_refuses_each_of_its_single_flags_twice(monkeypatch):
    tried = set()
    for path, command, option in every_option():
        if option.multiple or (option.is_flag and not option.secondary_opts):
            continue
        monkeypatch.setattr(command, "callback", lambda **_: pytest.fail("the verb ran"))
        names = [*option.opts, *option.secondary_opts]
        value = [] if option.is_flag else ["1"] * option.nargs
        done = call(*path, names[0], *value, names[-1], *value)
        assert done.exit_code == (1 if path[0] == "behavior" else 2), (path, names)
        assert all(words in done.stderr for words in (*names, "only once")), done.stderr
        tried.add(" ".join([*path, names[-1]]))
    assert tried >= {
        "stop --connect",
        "sim reachy2 --port",
        "behavior run --once",
        "behavior engine run --port",
    }


def test_a_stop_for_two_hosts_is_refused_whole():
    with serve_process() as server:
        done = call("stop", f"--connect={server.url}/other", "--connect", server.url)
        assert not server.http.get("/resources").json()["stopped"]
    assert done.exit_code == 2
    assert "--connect is given more than once" in done.stderr


def test_a_program_that_asked_for_json_gets_the_refusal_as_json():
    done = call("behavior", "run", "nod", "--loop", "--once", "--json")
    problem = json.loads(done.stderr)
    assert (done.exit_code, problem["code"]) == (1, 1)
    assert problem["message"] == "Give --loop or --once, and only once."
    assert problem["remediation"].startswith("Mend the command")


def test_a_list_a_switch_and_a_value_that_looks_like_a_flag_are_no_repeats(monkeypatch):
    given = {}
    serve = main.get_command(click.Context(main), "serve")
    monkeypatch.setattr(serve, "callback", given.update)
    origins = ("--allow-origin", "http://a", "--allow-origin", "http://b")
    assert call("serve", *origins, "--alive", "--alive", "--profile", "--profile").exit_code == 0
    assert (given["origins"], given["profile_id"]) == (("http://a", "http://b"), "--profile")
