"""The dashboard on a host that has a library."""

import json

import pytest

from roboarc.workflow.files import bundled
from tests.helpers.served import serve_process
from tests.helpers.workflows import document, step
from tests.tui.pilot import inputs_of_runs, joined, on_asyncio

TOKENS = {"ROBOARC_TOKEN": "f" * 32, "ROBOARC_OPERATOR_TOKEN": "o" * 32}


def shelve(folder, workflow_id, root, **top):
    folder.mkdir(exist_ok=True)
    body = document(root, id=workflow_id, name=workflow_id.title(), **top)
    (folder / f"{workflow_id}.json").write_text(json.dumps(body))


@on_asyncio
async def test_an_operator_previews_and_starts_the_library_and_follows_a_reload(
    tmp_path, monkeypatch
):
    echo = step("echo", "demo.instant_success", bind={"value": "inputs.who"})
    shelve(tmp_path, "call", echo, inputs={"who": {"type": "string"}})
    monkeypatch.setenv("ROBOARC_TOKEN", TOKENS["ROBOARC_OPERATOR_TOKEN"])
    with serve_process("--workflows", tmp_path, env=TOKENS) as server:
        async with joined(server.url) as operator:
            await operator.see("mock · operator")
            await operator.see("“{inputs.who}”")
            await operator.press("r", *"Ada", "enter")
            await operator.see("SUCCEEDED")
            assert inputs_of_runs(server) == [{"who": "Ada"}]

            (tmp_path / "call.json").unlink()
            shelve(tmp_path, "drive", step("go", "demo.move", duration_ms=600_000))
            server.http.post("/workflows/reload").raise_for_status()
            assert "▸ Call" not in await operator.see("▸ Drive")
            await operator.press("r")  # It was meant for the one that has gone.
            await operator.see("Not started: no workflow is selected")
            await operator.press("j", "r")
            await operator.see("base ← go")
            await operator.press("x")
            assert "[u]" not in await operator.see("A supervisor can resume.")


@on_asyncio
async def test_a_form_starts_the_default_that_it_shows_though_a_reload_has_changed_it(tmp_path):
    def shelve_with(ml):
        shelve(
            tmp_path,
            "dose",
            step("go", "demo.instant_success"),
            inputs={"ml": {"type": "integer", "default": ml}},
        )

    shelve_with(5)
    with serve_process("--workflows", tmp_path) as server:
        async with joined(server.url) as operator:
            await operator.see("▸ Dose")
            await operator.press("r")
            await operator.see("a whole number")
            shelve_with(50)
            server.http.post("/workflows/reload").raise_for_status()
            await operator.press("enter")
            await operator.see("SUCCEEDED")
            assert inputs_of_runs(server) == [{"ml": 5}]


@pytest.mark.parametrize("are_examples", [True, False])
@on_asyncio
async def test_a_library_hides_the_examples_but_not_a_named_file(tmp_path, are_examples):
    shelve(tmp_path, "drive", step("go", "demo.move"))
    with serve_process("--workflows", tmp_path) as server:
        async with joined(server.url, bundled()["patrol"], are_examples=are_examples) as operator:
            assert ("▸ Patrol" in await operator.see("▸ Drive")) != are_examples


@on_asyncio
async def test_a_default_place_that_the_robot_lacks_does_not_hide_the_form(tmp_path):
    go = step("go", "navigation.goto_location", bind={"target": "inputs.to"})
    shelve(tmp_path, "go", go, inputs={"to": {"type": "map_location", "default": "moon"}})
    with serve_process("--profile", "tiago-sim", "--workflows", tmp_path) as server:
        async with joined(server.url, tmp_path) as operator:
            await operator.see("READY")
            for keys in (
                ["r", "enter"],
                ["escape", "j", "r", "enter"],
            ):  # The file, and then by id.
                await operator.press(*keys)
                await operator.see("✗ There is no place 'moon'")
            await operator.press(*"kitchen")
            await operator.lose_sight_of("✗ There is no place")
            await operator.press("enter")
            await operator.see("RUNNING")
            assert inputs_of_runs(server) == [{"to": "kitchen"}]
