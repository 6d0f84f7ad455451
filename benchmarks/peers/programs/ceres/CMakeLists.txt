# The programs that use Ceres, which is installed with its dependencies in CERES_PREFIX.
enable_language(C)  # required by the CMake package of SuiteSparse
set(CMAKE_PREFIX_PATH ${CERES_PREFIX})
unset(Eigen3_DIR CACHE)
find_package(Ceres 2.2 REQUIRED)
unset(Eigen3_DIR CACHE)

# No -march=native: it changes Eigen's allocation alignment, which must match that of the packaged Ceres.
foreach(program bundle_adjustment_ceres pose_ceres pose_graph_ceres pose_residuals_ceres pose_tiny_solver
                rayleigh_ceres)
  add_executable(${program} ${program}.cpp)
  target_link_libraries(${program} PRIVATE Ceres::ceres gomp)
endforeach()
