cmake_minimum_required(VERSION 4.4)
project(principal_axis LANGUAGES CXX)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

find_package(ridable REQUIRED)
set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI REQUIRED COMPONENTS CXX)

add_executable(principal_axis principal_axis.cpp)
target_link_libraries(principal_axis PRIVATE ridable::ridable MPI::MPI_CXX)
