cmake_minimum_required(VERSION 3.25)
project(kerncheck VERSION 0.1.0 LANGUAGES CXX)

option(KERNCHECK_TESTS "Build the tests and benchmarks" ON)
option(KERNCHECK_PYTHON "Build the Python package's extension module" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

# The executor and the oracle depend on each operation rounding once, as written.
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -ffp-contract=off
                    -fno-math-errno -fno-semantic-interposition)

include(cmake/dependencies.cmake)

# With CMAKE_UNITY_BUILD, the sources of a folder are compiled as one, so that its headers are read
# and its templates made once. No two files of a folder may therefore give one name to two things.
function(kerncheck_unite target)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
  set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE GROUP)
endfunction()

# One library per folder, made of every source in it.
function(kerncheck_library folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_library(kerncheck_${folder} STATIC ${sources})
  target_include_directories(kerncheck_${folder} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(kerncheck_${folder} PUBLIC ${ARGN})
  kerncheck_unite(kerncheck_${folder})
endfunction()

kerncheck_library(core fmt::fmt nlohmann_json::nlohmann_json)
kerncheck_library(ptx kerncheck_core)
kerncheck_library(generators kerncheck_core)
kerncheck_library(oracle kerncheck_core PkgConfig::MPFR)
kerncheck_library(targets kerncheck_ptx PkgConfig::TOML PkgConfig::FFI ${CMAKE_DL_LIBS})
kerncheck_library(fuzz kerncheck_generators kerncheck_oracle kerncheck_targets rapidcheck
                  ${LIBFUZZER})
kerncheck_library(reports kerncheck_core)
kerncheck_library(runs kerncheck_fuzz kerncheck_reports)
# The Python module must link without the engines, whose libraries are not position-independent.
set_source_files_properties(fuzz/engines/libfuzzer_engine.cpp fuzz/engines/rapidcheck_engine.cpp
                            PROPERTIES UNITY_GROUP linked_engines)
target_compile_definitions(kerncheck_core PUBLIC KERNCHECK_VERSION="${PROJECT_VERSION}")

# Lane loops are written for the vectoriser, and read one register as several types.
target_compile_options(kerncheck_ptx PRIVATE -fno-trapping-math -fno-strict-aliasing
                       $<$<CONFIG:Release>:-O3>)

# Without this, GCC copies a register in halves of a vector, and the next load of it must wait.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  target_compile_options(kerncheck_ptx PRIVATE -mprefer-vector-width=256)
endif()

target_compile_options(kerncheck_oracle PRIVATE -fno-trapping-math -fopenmp-simd)

file(GLOB cli_sources CONFIGURE_DEPENDS cli/*.cpp)
add_executable(kerncheck ${cli_sources})
target_link_libraries(kerncheck PRIVATE kerncheck_runs CLI11::CLI11)
kerncheck_unite(kerncheck)

add_library(kerncheck_api SHARED api/kerncheck.cpp)
target_link_libraries(kerncheck_api PRIVATE kerncheck_fuzz kerncheck_reports)
target_link_options(kerncheck_api PRIVATE LINKER:--exclude-libs,ALL)
target_compile_features(kerncheck_api INTERFACE cxx_std_17)
set_target_properties(kerncheck_api PROPERTIES OUTPUT_NAME kerncheck EXPORT_NAME kerncheck SOVERSION 0
                      CXX_VISIBILITY_PRESET hidden LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

# A build finds its data where an installed copy would.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share/kerncheck)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/kernels ${PROJECT_BINARY_DIR}/share/kerncheck/kernels SYMBOLIC)

if(KERNCHECK_PYTHON)
  add_subdirectory(python)
endif()

add_subdirectory(runtime)
include(cmake/install.cmake)

if(KERNCHECK_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(bench)
endif()
