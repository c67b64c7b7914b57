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

# Each test has one label. `scripts/test --quick` runs the first two kinds, which together reach every
# folder and need none of the large frameworks.
#   unit   calls the libraries directly
#   quick  runs the command or the Python package, in a few seconds
#   slow   the rest

# kerncheck_tests_in(NAME FOLDER...): a program made of the tests in these folders.
function(kerncheck_tests_in name)
  list(TRANSFORM ARGN APPEND /*_test.cpp)
  file(GLOB sources CONFIGURE_DEPENDS ${ARGN})
  add_executable(${name} ${sources})
  target_link_libraries(${name} PRIVATE kerncheck_test_support GTest::gmock GTest::gtest_main)
  kerncheck_unite(${name})
endfunction()

# kerncheck_label(NAME LABEL FILTER): gives ctest the program's tests that match a GoogleTest filter.
function(kerncheck_label name label filter)
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES TEST_FILTER ${filter}
                       PROPERTIES LABELS ${label})
endfunction()

add_library(kerncheck_test_support STATIC support/domains.cpp support/ptx.cpp)
target_link_libraries(kerncheck_test_support PUBLIC kerncheck_generators kerncheck_oracle kerncheck_ptx
                                                    rapidcheck)
# Tests are many and run briefly, so their compile time matters more than their speed.
target_compile_options(kerncheck_test_support PUBLIC -O0)
target_compile_definitions(kerncheck_test_support PUBLIC SOURCE_DIR="${PROJECT_SOURCE_DIR}"
                                                         BUILD_DIR="${PROJECT_BINARY_DIR}")

kerncheck_tests_in(kerncheck_unit_tests core generators oracle ptx)
kerncheck_label(kerncheck_unit_tests unit *)

# The same tests of cores as above, alone, so that ThreadSanitizer needs only the executor built.
add_executable(kerncheck_cores_tests EXCLUDE_FROM_ALL ptx/cores_test.cpp)
target_link_libraries(kerncheck_cores_tests PRIVATE kerncheck_ptx GTest::gtest_main)

kerncheck_tests_in(kerncheck_report_tests runs reports)
target_link_libraries(kerncheck_report_tests PRIVATE kerncheck_runs)
kerncheck_label(kerncheck_report_tests unit *)

kerncheck_tests_in(kerncheck_tests cli fuzz targets)
target_sources(kerncheck_tests PRIVATE support/cli.cpp)
target_link_libraries(kerncheck_tests PRIVATE kerncheck_fuzz kerncheck_reports)
add_dependencies(kerncheck_tests kerncheck fake_cuda)
string(JOIN : quick_tests
       Search.* Shrink.* FakeGpu.IsTakenByAuto* Cli.ListsAndDiagnoses Cli.RapidCheck*
       OwnKernel.AMistake* OwnKernel.NothingUnchecked* OwnKernel.Reduce* OwnKernel.TwoCauses*
       *SeededFault*/add_bias *SeededFault*/half_partials *SeededFault*/offset_overflow
       *SeededFault*/stale_partials *PipelineFault*/refills_slot_in_use
       *CorrectKernel*/block_quantizer *CorrectKernel*/mma_matmul *CorrectKernel*/softmax)
kerncheck_label(kerncheck_tests quick ${quick_tests})
kerncheck_label(kerncheck_tests slow -${quick_tests})

# One test for each Python file. Those that only run the command need no bindings, and so run under
# the sanitizers too.
file(GLOB python_tests CONFIGURE_DEPENDS python/*_test.py)
list(FILTER python_tests EXCLUDE REGEX "/(real_blocks|real_models|run_bundled)_test") # All of their tests are nightly.
if(NOT KERNCHECK_PYTHON)
  list(FILTER python_tests INCLUDE REGEX "/(native_target|judge|saved_files|sweep|verify)_test")
endif()

# kerncheck_pytest(NAME LABEL FILE [PYTEST_ARGUMENT...])
function(kerncheck_pytest name label file)
  add_test(NAME Python.${name} COMMAND ${Python_EXECUTABLE} -m pytest -q -rs -p no:cacheprovider
                                       -m "not nightly" ${file} ${ARGN}
           WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(Python.${name} PROPERTIES COST 100 LABELS ${label}
                       ENVIRONMENT "KERNCHECK_BINARY=$<TARGET_FILE:kerncheck>;OMP_NUM_THREADS=1")
endfunction()

# These files are quick as a whole. Of the files below them, pytest's -k picks a quick part.
set(quick_files baseline_test compare_release_test install_test judge_test
                saved_files_test sweep_test users_files_test)
set(quick_part_of_emit_test "until_the_kernel_is_mended")
set(quick_part_of_init_test "cuda_drafts")
set(quick_part_of_long_runs_test "jobs_find or corpus_persists")
set(quick_part_of_native_target_test "verdicts")
set(quick_part_of_verify_test "three_questions or saved_suite")
set(quick_part_of_zoo_test "softmax")

foreach(file IN LISTS python_tests)
  cmake_path(GET file STEM name)
  if(name IN_LIST quick_files)
    kerncheck_pytest(${name} quick ${file})
  elseif(DEFINED quick_part_of_${name})
    kerncheck_pytest(${name}.quick quick ${file} -k "${quick_part_of_${name}}")
    kerncheck_pytest(${name} slow ${file} -k "not (${quick_part_of_${name}})")
  else()
    kerncheck_pytest(${name} slow ${file})
  endif()
endforeach()
