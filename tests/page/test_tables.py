"""A CSV file that an operator chooses for a list."""

import pytest
from playwright.sync_api import expect

from tests.helpers.served import serve_process
from tests.helpers.support import wait_until
from tests.page.browser import PHONE, button, open_form, press, visit
from tests.page.hosts import MARKUP, OPERATOR, TOKENS, link
from tests.tables.racks import CLEAN, ITEMS, TUBES, long_table, rack, save


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    folder = tmp_path_factory.mktemp("library")
    inputs = {"tubes": TUBES, "soak": {"type": "duration_ms", "default": 5}}
    outputs = {"tubes": "inputs.tubes", "soak": "inputs.soak"}
    rest = {"id": "rest", "type": "wait", "duration_ms": 0}
    save(folder, rack(inputs=inputs, outputs=outputs, workflow=rest))
    with serve_process("--workflows", folder, env=TOKENS) as served:
        yield served


def choose(form, content):
    with form.page.expect_file_chooser() as chooser:
        press(button(form, "Choose a CSV file for tubes"))
    chooser.value.set_files({"name": "tubes.csv", "mimeType": "text/csv", "buffer": content})


def output_of_a_start(form, host):
    host.http.delete("/runs")
    press(button(form, "Start"))
    (run,) = wait_until(lambda: host.http.get("/runs").json()["runs"])
    expect(form).to_have_count(0)
    return host.result(run["run_id"])["output"]


def test_a_bad_file_starts_nothing_and_a_good_one_gives_the_list(browser, lab):
    with visit(browser, link(lab), **PHONE) as page:
        form = open_form(page, "Rack")
        press(button(form, "Add to tubes"))  # Its empty fields must not hold the file back.
        for content, words in [
            (CLEAN.encode("cp1252"), 'save it as "CSV UTF-8"'),
            (b"id,slot,mass", "no rows"),
            (b"a" * 750_001, "limit of 750 kB"),
            (f"id,slot,mass\na,{MARKUP},1".encode(), "row 2, column B ('slot')"),
        ]:
            choose(form, content)
            expect(form.get_by_role("status")).to_contain_text(words)
        expect(form.get_by_role("status")).to_contain_text(MARKUP)
        press(button(form, "Start"))
        expect(form.get_by_role("alert")).to_contain_text("the file has not been read")
        choose(form, CLEAN.encode())
        expect(form.get_by_role("status")).to_contain_text("tubes.csv: 2 rows007 · 1 · 2.5")
        assert page.locator("main").evaluate("it => it.scrollWidth <= it.clientWidth")
        form.get_by_label("soak").fill("90")
        assert output_of_a_start(form, lab) == {"tubes": ITEMS, "soak": 90_000}
        form = open_form(page, "Rack")
        choose(form, CLEAN.encode())
        press(button(form, "Remove the file"))
        press(button(form, "Start"))
        expect(form).to_contain_text("Add at least one.")


def test_ten_thousand_rows_start_unless_they_pass_the_hosts_limit(browser, lab):
    with visit(browser, link(lab), **PHONE) as page:
        form = open_form(page, "Rack")
        choose(form, long_table(10_000).replace("\n0", "\n" + "\\" * 45).encode())
        expect(form.get_by_role("status")).to_contain_text("10,000 rows")
        press(button(form, "Start"))
        expect(form.get_by_role("alert")).to_contain_text("limit of 1 MiB")
        choose(form, long_table(10_000).encode())
        expect(form.get_by_role("status")).to_contain_text("000000 · 0 · 0.5")
        assert len(output_of_a_start(form, lab)["tubes"]) == 10_000


def test_an_operator_cannot_send_a_workflow_along_with_inputs(lab):
    body = {"workflow": rack(), "inputs": {"tubes": []}}
    headers = {"Authorization": f"Bearer {OPERATOR}"}
    assert lab.http.post("/runs?inputs=body", json=body, headers=headers).status_code == 403
