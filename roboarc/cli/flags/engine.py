"""The flags that say what the behavior engine does, for every verb that ticks it."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from roboarc.cli.flags.options import FILE, Command
from roboarc.errors import RoboArcError
from roboarc.robot.profile import Profile

if TYPE_CHECKING:
    from roboarc.engine.options import EngineOptions
    from roboarc.engine.rule_files import Rulebook

voice_option = click.option("--voice", is_flag=True, help="Speak aloud too, through espeak-ng.")
senses_option = click.option(
    "--senses", type=FILE, metavar="FILE", help="Replay the senses of a recorded runtime feed."
)


def engine_options(command: Command) -> Command:
    """Adds `rules`, `alive` and `voice`."""
    rules = click.option(
        "--rules", type=FILE, metavar="FILE.toml", help="React by these rules and the default ones."
    )
    alive = click.option("--alive", is_flag=True, help="Breathe and glance about between tasks.")
    return rules(alive(voice_option(command)))


def choose_engine(
    profile: Profile, settings: Any, rules: Path | None, alive: bool, voice: bool
) -> "EngineOptions | None":
    """None with no body and no rules. Whatever is wrong is refused before the robot opens."""
    from roboarc.engine.options import EngineOptions
    from roboarc.engine.speech import check_voice

    if not profile.has_body:
        _refuse_without_body(profile, alive=alive, voice=voice and not rules)
        if rules is None:
            return None
    if voice:
        check_voice()
    rulebook = None if rules is None else open_rulebook(rules, profile, settings, optional=False)
    if rulebook:
        rulebook.load()
    return EngineOptions(rules=rulebook, alive=alive, voice=voice)


def choose_engine_for_run(
    profile: Profile, senses: Path | None, voice: bool
) -> "EngineOptions | None":
    """For a host that has one run and no API. With None, the first step that needs it starts it."""
    if not (senses or voice):
        return None
    from roboarc.engine.options import EngineOptions
    from roboarc.engine.recording import Recording
    from roboarc.engine.speech import check_voice

    if not profile.has_body:
        _refuse_without_body(profile, voice=voice)
    if voice:
        check_voice()
    recording = Recording(senses, profile.all_senses) if senses else None
    return EngineOptions(senses=recording, voice=voice, takes_posts=False)


def _refuse_without_body(profile: Profile, **flags: object) -> None:
    for flag, given in flags.items():
        if given:
            raise RoboArcError(f"profile {profile.id!r} has no body, so --{flag} has no effect.")


def open_rulebook(path: Path, profile: Profile, settings: Any, *, optional: bool) -> "Rulebook":
    from roboarc.bridge.rule_runs import load_rule_workflow
    from roboarc.engine.rule_files import Rulebook

    load_workflow = partial(load_rule_workflow, profile, settings)
    return Rulebook(path, load_workflow, profile.all_senses, optional=optional)
