cmake_minimum_required(VERSION 4.4)
project(tutorial LANGUAGES CXX)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

find_package(ridable REQUIRED)

add_executable(tutorial tutorial.cpp)
target_link_libraries(tutorial PRIVATE ridable::ridable)
