file(GLOB files CONFIGURE_DEPENDS test_*.py)
foreach(file ${files})
  cmake_path(GET file STEM name)
  add_test(NAME Python.${name} COMMAND ${Python_EXECUTABLE} -m pytest -q -p no:cacheprovider ${file})
  set_tests_properties(Python.${name} PROPERTIES COST 50 ENVIRONMENT
    "PYTHONPATH=${PROJECT_BINARY_DIR}/python;RIDABLE_PLUGIN=$<TARGET_FILE:ridable_example>")
endforeach()
