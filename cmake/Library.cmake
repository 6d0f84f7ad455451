# Headers are in the source directories; symbolic links provide their installed include paths, <ridable/...>.
set(RIDABLE_INCLUDE_DIR ${PROJECT_BINARY_DIR}/include)
file(MAKE_DIRECTORY ${RIDABLE_INCLUDE_DIR}/ridable)
foreach(entry framework manifolds solvers terms problems builtins.hpp ridable.hpp)
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${entry} ${RIDABLE_INCLUDE_DIR}/ridable/${entry} SYMBOLIC)
endforeach()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}
     framework/*.cpp manifolds/*.cpp solvers/*.cpp terms/*.cpp problems/*.cpp)
list(APPEND sources builtins.cpp)
list(FILTER sources EXCLUDE REGEX "/blis_(environment|kernels)\\.cpp$")
if(NOT RIDABLE_BUILD_PROBLEMS)
  list(FILTER sources EXCLUDE REGEX "^(problems/|builtins)")
endif()
if(NOT RIDABLE_BUILD_STUDIES)
  list(FILTER sources EXCLUDE REGEX "^framework/(study|report|landscape)/|/trajectory_page\\.cpp$")
endif()

# Replaces the Highway kernels in the given directories by one generated source that includes them all, so that Highway's
# headers are parsed once for each instruction set. Every kernel redefines HWY_TARGET_INCLUDE, so that source restores it.
function(ridable_merge_kernels directory)
  list(JOIN ARGV "|" directories)
  set(includes "")
  foreach(source ${sources})
    file(STRINGS ${source} is_kernel REGEX "hwy/foreach_target\\.h")
    if(is_kernel AND source MATCHES "^(${directories})/")
      list(REMOVE_ITEM sources ${source})
      string(APPEND includes "#include <ridable/${source}>\n")
    endif()
  endforeach()
  set(name ridable_${directory}_kernels.cpp)
  set(definition "#undef HWY_TARGET_INCLUDE\n#define HWY_TARGET_INCLUDE <${name}>\n")
  file(CONFIGURE OUTPUT ${RIDABLE_INCLUDE_DIR}/${name}
       CONTENT "${definition}#include <hwy/foreach_target.h>\n${includes}${definition}")
  set(sources ${sources} ${RIDABLE_INCLUDE_DIR}/${name} PARENT_SCOPE)
endfunction()
if(RIDABLE_UNITY_BUILD)
  ridable_merge_kernels(framework terms)
  ridable_merge_kernels(problems)
endif()

# Always shared: a static link would merge Eigen's inline allocators with the user's, and those
# differ with -march.
add_library(ridable SHARED ${sources})
add_library(ridable::ridable ALIAS ridable)
ridable_configure_target(ridable)
ridable_precompile_headers(ridable $<$<STREQUAL:${CMAKE_SYSTEM_PROCESSOR},x86_64>:<immintrin.h$<ANGLE-R>>)
ridable_set_runpath(ridable $ORIGIN)
set_target_properties(ridable PROPERTIES
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
target_include_directories(ridable PUBLIC $<BUILD_INTERFACE:${RIDABLE_INCLUDE_DIR}>)
target_include_directories(ridable SYSTEM PRIVATE ${RIDABLE_CBLAS_INCLUDE} ${RIDABLE_UTF8PROC_INCLUDE})
target_link_libraries(ridable
  PUBLIC Eigen3::Eigen
  PRIVATE Spectra::Spectra fmt::fmt hwy::hwy TBB::tbb FastFloat::fast_float PNG::PNG ZLIB::ZLIB ${RIDABLE_UTF8PROC}
          ${RIDABLE_BLAS} ${CMAKE_DL_LIBS})
# Highway compiles each kernel for AVX-512, AVX2 and the baseline. The bits below HWY_NEON are all x86 and SVE targets,
# so the mask also disables those that a later Highway adds.
target_compile_definitions(ridable PRIVATE "HWY_DISABLED_TARGETS=((HWY_NEON-1)&~(HWY_AVX3|HWY_AVX2))")
target_compile_options(ridable PRIVATE $<$<CXX_COMPILER_ID:GNU>:-fcx-limited-range>)
target_link_options(ridable PRIVATE $<$<PLATFORM_ID:Linux>:LINKER:--exclude-libs,ALL,-Bsymbolic-functions>)
# The library is optimized even in a parent project that sets no build type.
target_compile_options(ridable PRIVATE $<$<CONFIG:>:-O3 -DNDEBUG>)

if(RIDABLE_BUILD_PROBLEMS)
  target_include_directories(ridable SYSTEM PRIVATE ${RIDABLE_POCKETFFT_INCLUDE})
endif()
if(RIDABLE_BUILD_STUDIES)
  target_include_directories(ridable SYSTEM PRIVATE ${RIDABLE_TOML_INCLUDE})
  target_link_libraries(ridable PRIVATE nlohmann_json::nlohmann_json simdjson::simdjson)
  include(${CMAKE_CURRENT_LIST_DIR}/Report.cmake)
  set_property(SOURCE problems/pose_graph/output_formats.cpp PROPERTY COMPILE_DEFINITIONS RIDABLE_HAS_REPORTS)
  # Only this source receives the build information, so a new version recompiles nothing else.
  string(REPLACE GNU GCC compiler "${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}")
  set_property(SOURCE framework/study/provenance.cpp PROPERTY COMPILE_DEFINITIONS RIDABLE_VERSION="${PROJECT_VERSION}"
               RIDABLE_COMPILER="${compiler}" RIDABLE_BUILD_TYPE="$<IF:$<CONFIG:>,None,$<CONFIG>>")
endif()

# Unity groups have similar compile times and share template instantiations. The first matching pattern applies.
# None matches the merged kernels, which Highway includes repeatedly.
ridable_enable_unity_build(ridable
  "^framework/io/" "^framework/linalg/" "^framework/(study|report|landscape)/" "^framework/autodiff/"
  "^terms/|lie_groups|levenberg_marquardt" "^(framework|manifolds|solvers)/"
  "^problems/(unit_diagonal|eigenvector|subspace|spd_mean|completion|common)/" "^problems/(pose_graph|rotation_sync)/"
  "^(problems/|builtins)")

# The linker can redirect only the calls of a static BLIS.
if(RIDABLE_BLAS MATCHES "\\.a$" AND CMAKE_SYSTEM_NAME STREQUAL Linux)
  target_sources(ridable PRIVATE framework/linalg/dense/blis_environment.cpp)
  target_link_options(ridable PRIVATE LINKER:--wrap=getenv)
  include(CheckCXXSymbolExists)
  check_cxx_symbol_exists(BLIS_CONFIG_ZEN3 ${RIDABLE_CBLAS_INCLUDE}/blis.h RIDABLE_BLIS_HAS_ZEN3)
  if(RIDABLE_BLIS_HAS_ZEN3)
    target_sources(ridable PRIVATE framework/linalg/dense/blis_kernels.cpp)
    target_link_options(ridable PRIVATE LINKER:--wrap=bli_cpuid_query_id)
  endif()
endif()
