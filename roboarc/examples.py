"""The example workflows that come with the package."""

from pathlib import Path

from roboarc.files import workflows_in

# In a checkout this is a link to examples/workflows; a wheel has the files themselves.
FOLDER = Path(__file__).with_name("example_workflows")


def bundled() -> dict[str, Path]:
    return {path.stem: path.resolve() for path in workflows_in(FOLDER)}
