# libminnow-openacc.so, where the compiler is a GCC that can offload to NVIDIA's cards. A wheel goes
# without, since the module needs the OpenACC runtime of the system that it was built for.
#
# Offloading takes a second compiler, an assembler and any ptxas on the PATH, which often disagree.
# So the module is a command of its own, whose failure is a warning and not the build's.

set(MINNOW_OPENACC_GENERATION 80 CACHE STRING "The oldest card for OpenACC, as in sm_80")
execute_process(COMMAND ${CMAKE_C_COMPILER} -print-prog-name=accel/nvptx-none/mkoffload
                OUTPUT_VARIABLE mkoffload OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
set(generation 0) # not built
if(IS_ABSOLUTE "${mkoffload}" AND NOT MINNOW_SANITIZE AND NOT SKBUILD)
  if(CMAKE_C_COMPILER_VERSION VERSION_LESS 12)
    # It knows no later card. A driver translates its code for one, though a recent ptxas refuses to
    # check it for sm_35.
    set(generation 35)
    set(offload -foffload=-lm -foffload=nvptx-none=-misa=sm_35
                -foffload=nvptx-none=-Xassembler -foffload=nvptx-none=--no-verify)
  else()
    set(generation ${MINNOW_OPENACC_GENERATION})
    set(offload -foffload=nvptx-none -foffload-options=-lm
                -foffload-options=nvptx-none=-misa=sm_${generation})
  endif()
  if(MINNOW_WERROR)
    set(on_failure false)
  else()
    set(on_failure ${CMAKE_COMMAND} -E echo
        "warning: the OpenACC module could not be built, so minnow will have every device but openacc")
  endif()
  get_directory_property(common COMPILE_OPTIONS)
  separate_arguments(given UNIX_COMMAND "${CMAKE_C_FLAGS} ${CMAKE_MODULE_LINKER_FLAGS}")
  file(GLOB headers CONFIGURE_DEPENDS ../include/*/*.h base/*.h math/*.h graph/*.h model/*.h model/*.def
       backend/*.h backend/plain/*.h backend/openacc/*.h)
  set(module ${PROJECT_BINARY_DIR}/libminnow-openacc.so)
  # -fcf-protection and -fstack-protector are some distributions' defaults, which the card's compiler
  # does not have, and a switch that GCC makes a table of stays on the host.
  # GCC 12 links in a table of offloaded code that is not position-independent.
  add_custom_command(OUTPUT ${module} DEPENDS backend/openacc/module.c ${headers} VERBATIM
    COMMAND ${CMAKE_COMMAND} -E rm -f ${module}
    COMMAND ${CMAKE_C_COMPILER} ${given} ${common} -std=c11 -D_GNU_SOURCE -DNDEBUG -O3 -fopenacc
            -fno-tree-switch-conversion
            ${offload} -fcf-protection=none -fno-stack-protector -fPIC -fvisibility=hidden -shared
            -Wl,-z,notext -I. -I../include backend/openacc/module.c -lm -o ${module} || ${on_failure}
    COMMAND_EXPAND_LISTS WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  add_custom_target(minnow_openacc DEPENDS ${module})
  add_dependencies(minnow_objects minnow_openacc)
endif()
set_source_files_properties(backend/openacc/openacc.c PROPERTIES
                            COMPILE_DEFINITIONS OPENACC_GENERATION=${generation})
