"""Each name, flag and route that the manual of a release showed is still there.

`tests/stored/surface-RELEASE.json` lists them. In a signature, `...` stands for a default that the
manual did not print.
"""

import importlib
import inspect
import json
import re
import typing

import click
import pytest

import roboarc
import roboarc.client
import roboarc.testing
from roboarc.cli import main
from tests.helpers.served import serve_in_process, websocket
from tests.helpers.support import ROOT
from tests.helpers.workflows import one_step

RELEASES = ["60b4d29", "day"]
MODULES = (roboarc, roboarc.client, roboarc.testing)
EXPORTED = {name: getattr(module, name) for module in MODULES for name in module.__all__}


@pytest.fixture(params=RELEASES)
def promised(request):
    return json.loads((ROOT / f"tests/stored/surface-{request.param}.json").read_text())


def signature_from(parameters):
    """Return the signature that a text such as `(a, *, b=1)` describes."""
    scope = {}
    exec(f"def function{parameters}: ...", scope)
    return inspect.signature(scope["function"])


def takes_old_calls(old, new):
    """Return whether each call that fits the signature `old` means the same to `new`."""

    def positional(signature):
        listed = signature.parameters.values()
        return [each.name for each in listed if each.kind <= each.POSITIONAL_OR_KEYWORD]

    def is_kept(was):
        now = new.parameters.get(was.name)
        if now is None or now.kind not in (was.kind, was.POSITIONAL_OR_KEYWORD):
            return False
        if was.default is ...:
            return now.default is not now.empty
        return was.default is was.empty or was.default == now.default

    added = [each for each in new.parameters.values() if each.name not in old.parameters]
    return (
        positional(new)[: len(positional(old))] == positional(old)
        and all(map(is_kept, old.parameters.values()))
        and all(each.default is not each.empty for each in added)
    )


@pytest.mark.parametrize(
    "new",
    [
        "(b, a, *, c=1, d=0)",
        "(a, b, *, c=2, d=0)",
        "(a, b, *, d=0)",
        "(a, b, *, c=1, d)",
        "(a, b, *, c=1, d=0, e)",
        "(a, *, b, c=1, d=0)",
        "(a, b, /, *, c=1, d=0)",
    ],
)
def test_a_changed_signature_would_be_noticed(new):
    old = signature_from("(a, b, *, c=1, d=...)")
    assert takes_old_calls(old, signature_from("(a, b=0, e=None, *, c=1, d=[], f=2)"))
    assert not takes_old_calls(old, signature_from(new))


async def test_the_python_names_are_there_and_take_the_same_calls(promised):
    async with roboarc.open_runtime() as runtime:
        run = runtime.start(one_step())
    # These get some of their attributes only when they are made.
    instances = {"Runtime": runtime, "Run": run, "Refused": roboarc.client.Refused(409, "No.")}

    for module, lines in promised["python"].items():
        for line in lines:
            awaited, name, member, parameters = re.fullmatch(
                r"(await )?(\w+)(?:\.(\w+))?(\(.*\))?", line
            ).groups()
            thing = getattr(importlib.import_module(module), name)
            if member:
                thing = getattr(instances.get(name, thing), member)
            if parameters:
                parameters = parameters.replace("queue=False", "queue=True")  # In the changelog.
                now = inspect.signature(thing)
                now = now.replace(
                    parameters=[p for p in now.parameters.values() if p.name != "self"]
                )
                assert takes_old_calls(signature_from(parameters), now), line
                assert inspect.iscoroutinefunction(thing) == bool(awaited), line


def test_the_unions_keep_their_members(promised):
    for name, members in promised["one_of"].items():
        now = {getattr(each, "__name__", each) for each in typing.get_args(EXPORTED[name])}
        assert set(members) - now == set()


def commands(command, path):
    """Yield each verb, and then the verb with its arguments and with each of its flags."""
    context = click.Context(command)
    if isinstance(command, click.Group):
        for name in command.list_commands(context):
            yield from commands(command.get_command(context, name), f"{path} {name}")
        return
    yield path
    yield " ".join([path, *command.collect_usage_pieces(context)[1:]])
    for each in command.params:
        yield from (f"{path} {flag}" for flag in each.opts + each.secondary_opts)


def test_the_commands_and_flags_are_there(promised):
    assert set(promised["commands"]) - set(commands(main, "roboarc")) == set()


async def test_the_routes_are_there_and_take_the_same_queries(promised):
    async with serve_in_process() as served:
        paths = (await served.http.get("/openapi.json")).json()["paths"]
        for path in promised.get("root_routes", []):
            assert (await served.http.get(served.url + path)).status_code == 200, path
        run = served.host.runtime.start(one_step())
        for path in promised["websockets"]:
            async with websocket(served.url, path.replace("ID", run.run_id)) as reader:
                assert json.loads(await reader.get_message())

    queries = {
        (method.upper(), re.sub(r"{\w+}", "ID", path.removeprefix("/api/v1"))): {
            each["name"] for each in operation["parameters"] if each["in"] == "query"
        }
        for path, operations in paths.items()
        for method, operation in operations.items()
    }
    for method, path, *names in map(str.split, promised["routes"]):
        assert set(names) - queries[method, path] == set(), path


def test_each_public_name_states_its_contract():
    things = {k: it for k, it in EXPORTED.items() if inspect.isclass(it) or inspect.isfunction(it)}
    things |= {
        f"{name}.{key}": getattr(cls, key)
        for name, cls in things.items()
        for key in vars(cls).keys() - getattr(cls, "__struct_fields__", ())
        if not key.startswith("_")
    }
    assert [name for name, it in things.items() if not it.__doc__] == []


def test_a_patched_name_outlives_the_look_for_a_missing_one(monkeypatch):
    monkeypatch.setattr(roboarc, "unix_time", print)
    assert not hasattr(roboarc, "no_such_name")
    assert roboarc.unix_time is print
