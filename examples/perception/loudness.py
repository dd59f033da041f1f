"""A perception process: it reads sound from stdin, and tells a host how loud it is.

    arecord -q -t raw -f S16_LE -r 16000 | python examples/perception/loudness.py URL

It needs nothing of RoboArc but the host's address. A reading expires after a second, so the robot
stops hearing by itself if this process dies.
"""

import json
import math
import os
import sys
from array import array
from urllib.request import Request, urlopen

CHUNK_BYTES = 3200  # A tenth of a second.


def post(host: str, senses: dict[str, float]) -> None:
    headers = {"Content-Type": "application/json"}
    if token := os.environ.get("ROBOARC_TOKEN"):
        headers["Authorization"] = f"Bearer {token}"
    request = Request(f"{host}/api/v1/behavior/senses", json.dumps(senses).encode(), headers)
    urlopen(request, timeout=5).close()


def main(host: str) -> None:
    while len(chunk := sys.stdin.buffer.read(CHUNK_BYTES)) == CHUNK_BYTES:
        samples = array("h", chunk)
        rms = math.hypot(*samples) / math.sqrt(len(samples)) / 2**15
        try:
            post(host, {"rms": round(rms, 4)})
        except OSError as error:
            print(f"not delivered: {error}", file=sys.stderr)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1].rstrip("/"))
