find_package(GTest REQUIRED)
include(GoogleTest)

# A stand-in for the CUDA driver, compiled against the toolkit's own cuda.h.
find_program(NVCC nvcc REQUIRED)
file(REAL_PATH ${NVCC} nvcc_path)
cmake_path(GET nvcc_path PARENT_PATH nvcc_folder)
find_path(CUDA_HEADERS cuda.h HINTS ${nvcc_folder}/../include REQUIRED)
add_library(fake_cuda SHARED support/fake_cuda.cpp support/fake_runtime.cpp)
target_include_directories(fake_cuda SYSTEM PRIVATE ${CUDA_HEADERS})
target_link_libraries(fake_cuda PRIVATE kerncheck_ptx)
set_target_properties(fake_cuda PROPERTIES OUTPUT_NAME cuda SOVERSION 1
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/fake_cuda)

add_subdirectory(parsers)

# kerncheck_tests_in(NAME LABEL FOLDER...)
function(kerncheck_tests_in name label)
  list(TRANSFORM ARGN APPEND /*_test.cpp)
  file(GLOB sources CONFIGURE_DEPENDS ${ARGN})
  add_executable(${name} ${sources})
  target_link_libraries(${name} PRIVATE kerncheck_test_support GTest::gmock GTest::gtest_main)
  kerncheck_unite(${name})
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES PROPERTIES LABELS ${label})
endfunction()

add_library(kerncheck_test_support STATIC support/domains.cpp support/ptx.cpp)
target_link_libraries(kerncheck_test_support PUBLIC kerncheck_generators kerncheck_oracle kerncheck_ptx
                                                    rapidcheck)
# Tests are many and run briefly, so their compile time matters more than their speed.
target_compile_options(kerncheck_test_support PUBLIC -O0)
target_compile_definitions(kerncheck_test_support PUBLIC SOURCE_DIR="${PROJECT_SOURCE_DIR}"
                                                         BUILD_DIR="${PROJECT_BINARY_DIR}")

kerncheck_tests_in(kerncheck_unit_tests unit core generators oracle ptx)
kerncheck_tests_in(kerncheck_tests whole cli fuzz targets)
target_sources(kerncheck_tests PRIVATE support/cli.cpp)
target_link_libraries(kerncheck_tests PRIVATE kerncheck_fuzz kerncheck_reports)
add_dependencies(kerncheck_tests kerncheck fake_cuda)

# One test for each Python file. Those that only run the command need no bindings, and so run under
# the sanitizers too.
file(GLOB python_tests CONFIGURE_DEPENDS python/*_test.py)
if(NOT KERNCHECK_PYTHON)
  list(FILTER python_tests INCLUDE REGEX "/(native_target|judge|sweep|verify)_test")
endif()
foreach(file IN LISTS python_tests)
  cmake_path(GET file STEM name)
  add_test(NAME Python.${name} COMMAND ${Python_EXECUTABLE} -m pytest -q -rs -p no:cacheprovider
                                       -m "not nightly" ${file}
           WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(Python.${name} PROPERTIES COST 100
                       ENVIRONMENT "KERNCHECK_BINARY=$<TARGET_FILE:kerncheck>;OMP_NUM_THREADS=1")
endforeach()
