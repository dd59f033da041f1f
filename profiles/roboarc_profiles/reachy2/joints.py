"""The names of Reachy's arms and joints."""

SIDES = ("left", "right")

# In the order in which the SDK lists them.
JOINTS = (
    "shoulder_pitch",
    "shoulder_roll",
    "elbow_yaw",
    "elbow_pitch",
    "wrist_roll",
    "wrist_pitch",
    "wrist_yaw",
)
