# The libFuzzer targets. Any build compiles them, and one by clang with sanitizers links them.

set(targets table idx npy layers model checkpoint onnx)
set(dictionaries table idx npy layers model model onnx)
set(short_runs 3000 2000 2000 10000 4000 1500 3000) # a second or two each

add_library(fuzz_support OBJECT input.c promises.c)
target_include_directories(fuzz_support PUBLIC ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(fuzz_support PUBLIC minnow_static jansson m)
if(NOT (MINNOW_SANITIZE AND CMAKE_C_COMPILER_ID STREQUAL Clang))
  list(TRANSFORM targets APPEND .c)
  target_sources(fuzz_support PRIVATE ${targets}) # for warnings and the linter
  set_target_properties(fuzz_support PROPERTIES EXCLUDE_FROM_ALL ON)
  return()
endif()

# Only what handles a file's contents counts its coverage, so that the backends keep their speed.
file(GLOB_RECURSE watched CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/*.c)
list(FILTER watched EXCLUDE REGEX "/src/(backend|check)/")
set_source_files_properties(${watched} TARGET_DIRECTORY minnow_objects
                            PROPERTIES COMPILE_OPTIONS -fsanitize=fuzzer-no-link)

add_test(NAME fuzz_seeds COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/seeds.py seeds)
set_tests_properties(fuzz_seeds PROPERTIES FIXTURES_SETUP seeds
                     ENVIRONMENT MINNOW=$<TARGET_FILE:minnow_cli>)
add_custom_target(fuzzers DEPENDS minnow_cli)
foreach(target dictionary runs IN ZIP_LISTS targets dictionaries short_runs)
  add_executable(fuzz_${target} ${target}.c)
  target_link_libraries(fuzz_${target} PRIVATE fuzz_support -fsanitize=fuzzer)
  add_dependencies(fuzzers fuzz_${target})
  configure_file(${dictionary}.dict ${target}.dict COPYONLY)
  # Values that are compared include addresses, which would make each run another.
  add_test(NAME fuzz_${target} COMMAND fuzz_${target} -seed=1 -runs=${runs} -use_cmp=0 -reload=0
           -dict=${target}.dict seeds/${target})
  set_tests_properties(fuzz_${target} PROPERTIES FIXTURES_REQUIRED seeds)
endforeach()
