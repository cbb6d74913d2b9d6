# libminnow, compiled once and linked both ways.

file(GLOB sources CONFIGURE_DEPENDS base/*.c model/*.c train/*.c backend/*.c backend/plain/*.c)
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
target_compile_definitions(minnow_objects PRIVATE mn_cpu_backend=mn_plain_backend mn_cuda_backend=mn_plain_backend)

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
