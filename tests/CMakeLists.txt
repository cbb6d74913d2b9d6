# Each test_*.c is a cmocka program; each test_*.py runs under unittest.
# A test that has nothing to run on exits with 77, and is reported as skipped.

import_library(cmocka cmocka.h)

# These try the device that MINNOW_TEST_DEVICE names. On a GPU most of their time goes into
# compiling kernels, one after another, so each is run as so many parts, side by side.
set(test_conformance_parts 10)
set(test_populations_parts 4)
set(test_accuracy_parts 4)
set(test_bfloat16_parts 4)
set(test_planes_parts 6)

function(add_parts name count)
  if(CMAKE_CROSSCOMPILING) # an emulator would translate the code again for each
    set(count 1)
  endif()
  foreach(part RANGE 1 ${count})
    add_test(NAME ${name}_${part} COMMAND ${name})
    set_tests_properties(${name}_${part} PROPERTIES SKIP_RETURN_CODE 77 LABELS gpu COST 90
                         ENVIRONMENT "MINNOW_TEST_PART=${part};MINNOW_TEST_PARTS=${count}")
  endforeach()
endfunction()

file(GLOB programs CONFIGURE_DEPENDS test_*.c)
if(MINNOW_ENGINE_ONLY)
  set(programs test_conformance.c test_populations.c)
endif()
foreach(source ${programs})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_include_directories(${name} PRIVATE . ../src)
  target_link_libraries(${name} PRIVATE minnow_static jansson cmocka m)
  if(${name}_parts)
    add_parts(${name} ${${name}_parts})
  else()
    add_test(NAME ${name} COMMAND ${name})
    set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77)
  endif()
endforeach()

# Compiling all the CUDA kernels takes over a minute, so it needs MINNOW_TEST_LONG, as in .ci/run.
# The sanitizers see each kernel's source being made but not NVRTC, so they compile only the first.
if(MINNOW_SANITIZE)
  set_tests_properties(test_kernels PROPERTIES ENVIRONMENT MINNOW_TEST_EVERY=1000)
elseif(NOT DEFINED ENV{MINNOW_TEST_LONG} AND NOT MINNOW_ENGINE_ONLY)
  set_tests_properties(test_kernels PROPERTIES ENVIRONMENT MINNOW_TEST_EVERY=3)
endif()

# The other backends, on whatever stands in for a GPU. PoCL takes seconds to compile each net.
function(add_backend_test name environment)
  add_test(NAME test_${name} COMMAND ${ARGN})
  set_tests_properties(test_${name} PROPERTIES SKIP_RETURN_CODE 77 ENVIRONMENT "${environment}"
                       FAIL_REGULAR_EXPRESSION "Entity: |Oclgrind - |OCLGRIND FATAL" COST 100)
endfunction()
if(MINNOW_SANITIZE) # which sees only the host's side
  add_backend_test(conformance_opencl "" test_conformance opencl brief)
  add_backend_test(populations_opencl MINNOW_TEST_EVERY=6 test_populations opencl)
elseif(NOT MINNOW_ENGINE_ONLY)
  add_backend_test(conformance_opencl MINNOW_TEST_EVERY=19 test_conformance opencl)
  add_backend_test(populations_opencl MINNOW_TEST_EVERY=2 test_populations opencl)
  add_backend_test(conformance_openacc "ACC_DEVICE_TYPE=host;MINNOW_TEST_EVERY=3"
                   test_conformance openacc)
  add_backend_test(populations_openacc ACC_DEVICE_TYPE=host test_populations openacc)
  add_backend_test(conformance_oclgrind "" sh -c
    "command -v oclgrind || exit 77\nexec oclgrind --data-races --check-api \"$0\" opencl brief"
    $<TARGET_FILE:test_conformance>)
endif()

# From the top down, as in docs/architecture.md: no folder includes a file of one above it.
add_test(NAME test_includes WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}/src COMMAND sh -c [[
  above=cli
  for folder in import export bench sweep check train predict runner prepare backend graph data model \
                math base; do
    grep -rnE "include \"($above)/" $folder
    [ $? = 1 ] || exit 1
    above="$above|$folder"
  done]])
