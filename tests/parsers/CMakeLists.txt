add_executable(kerncheck_fuzz_parsers harnesses.cpp)
target_link_libraries(kerncheck_fuzz_parsers PRIVATE kerncheck_targets ${LIBFUZZER})
string(REGEX MATCH fuzzer-no-link instrumented "${CMAKE_CXX_FLAGS_DEBUG}")
target_compile_definitions(kerncheck_fuzz_parsers PRIVATE KERNCHECK_INSTRUMENTED=$<BOOL:${instrumented}>)
