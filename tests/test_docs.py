"""Each `sh` block of the manual runs as it is printed, beside the files that its page shows."""

import os
import re
import shutil
import signal
import subprocess
import sys
import tomllib
from contextlib import suppress
from pathlib import Path

import pytest

from docs import generate
from docs.generate.capabilities import BUNDLED
from roboarc.cli import main
from tests.helpers.served import environment
from tests.helpers.support import (
    ROOT,
    free_port,
    require_module,
    require_program,
    require_reachy2_sdk,
)

PAGES = {
    str(path.relative_to(ROOT)).removeprefix("docs/"): path
    for path in [*ROOT.glob("*.md"), *sorted(ROOT.glob("docs/**/*.md"))]
}
BLOCK = re.compile(r'^```(\w+)(?: title="(.+?)")?\n(.*?)^```', re.S | re.M)
# So that the example plugin is not left in the environment of the other tests.
PIP = 'pip() { python -m uv pip "$@" --quiet --python "$(which python)" --target site; }\n'
# Temporal's command takes its usual ports unless it is told otherwise.
TEMPORAL = """temporal() {
    if [ "$1" = server ]; then command temporal "$@" --headless --port 7233
    else command temporal "$@" --address 127.0.0.1:7233; fi
}
"""
FLEET_PORTS = ("7233", "8001", "8002")


def with_free_ports(*texts):
    """Return the texts with a free port in place of each of the fleet's."""
    free = set()
    while len(free) < len(FLEET_PORTS):
        free.add(str(free_port()))
    ports = dict(zip(FLEET_PORTS, free, strict=True))
    return [re.sub("|".join(ports), lambda found: ports[found[0]], text) for text in texts]


@pytest.mark.parametrize("name", [n for n, path in PAGES.items() if "```sh\n" in path.read_text()])
def test_the_commands_of_a_page_run(name, tmp_path, no_broker):
    require_program("curl")
    require_reachy2_sdk()
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    page, script = PAGES[name].read_text(), PIP
    if "temporal server" in page:
        require_module("temporalio")
        require_program("temporal")
        page, script = with_free_ports(page, script + TEMPORAL)
    for language, title, text in BLOCK.findall(page):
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
        return anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]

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


def test_the_systemd_unit_uses_flags_that_serve_has():
    unit = (ROOT / "examples/roboarc.service").read_text()
    _, verb, *flags = re.search("ExecStart=(.*)", unit)[1].split()
    assert main.get_command(None, verb).make_context(verb, flags).params["store"]


@pytest.mark.parametrize("name", generate.PAGES)
def test_a_generated_page_says_what_the_code_does(name):
    assert PAGES[f"reference/{name}"].read_text() == generate.text_of(name), "run `make reference`"


def test_the_generated_pages_have_every_bundled_profile():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert {each.id for each in BUNDLED} == set(project["entry-points"]["roboarc.profiles"])


@pytest.mark.parametrize(
    ("page", "path", "old", "new", "named"),
    [
        ("nodes", "contracts/workflow.py", '"""The root node."""', "", "Workflow.workflow"),
        ("nodes", "contracts/conditions.py", "- `says`:", "says", "op 'says'"),
        ("settings", "store/lock.py", "- `ROBOARC_MACHINE_DIR`:", "", "MACHINE_DIR'"),
        ("routes", "service/routes/runs.py", '"Asks a run to pause."', '""', "/pause"),
        ("events", "contracts/payloads.py", '"""A node has begun."""', "", "NodeStarted"),
        ("events", "execution/services.py", '"store_unavailable"', '"new"', "code 'new'"),
        ("metrics", "service/metrics.py", '"Runs that have not ended."', '""', "roboarc_runs"),
    ],
    ids=["key", "op", "variable", "route", "event", "code", "metric"],
)
def test_no_page_is_written_without_a_description(page, path, old, new, named, tmp_path):
    for folder in ("docs/generate", "roboarc", "profiles", "tui"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    source = tmp_path / "roboarc" / path
    source.write_text(source.read_text().replace(old, new))
    script = f"from docs import generate; generate.text_of('{page}.md')"
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    assert re.search(f"Undescribed: .*{named} has no description", done.stderr.decode())
