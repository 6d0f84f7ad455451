# Rejects a toolchain that cannot compile ridable. The build and the installed package both include this.

# Fails the build with the concatenated arguments. Within find_package(ridable), which may be optional, it
# marks the package as not found instead, and returns from the current file.
macro(ridable_report_error)
  if(CMAKE_FIND_PACKAGE_NAME STREQUAL "ridable")
    set(ridable_FOUND FALSE)
    string(CONCAT ridable_NOT_FOUND_MESSAGE ${ARGV})
    return()
  endif()
  message(FATAL_ERROR ${ARGV})
endmacro()

if(CMAKE_VERSION VERSION_LESS 4.4)
  ridable_report_error("ridable requires CMake 4.4 or later, but this is CMake ${CMAKE_VERSION}.")
endif()

if(NOT (CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 16) AND
   NOT (CMAKE_CXX_COMPILER_ID STREQUAL "Clang" AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 22))
  ridable_report_error("ridable requires GCC 16 or Clang 22, or later, but ${CMAKE_CXX_COMPILER} is "
                       "${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}. "
                       "Set CXX to a newer compiler, and configure in an empty build directory.")
endif()

# Clang uses the standard library of the system's GCC, which may be much older than Clang.
if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang" AND NOT RIDABLE_HAS_CXX23_LIBRARY)
  try_compile(RIDABLE_HAS_CXX23_LIBRARY
              SOURCE_FROM_CONTENT check.cpp "#include <version>\nint main() { return __cpp_lib_containers_ranges; }"
              CXX_STANDARD 23 CMAKE_FLAGS -DCMAKE_CXX_SCAN_FOR_MODULES=OFF)
  if(NOT RIDABLE_HAS_CXX23_LIBRARY)
    ridable_report_error("ridable requires a C++23 standard library, but ${CMAKE_CXX_COMPILER} uses an older one. "
                         "Add --gcc-install-dir=<directory of GCC 16> to CMAKE_CXX_FLAGS.")
  endif()
endif()
