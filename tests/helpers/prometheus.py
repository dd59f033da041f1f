"""A real Prometheus on loopback, with the example's configuration."""

import shutil
import subprocess
from contextlib import contextmanager, suppress

import httpx

from tests.helpers.support import ROOT, free_port, require_program

EXAMPLES = ROOT / "examples/prometheus"


@contextmanager
def prometheus(folder, port, token):
    """Scrape the host at this port each second. Yield a function that gives a query's samples."""
    shutil.copytree(EXAMPLES, folder, dirs_exist_ok=True)
    (folder / "token").write_text(f"{token}\n")
    config, address = folder / "prometheus.yml", f"127.0.0.1:{free_port()}"
    config.write_text(config.read_text().replace(":8000", f":{port}").replace("15s", "1s"))
    command = [require_program("prometheus"), f"--web.listen-address={address}"]
    command += [f"--config.file={config}", f"--storage.tsdb.path={folder / 'data'}"]

    def query(expression):
        with suppress(httpx.TransportError, ValueError):
            url = f"http://{address}/api/v1/query"
            reply = httpx.get(url, params={"query": expression}, trust_env=False, verify=False)
            return reply.json()["data"]["result"]

    with (folder / "log").open("w") as log, subprocess.Popen(command, stderr=log) as process:
        try:
            yield query
        finally:
            process.kill()
