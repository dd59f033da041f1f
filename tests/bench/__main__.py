"""`python -m tests.bench [TOPIC…]` runs each benchmark in a process of its own."""

import os
import subprocess
import sys
from pathlib import Path

topics = [path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py")]
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # An installed package has its bytecode.
crashed = []
for topic in sys.argv[1:] or sorted(topics):
    print(topic, flush=True)
    program = f"from tests.bench.bench_{topic} import main; main()"
    if subprocess.run([sys.executable, "-c", program]).returncode:
        crashed.append(topic)
sys.exit(f"did not finish: {', '.join(crashed)}" if crashed else 0)
