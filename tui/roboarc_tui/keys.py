"""Every key, once. The bindings, the footer, the help and the table in the docs come from here."""

from dataclasses import dataclass
from enum import Flag, auto

from textual.binding import Binding, BindingType


class When(Flag):
    """Facts about the dashboard. A key works while all of those that it names hold."""

    ALWAYS = 0
    LIVE = auto()  # There is a host, not a trace.
    CONTROL = auto()  # There is a host, and this dashboard may command it.
    REPLAY = auto()
    FLEET = auto()  # This robot was opened from a fleet's screen.
    PANELS = auto()  # No dialog is open, and nothing is being typed.
    SCROLLING = auto()  # A panel, or the help, has the focus.
    WORKFLOWS = auto()  # The list of workflows has the focus.
    RUN_LIST = auto()  # The list of runs has the focus, and one is selected.
    TRACES = auto()
    TREE = auto()
    QUESTION = auto()
    CHOICES = auto()  # A dialog with choices is open.
    TYPING = auto()
    FILTER = auto()
    FORM = auto()
    PICKER = auto()
    RUNS_VIEW = auto()
    BEHAVIOR_VIEW = auto()
    HISTORY_VIEW = auto()
    RECORD_VIEW = auto()
    PAST = auto()  # Either of those two.
    ENGINE = auto()  # The robot has rules, or has played a behavior.
    BODY = auto()
    RESUMABLE = auto()  # There is a stop-all or a standstill to lift.
    RELEASABLE = auto()  # One of the host's alarms can be released.
    WARNING = auto()  # One of the dashboard's own warnings is showing.
    PROMPT = auto()
    PAUSABLE = auto()  # The selected run can be paused.
    PAUSED = auto()
    SOME_PAUSED = auto()
    SETBACK = auto()  # The run in the tree has ended, and did not succeed.
    PLAN = auto()  # What remains of the open run can be done.
    REPEATABLE = auto()  # The open run can be started again.


@dataclass(frozen=True)
class Key:
    """One row of the table. `keys` has Textual's names, with commas between them."""

    keys: str
    action: str
    help: str
    when: When
    footer: str = ""
    """The footer's word for it, if it is there."""

    def usable(self, now: When) -> list[str]:
        """Return the keys that work now. While a text field has the focus, characters do not."""
        keys = self.keys.split(",")
        return [key for key in keys if When.TYPING not in now or not _is_character(key)]

    @property
    def names(self) -> list[str]:
        """The keys as the help shows them."""
        if self.keys[0].isdigit():
            return [f"{self.keys[0]}-{self.keys[-1]}"]
        return [name_of(key) for key in self.keys.split(",")]


def name_of(key: str) -> str:
    """Return the short form of one of Textual's key names."""
    return _NAMES.get(key, key)


def _is_character(key: str) -> bool:
    return len(name := name_of(key)) == 1 and name.isascii()


_NAMES = {
    "question_mark": "?",
    "slash": "/",
    "plus": "+",
    "minus": "-",
    "left_square_bracket": "[",
    "right_square_bracket": "]",
    "escape": "esc",
    "pagedown": "pgdn",
    "pageup": "pgup",
    "up": "↑",
    "down": "↓",
    "left": "←",
    "right": "→",
}

_ANY = When.PANELS
_RUNS = _ANY | When.RUNS_VIEW
_COMMAND = _ANY | When.CONTROL
_REPLAY = _ANY | When.REPLAY
_BEHAVIOR = _ANY | When.ENGINE | When.BEHAVIOR_VIEW
_SENSE = _BEHAVIOR | When.CONTROL | When.BODY
_LIVE_RUNS = _RUNS | When.LIVE
_PAST = _ANY | When.LIVE | When.PAST
_HISTORY = _PAST | When.HISTORY_VIEW
_RECORD = _PAST | When.RECORD_VIEW | When.CONTROL

DIALOG_GROUP = "In a dialog"  # The footer shows these, so the help leaves them out.

