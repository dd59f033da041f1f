"""Each `sh` block of the manual runs as it is printed, beside the files that its page shows."""

import os
import re
import runpy
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from roboarc.cli import main
from roboarc_tui.keys import GROUPS
from tests.helpers.served import environment
from tests.helpers.support import ROOT, free_port, require_program, require_reachy2_sdk

PAGES = {
    str(path.relative_to(ROOT)).removeprefix("docs/"): path
    for path in [*ROOT.glob("*.md"), *sorted(ROOT.glob("docs/**/*.md"))]
}
BLOCK = re.compile(r'^```(\w+)(?: title="(.+?)")?\n(.*?)^```', re.S | re.M)
# So that the example plugin is not left in the environment of the other tests.
PIP = 'pip() { python -m uv pip "$@" --quiet --python "$(which python)" --target site; }\n'


@pytest.mark.parametrize("name", [n for n, path in PAGES.items() if "```sh\n" in path.read_text()])
def test_the_commands_of_a_page_run(name, tmp_path, no_broker):
    require_program("curl")
    require_reachy2_sdk()
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    script = PIP
    for language, title, text in BLOCK.findall(PAGES[name].read_text()):
        if title:
            (tmp_path / title).parent.mkdir(exist_ok=True)
            (tmp_path / title).write_text(text)
        elif language == "sh":
            script += text.replace("8123", str(free_port()))
    env = environment(
        PATH=f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        PYTHONPATH="site",
        REACHY_STATE_DIR="state",
        REACHY_MQTT_URL=no_broker,
        REACHY_BASE_URL="",
        REACHY_HOST="",
        REACHY_PORT=str(free_port()),
    )
    with subprocess.Popen(
        ["bash", "-exc", script], cwd=tmp_path, env=env, process_group=0
    ) as shell:
        try:
            assert shell.wait(150) == 0
        finally:
            with suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)


def found_in_pages(pattern):
    """Return each match in any page, with that page. There must be some."""
    found = [(page, it) for page in PAGES.values() for it in re.findall(pattern, page.read_text())]
    assert found, pattern
    return found


def test_each_link_leads_somewhere():
    def has_heading(path, anchor):
        headings = re.findall(r"^#+ (.+)", path.read_text().lower(), re.M)
        return anchor in [each.replace("'", "").replace(" ", "-") for each in headings]

    broken = []
    for page, (target, anchor) in found_in_pages(r"\]\(([^)#:]*)#?([\w-]*)\)"):
        path = page.parent / target if target else page
        if not path.exists() or (anchor and not has_heading(path, anchor)):
            broken.append(f"{page.relative_to(ROOT)}: {target}#{anchor}")
    assert broken == []


def test_each_picture_is_there_and_each_is_shown():
    sources = found_in_pages(r'src="(.*?)"') + found_in_pages(r"!\[.*?\]\((.*?)\)")
    drawn = {path for path in (ROOT / "docs/images").glob("*.*") if path.suffix != ".py"}
    assert {(page.parent / source).resolve() for page, source in sources} == drawn


def test_the_dashboards_page_has_the_key_table():
    rows = [
        f"| {' '.join(f'`{name}`' for name in key.names)} | {key.help} |"
        for keys in GROUPS.values()
        for key in keys
    ]
    assert re.findall(r"\| `.*", PAGES["guides/dashboard.md"].read_text()) == rows


def test_the_systemd_unit_uses_flags_that_serve_has():
    unit = (ROOT / "examples/roboarc.service").read_text()
    _, verb, *flags = re.search("ExecStart=(.*)", unit)[1].split()
    assert main.get_command(None, verb).make_context(verb, flags).params["store"]


def test_the_references_say_what_the_code_does():
    for name, text in runpy.run_path(ROOT / "docs/reference.py")["pages"]().items():
        assert PAGES[name].read_text() == text, "run `make reference`"
