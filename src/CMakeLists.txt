# libminnow, compiled once and linked both ways.

file(GLOB sources CONFIGURE_DEPENDS base/*.c model/*.c train/*.c backend/*.c backend/plain/*.c
     backend/cpu/*.c)
list(FILTER sources EXCLUDE REGEX cpu/kernels.c)
set(libraries jansson OpenMP::OpenMP_C Threads::Threads m ${CMAKE_DL_LIBS})
if(MINNOW_ENGINE_ONLY)
  list(APPEND sources data/data.c)
else()
  find_package(ZLIB REQUIRED)
  file(GLOB readers CONFIGURE_DEPENDS data/*.c)
  list(APPEND sources ${readers})
  list(APPEND libraries ZLIB::ZLIB)
endif()

add_library(minnow_objects OBJECT ${sources})
target_include_directories(minnow_objects PRIVATE . ../include)
target_link_libraries(minnow_objects PRIVATE ${libraries})
set(objects $<TARGET_OBJECTS:minnow_objects>)
target_compile_definitions(minnow_objects PRIVATE mn_cuda_backend=mn_plain_backend)

# The cpu kernels, once for each instruction set. backend/cpu/isa.c picks one at run time.
macro(add_kernels isa)
  add_library(kernels_${isa} OBJECT backend/cpu/kernels.c)
  target_include_directories(kernels_${isa} PRIVATE . ../include)
  target_compile_definitions(kernels_${isa} PRIVATE KERNELS=mn_kernels_${isa})
  target_compile_options(kernels_${isa} PRIVATE ${ARGN})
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
  target_include_directories(${library} PUBLIC ../include)
  target_link_libraries(${library} PRIVATE ${libraries})
endforeach()
