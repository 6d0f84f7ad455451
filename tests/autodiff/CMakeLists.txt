# A separate, unoptimized program: its costs instantiate many of Eigen's templates.
add_executable(ridable_autodiff_tests autodiff_test.cpp decomposition_test.cpp expression_test.cpp)
ridable_configure_target(ridable_autodiff_tests)
ridable_enable_unity_build(ridable_autodiff_tests .)
target_link_libraries(ridable_autodiff_tests PRIVATE ridable::autodiff GTest::gmock_main)
target_compile_options(ridable_autodiff_tests PRIVATE -O0 -UNDEBUG)
gtest_discover_tests(ridable_autodiff_tests DISCOVERY_MODE PRE_TEST)

add_test(NAME Autodiff.RejectsCostsAtCompileTime
         COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/rejected_costs.sh ${CMAKE_CXX_COMPILER} -I${RIDABLE_INCLUDE_DIR}
                 -I$<TARGET_PROPERTY:Eigen3::Eigen,INTERFACE_INCLUDE_DIRECTORIES>)
