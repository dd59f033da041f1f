import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

from tests.helpers.served import serve_process
from tests.helpers.workflows import one_step_json

EXAMPLES = 10
CHECKS = [
    not_a_server_error,
    status_code_conformance,
    content_type_conformance,
    response_schema_conformance,
]


@pytest.fixture(scope="module")
def server():
    with serve_process("--cleanup-ms", 50) as server:
        yield server


def test_the_document_is_valid_openapi_and_knows_the_contract_types(server):
    document = server.http.get("/openapi.json").json()
    schemathesis.openapi.from_dict(document).validate()
    assert {"Workflow", "RunSnapshot", "SenseReport"} <= document["components"]["schemas"].keys()


@pytest.mark.parametrize("mode", GenerationMode)
def test_schemathesis_finds_no_server_error_and_no_reply_that_breaks_the_document(server, mode):
    document = server.http.get("/openapi.json").json()
    _cut_the_recursion(document["components"]["schemas"])
    known = {
        "key": "claim:0:0:m",
        "prompt_id": "none",
        "run_id": server.start(one_step_json()),
        "name": "arm",
    }
    known["workflow_id"] = "none"

    def fuzz(operation):
        @settings(
            max_examples=EXAMPLES,
            derandomize=True,
            deadline=None,
            phases=[Phase.generate],
            suppress_health_check=list(HealthCheck),
        )
        @given(operation.as_strategy(mode))
        def call(case):
            case.call_and_validate(base_url=server.url, checks=CHECKS, proxies={"no_proxy": "*"})
            if path := case.path_parameters:  # Again, to get past the 404.
                case.path_parameters = {name: known[name] for name in path}
                case.call_and_validate(base_url=server.url, checks=CHECKS)

        call()

    for found in schemathesis.openapi.from_dict(document).get_all_operations():
        operation = found.ok()
        takes_input = operation.body or operation.query
        if mode.is_positive or takes_input:
            fuzz(operation)
            server.http.post("/resume")
    assert "a request failed" not in server.stderr()
    assert "Traceback" not in server.stderr()


def _cut_the_recursion(schemas):
    """Give each parent node only leaves as children. Drawing whole trees takes minutes."""
    leaves = [{"$ref": f"#/components/schemas/{name}"} for name in ("CapabilityNode", "WaitNode")]
    for name, schema in schemas.items():
        if name.endswith("Node"):
            for field in schema["properties"].values():
                if "anyOf" in (node := field.get("items", field)) and "WaitNode" in str(node):
                    node.clear()
                    node["anyOf"] = leaves
