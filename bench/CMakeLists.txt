# The programs that scale.py and embed.py time with.
add_executable(bench_read read.c)
target_link_libraries(bench_read PRIVATE minnow_static)
add_executable(bench_watch watch.c)
add_executable(bench_predict predict.c onnx_runtime.c)
target_link_libraries(bench_predict PRIVATE minnow_static m ${CMAKE_DL_LIBS})