# Only the runner calls a backend's functions on a population or a dataset.
add_test(NAME test_one_runner WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}/src COMMAND sh -c [[
  grep -rnE 'backend->(create|destroy|[gs]et_|keep|run|evaluate|predict|derive|upload|discard|average)' \
    import export bench sweep check train predict prepare
  [ $? = 1 ] ]])

if(MINNOW_SANITIZE)
  add_compile_definitions(MINNOW_SANITIZED)
endif()

if(NOT MINNOW_ENGINE_ONLY)
  target_link_options(test_threads PRIVATE -Wl,--wrap=pthread_create)
  set_tests_properties(test_threads PROPERTIES LABELS "gpu;not-openacc")

  # mock/libcuda.so.1, which is NVML too. An RPATH puts it before any driver on LD_LIBRARY_PATH.
  add_library(mock_nvidia SHARED mock/nvidia.c)
  set_target_properties(mock_nvidia PROPERTIES OUTPUT_NAME cuda SOVERSION 1
                        LIBRARY_OUTPUT_DIRECTORY mock)
  add_custom_command(TARGET mock_nvidia POST_BUILD
    COMMAND ${CMAKE_COMMAND} -E create_symlink libcuda.so.1 mock/libnvidia-ml.so.1)
  target_link_libraries(test_auto PRIVATE mock_nvidia)
  target_link_options(test_auto PRIVATE -Wl,--disable-new-dtags)

  find_package(Python3 REQUIRED COMPONENTS Interpreter)
  file(GLOB modules CONFIGURE_DEPENDS */test_*.py)
  set(programs MINNOW=$<TARGET_FILE:minnow_cli> MINNOW_EXAMPLES=${PROJECT_BINARY_DIR}/examples)
  foreach(module ${modules})
    get_filename_component(name ${module} NAME_WE)
    get_filename_component(folder ${module} DIRECTORY)
    set(unit ${name})
    if(TARGET ${name}) # a C test has that name already
      string(APPEND name _cli)
    endif()
    # Two folders need packages, and have a target each in the Makefile that installs those.
    get_filename_component(label ${folder} NAME)
    set(python ${Python3_EXECUTABLE})
    if(label MATCHES "installed|pytorch")
      set(python ${PROJECT_BINARY_DIR}/for-${label}/bin/python)
    endif()
    add_test(NAME ${name} COMMAND ${python} -B -m unittest -v ${unit} WORKING_DIRECTORY ${folder})
    # A module that had to skip anything says so, rather than pass in silence.
    set_tests_properties(${name} PROPERTIES ENVIRONMENT "${programs}" LABELS ${label}
                         SKIP_REGULAR_EXPRESSION "\nOK \\(skipped=")
  endforeach()
  set_tests_properties(test_answers test_bench test_check_blocks test_filters test_profile
                       test_check test_check_cli test_commands test_curves
                       test_augment test_muon test_image_defaults test_encoding test_search
                       test_ensemble test_ensembles test_exercises test_faults test_gates
                       test_images test_precision test_pytorch test_resume test_sweep_cli test_sweep_hints
                       test_sweep_reports test_tasks test_intervals PROPERTIES LABELS gpu)
  # These take up to millions of tiny steps, and OpenACC waits 40 us for each operation of each.
  set_property(TEST test_check_blocks test_check_cli test_gates test_images test_resume test_sweep_cli
               test_sweep_reports test_intervals test_encoding test_search APPEND PROPERTY LABELS not-openacc)
  # They send signals to a running child, or fill every core, and so want two cores to themselves.
  # They start first, since two seldom come free together.
  set_tests_properties(test_commands test_curves test_faults test_mpi test_resume
                       test_sweep_cli PROPERTIES PROCESSORS 2 COST 110)
  # Long ones start early, so that no core waits for them at the end.
  set_tests_properties(test_allocation test_combinations test_defaults test_devices
                       test_docs test_export test_int8 test_kernels test_limits PROPERTIES COST 100)
  set_tests_properties(test_exercises PROPERTIES COST 105)
  # On a GPU these are the longest of the rest.
  set_tests_properties(test_check_cli test_sweep_hints test_sweep_reports test_tasks
                       PROPERTIES COST 95)
  add_subdirectory(fuzz)
endif()
