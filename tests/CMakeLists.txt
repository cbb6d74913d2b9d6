# Each test_*.c is a cmocka program; each folder of test_*.py runs under unittest.
# A test that has nothing to run on exits with 77, and is reported as skipped.

find_path(CMOCKA_INCLUDE_DIR cmocka.h REQUIRED)
find_library(CMOCKA_LIBRARY cmocka REQUIRED)

file(GLOB programs CONFIGURE_DEPENDS test_*.c)
if(MINNOW_ENGINE_ONLY)
  set(programs test_conformance.c)
endif()
foreach(source ${programs})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_include_directories(${name} PRIVATE . ../src ${CMOCKA_INCLUDE_DIR})
  target_link_libraries(${name} PRIVATE minnow_static jansson ${CMOCKA_LIBRARY})
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77)
endforeach()
