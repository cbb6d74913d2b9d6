# The programs that the benchmarks time with.
add_executable(bench_read read.c)
target_link_libraries(bench_read PRIVATE minnow_static)
add_executable(bench_peak_memory peak_memory.c)
add_executable(bench_predict predict.c onnx_runtime.c)
target_link_libraries(bench_predict PRIVATE minnow_static m ${CMAKE_DL_LIBS})

# A peer of run.py's, which goes without it where there is no FANN.
find_path(FANN_INCLUDE_DIR floatfann.h)
find_library(FANN_LIBRARY floatfann)
if(FANN_INCLUDE_DIR AND FANN_LIBRARY)
  add_library(bench_fann MODULE fann.c)
  set_target_properties(bench_fann PROPERTIES C_VISIBILITY_PRESET default)
  target_include_directories(bench_fann SYSTEM PRIVATE ${FANN_INCLUDE_DIR})
  target_link_libraries(bench_fann PRIVATE ${FANN_LIBRARY} m)
endif()
