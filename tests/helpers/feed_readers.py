"""The readers that reachy-mini-cli publishes for its feeds, cut out of its documentation."""

import re


def reader_script(shared, marker):
    """Return the text of the one script that contains `marker`."""
    text = (shared / "spec/feeds-and-bus.txt").read_text()
    scripts = re.findall(r"^(?:import json, sys|def on_message).*?(?=\n\n[A-Z])", text, re.S | re.M)
    [script] = [each for each in scripts if marker in each]
    return script
