"""The main screen: where the panels are, and which of them is in view and has the focus."""

from collections.abc import Callable

from textual.app import ComposeResult
from textual.containers import Container, Horizontal, Vertical
from textual.screen import Screen
from textual.widgets import Input, Label

from roboarc_tui.components.banners import Banners
from roboarc_tui.components.bars import Footer, Header, StatusLine
from roboarc_tui.components.behavior import Channels, Decisions, PoseSketch, SenseList, Tick
from roboarc_tui.components.details import Details
from roboarc_tui.components.lists import EventLog, RunList, Traces, Workflows
from roboarc_tui.components.panel import Drawing, Panel
from roboarc_tui.components.robot import PathMap, Resources, SensePanel
from roboarc_tui.components.run_tree import RunTree
from roboarc_tui.keys import When
from roboarc_tui.model.dashboard import Model


class MainScreen(Screen[None], inherit_bindings=False):
    AUTO_FOCUS = ""

    def __init__(self, model: Model, situation: Callable[[], When]) -> None:
        super().__init__()
        self.HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (110, "-medium"), (170, "-wide")]
        self._model = model
        self._situation = situation
        first = Traces if model.traces else Workflows
        self._numbered: list[Panel] = [
            panel(model)
            for panel in (
                first,
                RunList,
                Resources,
                RunTree,
                Details,
                EventLog,
                PathMap,
                SensePanel,
            )
        ]
        for number, panel in enumerate(self._numbered, 1):
            panel.number = number
        self._banners = Banners(model)
        self._decisions = Decisions(model)
        self._filter = Input(placeholder="words to look for", compact=True)
        self._drawings: list[Drawing] = []
        self._before_filter: Panel | None = None
        self._focus_in_other_view: Panel = self._decisions

    def compose(self) -> ComposeResult:
        model = self._model
        workflows, runs, resources, tree, details, log, path, senses = self._numbered
        yield Header(model)
        yield self._banners
        with Horizontal(id="runs-view"):
            yield Vertical(workflows, runs, resources, senses, path, classes="side")
            yield Vertical(Container(tree, details, id="run"), log)
        with Vertical(id="behavior-view"):
            with Horizontal(id="engine"):
                yield Vertical(SenseList(model), classes="side")
                yield PoseSketch(model)
                yield Vertical(Channels(model), Tick(model))
            yield Horizontal(Vertical(RunList(model), classes="side"), self._decisions)
        yield StatusLine(model)
        yield Horizontal(Label(" / "), self._filter, id="filter")
        yield Footer(model, self._situation)

    def on_mount(self) -> None:
        self._drawings = list(self.query(Drawing))
        self.paint()
        self.set_focus(self._numbered[0] if self._numbered[0].wanted() else self._numbered[3])

    def paint(self) -> None:
        self.set_class(self._model.stale, "-stale")
        for drawing in self._drawings:
            drawing.paint()

    def on_input_changed(self, event: Input.Changed) -> None:
        self._model.log.filter = event.value

    @property
    def panel(self) -> Panel | None:
        return self.focused if isinstance(self.focused, Panel) else None

    @property
    def banner_rows(self) -> int:
        return self._banners.size.height

    @property
    def filtering(self) -> bool:
        return self.focused is self._filter

    @property
    def shows_behavior(self) -> bool:
        return self.has_class("-behavior")

    def switch_view(self) -> None:
        """Change between the runs view and the behavior view. Each keeps its own focus."""
        self.zoom(None)
        target, self._focus_in_other_view = self._focus_in_other_view, self.panel or self._decisions
        self.toggle_class("-behavior")
        self.set_focus(target)

    def focus_number(self, number: int) -> None:
        if (panel := self._numbered[number - 1]).wanted():
            self.zoom(panel if self.zoomed else None)
            self.set_focus(panel)

    def leave_workflows(self) -> None:
        """Move the focus off the workflows, so that an extra Enter after a dialog starts none."""
        if isinstance(self.focused, Workflows):
            self.focus_number(4)

    @property
    def zoomed(self) -> bool:
        return self.has_class("-zoomed")

    def zoom(self, panel: Panel | None) -> None:
        """Give all the room to one panel, or with None share it again.

        Textual's own maximize would hide the header and the banners.
        """
        self.query(".-zoom").remove_class("-zoom")
        for node in panel.ancestors_with_self[:-2] if panel else ():
            node.add_class("-zoom")
        self.set_class(panel is not None, "-zoomed")

    def open_filter(self) -> None:
        self._before_filter = self.panel
        self.add_class("-filtering")
        self.set_focus(self._filter)

    def close_filter(self) -> None:
        self.set_focus(self._before_filter)
        self.remove_class("-filtering")

    def drop_filter(self) -> None:
        self._filter.value = self._model.log.filter = ""
