# The minnow tool.
add_executable(minnow_cli
  arguments.c check.c devices.c eval.c help.c job.c main.c number.c predict.c progress.c report.c
  rows.c show.c signals.c train.c)
target_link_libraries(minnow_cli PRIVATE minnow_static jansson m)
set_target_properties(minnow_cli PROPERTIES
  OUTPUT_NAME minnow RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
