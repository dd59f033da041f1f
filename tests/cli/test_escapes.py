"""JSON that is printed holds no character that a terminal would obey."""

import json
import subprocess
import time

import pytest

from tests.helpers.served import serve_process
from tests.helpers.support import ROBOARC, roboarc
from tests.helpers.workflows import document, json_lines, save, step

TEXT = "a\x7f\x9b2J\u202e\u2066\u200f\u2028é"
ESCAPED = r"a\u007f\u009b2J\u202e\u2066\u200f\u2028é"
SAY = step("say", "speech.say", text=TEXT)


def assert_escaped(printed):
    assert ESCAPED in printed
    assert printed.replace("\n", "").isprintable()


@pytest.mark.parametrize("verb", ["bundle", "run"])
def test_a_document_and_its_events(tmp_path, verb):
    printed = roboarc(verb, save(tmp_path, SAY)).stdout
    assert_escaped(printed)
    data = json_lines(printed) if verb == "run" else json.loads(printed)
    assert json.dumps(TEXT) in json.dumps(data)


def test_what_a_host_says():
    with serve_process() as host:
        run_id = host.start(document(SAY, name=TEXT))
        assert_escaped(host.http.get(f"/runs/{run_id}/events").text)
        with subprocess.Popen(
            [ROBOARC, "sense", "--json", "--connect", host.url], stdout=subprocess.PIPE, text=True
        ) as sense:
            while sense.poll() is None:  # A face lapses sooner than a command may start.
                host.http.post("/senses", json={"face": TEXT})
                time.sleep(0.05)
            assert_escaped(sense.stdout.read())
