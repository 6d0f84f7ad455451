# The C++ benchmark programs. Not part of ridable's own build.
cmake_minimum_required(VERSION 4.4)
project(peers LANGUAGES CXX)

set(CMAKE_BUILD_TYPE Release)
set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# Ceres requires its own version of Eigen, so it is found first, in a separate directory scope.
add_subdirectory(ceres)

find_package(Eigen3 3.4 REQUIRED NO_MODULE)
find_package(OpenMP REQUIRED)
find_package(Spectra 1.0 REQUIRED)

add_executable(spectra spectra.cpp)
target_compile_options(spectra PRIVATE -march=native)
target_link_libraries(spectra PRIVATE Spectra::Spectra Eigen3::Eigen OpenMP::OpenMP_CXX)

add_executable(sparse_pca_admm sparse_pca_admm.cpp)
target_compile_options(sparse_pca_admm PRIVATE -march=native)
target_link_libraries(sparse_pca_admm PRIVATE Eigen3::Eigen)

set(ridable_build ${PROJECT_SOURCE_DIR}/../../../build)
find_library(ridable_library ridable PATHS ${ridable_build}/lib NO_DEFAULT_PATH REQUIRED)
foreach(program rayleigh_ridable pose_ridable stencil)
  add_executable(${program} ${program}.cpp)
  target_compile_options(${program} PRIVATE -march=native)
  target_include_directories(${program} PRIVATE ${ridable_build}/include)
  target_link_libraries(${program} PRIVATE ${ridable_library} Eigen3::Eigen)
endforeach()

# Sums of terms are evaluated in the user's code, which is compiled like that of Ceres: without -march=native.
foreach(program bundle_adjustment_ridable pair_energy pose_graph_ridable pose_residuals_ridable)
  add_executable(${program} ${program}.cpp)
  target_include_directories(${program} PRIVATE ${ridable_build}/include)
  target_link_libraries(${program} PRIVATE ${ridable_library} Eigen3::Eigen)
endforeach()
target_link_libraries(pair_energy PRIVATE OpenMP::OpenMP_CXX)
