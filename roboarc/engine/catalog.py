"""The behaviors that rules, intents and workflows can name. Units are degrees, mm and seconds."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

from roboarc.contracts.behavior import CHANNELS, BehaviorClass, Channel
from roboarc.contracts.text import did_you_mean
from roboarc.engine.behaviors import (
    ALIVE_CYCLE_S,
    PET_REACTION_S,
    LookAt,
    OrientToSound,
    PetReaction,
    antenna_sway,
    body_turn_hold,
    feel_alive,
    gaze_hold,
    nod,
    shake,
    speak,
    thoughtful,
)
from roboarc.engine.targets import Motion, Params, Surroundings, Targets
from roboarc.errors import RoboArcError

BASE_LAYER = "feel-alive"


@dataclass(frozen=True, slots=True)
class Behavior:
    """A behavior of the library, with the defaults of its parameters."""

    name: str
    summary: str
    channels: tuple[Channel, ...]
    duration: float | None
    """None for a behavior that loops."""
    start: Callable[[Params], Motion]
    params: Params
    priority: BehaviorClass = "stoppable"
    aims_at: str | None = None
    """"sound" or "face", if the behavior needs a recent one to look at."""

    def check_params(self, params: Params) -> None:
        """Raise `RoboArcError` if a parameter is unknown or not finite."""
        for key, value in params.items():
            if key not in self.params:
                hint = did_you_mean(key, self.params) or f" It has: {_listed(self.params)}."
                raise RoboArcError(f"{self.name} has no parameter {key!r}.{hint}")
            if not math.isfinite(value):
                raise RoboArcError(f"{self.name}'s parameter {key!r} must be a finite number.")

    def resolve(self, params: Params, mode: Params) -> dict[str, float]:
        """Return every parameter: from `params`, or else the mode, or else the library."""
        return {
            key: float(params.get(key, mode.get(key, default)))
            for key, default in self.params.items()
        }

    def check_target(self, params: Params, surroundings: Surroundings) -> None:
        """Raise `RoboArcError` if the behavior needs something to look at, and there is none."""
        if self.aims_at and not surroundings.recent(self.aims_at, params["max_age_s"]):
            raise RoboArcError(
                f"{self.name} has nothing to look at: no {self.aims_at} was sensed in the last "
                f"{params['max_age_s']:g} s."
            )

    def once(self, params: Params) -> float:
        """Return how many seconds it takes to play through one time."""
        return self.duration or params.get("period", ALIVE_CYCLE_S)


def _gesture(shape: Callable[[Params, float], Targets]) -> Callable[[Params], Motion]:
    return lambda params: lambda t, surroundings: shape(params, t)


# fmt: off
_BEHAVIORS = (
    Behavior(
        BASE_LAYER, "Breathes and glances about, resting every 10 s", CHANNELS, None,
        _gesture(feel_alive),
        {
            "energy": 1, "breathe_period": 5, "breathe_z": 3, "breathe_pitch": 2, "gaze_yaw": 12,
            "gaze_pitch": 7, "antenna": 12, "antenna_period": 6, "body_yaw": 6,
        },
        priority="passive",
    ),
    Behavior(
        "nod", "Nods yes", ("head",), None, _gesture(nod), {"amp": 12, "period": 0.8},
    ),
    Behavior(
        "shake", "Shakes no", ("head",), None, _gesture(shake), {"amp": 15, "period": 0.7},
    ),
    Behavior(
        "speak", "Bobs as if talking, silently", ("head",), None, _gesture(speak),
        {"pitch": 5, "yaw": 3, "period": 0.32},
    ),
    Behavior(
        "thoughtful", "Tilts the head aside and holds", ("head",), 3, _gesture(thoughtful),
        {"pitch": 8, "yaw": 10, "roll": 5, "rise": 0.6},
    ),
    Behavior(
        "gaze-hold", "Looks one way and holds", ("head",), 5, _gesture(gaze_hold),
        {"yaw": 18, "pitch": 10, "roll": 0, "z": 0},
    ),
    Behavior(
        "antenna-sway", "Sways the antennas against each other", ("antennas",), None,
        _gesture(antenna_sway), {"amp": 18, "period": 3},
    ),
    Behavior(
        "body-turn-hold", "Turns the body and holds", ("body_yaw",), 5,
        _gesture(body_turn_hold), {"yaw": 20, "rise": 0.5},
    ),
    Behavior(
        "look-at-sound", "Looks where the last sound came from", ("head",), 2,
        partial(LookAt, "sound"),
        {"max_age_s": 8, "max_yaw": 35, "ease_s": 0.6, "pitch": 0, "roll": 0, "z": 0},
        aims_at="sound",
    ),
    Behavior(
        "look-at-face", "Looks where the last face was seen", ("head",), 2, partial(LookAt, "face"),
        {"max_age_s": 3, "max_yaw": 20, "max_pitch": 12, "ease_s": 0.6, "roll": 0, "z": 0},
        aims_at="face",
    ),
    Behavior(
        "pet-reaction", "Leans into a pat, then wiggles", CHANNELS, PET_REACTION_S, PetReaction, {},
    ),
    Behavior(
        "orient-to-sound", "Turns antennas, then head, then body to a sound", CHANNELS, None,
        OrientToSound,
        {
            "gain": 0.6, "max_yaw": 35, "deadband": 16, "hold": 3, "alert_speed": 18,
            "relax_speed": 18, "min_dur": 1.5, "max_dur": 4, "antenna_gain": 1, "antenna_max": 18,
            "body_yaw_max": 45, "body_speed": 12, "head_only_band": 30, "speech_orient_gain": 0.6,
            "speech_orient_max": 20, "engaged_min_dur": 1.5, "recenter_after": 4, "rms_ratio": 5,
            "rms_ratio_loud": 15, "sustain_s": 1.5, "dwell_s": 0.6, "dwell_tol_rad": 0.12,
        },
    ),
)
# fmt: on

LIBRARY = {behavior.name: behavior for behavior in _BEHAVIORS}


def find_behavior(name: str) -> Behavior:
    """Return the behavior of this name. Raises `RoboArcError` if there is none."""
    if name not in LIBRARY:
        hint = did_you_mean(name, LIBRARY) or f" The library has: {_listed(LIBRARY)}."
        raise RoboArcError(f"There is no behavior {name!r}.{hint}")
    return LIBRARY[name]


def check_inhibitable(names: Iterable[str]) -> None:
    """Raise `RoboArcError` if a name is not one that a rule or an intent may inhibit."""
    for name in names:
        # Files written for reachy-mini-cli may forbid its face-lock, which never plays here.
        if name != "face-lock":
            find_behavior(name)


def _listed(names: Iterable[str]) -> str:
    return ", ".join(names) or "none"
