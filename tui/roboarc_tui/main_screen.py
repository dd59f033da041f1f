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
from roboarc_tui.components.history import HistoryList, Record
from roboarc_tui.components.lists import EventLog, Queue, RunList, Traces, Workflows
from roboarc_tui.components.panel import Drawing, Panel
from roboarc_tui.components.robot import PathMap, Resources, SensePanel
from roboarc_tui.components.run_tree import RunTree
from roboarc_tui.keys import When
from roboarc_tui.model.dashboard import Model, View
from roboarc_tui.model.history import Search


class MainScreen(Screen[None], inherit_bindings=False):
    AUTO_FOCUS = ""

    def __init__(self, model: Model, situation: Callable[[], When]) -> None:
        super().__init__()
        self.HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (110, "-medium"), (170, "-wide")]
        self._model = model
        self._situation = situation
        self.opens_on_its_list = True
        """Whether the workflows or traces have the focus at first, so that Enter starts one."""
        first = Traces if model.traces else Workflows
        self._numbered: list[Panel[Model]] = [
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
                Queue,
            )
        ]
        for number, panel in enumerate(self._numbered, 1):
            panel.number = number
        self._banners = Banners(model)
        self._decisions = Decisions(model)
        self._history, self._record = HistoryList(model), Record(model)
        self._filter = Input(placeholder="words to look for", compact=True)
        self._drawings: list[Drawing[Model]] = []
        self._before_filter: Panel[Model] | None = None
        self._focus_in: dict[View, Panel[Model]] = {
            View.RUNS: self._numbered[3],
            View.BEHAVIOR: self._decisions,
            View.HISTORY: self._history,
            View.RECORD: self._record,
        }

    def compose(self) -> ComposeResult:
        model = self._model
        workflows, runs, resources, tree, details, log, path, senses, queue = self._numbered
        yield Header(model)
        yield self._banners
        with Horizontal(id="runs-view"):
            yield Vertical(workflows, runs, resources, senses, path, classes="side")
            yield Vertical(Container(tree, details, id="run"), queue, log)
        with Vertical(id="behavior-view"):
            with Horizontal(id="engine"):
                yield SenseList(model).add_class("side")
                yield PoseSketch(model)
                yield Vertical(Channels(model), Tick(model))
            yield Horizontal(Vertical(RunList(model), classes="side"), self._decisions)
        yield Vertical(self._history, id="history-view")
        yield Vertical(self._record, id="record-view")
        yield StatusLine(model)
        yield Horizontal(Label(" / "), self._filter, id="filter")
        yield Footer(model, self._situation)

    def on_mount(self) -> None:
        self._drawings = list(self.query(Drawing))
        self.add_class("-runs")
        self.paint()
        is_first = self.opens_on_its_list and self._numbered[0].wanted()
        self.set_focus(self._numbered[0 if is_first else 3])

    def paint(self) -> None:
        self.set_class(self._model.stale, "-stale")
        for drawing in self._drawings:
            drawing.paint()
        if self.panel is not None and not self.panel.display:  # It has nothing to show any more.
            self.zoom(None)
            self.set_focus(self._numbered[3] if self._model.view is View.RUNS else self._decisions)

    def on_input_changed(self, event: Input.Changed) -> None:
        self._model.log.filter = event.value

    @property
    def panel(self) -> Panel[Model] | None:
        return self.focused if isinstance(self.focused, Panel) else None

    @property
    def banner_rows(self) -> int:
        return self._banners.size.height

    @property
    def filtering(self) -> bool:
        return self.focused is self._filter

    def show(self, view: View) -> None:
        """Fill the screen with another view. Each keeps its own focus."""
        model = self._model
        self.zoom(None)
        if self.panel is not None:
            self._focus_in[model.view] = self.panel
        self.remove_class(f"-{model.view.value}")
        self.add_class(f"-{view.value}")
        model.view, model.opened = view, None
        if view is View.HISTORY:
            model.history.look_for(model.history.search or Search())
        elif view is not View.RECORD:
            model.history.look_for(None)
        self.set_focus(self._focus_in[view])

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

    def zoom(self, panel: Panel[Model] | None) -> None:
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
