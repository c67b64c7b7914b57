find_package(benchmark REQUIRED)

add_executable(kerncheck_bench stages_bench.cpp loops_bench.cpp)
target_link_libraries(kerncheck_bench PRIVATE kerncheck_fuzz benchmark::benchmark)

add_executable(kerncheck_remove_waits remove_waits.cpp)
target_link_libraries(kerncheck_remove_waits PRIVATE kerncheck_ptx)
