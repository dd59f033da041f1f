"""A file as people save it gives the same values as a clean one, or a message with the place."""

import io
import zipfile

import pytest

from roboarc.contracts.manifest import ValueSpec, completed
from roboarc.tables.reading import BadTable, read_file, read_table
from roboarc.workflow.files import WorkflowFile
from tests.tables.racks import CLEAN, FIELDS, ITEMS, list_of, long_table

TUBES = list_of(**FIELDS)
HEADER = "id,slot,mass\n"


def read(text, spec=TUBES):
    return read_table(text if isinstance(text, bytes) else text.encode(), "rooms", spec)


def refusal(text, spec=TUBES):
    with pytest.raises(BadTable) as raised:
        read(text, spec)
    return str(raised.value)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ";").replace(".", ","),
        "Rack 4,,,\nBatch,12,3,\n" + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";"),
        "Rack 4; Monday, early\nSlot\n\n" + CLEAN.replace("\n", "\n,,,\n \n"),
        ' MASS ( G ) , tube_id , slot\n"2,5", "007", 1.0\n\N{MINUS SIGN}4,T-é,+2',
        ",id,slot,mass,,\n0,007,1E+00,25e-1,,\n1,T-é,2,-4,,\n",
    ],
)
def test_how_it_was_saved_changes_nothing(text):
    assert repr(read(text)) == repr(ITEMS)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (HEADER + 'a,1,"1,234"', "row 2, column C ('mass'): '1,234' is ambiguous"),
        ("id\tslot\tmass\na\t1\t1,234", "row 2, column C ('mass'): '1,234' is ambiguous"),
        ("id;slot;mass\na;1;1.234", "row 2, column C ('mass'): '1.234' is ambiguous"),
        ('id,slot,mass\na,"1,0",1.234', "row 2, column C ('mass'): '1.234' is ambiguous"),
        ("a,1,1\nb,2,1\n" + HEADER + "z,3,1", "row 1: it has values, but the header is below"),
        ("slot,id\n1,a\n\n" + HEADER + "z,3,1", "row 4: it is a second header"),
        ("id;slot;mass\na;1;2,5\nb;1;1.234", "row 3, column C ('mass'): '1.234' is ambiguous"),
        ("id;slot;mass\na;1;1.234,5", "write '1.234,5' with nothing between its thousands"),
        (HEADER + "a,1.000,1", "column B ('slot'): '1.000' is ambiguous"),
        (HEADER + "a,1.23457E+11,1", "may have been rounded"),
        (HEADER + "a,1.5,1", "column B ('slot'): it must be an integer"),
        (HEADER + "a,1,nan", "must be a finite number"),
        (HEADER + "a,1,1e999", "must be a finite number"),
        (HEADER + "a,1_0,1", "must be an integer"),
        ('Title\n\nid,slot,mass\n"a\nb",1,1\n\nc,,1', "row 6, column B ('slot'): it is empty"),
        ("id,slot,mass,remark\na,1,2,5,", "row 2: it goes on to column E"),
        (HEADER + "a,1", "row 2: it ends at column B"),
        (HEADER + 'a,1,1\n"b,1,1\nc,1,1', 'row 3: a cell that opens with "'),
        (HEADER + "a,1,1\n" + HEADER, "row 3: it is a second header"),
        (HEADER + "a,1,1\nb,2,1\nTotal,3,2", "row 4: 'Total' looks like a summary"),
        ("id,slot,mass,Tube ID\n", "row 1: columns A and D both give 'id'"),
        ("id,slot\na,1", "no column 'mass' or 'Mass (g)'. It has 'id', 'slot'."),
        ("id,slot,Mass (kg)\na,1,1", "If column C, 'Mass (kg)', is meant"),
        ("a,1,1\n", "no row names the columns"),
        ("\n \n", "the file is empty"),
        (HEADER + "\x1b[2J,\x1b[2J,1", r"not '\x1b[2J'"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_named_by_its_place(text, words):
    assert words in refusal(text)


@pytest.mark.parametrize(
    "text",
    ["id\tslot\tmass\na\t1\t1,234\nb\t1\t0,5", "id;slot;mass\na;1;1,234", HEADER + "a,1,1.234"],
)
def test_three_decimals_are_taken_where_the_file_shows_its_decimal_mark(text):
    assert read(text)[0]["mass"] == 1.234


def test_another_encoding_or_a_workbook_is_told_how_to_be_saved():
    with zipfile.ZipFile(workbook := io.BytesIO(), "w") as archive:
        archive.writestr("xl/workbook.xml", "<workbook/>")
    encoded = [CLEAN.encode("utf-16"), CLEAN.encode("cp1252"), HEADER.encode("utf-16-le")]
    for content in [*encoded, workbook.getvalue()]:
        assert 'save it as "CSV UTF-8"' in refusal(content)


def test_a_field_with_a_default_may_be_left_out_but_not_misspelt():
    spec = list_of(id={"type": "string"}, speed={"type": "number", "default": 1})
    assert read("id,speed\na,\nb,2", spec) == [{"id": "a"}, {"id": "b", "speed": 2}]
    assert completed(spec, read("id,remark\na,x", spec)) == [{"id": "a", "speed": 1}]
    assert "column B, 'sped'" in refusal("id,sped\na,0.1", spec)
    assert "column B, 'Speed (m/s)'" in refusal("id,Speed (m/s)\na,0.1", spec)


def test_cells_take_durations_truths_lists_and_nested_fields():
    spec = list_of(
        soak={"type": "duration_ms"},
        lid={"type": "boolean"},
        taps={"type": "list", "items": {"type": "integer"}},
        at={"type": "object", "fields": {"x": {"type": "number"}}, "default": {"x": 9}},
    )
    assert read("soak;lid;taps;At X\n1,5s;TRUE;[1, 2];3\n250;no;[];", spec) == [
        {"soak": 1500, "lid": True, "taps": [1, 2], "at": {"x": 3}},
        {"soak": 250, "lid": False, "taps": []},
    ]
    assert "nested too deeply" in refusal("soak;lid;taps\n1;1;" + "[" * 20_000, spec)


def test_a_heading_that_fits_two_fields_is_refused():
    spec = list_of(a={"type": "number", "title": "Dose"}, b={"type": "number", "title": "dose"})
    assert "column A could be 'a' or 'b'" in refusal("Dose,b\n1,2", spec)


def test_plain_values_need_a_header_only_if_they_could_be_one():
    texts, numbers = (ValueSpec("list", items=ValueSpec(each)) for each in ("string", "number"))
    assert read("Room,Who\n007,Ada\n12,Bo", texts) == ["007", "12"]
    assert read("1\n2.5\n", numbers) == read("rooms\n1\n2.5\n", numbers) == [1, 2.5]
    assert "with 'rooms'" in refusal("Ward\nA\n", texts)
    assert "row 2: it goes on" in refusal("1\n2,5\n", numbers)


def test_limits():
    assert len(read(long_table(10_000))) == 10_000
    assert refusal(long_table(10_001)) == "row 10002: a table has at most 10,000 rows of values."
    assert "limit of 4,194,304 bytes" in refusal("a" * (2**22 + 1))
    assert "at most 1,000 columns" in refusal(HEADER + "a," * 1001)
    assert len(refusal(HEADER + "a,b,c\n" * 5000).splitlines()) == 11


def test_both_of_the_labs_lists_give_the_same_values(shared):
    lab = shared / "samples/day/lab"
    spec = WorkflowFile(lab / "rack.yaml").workflow.inputs["vials"]
    one, other = (read_file(path, "vials", spec) for path in lab.glob("*.csv"))
    assert repr(one) == repr(other)
    assert one[0] == {"id": "007", "slot": 1, "target": 12.4}
