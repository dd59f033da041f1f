"""The joint targets of each gesture, in degrees."""

Angles = tuple[float, ...]

_RAISED = (0, 40, 0, -90, 0, 0, 0)
_WAVE_IN = (0, 40, 25, -105, 0, -10, -25)
_WAVE_OUT = (0, 40, 40, -115, 0, 10, 25)

LEFT_ARM_GESTURES: dict[str, list[Angles]] = {
    "home": [(0, -10, 10, 0, 0, 0, 0)],
    "raise": [_RAISED],
    "wave": [_RAISED, _WAVE_IN, _WAVE_OUT, _WAVE_IN, _WAVE_OUT, _RAISED],
    "present": [(30, 35, -20, -55, 0, -20, 0)],
}
_RIGHT_ARM_SIGNS = (1, -1, -1, 1, 1, 1, -1)


def gesture_targets(gesture: str, side: str) -> list[Angles]:
    targets = LEFT_ARM_GESTURES[gesture]
    if side == "left":
        return targets
    return [
        tuple(angle * sign for angle, sign in zip(target, _RIGHT_ARM_SIGNS, strict=True))
        for target in targets
    ]
