#!/usr/bin/env bash
# Usage: components.sh PREFIX
# Checks that find_package reports an unsatisfiable request through ridable_FOUND, without a fatal error.
set -euo pipefail

work_directory=$(mktemp -d)
trap 'rm -rf "$work_directory"' EXIT

cat >"$work_directory/CMakeLists.txt" <<'END'
cmake_minimum_required(VERSION 4.4)
project(components CXX)

function(expect_result expected_found expected_message)
  find_package(ridable QUIET ${ARGN})
  if(NOT ridable_FOUND EQUAL expected_found OR NOT "${ridable_NOT_FOUND_MESSAGE}" MATCHES "${expected_message}"
     OR (ridable_FOUND AND NOT (ridable_autodiff_FOUND AND TARGET ridable::autodiff)))
    message(SEND_ERROR "'${ARGN}': ridable_FOUND is ${ridable_FOUND}, message is '${ridable_NOT_FOUND_MESSAGE}'")
  endif()
endfunction()

expect_result(0 "Unknown component 'solvers'" COMPONENTS solvers)
expect_result(1 "^$" COMPONENTS autodiff)
expect_result(1 "^$" OPTIONAL_COMPONENTS autodiff solvers)
expect_result(1 "^$")
set(CMAKE_CXX_COMPILER_VERSION 12)
expect_result(0 "requires GCC 16")
END
cmake -S "$work_directory" -B "$work_directory/build" -G Ninja -DCMAKE_PREFIX_PATH="$1"
