"""The page's header and its library, on a host that has a name and is reloaded."""

import json

from playwright.sync_api import expect

from tests.helpers.served import serve_process
from tests.helpers.workflows import document, wait
from tests.page.browser import open_form, visit

NAME = "<b>Ada</b> & co"


def test_an_open_page_has_the_robots_name_and_follows_a_reload(browser, tmp_path):
    def write(name):
        content = document(wait("rest", 1), inputs={"note": {"type": "string"}})
        (tmp_path / f"{name}.json").write_text(json.dumps(content | {"id": name, "name": name}))

    write("kept")
    write("old")
    (settings := tmp_path / "site.toml").write_text(f"display_name = '{NAME}'")
    with (
        serve_process("--workflows", tmp_path, "--profile-config", settings) as host,
        visit(browser, host.url) as page,
    ):
        expect(page.locator("h1")).to_have_text(NAME)
        expect(page).to_have_title(NAME)
        open_form(page, "kept").get_by_label("note").fill("half typed")
        (tmp_path / "old.json").unlink()
        write("added")
        host.http.post("/workflows/reload")
        expect(page.locator("#library h3")).to_have_text(["added", "kept"])
        expect(page.locator("#library details[open] input:focus")).to_have_value("half typed")
        (tmp_path / "kept.json").unlink()
        host.http.post("/workflows/reload")
        expect(page.locator("#note")).to_contain_text("its form was closed")
