<!-- One Reachy 2 arm, hanging from its shoulder mount. Offsets, axes, limits and masses are those of
     Pollen Robotics' URDF. The shapes and the servo gains are our own. -->
<mujoco model="arm">
  <default>
    <joint damping="2" armature="0.05"/>
    <geom mass="0" rgba="0.13 0.13 0.15 1"/>
    <default class="shell">
      <geom rgba="0.95 0.95 0.95 1"/>
    </default>
    <position kp="1500" kv="45" forcerange="-40 40"/>
    <default class="wrist">
      <position kp="300" kv="9" forcerange="-10 10"/>
    </default>
  </default>

  <worldbody>
    <body name="upper_arm">
      <joint name="shoulder_pitch" axis="0 1 0" range="-180 180"/>
      <!-- The range of the roll differs by side: see model.py. -->
      <joint name="shoulder_roll" axis="1 0 0" range="-180 180"/>
      <geom type="sphere" size="0.058" mass="0.49"/>
      <geom class="shell" type="capsule" fromto="0 0 -0.08 0 0 -0.2" size="0.047" mass="1.62"/>
      <body name="forearm" pos="0 0 -0.28">
        <joint name="elbow_yaw" axis="0 0 1" range="-180 180"/>
        <joint name="elbow_pitch" axis="0 1 0" range="-128.9 5.7"/>
        <geom type="sphere" size="0.05" mass="0.49"/>
        <geom class="shell" type="capsule" fromto="0 0 -0.075 0 0 -0.21" size="0.04" mass="0.91"/>
        <body name="hand" pos="0 0 -0.28">
          <joint name="wrist_roll" axis="1 0 0" range="-20.05 20.05"/>
          <joint name="wrist_pitch" axis="0 1 0" range="-20.05 20.05"/>
          <joint name="wrist_yaw" axis="0 0 1" range="-90 90"/>
          <geom type="sphere" size="0.034"/>
          <geom class="shell" type="box" pos="0 0 -0.045" size="0.022 0.042 0.02" mass="0.41"/>
          <geom type="capsule" fromto="0 0.032 -0.06 0 0.024 -0.125" size="0.01"/>
          <geom type="capsule" fromto="0 -0.032 -0.06 0 -0.024 -0.125" size="0.01"/>
          <site name="arm_tip" pos="0 0 -0.1"/>
        </body>
      </body>
    </body>
  </worldbody>

  <actuator>
    <position name="shoulder_pitch" joint="shoulder_pitch"/>
    <position name="shoulder_roll" joint="shoulder_roll"/>
    <position name="elbow_yaw" joint="elbow_yaw"/>
    <position name="elbow_pitch" joint="elbow_pitch"/>
    <position name="wrist_roll" joint="wrist_roll" class="wrist"/>
    <position name="wrist_pitch" joint="wrist_pitch" class="wrist"/>
    <position name="wrist_yaw" joint="wrist_yaw" class="wrist"/>
  </actuator>
</mujoco>
