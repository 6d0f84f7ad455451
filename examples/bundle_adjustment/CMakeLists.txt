cmake_minimum_required(VERSION 4.4)
project(bundle_adjustment LANGUAGES CXX)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

find_package(ridable REQUIRED)

add_executable(bundle_adjustment bundle_adjustment.cpp)
target_link_libraries(bundle_adjustment PRIVATE ridable::ridable)
