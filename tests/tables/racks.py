"""A workflow that takes a table and gives one."""

import csv
import io
import json

from roboarc.contracts.decoding import convert
from roboarc.contracts.manifest import ValueSpec

FIELDS = {
    "id": {"type": "string", "title": "Tube ID"},
    "slot": {"type": "integer"},
    "mass": {"type": "number", "title": "Mass (g)"},
}
TUBES = {"type": "list", "items": {"type": "object", "fields": FIELDS}}
CLEAN = "Tube ID,Slot,Mass (g),Remark\n007,1,2.5,\nT-é,2,-4,cloudy\n"
ITEMS = [{"id": "007", "slot": 1, "mass": 2.5}, {"id": "T-é", "slot": 2, "mass": -4.0}]
WRITTEN = "\ufeffid,slot,mass\r\n007,1,2.5\r\nT-é,2,-4.0\r\n".encode()


def list_of(**fields):
    return convert({"type": "list", "items": {"type": "object", "fields": fields}}, ValueSpec)


def rack(child=None, **changes):
    loop = {"id": "each", "type": "for_each", "in": "inputs.tubes", "as": "tube", "collect": "tube"}
    return {
        "workflow_schema_version": 3,
        "id": "rack",
        "name": "Rack",
        "inputs": {"tubes": TUBES},
        "outputs": {"done": "each.collected"},
        "workflow": loop | {"child": child or {"id": "rest", "type": "wait", "duration_ms": 0}},
    } | changes


def at_slot_2(then):
    condition = {"ref": "tube.slot", "op": "eq", "value": 2}
    return {"id": "second", "type": "if", "condition": condition, "then": {"id": "then", **then}}


def save(folder, document=None, table=CLEAN):
    """Write a workflow and its table, and return the arguments that name them."""
    (folder / "rack.json").write_text(json.dumps(document or rack()))
    (folder / "tubes.csv").write_text(table)
    return [folder / "rack.json", "--set", f"tubes=@{folder / 'tubes.csv'}"]


def long_table(count, id_chars=6):
    rows = (f"{n:0{id_chars}},{n % 96},{n % 50}.5\n" for n in range(count))
    return "id,slot,mass\n" + "".join(rows)


def rows_of(content):
    return list(csv.reader(io.StringIO(content.decode("utf-8-sig"), newline="")))
