# The libraries that kerncheck is built on. One message names all that are missing.

find_package(fmt QUIET)
find_package(nlohmann_json QUIET)
find_package(rapidcheck QUIET)
find_package(CLI11 QUIET)
find_package(PkgConfig QUIET)
if(PkgConfig_FOUND)
  pkg_check_modules(MPFR QUIET IMPORTED_TARGET mpfr)
  pkg_check_modules(FFI QUIET IMPORTED_TARGET libffi)
  pkg_check_modules(TOML QUIET IMPORTED_TARGET tomlplusplus)
endif()
find_library(LIBFUZZER clang_rt.fuzzer_no_main-${CMAKE_SYSTEM_PROCESSOR}
             HINTS /usr/lib/llvm-19/lib/clang/19/lib/linux)

set(signs fmt_FOUND nlohmann_json_FOUND rapidcheck_FOUND CLI11_FOUND PkgConfig_FOUND MPFR_FOUND
          FFI_FOUND TOML_FOUND LIBFUZZER)
set(packages libfmt-dev nlohmann-json3-dev librapidcheck-dev libcli11-dev pkg-config libmpfr-dev
             libffi-dev libtomlplusplus-dev libclang-rt-19-dev)
set(missing "")
foreach(sign package IN ZIP_LISTS signs packages)
  if(NOT ${sign})
    string(APPEND missing " ${package}")
  endif()
endforeach()
if(missing)
  message(FATAL_ERROR "Libraries are missing. On Debian 12:\n  apt-get install${missing}")
endif()
