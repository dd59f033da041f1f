<package format="3">
  <name>PACKAGE</name>
  <version>0.0.0</version>
  <description>Look-alike types for RoboArc's tests.</description>
  <maintainer email="nobody@example.invalid">RoboArc</maintainer>
  <license>The same as RoboArc's</license>
  <buildtool_depend>ament_cmake</buildtool_depend>
  <member_of_group>rosidl_interface_packages</member_of_group>
</package>
