include(${CMAKE_CURRENT_LIST_DIR}/Toolchain.cmake)
if(ridable_NOT_FOUND_MESSAGE)
  return()
endif()

include(CMakeFindDependencyMacro)
find_dependency(Eigen3 NO_MODULE)

include(${CMAKE_CURRENT_LIST_DIR}/ridableTargets.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/Plugin.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/Autodiff.cmake)

foreach(ridable_component IN LISTS ridable_FIND_COMPONENTS)
  if(ridable_FIND_REQUIRED_${ridable_component} AND NOT ridable_component STREQUAL "autodiff")
    ridable_report_error("Unknown component '${ridable_component}'. The only component is 'autodiff'.")
  endif()
endforeach()
