"""What happened while nobody may have been looking. A screen keeps each until it has been seen."""

from typing import Literal

from msgspec import Struct

from roboarc.contracts.events import Prompt
from roboarc.contracts.results import INTERRUPTED, ErrorInfo
from roboarc.contracts.text import clip
from roboarc.view import phrases, words
from roboarc.view.cards import Card
from roboarc.view.words import Names


class News(Struct):
    id: str
    """That of its run, or of its prompt."""
    kind: Literal["setback", "crash", "unanswered", "closed"]
    """A prompt that was `closed` is news only to a screen that showed it, and did not answer."""
    at: float
    run_id: str
    headline: str
    text: str


class NewsList(Struct):
    items: list[News]
    """The latest first."""
    now: float
    """Give it as `since`, once these have been seen."""
    has_more: bool


def of_setback(card: Card, error: ErrorInfo | None) -> News:
    """Return the news of a run that did not succeed."""
    is_crash = error is not None and error.code == INTERRUPTED
    how = "was broken off" if is_crash else words.LOOKS[card.state].word
    headline = f"“{card.name}” {how}" if error else f"“{card.name}” was cancelled"
    text = " ".join(filter(None, (card.sentence, card.cause and f"{phrases.capital(card.cause)}.")))
    kind: Literal["crash", "setback"] = "crash" if is_crash else "setback"
    return News(card.run_id, kind, card.finished_at or 0, card.run_id, headline, text)


def of_prompt(prompt: Prompt, at: float, why: str, names: Names, *, is_missed: bool) -> News:
    """Return the news of a prompt that has closed."""
    asked = f"{phrases.capital(words.named(prompt.run_id, names))} asked: {clip(prompt.text, 300)}"
    if is_missed:
        return News(prompt.id, "unanswered", at, prompt.run_id, "Nobody answered in time", asked)
    return News(prompt.id, "closed", at, prompt.run_id, phrases.capital(why), asked)
