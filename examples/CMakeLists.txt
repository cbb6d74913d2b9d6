# The examples in C, each a program in build/examples.
foreach(example arrays reactor simulation sweep two_layer)
  add_executable(${example} ${example}.c)
  target_link_libraries(${example} PRIVATE minnow_static Threads::Threads m)
endforeach()
