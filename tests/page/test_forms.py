"""A form gives the value that was meant, or starts nothing."""

import json

import pytest
from playwright.sync_api import expect

from tests.helpers.served import serve_process
from tests.helpers.support import wait_until
from tests.helpers.workflows import document, list_of, step
from tests.page.browser import PHONE, button, open_form, posts, press, visit
from tests.page.hosts import is_stopped, newest_events

TWO_LINES = "Shake well.\r\nKeep cold."
WEIGH = step("weigh", "demo.weigh", bind={"slot": "inputs.count"})
INPUTS = {
    "patient_name": {"type": "string"},
    "ml": {"type": "number", "title": "Dose (ml)", "minimum": 0, "maximum": 2000},
    "count": {"type": "integer", "default": 1},
    "note": {"type": "string", "default": TWO_LINES},
    "soak": {"type": "duration_ms", "default": 600_000, "maximum": 3_600_000},
    "chilled": {"type": "boolean"},
    "loud": {"type": "boolean", "default": False},
    "constructor": {"type": "string", "default": "plain"},
    "rooms": list_of("string", default=["a"]),
}


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    folder = tmp_path_factory.mktemp("library")
    dose = document(WEIGH, name="Dose", inputs=INPUTS)
    (folder / "dose.json").write_text(json.dumps(dose))
    with serve_process("--workflows", folder) as served:
        yield served


def filled(page, ml):
    form = open_form(page, "Dose")
    form.get_by_label("Patient name").fill("Ada")
    form.get_by_label("Dose (ml)").fill(ml)
    form.get_by_label("Chilled").select_option(label="No")
    return form


def inputs_of_a_start(form, host):
    press(button(form, "Start"))
    expect(form).to_have_count(0)
    return newest_events(host)[0]["data"]["inputs"]


def test_it_gives_what_was_typed_and_opens_again_with_none_of_it(browser, lab):
    with visit(browser, lab.url, **PHONE) as page:
        form, sent = filled(page, "1,5"), posts(page)
        expect(form.get_by_label("Soak")).to_have_value("10")
        expect(form.get_by_label("Unit")).to_have_value("minutes")
        form.get_by_label("Soak").fill("1.5")
        form.get_by_label("Rooms", exact=True).press("Enter")
        form.get_by_label("Loud").press("x")
        form.get_by_label("Chilled").press("Enter")
        page.keyboard.press("Escape")
        assert inputs_of_a_start(form, lab) == {
            "patient_name": "Ada",
            "ml": 1.5,
            "count": 1,
            "note": TWO_LINES,
            "soak": 90_000,
            "chilled": False,
            "loud": False,
            "constructor": "plain",
            "rooms": ["a"],
        }
        assert (len(sent), is_stopped(lab)) == (1, False)
        form = open_form(page, "Dose")
        expect(form.get_by_label("Patient name")).to_have_value("")
        expect(form.get_by_label("Soak")).to_have_value("10")


def test_a_mistake_starts_nothing_and_is_named_beside_its_field_until_it_is_mended(browser, lab):
    with visit(browser, lab.url, **PHONE) as page:
        form, sent = filled(page, "1"), posts(page)
        for label, typed, said in [
            ("Patient name", " ", "Fill this in."),
            ("Dose (ml)", "1,500", "Write 1500 if it has thousands, or 1.500 if it has decimals."),
            ("Dose (ml)", "1 5", "Write only a number"),
            ("Dose (ml)", "2001", "It must be from 0 to 2000."),
            ("Count", "1.000", "Write 1000 if it has thousands."),
            ("Count", "9007199254740993", "That is too large."),
            ("Count", "97", "It must be from 1 to 96."),  # The robot's own limit.
            ("Soak", "61", "It must be at most 1 h."),
        ]:
            field = form.get_by_label(label)
            before = field.input_value()
            field.fill(typed)
            button(form, "Start").press("Enter")
            expect(form.locator(".field", has_text=label)).to_contain_text(said)
            expect(form.get_by_role("alert")).to_have_text(f"Not started: look at “{label}”.")
            expect(field).to_be_focused()
            field.fill(before)
            assert form.locator(".problem:visible").count() == 0
        assert sent == []


def test_a_german_tablet_takes_a_comma_and_doubts_a_point(browser, lab):
    with visit(browser, lab.url, locale="de-DE", **PHONE) as page:
        press(button(form := filled(page, "1.250"), "Start"))
        expect(form).to_contain_text("or 1,250 if it has decimals")
        form.get_by_label("Dose (ml)").fill("1,250")
        assert inputs_of_a_start(form, lab)["ml"] == 1.25


def test_a_retry_that_finds_its_run_ended_does_not_say_started(browser, lab):
    def lose_the_reply(route):
        route.fetch()
        route.abort()

    with visit(browser, lab.url, **PHONE) as page:
        page.route(lambda url: "workflow=" in url, lose_the_reply, times=1)
        press(button(form := filled(page, "2"), "Start"))
        expect(form).to_contain_text("may or may not have started")
        wait_until(lambda: set(lab.states()) == {"succeeded"})
        press(button(form, "Start"))
        expect(page.locator("#note")).to_have_text("“Dose” has been run. History has its end.")