# A narrow footer drops keys from the end of this order, and always keeps help and quit.
GROUPS = {
    "Robot": (
        Key("x,ctrl+x", "stop_all", "Stop all, and latch", When.CONTROL, "stop all"),
        Key("X", "stop_fleet", "Stop the whole fleet", When.CONTROL | When.FLEET, "stop fleet"),
        Key("c", "cancel", "Cancel the selected run", When.CONTROL, "cancel"),
        Key("w", "answer", "Answer the prompt", _COMMAND | When.PROMPT, "answer"),
        Key("p", "pause", "Pause the selected run", _COMMAND | _RUNS | When.PAUSABLE, "pause"),
        Key("o", "continue", "Let it go on", _COMMAND | _RUNS | When.PAUSED, "continue"),
        Key(
            "O",
            "continue_all",
            "Let all paused runs go on",
            _COMMAND | _RUNS | When.SOME_PAUSED,
            "all",
        ),
        Key("r", "start", "Start the workflow", _COMMAND | _RUNS, "run"),
        Key("enter", "start", "The same, in Workflows", _COMMAND | _RUNS | When.WORKFLOWS),
        Key("a", "acknowledge", "Dismiss a warning", _ANY | When.WARNING, "ack"),
        Key("u", "resume", "Lift a stop or standstill", _COMMAND | When.RESUMABLE, "resume"),
        Key("l", "release", "Release an alarm", _COMMAND | When.RELEASABLE, "release"),
    ),
    DIALOG_GROUP: (
        Key("y", "confirm", "Say yes to a question", When.QUESTION, "yes"),
        Key("n", "back", "Say no", When.QUESTION, "no"),
        Key("enter", "choose(None)", "Give this answer", When.CHOICES, "answer"),
        Key("1,2,3,4,5,6,7,8,9", "choose({key})", "An answer, by its number", When.CHOICES),
        Key("down", "pick(1)", "Next choice of an input", When.PICKER, "pick"),
        Key("up", "pick(-1)", "Previous choice", When.PICKER),
        Key("enter", "keep_filter", "Keep the filter", When.FILTER, "keep"),
        Key("tab", "focus_next", "Next input", When.FORM, "next"),
        Key("shift+tab", "focus_previous", "Previous input", When.FORM),
    ),
    "History": (
        Key("d", "open_run", "What to do next", _LIVE_RUNS | When.SETBACK, "what next"),
        Key("h", "show('history')", "To the history", _LIVE_RUNS, "history"),
        Key("1,2", "do_what_remains({key})", "Do what remains, this way", _RECORD | When.PLAN),
        Key("s", "start_again", "Start it again", _RECORD | When.REPEATABLE),
        Key("enter", "open_run", "Open a run, in History", _HISTORY, "open"),
        Key("enter", "open_run", "The same, in Runs", _LIVE_RUNS | When.RUN_LIST, "open"),
        Key("h", "show('runs')", "Back to the runs", _PAST, "runs"),
        Key("1,2,3", "filter_history({key})", "By day, workflow, outcome", _HISTORY),
        Key("right", "turn(1)", "Older runs, or later steps", _PAST),
        Key("left", "turn(-1)", "The page before", _PAST),
    ),
    "Replay": (
        Key("enter", "open_trace", "Open it, in Traces", _REPLAY | When.TRACES, "open"),
        Key("space", "play", "Play or pause", _REPLAY, "play"),
        Key("right", "step(1)", "Step forward", _REPLAY, "step"),
        Key("left", "step(-1)", "Step back", _REPLAY, "back"),
        Key("n", "next_failure", "Jump to the next failure", _REPLAY, "failure"),
        Key("plus", "speed(2)", "Twice as fast", _REPLAY, "faster"),
        Key("minus", "speed(0.5)", "Half as fast", _REPLAY, "slower"),
    ),
    "Behavior": (
        Key("b", "show('behavior')", "To the behavior view", _RUNS | When.ENGINE, "behavior"),
        Key("b", "show('runs')", "Back to the runs", _BEHAVIOR, "back"),
        Key("p", "sense('pat')", "Test: a pat", _SENSE, "pat"),
        Key("s", "sense('speech')", "Test: speech, from ahead", _SENSE, "speech"),
        Key("v", "sense('face')", "Test: a face", _SENSE, "face"),
        Key("left_square_bracket", "sense('left')", "Test: a sound on the left", _SENSE, "left"),
        Key(
            "right_square_bracket", "sense('right')", "Test: a sound on the right", _SENSE, "right"
        ),
    ),
    "View": (
        Key("enter", "fold", "Fold or unfold, in Run", _ANY | When.TREE, "fold"),
        Key("slash", "filter", "Filter the log", _RUNS, "filter"),
        Key("f", "follow", "Freeze or follow the log", _RUNS, "freeze"),
        Key("f", "follow", "The same, for Decisions", _BEHAVIOR, "freeze"),
        Key("e", "export", "Export the run's trace", _RUNS | When.LIVE, "export"),
        Key("z", "zoom", "Zoom the panel, and back", _ANY, "zoom"),
        Key("escape", "back", "Close, unzoom, unfilter", When.ALWAYS),
        Key("question_mark", "help", "Show the keys", When.ALWAYS, "help"),
        Key("q,ctrl+c", "leave({key!r})", "Quit", When.ALWAYS, "quit"),
    ),
    "Move": (
        Key("j,down", "move(1)", "Down", When.SCROLLING, "down"),
        Key("k,up", "move(-1)", "Up", When.SCROLLING, "up"),
        Key("pagedown", "page(1)", "A page down", When.SCROLLING),
        Key("pageup", "page(-1)", "A page up", When.SCROLLING),
        Key("g,home", "jump(-1)", "To the top", When.SCROLLING),
        Key("G,end", "jump(1)", "To the end, and follow", When.SCROLLING),
        Key("tab", "focus_panel(1)", "Next panel", _ANY, "panel"),
        Key("shift+tab", "focus_panel(-1)", "Previous panel", _ANY),
        Key("1,2,3,4,5,6,7,8,9", "focus_number({key})", "A panel, by its number", _RUNS),
    ),
}

KEYS = [key for group in GROUPS.values() for key in group]


def bindings() -> list[BindingType]:
    """Return a Textual binding for each key. All lead to `Dashboard.action_key`."""
    # Priority bindings run one by one as keys arrive. Ordinary ones travel through the focused
    # widget first, and the `r` of a quickly typed `/error` would start a workflow.
    return [
        Binding(name, f"key({row}, {name!r})", priority=True)
        for row, key in enumerate(KEYS)
        for name in key.keys.split(",")
    ]
