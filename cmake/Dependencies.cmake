# Eigen's package accepts only its own major version, so a requested version would exclude 3.4 or 5.
find_package(Eigen3 REQUIRED NO_MODULE)
if(Eigen3_VERSION VERSION_LESS 3.4)
  message(FATAL_ERROR "ridable requires Eigen 3.4 or later, but ${Eigen3_DIR} has ${Eigen3_VERSION}.")
endif()
find_package(Spectra REQUIRED)
find_package(fmt 9 REQUIRED)
find_package(hwy 1.0 REQUIRED)
find_package(TBB 2021 REQUIRED)
find_package(FastFloat REQUIRED)
find_package(PNG REQUIRED)
find_package(ZLIB REQUIRED)
find_library(RIDABLE_UTF8PROC utf8proc REQUIRED)
find_path(RIDABLE_UTF8PROC_INCLUDE utf8proc.h REQUIRED)

# ridable splits matrix products between threads itself, so it needs a serial, thread-safe
# BLAS. BLIS is one; Debian's serial OpenBLAS is not, and a threaded OpenBLAS has
# one thread count for the whole process. The static library's symbols are not exported.
find_library(RIDABLE_BLAS NAMES libblis.a blis PATH_SUFFIXES blis-serial REQUIRED)
find_path(RIDABLE_CBLAS_INCLUDE cblas.h PATH_SUFFIXES blis-serial blis REQUIRED)

# pocketfft, the FFT of NumPy and SciPy, is header-only. Debian 12 ships it within gemmi-dev.
find_path(RIDABLE_POCKETFFT_INCLUDE pocketfft_hdronly.h PATH_SUFFIXES gemmi/third_party)
find_file(RIDABLE_D3 d3.min.js PATHS /usr/share/nodejs/d3/dist NO_DEFAULT_PATH)

# Sets `option`, which enables an optional feature. It defaults to ON if the path in `variable` was found, and is
# forced to ON if the CLI, the Python package, the tests or the benchmarks are built.
function(ridable_add_feature option description variable package)
  if(RIDABLE_BUILD_CLI OR RIDABLE_BUILD_PYTHON OR RIDABLE_BUILD_TESTS OR RIDABLE_BUILD_BENCHMARKS)
    set(${option} ON)
  elseif(NOT DEFINED ${option} AND ${variable})
    set(${option} ON)
  endif()
  if(${option} AND NOT ${variable})
    message(FATAL_ERROR "ridable requires ${package} for ${description}. Install it, or set ${variable}.")
  elseif(NOT ${option})
    message(STATUS "ridable: building without ${description} (${option} requires ${package})")
  endif()
  return(PROPAGATE ${option})
endfunction()

ridable_add_feature(RIDABLE_BUILD_PROBLEMS "the built-in problems" RIDABLE_POCKETFFT_INCLUDE "pocketfft (gemmi-dev)")
ridable_add_feature(RIDABLE_BUILD_STUDIES "studies, reports and landscapes" RIDABLE_D3 "D3 (node-d3)")
if(RIDABLE_BUILD_STUDIES)
  find_package(nlohmann_json 3.11 REQUIRED)
  find_package(simdjson REQUIRED)
  find_path(RIDABLE_TOML_INCLUDE toml++/toml.h REQUIRED)
  find_file(RIDABLE_D3_LICENSE copyright PATHS /usr/share/doc/node-d3 NO_DEFAULT_PATH REQUIRED)
endif()
