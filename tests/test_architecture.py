"""Holds the source to what docs/internals/architecture.md and pyproject.toml say of it."""

import ast
import re

import grimp

from tests.helpers.support import ROOT

PAGE = (ROOT / "docs/internals/architecture.md").read_text()
SOURCE = ROOT / "roboarc"
PACKAGES = [SOURCE, ROOT / "tui/roboarc_tui", ROOT / "profiles/roboarc_profiles"]


def names_in(path):
    """Return what a file defines at its top level, and each class's members as `Class.member`."""
    names = set()
    for node in ast.parse(path.read_text()).body:
        if isinstance(node, ast.AnnAssign):
            names.add(node.target.id)
        elif name := getattr(node, "name", None):
            fields = [it.target.id for it in node.body if isinstance(it, ast.AnnAssign)]
            methods = [it.name for it in node.body if hasattr(it, "name")]
            names |= {name, *(f"{name}.{member}" for member in fields + methods)}
    return names


def test_each_path_on_the_page_exists_and_defines_the_name_that_follows_it():
    cited = re.findall(r"`([\w/]+(?:\.py|/))`(?:\s+`([\w.]+)`)?", PAGE.replace("`roboarc/`", ""))
    assert len(cited) > 50
    assert [path for path, _ in cited if not (SOURCE / path).exists()] == []
    assert [(p, name) for p, name in cited if name and name not in names_in(SOURCE / p)] == []


def test_each_file_that_is_said_to_rely_on_a_librarys_insides_exists():
    comments = re.findall(r"^ *#.*", (ROOT / "pyproject.toml").read_text(), re.M)
    cited = re.findall(r"[\w/]+\.py\b", "\n".join(comments))
    assert cited
    assert [path for path in cited if not (ROOT / path).exists()] == []


def test_the_layout_has_each_part_of_the_package():
    layout = PAGE.partition("## Layout")[2].partition("\n## ")[0]
    parts = {path.relative_to(SOURCE).parts[0] for path in SOURCE.rglob("*.py")}
    missing = {part for part in parts if not re.search(f"`{part}/?`", layout)}
    assert missing == {"__init__.py", "__main__.py"}


def test_no_files_import_each_other_in_a_circle_even_for_types():
    graph = grimp.build_graph(*(package.name for package in PACKAGES), cache_dir=None)
    above, below = graph.find_upstream_modules, graph.find_downstream_modules
    assert [module for module in graph.modules if above(module) & below(module)] == []
