cmake_minimum_required(VERSION 3.22)
project(ridable VERSION 0.1.0 LANGUAGES CXX
        DESCRIPTION "Optimization on Riemannian manifolds that escapes saddles")

option(RIDABLE_BUILD_CLI "Build the ridable command" ${PROJECT_IS_TOP_LEVEL})
option(RIDABLE_INSTALL "Install ridable with this project" ${PROJECT_IS_TOP_LEVEL})
option(RIDABLE_BUILD_TESTS "Build the tests" OFF)
option(RIDABLE_BUILD_BENCHMARKS "Build the benchmarks" OFF)
option(RIDABLE_WARNINGS_AS_ERRORS "Fail the build on a compiler warning" OFF)

include(cmake/Settings.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Library.cmake)
include(cmake/Plugin.cmake)

if(RIDABLE_BUILD_CLI)
  add_subdirectory(cli)
endif()

if(RIDABLE_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(RIDABLE_BUILD_BENCHMARKS AND EXISTS ${PROJECT_SOURCE_DIR}/benchmarks/CMakeLists.txt)
  add_subdirectory(benchmarks)
endif()
if(RIDABLE_INSTALL)
  include(cmake/Install.cmake)
endif()
