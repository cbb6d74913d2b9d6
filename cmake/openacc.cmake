# libminnow-openacc.so, where the compiler is a GCC that can offload to NVIDIA's cards. A wheel goes
# without, since the module needs the OpenACC runtime of the system that it was built for.

set(MINNOW_OPENACC_GENERATION 80 CACHE STRING "The oldest card for OpenACC, as in sm_80")
execute_process(COMMAND ${CMAKE_C_COMPILER} -print-prog-name=accel/nvptx-none/mkoffload
                OUTPUT_VARIABLE mkoffload OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
set(generation 0) # not built
if(IS_ABSOLUTE "${mkoffload}" AND NOT MINNOW_SANITIZE AND NOT SKBUILD)
  set(generation ${MINNOW_OPENACC_GENERATION})
  # The last two undo defaults of some distributions, which the card's compiler does not have.
  set(flags -O3 -fopenacc -foffload=nvptx-none -foffload-options=-lm
      -foffload-options=nvptx-none=-misa=sm_${generation} -fcf-protection=none -fno-stack-protector)
  add_library(minnow_openacc MODULE backend/openacc/module.c)
  target_include_directories(minnow_openacc PRIVATE . ../include)
  target_compile_options(minnow_openacc PRIVATE ${flags})
  # GCC 12 links in a table of offloaded code that is not position-independent.
  target_link_options(minnow_openacc PRIVATE ${flags} -ffp-contract=off -fno-math-errno -Wl,-z,notext)
  target_link_libraries(minnow_openacc PRIVATE m)
  # clang-tidy reads the compile commands, and knows nothing of these flags.
  set_target_properties(minnow_openacc PROPERTIES OUTPUT_NAME minnow-openacc
                        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR} EXPORT_COMPILE_COMMANDS OFF)
  add_dependencies(minnow_objects minnow_openacc)
endif()
set_source_files_properties(backend/openacc/openacc.c PROPERTIES
                            COMPILE_DEFINITIONS OPENACC_GENERATION=${generation})
