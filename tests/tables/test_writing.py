"""What is written opens in a spreadsheet, and reads back in."""

import random
import re

import pytest

from roboarc import RoboArcError
from roboarc.contracts.manifest import ValueSpec
from roboarc.tables.reading import BadTable, read_file, read_table
from roboarc.tables.writing import output_table, runs_table
from tests.tables.racks import list_of, rows_of

POINT = {"type": "object", "fields": {"x": {"type": "number"}, "y": {"type": "integer"}}}
TAGS = {"type": "list", "items": {"type": "string"}}
SPEC = list_of(name={"type": "string"}, at=POINT, tags=TAGS, ok={"type": "boolean"})
TEXTS = ValueSpec("list", items=ValueSpec("string"))


def test_text_is_no_formula_a_number_stays_one_and_a_missing_row_says_so():
    item = {"name": "=1+1", "at": {"x": -1.5, "y": None}, "tags": ["a"], "ok": False}
    assert rows_of(output_table("out", SPEC, [item, None, {"name": "-3"}], None)) == [
        ["name", "at.x", "at.y", "tags", "ok"],
        ["'=1+1", "-1.5", "", '["a"]', "false"],
        ["NO RESULT: lap 2", "", "", "", ""],
        ["'-3", "", "", "", ""],
    ]
    assert rows_of(output_table("out", TEXTS, [None, "a"], None)) == [["out"], [""], ["a"]]
    assert output_table("out", SPEC, [], None) == b"\xef\xbb\xbfname,at.x,at.y,tags,ok\r\n"


def test_any_table_reads_back_and_has_no_formula_whatever_the_separator():
    dice = random.Random(1)

    def text():
        return "".join(dice.choices("=+-@'\";,\t\n 07é", k=dice.randint(0, 6))).strip() or "a"

    for _ in range(300):
        at = {"x": round(dice.uniform(-9, 9), dice.randint(0, 4)), "y": dice.randint(-9, 9)}
        items = [{"name": text(), "at": at, "tags": [text()], "ok": dice.random() < 0.5}]
        written = output_table("out", SPEC, items, None)
        assert read_table(written, "out", SPEC) == items
        name, _, _, tags, _ = rows_of(written)[1]
        assert not re.search(r'(^|[;\t\n])[ "]*[=+@-]', f"{name}\n{tags}")


def test_an_incomplete_table_does_not_read_back_as_a_whole_one():
    with pytest.raises(BadTable, match="row 3: the run that wrote this table did not finish"):
        read_table(output_table("out", TEXTS, ["a"], "run-1 ended failed"), "out", TEXTS)


def test_runs_share_their_columns_and_no_cell_is_too_long_for_excel():
    runs = [{"id": 1, "outputs": {"all": [0] * 20_000}}, {"id": 2, "inputs": {"at": {"x": -1}}}]
    assert rows_of(runs_table(["id"], runs)) == [
        ["id", "inputs.at.x", "outputs.all"],
        ["1", "", "(20,000 items: too long for a cell)"],
        ["2", "-1", ""],
    ]


def test_a_row_with_no_result_is_not_read_back_as_an_item(tmp_path):
    spec = ValueSpec("list", items=ValueSpec("object", fields={"name": ValueSpec("string")}))
    (path := tmp_path / "out.csv").write_bytes(output_table("out", spec, [{"name": "a"}, None], ""))
    with pytest.raises(RoboArcError, match="has no result"):
        read_file(path, "samples", spec)
