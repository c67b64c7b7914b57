include(${CMAKE_CURRENT_LIST_DIR}/kerncheck-targets.cmake)

# kerncheck_add_test(NAME TARGET_FILE [FLAG...]): a CTest test that fuzzes a target, and keeps its
# reports in kerncheck-out/NAME.
function(kerncheck_add_test name target)
  get_filename_component(target ${target} ABSOLUTE)
  add_test(NAME ${name} COMMAND kerncheck::command fuzz ${target} --out kerncheck-out/${name} ${ARGN})
endfunction()
