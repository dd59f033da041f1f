"""What users' programs may rely on. A line of the snapshot may be added, but never changed."""

import inspect

import click
import msgspec

import roboarc
import roboarc.client
from roboarc.cli import main
from roboarc.examples import bundled
from tests.served import serve_in_process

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
    assert [*python_names(roboarc), *python_names(roboarc.client)] == snapshot


async def test_the_attributes_of_what_the_runtime_hands_out():
    async with roboarc.open_runtime() as runtime:
        run = runtime.start(roboarc.load_workflow(bundled()["mock-demo"]))
    public = [{name for name in vars(each) if not name.startswith("_")} for each in (runtime, run)]
    assert public == [{"profile"}, {"run_id", "workflow", "state", "outcome", "started_at"}]


def test_the_commands_and_flags(snapshot):
    assert list(commands(main, "roboarc")) == snapshot


async def test_the_routes(snapshot):
    async with serve_in_process() as served:
        paths = (await served.http.get("/openapi.json")).json()["paths"]
    routes = [
        " ".join(
            [method.upper(), path, *(p["name"] for p in it["parameters"] if p["in"] == "query")]
        )
        for path, operations in paths.items()
        for method, it in operations.items()
    ]
    assert routes == snapshot
