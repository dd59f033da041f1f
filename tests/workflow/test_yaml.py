import json
import random
import re
import subprocess
import sys

import pytest

import roboarc
from roboarc.workflow.yaml_text import read_yaml
from tests.helpers.workflows import document, save, step, wait

HEAD = "id: test\nname: Test\n"
PAUSE = "workflow: {id: pause, type: wait, duration_ms: 1}\n"


def load(folder, text, name="w.yaml"):
    (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return roboarc.load_workflow(folder / name)


@pytest.mark.parametrize(
    ("written", "value"),
    [
        *[(text, text) for text in ("no", "on", "Y", "2026-03-01", "12:30", "1_000", "0b11", "=")],
        ("010", 10),
        ("0o10", 8),
        ("0x1F", 31),
        ("-1e3", -1000.0),
        (".5", 0.5),
        ("TRUE", True),
        ("~", None),
        ("", None),
        ("'25'", "25"),
        ('"\\ud83d\\ude00"', "😀"),
        ("|\n  true\n", "true\n"),
        ("|\n \n  Waits.\n", "\nWaits.\n"),
        (">\n    \n\n  Waits\n  a while.", "\n\nWaits a while."),
        ("{1: a, null: b}", {"1": "a", "null": "b"}),
        ("[&x [1], *x]", [[1], [1]]),
    ],
)
def test_values_are_those_of_the_core_schema(written, value):
    assert repr(read_yaml(f"key: {written}")[0]) == repr({"key": value})


@pytest.mark.parametrize("name", ["w.yaml", "w.yml", "W.YAML"])
def test_json_in_a_yaml_file_is_the_same_document(tmp_path, name):
    text = json.dumps(document(step("a", "b", x=[1.5, None, "é😀"])), indent=2)
    assert load(tmp_path, text, name) == roboarc.parse_workflow(text)


def test_a_file_as_an_editor_saves_it_reads_like_a_clean_one(tmp_path):
    clean = f"id: test\nname: >-\n  Café\n  au lait\n{PAUSE}"
    saved = f"# Notes\n---\n{clean}\n...\n\n".replace("\n", "\r\n").encode("utf-8-sig")
    assert load(tmp_path, saved) == load(tmp_path, clean)


BOMB = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(30))
REFUSED = {
    "w.yaml:1: there is nothing in this file": "# To do\n",
    "w.yaml:2: name: YAML tags are not read": f"id: a\nname: !!python/name:os.system x\n{PAUSE}",
    "w.yaml:3: name: this key is given twice": f"{HEAD}name: Again\n{PAUSE}",
    "w.yaml:2: name: must be text, not 2026. Put it in quotes.": f"id: a\nname: 2026\n{PAUSE}",
    "duration_ms: .inf is not a finite number": HEAD + PAUSE.replace("1", ".inf"),
    "w.yaml:4:1: not valid YAML: write spaces here, not a tab": f"{HEAD}workflow:\n\tid: a\n",
    "put text that has ': ' in quotes": "name: Note: this\n",
    "on line 1, replace the no-break space": "id:\xa0a\nname: b\n",
    "must be a whole number, not the text '3'": "workflow_schema_version: '3'",
    "a key is plain text": "name: {{inputs.who}}\n",
    "w.yaml:4:1: a second document starts here": f"{HEAD}{PAUSE}---\n{HEAD}",
    "YAML 1.2 has no merge keys": "a: &a {x: 1}\nb: {<<: *a}\n",
    "no anchor 'a' ends before this alias": "a: &a [*a]\n",
    "Remove the %YAML line": f"%YAML 1.1\n---\n{HEAD}{PAUSE}",
    "w.yaml:1: this is read as YAML 1.2": f"%YAML 1.3\n---\n{HEAD}{PAUSE}",
    "w.yaml:2: not valid YAML: an escape": 'id: a\nname: "\\U99999999"',
    "it cannot hold the character U+0007": "name: \a\n",
    "with its aliases expanded, the file is past the limit": BOMB,
    "nested too deeply": "- " * 2000,
    "larger than the limit of 262,144 bytes": "#" * 300_000,
}


@pytest.mark.parametrize("message", REFUSED)
def test_what_is_refused_is_named(tmp_path, message):
    with pytest.raises(roboarc.RoboArcError) as refused:
        load(tmp_path, REFUSED[message])
    assert message in str(refused.value)


def test_no_error_of_the_library_is_passed_on(tmp_path):
    pieces = [*"a|>\n \t[]{},:#'\"\\%!@\r\x85\xa0\ufeff", "a: ", "- ", "? ", "\n ", "\n  ", "|2"]
    pieces += ["a: |\n", "!a!b ", "%YAML 1.3\n", "%TAG ! x\n", "---", "\\U99999999", "&a ", "*a"]
    choose = random.Random(1).choices
    for length in range(2000):
        with pytest.raises(roboarc.MalformedWorkflow, match=r"w\.yaml:\d"):
            load(tmp_path, "".join(choose(pieces, k=length % 10)))


def test_nodes_that_aliases_repeat_count_towards_the_limit(tmp_path):
    tens = f"&ten [&one {{do: demo.move}}{', *one' * 9}]"
    with pytest.raises(roboarc.MalformedWorkflow, match="at most 1000 nodes"):
        load(tmp_path, f"workflow_schema_version: 3\n{HEAD}workflow: [{tens}{', *ten' * 99}]")


def test_a_json_run_imports_no_yaml_library(tmp_path):
    def imports(path):
        command = [sys.executable, "-X", "importtime", "-m", "roboarc", "run", path]
        return subprocess.run(command, capture_output=True, text=True, check=True).stderr

    load(tmp_path, HEAD + PAUSE)
    assert "ruamel" in imports(tmp_path / "w.yaml")
    assert not re.search(r"\| +(ruamel|yaml)", imports(save(tmp_path, wait("pause", 1))))
