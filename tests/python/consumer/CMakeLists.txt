cmake_minimum_required(VERSION 3.25)
project(consumer CXX)
enable_testing()
find_package(GTest REQUIRED)
find_package(kerncheck 0.1 REQUIRED)

add_executable(kernel_tests kernel_tests.cpp)
target_link_libraries(kernel_tests PRIVATE kerncheck::kerncheck GTest::gtest_main)
add_test(NAME kernel_tests COMMAND kernel_tests WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})

kerncheck_add_test(axpy axpy.toml --runs 500)
