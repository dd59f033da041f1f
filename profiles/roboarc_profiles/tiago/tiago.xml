<!-- A simplified TIAGo: two driven wheels, four casters and a pan-tilt head. Wheel and head geometry,
     limits, gains and masses follow the MuJoCo Menagerie's pal_tiago. The shapes are our own. The
     torso is fixed at 0.15 m of lift, and the folded arm is only for show. model.py adds the room. -->
<mujoco model="tiago">
  <option timestep="0.002" integrator="implicitfast"/>

  <default>
    <geom contype="0" conaffinity="0" mass="0" rgba="0.95 0.95 0.95 1"/>
    <default class="dark"><geom rgba="0.15 0.15 0.17 1"/></default>
    <default class="orange"><geom rgba="0.96 0.48 0.1 1"/></default>
    <default class="arm"><geom type="capsule" size="0.045"/></default>
    <!-- Contact type 1 is the floor, and 2 the walls and furniture. -->
    <default class="wheel">
      <joint axis="0 1 0" armature="0.2"/>
      <!-- A sphere touches the floor at one point, so the base turns as its odometry says. -->
      <geom type="sphere" size="0.0985" contype="1" mass="1.8" group="3"/>
    </default>
    <default class="tyre">
      <geom type="cylinder" fromto="0 -0.02 0 0 0.02 0" size="0.0985" rgba="0.08 0.08 0.08 1"/>
    </default>
    <default class="caster">
      <geom type="sphere" size="0.025" contype="1" condim="1" priority="1" rgba="0.08 0.08 0.08 1"/>
    </default>
  </default>

  <worldbody>
    <geom name="floor" type="plane" size="1 1 0.1" conaffinity="1" rgba="0.8 0.81 0.83 1"/>

    <body name="base">
      <freejoint name="base"/>
      <geom name="bumper" class="dark" type="cylinder" pos="0 0 0.09" size="0.27 0.04" mass="47.1"
            contype="2" condim="1" priority="1"/>
      <geom type="cylinder" pos="0 0 0.205" size="0.262 0.075"/>
      <geom class="dark" type="box" pos="0.2 0 0.165" size="0.062 0.09 0.014"/>
      <geom class="orange" type="cylinder" pos="0 0 0.284" size="0.264 0.007"/>
      <geom class="dark" type="cylinder" pos="0 0 0.296" size="0.25 0.006"/>
      <geom class="caster" pos="0.1695 0.102 0.0255"/>
      <geom class="caster" pos="0.1695 -0.102 0.0255"/>
      <geom class="caster" pos="-0.1735 0.102 0.0255"/>
      <geom class="caster" pos="-0.1735 -0.102 0.0255"/>

      <!-- The column, the torso that slides on it, and the laptop tray. -->
      <geom class="dark" type="box" pos="-0.062 0 0.48" size="0.075 0.095 0.19"/>
      <geom type="box" pos="-0.062 0 0.81" size="0.09 0.125 0.2" mass="6.3"/>
      <geom type="cylinder" pos="0 0 0.81" size="0.124 0.2"/>
      <geom type="box" pos="-0.03 0 1.015" size="0.17 0.15 0.022"/>
      <geom class="dark" type="box" pos="-0.09 0 1.038" size="0.1 0.135 0.003"/>
      <geom class="orange" type="cylinder" pos="0 0 0.965" size="0.127 0.008"/>

      <geom class="dark" type="cylinder" fromto="0.15 0 0.8 0.15 0 0.92" size="0.062"/>
      <geom class="arm" fromto="0.15 0 0.83 0.16 -0.16 0.83"/>
      <geom class="dark" type="sphere" pos="0.16 -0.16 0.82" size="0.055"/>
      <geom class="arm" fromto="0.16 -0.16 0.76 0.16 -0.15 0.6"/>
      <geom class="dark" type="sphere" pos="0.16 -0.15 0.54" size="0.055"/>
      <geom class="arm" fromto="0.17 -0.1 0.54 0.19 0.08 0.54"/>
      <geom class="dark" type="sphere" pos="0.19 0.11 0.54" size="0.047"/>
      <geom class="dark" type="box" pos="0.19 0.11 0.615" size="0.025 0.042 0.035"/>
      <geom class="orange" type="box" pos="0.19 0.085 0.69" size="0.013 0.007 0.045"/>
      <geom class="orange" type="box" pos="0.19 0.135 0.69" size="0.013 0.007 0.045"/>

      <body name="wheel_left" pos="0 0.2022 0.0985">
        <joint name="wheel_left" class="wheel"/>
        <geom class="wheel"/>
        <geom class="tyre"/>
      </body>
      <body name="wheel_right" pos="0 -0.2022 0.0985">
        <joint name="wheel_right" class="wheel"/>
        <geom class="wheel"/>
        <geom class="tyre"/>
      </body>

      <body name="neck" pos="0.12 0 1.0385">
        <joint name="head_pan" axis="0 0 1" range="-75 75" armature="0.01"/>
        <geom class="dark" type="cylinder" pos="0 0 0.04" size="0.052 0.045" mass="0.62"/>
        <body name="head" pos="0.005 0 0.098" gravcomp="1">
          <joint name="head_tilt" axis="0 -1 0" range="-60 45" armature="0.01"/>
          <geom type="ellipsoid" pos="0 0 0.05" size="0.115 0.14 0.085" mass="0.89"/>
          <geom type="capsule" fromto="0.02 -0.06 0.055 0.02 0.06 0.055" size="0.075"/>
          <geom class="dark" type="capsule" fromto="0.078 -0.062 0.066 0.078 0.062 0.066" size="0.039"/>
          <geom type="sphere" pos="0.106 0.045 0.068" size="0.017" rgba="0.6 0.85 1 1"/>
          <geom type="sphere" pos="0.106 -0.045 0.068" size="0.017" rgba="0.6 0.85 1 1"/>
          <geom class="orange" type="cylinder" fromto="0 -0.143 0.05 0 0.143 0.05" size="0.036"/>
        </body>
      </body>
    </body>
  </worldbody>

  <actuator>
    <velocity name="wheel_left" joint="wheel_left" kv="100" ctrlrange="-5 5" forcerange="-100 100"/>
    <velocity name="wheel_right" joint="wheel_right" kv="100" ctrlrange="-5 5" forcerange="-100 100"/>
    <position name="head_pan" joint="head_pan" kp="20" kv="1.2" inheritrange="1" forcerange="-5.2 5.2"/>
    <position name="head_tilt" joint="head_tilt" kp="20" kv="1.2" inheritrange="1" forcerange="-5.2 5.2"/>
  </actuator>
</mujoco>
