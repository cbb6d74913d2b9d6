# The minnow tool.
find_package(PNG REQUIRED)
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(minnow_cli ${sources})
target_link_libraries(minnow_cli PRIVATE minnow_static jansson PNG::PNG Threads::Threads m)
set_target_properties(minnow_cli PROPERTIES
  OUTPUT_NAME minnow RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
