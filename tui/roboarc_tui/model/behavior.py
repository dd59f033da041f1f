"""What the behavior engine has reported about itself."""

from collections import deque

from roboarc.contracts.behavior import EngineState, EngineView
from roboarc.contracts.blocks import Block, IntentBlock, MotionBlock, RuleBlock
from roboarc.view.words import Tone
from roboarc_tui.model.log import LogModel, Note, pairs

KEPT_LATENESS = 200
BRIEF_SENSES = ("pat", "face", "transcript", "name_mentioned")


class Behavior:
    def __init__(self) -> None:
        self.view: EngineView | None = None
        self.state: EngineState | None = None
        self.bus = "off"
        self.decisions = LogModel()
        self.lateness_ms: deque[float] = deque(maxlen=KEPT_LATENESS)  # Each view's worst tick.
        self.last_sensed: dict[str, tuple[float, object]] = {}
        self.used_senses: set[str] = set()  # Those of the body that have had a source.
        self.is_in_use = False  # Whether there have been rules, or a behavior has played.

    @property
    def has_body(self) -> bool:
        return bool(self.view and self.view.ownership)

    def add_state(self, state: EngineState) -> None:
        self.state = state
        self.used_senses.update(name for name, source in state.senses.items() if source.available)
        self.is_in_use |= bool(state.rules.path or state.active or state.base_layer.seeded)

    def add_view(self, view: EngineView) -> None:
        self.view = view
        if view.lateness_ms:
            self.lateness_ms.append(max(view.lateness_ms))
        for name in BRIEF_SENSES:  # These last one tick, which no eye would catch.
            if value := getattr(view.senses, name):
                self.last_sensed[name] = (view.ts, value)
                self.used_senses.add(name)

    def add_block(self, block: Block) -> None:
        match block:
            case RuleBlock(action="fire"):
                effect = block.behavior or f"inhibit {', '.join(block.disable)}"
                note = Note(block.ts, "rule", block.rule, f"fired → {effect}", Tone.GOOD)
            case RuleBlock():
                note = Note(block.ts, "rule", block.rule, f"held off: {block.reason}", Tone.QUIET)
            case IntentBlock():
                tone = Tone.WARNING if block.action == "blocked" else Tone.PLAIN
                text = f"{block.action} {pairs(block.payload)}"
                note = Note(block.ts, "intent", block.name, text, tone)
            case MotionBlock():
                text = f"{block.detail.get('phase', block.action)} {', '.join(block.channels)}"
                note = Note(block.ts, "motion", block.behavior or "", text)
            case _:
                return
        self.decisions.add(note)
        self.is_in_use = True
