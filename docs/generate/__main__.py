from pathlib import Path

from . import PAGES, text_of

for name in PAGES:
    (Path(__file__).parents[1] / "reference" / name).write_text(text_of(name), "utf-8")
