# The programs that scale.py times with.
add_executable(bench_read read.c)
target_link_libraries(bench_read PRIVATE minnow_static)
add_executable(bench_watch watch.c)
