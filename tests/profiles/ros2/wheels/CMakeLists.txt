# Builds one folder here as a ROS interface package. install.sh names it, as PACKAGE.
cmake_minimum_required(VERSION 3.20)
project(${PACKAGE})
find_package(ament_cmake REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(geometry_msgs REQUIRED)
find_package(sensor_msgs REQUIRED)
find_package(trajectory_msgs REQUIRED)
# Python needs no C++ types, which take most of the time.
list(FILTER AMENT_EXTENSIONS_rosidl_generate_idl_interfaces EXCLUDE REGEX "_cpp:")
file(GLOB interfaces RELATIVE ${CMAKE_SOURCE_DIR} action/* msg/*)
rosidl_generate_interfaces(${PACKAGE} ${interfaces} DEPENDENCIES geometry_msgs sensor_msgs trajectory_msgs)
ament_package()
