# The minnow tool.
find_package(PNG REQUIRED)
file(GLOB sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "/main\\.c$")
add_library(minnow_tool STATIC ${sources}) # all but main, which minnow-mpi has one of too
target_link_libraries(minnow_tool PUBLIC minnow_static jansson PNG::PNG Threads::Threads m)
add_executable(minnow_cli main.c)
target_link_libraries(minnow_cli PRIVATE minnow_tool)
set_target_properties(minnow_cli PROPERTIES
  OUTPUT_NAME minnow RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
