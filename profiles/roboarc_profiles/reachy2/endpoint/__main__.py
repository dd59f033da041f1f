"""The endpoint as a host's child: it prints its port, and lives until its stdin closes.

So it ends with its parent, even if that is killed.
"""

import sys

from .server import open_endpoint

with open_endpoint(0) as endpoint:
    print(endpoint.port, flush=True)
    sys.stdin.read()
