# libminnow, compiled once and linked both ways.

file(GLOB sources CONFIGURE_DEPENDS base/*.c model/*.c graph/*.c backend/*.c backend/*/*.c
     backend/*/*/*.c prepare/*.c runner/*.c predict/*.c train/*.c check/*.c sweep/*.c bench/*.c)
list(FILTER sources EXCLUDE REGEX "cpu/(lanes/)?kernels.c|openacc/module.c")
set(libraries jansson utf8proc ZLIB::ZLIB Threads::Threads m ${CMAKE_DL_LIBS})

# A call must fit on a thread's stack of 128 kB, as test_threads checks. Only optimised code does.
if(NOT MINNOW_SANITIZE)
  add_compile_options($<$<NOT:$<CONFIG:Debug>>:-Wframe-larger-than=32768>)
endif()

# Puts the text of some files inside the library.
function(embed name)
  set(output ${CMAKE_CURRENT_BINARY_DIR}/${name}_files.c)
  set(script ${PROJECT_SOURCE_DIR}/cmake/embed.cmake)
  add_custom_command(OUTPUT ${output} DEPENDS ${ARGN} ${script}
    COMMAND ${CMAKE_COMMAND} -DOUTPUT=${output} -DNAME=${name} "-DFILES=${ARGN}" -P ${script}
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR} VERBATIM)
  set(sources ${sources} ${output} PARENT_SCOPE)
endfunction()

if(MINNOW_ENGINE_ONLY)
  list(APPEND sources data/data.c)
else()
  find_package(PNG REQUIRED)
  find_package(JPEG REQUIRED)
  import_library(zip zip.h)
  import_library(exif libexif/exif-data.h)
  import_library(protobuf-c protobuf-c/protobuf-c.h)
  find_program(PROTOC_C protoc-c REQUIRED)
  add_custom_command(OUTPUT onnx.pb-c.c onnx.pb-c.h DEPENDS export/onnx.proto VERBATIM
    COMMAND ${PROTOC_C} --c_out=. -I${CMAKE_CURRENT_SOURCE_DIR}/export onnx.proto)
  add_custom_target(generated_headers DEPENDS onnx.pb-c.h) # for the linter
  embed(mn_routine export/routines.h export/backward_routines.h export/int8_types.h
    export/int8_routines.h model/calendar.h)
  file(GLOB formats CONFIGURE_DEPENDS data/*.c data/*/*.c export/*.c import/*.c)
  list(APPEND sources ${formats} onnx.pb-c.c)
  list(APPEND libraries zip exif protobuf-c PNG::PNG JPEG::JPEG)
endif()

# GPU kernels are compiled at run time, from source that travels inside the library.
file(GLOB kernel_files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} math/*.h
     backend/metric_sums.h backend/row_metrics.h backend/gpu/dialect.h backend/*/*launch.h
     backend/*/*.cl backend/*/*.cu* backend/cuda/*/format.h backend/cuda/*/*.cu*)
embed(mn_kernel ${kernel_files})

add_library(minnow_objects OBJECT ${sources})
target_include_directories(minnow_objects PRIVATE . ../include)
target_include_directories(minnow_objects SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(minnow_objects PRIVATE ${libraries})
set(objects $<TARGET_OBJECTS:minnow_objects>)

# NVTX is only headers, and comes with the CUDA toolkit.
find_path(NVTX_INCLUDE_DIR nvtx3/nvToolsExt.h HINTS ENV CUDA_HOME /usr/local/cuda
          PATH_SUFFIXES include)
if(NVTX_INCLUDE_DIR)
  set_source_files_properties(base/profile.c PROPERTIES COMPILE_DEFINITIONS MINNOW_NVTX
                              COMPILE_OPTIONS "-isystem;${NVTX_INCLUDE_DIR}")
endif()

include(${PROJECT_SOURCE_DIR}/cmake/openacc.cmake)

# The cpu kernels, once for each instruction set. backend/cpu/isa.c picks one at run time.
macro(add_kernels isa)
  add_library(kernels_${isa} OBJECT backend/cpu/kernels.c backend/cpu/lanes/kernels.c)
  target_include_directories(kernels_${isa} PRIVATE . ../include)
  target_compile_definitions(kernels_${isa} PRIVATE KERNELS=mn_kernels_${isa}
                                                    LANE_KERNELS=mn_lanes_${isa})
  # GCC interleaves independent chains of instructions only when asked.
  target_compile_options(kernels_${isa} PRIVATE ${ARGN}
                         "$<$<C_COMPILER_ID:GNU>:-fschedule-insns;-fsched-pressure>")
  list(APPEND objects $<TARGET_OBJECTS:kernels_${isa}>)
endmacro()
add_kernels(baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|amd64")
  add_kernels(avx2 -mavx2 -mfma)
  add_kernels(avx512 -mavx512f -mfma)
endif()

add_library(minnow_static STATIC ${objects})
add_library(minnow_shared SHARED ${objects})
set_target_properties(minnow_shared PROPERTIES VERSION ${PROJECT_VERSION}
                                               SOVERSION ${PROJECT_VERSION_MAJOR})
foreach(library minnow_static minnow_shared)
  set_target_properties(${library} PROPERTIES OUTPUT_NAME minnow
                        ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
                        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  target_include_directories(${library} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  target_link_libraries(${library} PRIVATE ${libraries})
endforeach()
