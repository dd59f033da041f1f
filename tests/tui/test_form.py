"""A form gives the run the value that was meant, or nothing starts."""

import signal

import pytest
from textual.events import Paste

from roboarc import ValueSpec
from roboarc_tui.drawing.typed_values import read
from tests.helpers.served import serve_process
from tests.helpers.workflows import list_of, save, step, wait
from tests.tui.pilot import inputs_of_runs, joined, on_asyncio

SOAK = {"type": "duration_ms", "default": 600_000, "minimum": 60_000, "maximum": 3_600_000}


@pytest.fixture
def server():
    with serve_process() as server:
        yield server


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        ("number", "1,5"),
        ("number", "1 5"),
        ("number", "nan"),
        ("number", "1e999"),
        ("integer", "1.000"),
        ("integer", "1,000"),
        ("duration_ms", "5"),
        ("duration_ms", "1,5s"),
        ("boolean", "1"),
    ],
)
def test_a_text_that_could_be_misread_is_refused(kind, text):
    with pytest.raises(ValueError, match=r"^must be "):
        read(text, ValueSpec(kind))


def test_a_time_inside_a_list_or_an_object_needs_its_unit_too():
    spec = ValueSpec("list", items=ValueSpec("object", fields={"soak": ValueSpec("duration_ms")}))
    assert read('[{"soak": "90s"}]', spec) == [{"soak": 90_000}]
    with pytest.raises(ValueError, match="each time with its unit"):
        read('[{"soak": 90}]', spec)


@on_asyncio
async def test_it_speaks_in_titles_and_units_and_forgets_the_last_values(server, tmp_path):
    inputs = {
        "patient_id": {"type": "string"},
        "dose_ml": {"type": "number", "title": "Dose (ml)", "maximum": 5},
        "soak_ms": SOAK | {"title": "Soak"},
        "note": {"type": "string", "default": "one\ntwo"},
    }
    save(tmp_path, wait("rest", 0), inputs=inputs)
    async with joined(server.url, tmp_path, size=(80, 40)) as operator:
        await operator.see("READY")
        await operator.press("r", "space", "enter")
        screen = await operator.see("✗ Patient id is required")
        assert "10m" in screen
        assert not any(raw in screen for raw in ("600000", "_ms", "dose_ml"))
        await operator.press("backspace", *"Ada", "enter")
        await operator.until(lambda: operator.app.focused.input_name == "dose_ml")
        await operator.press(*"1,5", "enter")
        assert "is required" not in await operator.see("✗ Dose (ml) must be a number, such as 1.5")
        await operator.press("backspace", "backspace", *".5", "tab", *"5s", "tab", "enter")
        await operator.see("✗ Soak must be at least 1m and at most 1h.")
        assert server.states() == []
        await operator.press(*"2m", "tab", "enter")
        await operator.see("SUCCEEDED")
        meant = {"patient_id": "Ada", "dose_ml": 1.5, "soak_ms": 120_000, "note": "one\ntwo"}
        assert inputs_of_runs(server) == [meant]
        await operator.press("r")
        await operator.see("Start Test")
        assert [field.value for field in operator.app.screen.query("Field")] == [""] * 4


@on_asyncio
async def test_a_list_is_read_back_and_a_paste_is_taken_whole_or_not_at_all(server, tmp_path):
    rooms = list_of({"type": "string", "enum": ["a", "b", "c"]})
    save(tmp_path, wait("rest", 0), inputs={"note": {"type": "string"}, "rooms": rooms})
    async with joined(server.url, tmp_path) as operator:
        await operator.see("READY")
        await operator.press("r")
        operator.app.post_message(Paste("first\nsecond"))
        assert "first" not in await operator.see("takes one line, so nothing was pasted")
        await operator.press("n", "tab", "a", "enter")
        await operator.see("1 row: a. Press enter again")
        await operator.press("comma")
        operator.app.post_message(Paste("b\nc\n"))
        await operator.see("a,b, c")
        await operator.press("enter")
        await operator.see("3 rows: a · b · c.")
        assert server.states() == []
        await operator.press("enter")
        await operator.see("SUCCEEDED")
    assert inputs_of_runs(server) == [{"note": "n", "rooms": ["a", "b", "c"]}]


@pytest.mark.parametrize("key", ["c", "escape"])
@on_asyncio
async def test_a_start_that_is_left_before_its_answer_is_cancelled(server, tmp_path, key):
    drive = step("drive", "demo.move", bind={"duration_ms": "inputs.soak"}, stop_ms=0)
    save(tmp_path, drive, inputs={"soak": {"type": "duration_ms", "default": 500_000}})
    async with joined(server.url, tmp_path) as operator:
        await operator.see("READY")
        await operator.press("r")
        await operator.see("Start Test")
        server.process.send_signal(signal.SIGSTOP)
        await operator.press("enter", key)
        await operator.see("will be cancelled as soon as")
        server.process.send_signal(signal.SIGCONT)
        await operator.see("CANCELED")
