import pytest

from tests.helpers.support import require_module

require_module("mujoco")

import mujoco  # noqa: E402
import numpy as np  # noqa: E402

from roboarc_profiles.reachy2.endpoint.world import arm_slice, load_model  # noqa: E402


@pytest.mark.parametrize(
    ("side", "angles", "tip"),
    [
        ("right", (0, 0, 0, 0, 0, 0, 0), (0.0297, -0.3682, -0.6375)),
        ("right", (0, 10, -10, -90, 0, 0, 0), (0.3842, -0.2238, -0.2732)),
        ("right", (-40, -25, 15, -70, 10, -15, 30), (0.5239, -0.1904, -0.0615)),
        ("left", (-40, 25, -15, -70, -10, -15, -30), (0.5239, 0.1904, -0.0615)),
    ],
)
def test_the_arm_tip_is_where_the_urdf_puts_it(side, angles, tip):
    model = load_model()
    data = mujoco.MjData(model)
    data.qpos[arm_slice(side)] = np.radians(angles)
    mujoco.mj_kinematics(model, data)
    measured = data.site(f"{side}_arm_tip").xpos - data.body("torso").xpos
    assert measured == pytest.approx(tip, abs=1e-4)
