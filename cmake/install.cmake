# Both installs have bin/, lib/ and share/ side by side, since the command finds the rest from its
# own place. A wheel has them inside its Python package.

install(DIRECTORY kernels corpus DESTINATION share/kerncheck PATTERN __pycache__ EXCLUDE
        PATTERN findings EXCLUDE PATTERN packages EXCLUDE)
install(FILES targets/cuda/standalone/harness.cuh DESTINATION share/kerncheck/targets/cuda/standalone)

if(NOT SKBUILD)
  include(CMakePackageConfigHelpers)
  set_target_properties(kerncheck PROPERTIES EXPORT_NAME command)
  install(TARGETS kerncheck kerncheck_api EXPORT kerncheck-targets RUNTIME DESTINATION bin
          LIBRARY DESTINATION lib INCLUDES DESTINATION include)
  install(FILES api/kerncheck.hpp DESTINATION include/kerncheck)
  install(DIRECTORY python/kerncheck python/kerncheck_guest DESTINATION share/kerncheck/python
          FILES_MATCHING PATTERN *.py PATTERN __pycache__ EXCLUDE)
  install(EXPORT kerncheck-targets NAMESPACE kerncheck:: DESTINATION lib/cmake/kerncheck)
  write_basic_package_version_file(kerncheck-config-version.cmake COMPATIBILITY AnyNewerVersion)
  install(FILES cmake/kerncheck-config.cmake ${PROJECT_BINARY_DIR}/kerncheck-config-version.cmake
          DESTINATION lib/cmake/kerncheck)
  return()
endif()

# Unlike a RUNPATH, an RPATH also serves the libraries' own needs, as MPFR's of GMP.
set_target_properties(kerncheck PROPERTIES INSTALL_RPATH $ORIGIN/../lib)
set_target_properties(_core PROPERTIES INSTALL_RPATH $ORIGIN/lib)
set_property(TARGET kerncheck _core APPEND PROPERTY LINK_OPTIONS LINKER:--disable-new-dtags)
install(TARGETS kerncheck _core RUNTIME_DEPENDENCY_SET carried RUNTIME DESTINATION bin
        LIBRARY DESTINATION .)
install(RUNTIME_DEPENDENCY_SET carried DESTINATION lib
        PRE_EXCLUDE_REGEXES ^ld-linux "^lib(c|m|dl|rt|pthread|gcc_s|stdc..)[.]so")

# The licences of all that is carried or linked in, where Debian keeps them.
foreach(package IN LISTS packages ITEMS libgmp-dev libzstd-dev liblz4-dev)
  install(FILES /usr/share/doc/${package}/copyright DESTINATION share/licences RENAME ${package} OPTIONAL)
endforeach()
