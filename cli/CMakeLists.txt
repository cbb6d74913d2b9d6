# The minnow tool, which knows the library by its public header alone.
# tests/cli/test_layout.py has the order in which its folders depend on each other.
find_package(PNG REQUIRED)
file(GLOB sources CONFIGURE_DEPENDS */*.c */*/*.c)
list(FILTER sources EXCLUDE REGEX "/(manual|mpi)/[^/]*$")
add_library(minnow_tool STATIC ${sources}) # all but main, which minnow-mpi has one of too
target_include_directories(minnow_tool PUBLIC .)
target_link_libraries(minnow_tool PUBLIC minnow_static jansson PNG::PNG Threads::Threads m)
add_executable(minnow_cli main.c)
target_link_libraries(minnow_cli PRIVATE minnow_tool)
set_target_properties(minnow_cli PROPERTIES
  OUTPUT_NAME minnow RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# The man page and the completions, from the tables of commands and options.
file(GLOB sources CONFIGURE_DEPENDS manual/*.c)
add_executable(write_manual ${sources})
target_link_libraries(write_manual PRIVATE minnow_tool)
set(pages minnow.1 minnow.bash minnow.zsh)
foreach(page ${pages})
  add_custom_command(OUTPUT ${page} COMMAND write_manual ${page} DEPENDS write_manual)
endforeach()
add_custom_target(manual ALL DEPENDS ${pages})

# minnow-mpi, where there is an MPI. The sanitizers would only report on MPI itself.
if(NOT MINNOW_SANITIZE)
  find_package(MPI COMPONENTS C QUIET)
endif()
if(MPI_C_FOUND)
  add_executable(minnow_mpi mpi/main.c mpi/link.c)
  target_link_libraries(minnow_mpi PRIVATE minnow_tool MPI::MPI_C)
  set_target_properties(minnow_mpi PROPERTIES
    OUTPUT_NAME minnow-mpi RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
endif()
