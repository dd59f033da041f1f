"""The colors. Each only repeats what a glyph or a word already says."""

from rich.style import Style
from textual.theme import Theme

_INK, _PAPER, _RAISED, _RULE = "#c8d3f5", "#16181f", "#232735", "#3d4460"
_BLUE, _GREEN, _AMBER, _RED = "#7aa2f7", "#9ece6a", "#f0b963", "#ff6b81"

THEME = Theme(
    name="roboarc",
    primary=_BLUE,
    success=_GREEN,
    warning=_AMBER,
    error=_RED,
    foreground=_INK,
    background=_PAPER,
    surface=_RAISED,
    panel=_RAISED,
    variables={"border": _BLUE, "border-blurred": _RULE},
)

PLAIN = Style()
STRONG = Style(color="#ffffff", bold=True)
MUTED = Style(color="#8189ad")
FAINT = Style(color=_RULE)
ACCENT = Style(color=_BLUE)
KEY = Style(color=_BLUE, bold=True)
ACTIVE = Style(color="#6fd6ff")
GOOD = Style(color=_GREEN)
WARNING = Style(color=_AMBER)
BAD = Style(color=_RED)
STOPPED = Style(color="#c4a2ff")
SELECTED = Style(bgcolor="#2b3350")


def badge(style: Style) -> Style:
    """A solid block in the style's color. It is reverse video, so it survives NO_COLOR."""
    return style + Style(bgcolor=_PAPER, reverse=True, bold=True)
