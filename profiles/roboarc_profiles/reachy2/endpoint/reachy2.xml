<!-- A simplified Reachy 2 at a table. Only the arms move, and nothing collides. -->
<mujoco model="reachy2">
  <compiler eulerseq="zxy"/>
  <option timestep="0.002" integrator="implicitfast">
    <flag contact="disable"/>
  </option>

  <asset>
    <model name="arm" file="arm.xml"/>
  </asset>

  <default>
    <geom rgba="0.95 0.95 0.95 1"/>
    <default class="dark"><geom rgba="0.13 0.13 0.15 1"/></default>
    <default class="metal"><geom type="cylinder" rgba="0.62 0.64 0.67 1"/></default>
    <default class="stripe"><geom type="box" size="0.073 0.122 0.011" rgba="0.1 0.2 0.52 1"/></default>
    <default class="lens"><geom type="ellipsoid" rgba="0.25 0.42 0.6 1"/></default>
    <default class="wood"><geom type="box" rgba="0.76 0.58 0.38 1"/></default>
  </default>

  <worldbody>
    <geom name="floor" type="plane" size="2.5 2.5 0.1" rgba="0.8 0.81 0.83 1"/>

    <!-- The table is just out of reach, so that no arm passes through it. -->
    <geom name="table" class="wood" pos="0.8 0 0.76" size="0.23 0.55 0.015"/>
    <geom class="wood" pos="0.62 0.5 0.3725" size="0.02 0.02 0.3725"/>
    <geom class="wood" pos="0.62 -0.5 0.3725" size="0.02 0.02 0.3725"/>
    <geom class="wood" pos="0.98 0.5 0.3725" size="0.02 0.02 0.3725"/>
    <geom class="wood" pos="0.98 -0.5 0.3725" size="0.02 0.02 0.3725"/>
    <geom name="cube" class="wood" pos="0.66 -0.4 0.8" size="0.025 0.025 0.025" rgba="0.85 0.2 0.15 1"/>

    <body name="stand">
      <geom class="dark" type="cylinder" pos="0 0 0.04" size="0.22 0.04"/>
      <geom type="cylinder" pos="0 0 0.16" size="0.25 0.09"/>
      <geom class="dark" type="cylinder" pos="0 0 0.26" size="0.235 0.012"/>
      <geom class="metal" fromto="0 0 0.26 0 0 0.92" size="0.028"/>
      <geom class="metal" fromto="-0.13 0.13 0.26 -0.03 0.04 0.92" size="0.014"/>
      <geom class="metal" fromto="-0.13 -0.13 0.26 -0.03 -0.04 0.92" size="0.014"/>
    </body>

    <!-- The tripod is raised by 0.2 m. -->
    <body name="torso" pos="0 0 1.196">
      <geom type="box" pos="0 0 -0.125" size="0.071 0.12 0.165"/>
      <geom type="capsule" fromto="0 -0.13 0 0 0.13 0" size="0.066"/>
      <geom class="stripe" pos="0 0 -0.035"/>
      <geom class="stripe" pos="0 0 -0.08"/>
      <geom class="stripe" pos="0 0 -0.125"/>
      <geom class="stripe" pos="0 0 -0.17"/>
      <geom class="stripe" pos="0 0 -0.215"/>
      <geom class="stripe" pos="0 0 -0.26"/>
      <geom class="dark" type="cylinder" fromto="0 0 0.05 0 0 0.14" size="0.03"/>

      <!-- The head: two eyes of unequal size joined by a bar, and two antennas. -->
      <frame pos="0.01 0 0.2">
        <geom type="ellipsoid" size="0.085 0.125 0.082"/>
        <geom type="capsule" fromto="0 -0.05 0 0 0.05 0" size="0.076"/>
        <geom class="dark" type="cylinder" fromto="0.05 -0.052 0 0.09 -0.052 0" size="0.037"/>
        <geom class="dark" type="cylinder" fromto="0.05 0.055 0 0.09 0.055 0" size="0.029"/>
        <geom class="dark" type="box" pos="0.082 0 0" size="0.006 0.04 0.005"/>
        <geom class="lens" pos="0.09 -0.052 0" size="0.008 0.02 0.02"/>
        <geom class="lens" pos="0.09 0.055 0" size="0.008 0.015 0.015"/>
        <geom class="dark" type="capsule" fromto="-0.02 0.08 0.06 -0.022 0.092 0.095" size="0.009"/>
        <geom class="dark" type="capsule" fromto="-0.02 -0.08 0.06 -0.022 -0.092 0.095" size="0.009"/>
        <geom class="dark" type="capsule" fromto="-0.02 0.08 0.06 -0.03 0.135 0.22" size="0.004"/>
        <geom class="dark" type="capsule" fromto="-0.02 -0.08 0.06 -0.03 -0.135 0.22" size="0.004"/>
      </frame>

      <frame pos="0 0.2 0" euler="-10 15 0">
        <attach model="arm" body="upper_arm" prefix="left_"/>
      </frame>
      <frame pos="0 -0.2 0" euler="10 -15 0">
        <attach model="arm" body="upper_arm" prefix="right_"/>
      </frame>
    </body>
  </worldbody>
</mujoco>
