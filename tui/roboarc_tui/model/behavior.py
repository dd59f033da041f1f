"""What the behavior engine has told about itself."""

from collections import deque

from roboarc.contracts.behavior import EngineState, EngineView
from roboarc.contracts.blocks import Block, IntentBlock, MotionBlock, RuleBlock
from roboarc_tui.model.notebook import Note, Notebook, Tone, pairs

KEPT_LATENESS = 200
BRIEF_SENSES = ("pat", "face", "transcript", "name_mentioned")


class Behavior:
    def __init__(self) -> None:
        self.view: EngineView | None = None
        self.state: EngineState | None = None
        self.bus = "off"
        self.decisions = Notebook()
        self.lateness_ms: deque[float] = deque(maxlen=KEPT_LATENESS)  # Each view's worst tick.
        self.last_sensed: dict[str, tuple[float, object]] = {}

    def add_view(self, view: EngineView) -> None:
        self.view = view
        if view.lateness_ms:
            self.lateness_ms.append(max(view.lateness_ms))
        for name in BRIEF_SENSES:  # These last one tick, which no eye would catch.
            if value := getattr(view.senses, name):
                self.last_sensed[name] = (view.ts, value)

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
