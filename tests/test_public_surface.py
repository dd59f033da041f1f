"""What users' programs may rely on: pinned as it is now, and held to what each release offered."""

import ast
import inspect
import json

import click
import msgspec
import pytest

import roboarc
import roboarc.client
import roboarc.testing
from roboarc.cli import main
from roboarc.workflow.files import bundled
from tests.helpers.served import serve_in_process
from tests.helpers.support import ROOT

MODULES = (roboarc, roboarc.client, roboarc.testing)
NOT_MADE_BY_USERS = ("Context", "Disposition", "Run", "Runtime", "State")


def signature(function):
    """Names, kinds and defaults, without the annotations."""
    parameters = inspect.signature(function).parameters.values()
    bare = [each.replace(annotation=each.empty) for each in parameters if each.name != "self"]
    return str(inspect.Signature(bare))


def python_names(module):
    for name in module.__all__:
        thing = getattr(module, name)
        if inspect.isfunction(thing):
            yield f"{name}{signature(thing)}"
        elif not inspect.isclass(thing):
            yield name
        else:
            yield from members(name, thing)


def members(name, cls):
    if issubclass(cls, msgspec.Struct):
        yield f"{name}({', '.join(cls.__struct_fields__)})"
    elif inspect.isfunction(cls.__init__) and name not in NOT_MADE_BY_USERS:
        yield name if getattr(cls, "_is_protocol", False) else f"{name}{signature(cls.__init__)}"
    else:
        yield name
    for key in sorted(vars(cls).keys() - getattr(cls, "__struct_fields__", ())):
        if not key.startswith("_"):
            member = getattr(cls, key)
            yield f"{name}.{key}{signature(member) if callable(member) else ''}"


def commands(command, path):
    if isinstance(command, click.Group):
        for name in command.list_commands(context := click.Context(command)):
            yield from commands(command.get_command(context, name), f"{path} {name}")
    else:
        yield path
        for each in command.params:
            if isinstance(each, click.Argument):
                yield f"{path} {each.make_metavar(click.Context(command))}"
            elif not each.hidden:
                yield f"{path} {'/'.join(each.opts + each.secondary_opts)}"


def test_the_python_api(snapshot):
    assert [name for module in MODULES for name in python_names(module)] == snapshot


def test_each_public_name_states_its_contract():
    things = {name: getattr(module, name) for module in MODULES for name in module.__all__}
    things = {k: it for k, it in things.items() if inspect.isclass(it) or inspect.isfunction(it)}
    things |= {
        f"{name}.{key}": getattr(cls, key)
        for name, cls in things.items()
        for key in vars(cls).keys() - getattr(cls, "__struct_fields__", ())
        if not key.startswith("_")
    }
    assert [name for name, it in things.items() if not it.__doc__] == []


async def test_the_attributes_of_what_the_runtime_hands_out():
    async with roboarc.open_runtime() as runtime:
        run = runtime.start(roboarc.load_workflow(bundled()["mock-demo"]))
    public = [{name for name in vars(each) if not name.startswith("_")} for each in (runtime, run)]
    assert public == [{"profile"}, {"run_id", "workflow", "outcome", "started_at"}]


def test_the_commands_and_flags(snapshot):
    assert list(commands(main, "roboarc")) == snapshot


async def routes():
    async with serve_in_process() as served:
        paths = (await served.http.get("/openapi.json")).json()["paths"]
    return [
        " ".join(
            [method.upper(), path, *(p["name"] for p in it["parameters"] if p["in"] == "query")]
        )
        for path, operations in paths.items()
        for method, it in operations.items()
    ]


async def test_the_routes(snapshot):
    assert await routes() == snapshot


def parameters_of(line):
    """The positional names in order, and each name's default, of a line such as `f(a, *, b=1)`."""
    listed = line[line.index("(") :] if "(" in line else "()"
    given = ast.parse(f"def f{listed}: ...").body[0].args
    in_order = [each.arg for each in (*given.posonlyargs, *given.args)]
    defaults = [None] * (len(in_order) - len(given.defaults)) + given.defaults + given.kw_defaults
    names = [*in_order, *(each.arg for each in given.kwonlyargs)]
    return in_order, {
        name: it and ast.unparse(it) for name, it in zip(names, defaults, strict=True)
    }


def takes_old_calls(old, new):
    (old_order, old_defaults), (new_order, new_defaults) = parameters_of(old), parameters_of(new)
    added = new_defaults.keys() - old_defaults.keys()
    thing = getattr(roboarc, new.partition("(")[0], None)
    if inspect.isclass(thing) and issubclass(thing, msgspec.Struct):  # Its line has no defaults.
        added &= {field.name for field in msgspec.structs.fields(thing) if field.required}
    return (
        new_order[: len(old_order)] == old_order
        and all(it in (None, new_defaults.get(name)) for name, it in old_defaults.items())
        and old_defaults.keys() <= new_defaults.keys()
        and all(new_defaults[name] for name in added)
    )


@pytest.mark.parametrize(
    "path", sorted(ROOT.glob("tests/stored/surface-*.json")), ids=lambda p: p.stem
)
async def test_all_that_a_release_offered_is_still_there(path):
    offered = json.loads(path.read_text())
    assert set(offered["commands_and_flags"]) - set(commands(main, "roboarc")) == set()

    now = {line.partition("(")[0]: line for module in MODULES for line in python_names(module)}
    for old in offered["python_api"]:
        assert takes_old_calls(old, now[old.partition("(")[0]]), old

    queries = {tuple(line.split()[:2]): set(line.split()) for line in await routes()}
    for old in map(str.split, offered["routes"]):
        assert set(old) <= queries[tuple(old[:2])], old


@pytest.mark.parametrize(
    "new",
    ["f(b, a, *, c=1)", "f(a, b, *, c=2)", "f(a, b)", "f(a, b, *, c=1, d)", "f(a, *, b, c=1)"],
)
def test_a_changed_signature_would_be_noticed(new):
    assert takes_old_calls("f(a, b, *, c=1)", "f(a, b=0, e=None, *, c=1, d=2)")
    assert not takes_old_calls("f(a, b, *, c=1)", new)
