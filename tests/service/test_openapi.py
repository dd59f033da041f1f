import subprocess
import sys
from pathlib import Path

import pytest
import schemathesis

from tests.served import environment, serve_process


@pytest.fixture(scope="module")
def server():
    with serve_process("--cleanup-ms", 50) as server:
        yield server


def test_the_routes_are_these_and_no_others(server):
    document = server.http.get("/openapi.json").json()
    schemathesis.openapi.from_dict(document).validate()
    routes = {
        f"{method.upper()} {path.removeprefix('/api/v1')}"
        for path, operations in document["paths"].items()
        for method in operations
        if "/behavior/" not in path
    }
    assert routes == {
        "GET /health",
        "GET /profile",
        "GET /capabilities",
        "POST /workflows/validate",
        "POST /workflows/compatibility",
        "POST /runs",
        "GET /runs",
        "DELETE /runs",
        "GET /runs/{run_id}",
        "POST /runs/{run_id}/cancel",
        "POST /runs/{run_id}/renew",
        "GET /runs/{run_id}/events",
        "GET /runs/{run_id}/trace",
        "GET /resources",
        "POST /resources/{name}/release",
        "POST /stop",
        "POST /resume",
        "GET /openapi.json",
    }


def test_schemathesis_finds_no_server_error_and_no_reply_that_breaks_the_document(server, tmp_path):
    checks = "not_a_server_error,status_code_conformance,content_type_conformance"
    fuzzing = subprocess.run(
        [
            Path(sys.executable).with_name("schemathesis"),
            "run",
            f"{server.url}/api/v1/openapi.json",
            f"--checks={checks},response_schema_conformance",
            "--exclude-path=/api/v1/stop",  # While latched, no start would get past the 409.
            "--phases=fuzzing",
            "--max-examples=10",
            "--seed=1",
            "--suppress-health-check=all",
        ],
        cwd=tmp_path,
        env=environment(NO_PROXY="127.0.0.1"),
        capture_output=True,
        text=True,
    )
    assert fuzzing.returncode == 0, fuzzing.stdout + fuzzing.stderr
    assert "Traceback" not in server.stderr()
