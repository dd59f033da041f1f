"""The poses that `apply_pose` knows, in millimetres and degrees. Pitch is positive down."""

_AXES = (
    *("head_x", "head_y", "head_z"),
    *("head_roll", "head_pitch", "head_yaw"),
    *("antenna_r", "antenna_l", "body_yaw"),
)


def _pose(**offsets: float) -> dict[str, float]:
    return {axis: float(offsets.get(axis, 0)) for axis in _AXES}


EXPRESSIONS = {
    "neutral": _pose(),
    "🤔": _pose(head_roll=7, head_pitch=-4, head_yaw=9, antenna_r=-24, antenna_l=4),
    "😮": _pose(head_x=-4, head_z=7, head_pitch=-6, antenna_r=-6, antenna_l=6),
    "🙂": _pose(head_z=1, head_roll=3, antenna_r=-14, antenna_l=14),
    "👂": _pose(head_x=4, head_roll=-9, head_yaw=-12, antenna_l=28, body_yaw=-5),
    "😐": _pose(head_pitch=1, antenna_r=-9, antenna_l=9),
    "🎉": _pose(head_z=8, head_roll=-4, head_pitch=-11, antenna_r=35, antenna_l=-35, body_yaw=14),
    "😔": _pose(head_z=-7, head_roll=-2, head_pitch=11, antenna_r=-44, antenna_l=44),
    "😊": _pose(head_z=3, head_roll=-8, head_pitch=-2, antenna_r=-19, antenna_l=19),
}


def pose_of(emoji: str) -> dict[str, float] | None:
    # Models often append the selector that asks for an emoji's colored form.
    return EXPRESSIONS.get(emoji.strip().removesuffix("\N{VARIATION SELECTOR-16}"))
