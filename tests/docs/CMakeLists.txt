# The manual's fenced blocks are tests:
#
#   ```cpp            a complete program, which must build and exit with code 0
#   ```cpp fragment   must appear in a source file under examples/, ignoring indentation
#   ```sh             its ridable commands run in document order and must exit with code 0

# A program that does not compile fails a test, but not the project's own build.
add_custom_target(ridable_doc_programs)
add_test(NAME Docs.Build
         COMMAND ${CMAKE_COMMAND} --build ${PROJECT_BINARY_DIR} --target ridable_doc_programs)
set_tests_properties(Docs.Build PROPERTIES FIXTURES_SETUP doc_programs)

# Writes each block of `page` that opens with ```<fence> to a file, and lists the files in `blocks`.
function(extract_blocks page fence extension)
  file(READ ${PROJECT_SOURCE_DIR}/${page} remaining_text)
  string(MAKE_C_IDENTIFIER ${page} stem)
  set(blocks "")
  set(block_count 0)
  while(remaining_text MATCHES "```${fence}\n(.*)")
    string(FIND "${CMAKE_MATCH_1}" "```" end)
    string(SUBSTRING "${CMAKE_MATCH_1}" 0 ${end} block)
    string(SUBSTRING "${CMAKE_MATCH_1}" ${end} -1 remaining_text)
    math(EXPR block_count "${block_count} + 1")
    set(file ${CMAKE_CURRENT_BINARY_DIR}/${stem}_${block_count}.${extension})
    # An unchanged block keeps its modification time, and is not built again.
    file(CONFIGURE OUTPUT ${file} CONTENT "@block@" @ONLY)
    list(APPEND blocks ${file})
  endwhile()
  return(PROPAGATE blocks)
endfunction()

function(add_doc_program program source optimization_flag)
  add_executable(${program} EXCLUDE_FROM_ALL ${source})
  ridable_configure_target(${program})
  set_target_properties(${program} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  target_compile_options(${program} PRIVATE ${optimization_flag})
  target_link_libraries(${program} PRIVATE ridable::ridable)
  add_dependencies(ridable_doc_programs ${program})
endfunction()

function(add_program_test source)
  cmake_path(GET source STEM program)
  add_doc_program(${program} ${source} -O0)
  add_test(NAME Docs.Program/${program} COMMAND ${program})
  set_tests_properties(Docs.Program/${program} PROPERTIES FIXTURES_REQUIRED doc_programs)
endfunction()

# Adds a test that passes all ```<fence> blocks of `page` to `script`, a file in this directory.
function(add_script_test page fence script name)
  extract_blocks(${page} "${fence}" ${name})
  if(blocks)
    add_test(NAME Docs.${name}/${page} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/${script}
                                               ${PROJECT_SOURCE_DIR}/examples ${ARGN} ${blocks})
  endif()
endfunction()

file(GLOB readme CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/README.md)
file(GLOB_RECURSE pages CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}
     ${PROJECT_SOURCE_DIR}/docs/*.md)
foreach(page ${readme} ${pages})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${page})
  extract_blocks(${page} cpp cpp)
  foreach(source ${blocks})
    add_program_test(${source})
  endforeach()
  add_script_test(${page} "cpp fragment" fragments.sh Fragments)
  if(TARGET ridable_cli)
    add_script_test(${page} sh commands.sh Commands $<TARGET_FILE_DIR:ridable_cli>)
  endif()
endforeach()
add_program_test(${PROJECT_SOURCE_DIR}/examples/tutorial/tutorial.cpp)

if(TARGET ridable_python)
  add_doc_program(pose_graph ${PROJECT_SOURCE_DIR}/examples/pose_graph/pose_graph.cpp -O0)
  # Its residual is evaluated millions of times on the public scene.
  add_doc_program(bundle_adjustment ${PROJECT_SOURCE_DIR}/examples/bundle_adjustment/bundle_adjustment.cpp -O1)
  add_test(NAME Docs.LeastSquaresExamples COMMAND ${Python_EXECUTABLE} -m pytest -q -p no:cacheprovider
                                                  ${CMAKE_CURRENT_SOURCE_DIR}/test_least_squares_examples.py)
  set_tests_properties(Docs.LeastSquaresExamples PROPERTIES FIXTURES_REQUIRED doc_programs
                       ENVIRONMENT EXAMPLES_DIRECTORY=${CMAKE_CURRENT_BINARY_DIR})
endif()
