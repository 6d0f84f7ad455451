cmake_minimum_required(VERSION 4.4)
project(pose_graph LANGUAGES CXX)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

find_package(ridable REQUIRED)

add_executable(pose_graph pose_graph.cpp)
target_link_libraries(pose_graph PRIVATE ridable::ridable)
