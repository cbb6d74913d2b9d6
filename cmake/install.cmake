# What `make install` and the Debian packages hold. All of it can be moved to another prefix.

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME main)
set(libdir ${CMAKE_INSTALL_LIBDIR})

# The OpenACC module lies beside the library.
file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(minnow_cli PROPERTIES INSTALL_RPATH $ORIGIN/${bin_to_lib})
set_target_properties(minnow_shared PROPERTIES INSTALL_RPATH $ORIGIN EXPORT_NAME minnow)
install(TARGETS minnow_cli)
install(TARGETS minnow_shared EXPORT minnow INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/minnow TYPE INCLUDE)
install(FILES fortran/minnow.f90 DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/minnow)
if(TARGET minnow_openacc)
  install(FILES ${PROJECT_BINARY_DIR}/libminnow-openacc.so DESTINATION ${libdir} OPTIONAL)
endif()
if(TARGET minnow_mpi)
  set_target_properties(minnow_mpi PROPERTIES INSTALL_RPATH $ORIGIN/${bin_to_lib}
                                              INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS minnow_mpi COMPONENT mpi)
endif()

# A program that is written against a release works with every later one.
install(EXPORT minnow FILE minnow-targets.cmake NAMESPACE minnow:: DESTINATION ${libdir}/cmake/minnow)
write_basic_package_version_file(minnow-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/minnow-config-version.cmake DESTINATION ${libdir}/cmake/minnow)

file(RELATIVE_PATH pc_to_include ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
     ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/minnow.pc.in minnow.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/minnow.pc DESTINATION ${libdir}/pkgconfig)
configure_file(cmake/minnow-config.cmake.in minnow-config.cmake @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/minnow-config.cmake DESTINATION ${libdir}/cmake/minnow)

set(manual ${PROJECT_BINARY_DIR}/cli)
install(FILES ${manual}/minnow.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ${manual}/minnow.bash RENAME minnow
        DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(FILES ${manual}/minnow.zsh RENAME _minnow
        DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/site-functions)
install(FILES README.md TYPE DOC)
install(FILES LICENSE RENAME copyright TYPE DOC)
install(DIRECTORY docs examples TYPE DOC USE_SOURCE_PERMISSIONS PATTERN __pycache__ EXCLUDE
        PATTERN CMakeLists.txt EXCLUDE)

# minnow-mpi is a package of its own, since it brings all of MPI with it.
set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The minnow authors")
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON) # it warns of the OpenACC module, which nothing links to
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
set(CPACK_DEBIAN_MAIN_PACKAGE_NAME minnow)
set(CPACK_DEBIAN_MAIN_PACKAGE_SUGGESTS "ocl-icd-libopencl1, libgomp-plugin-nvptx1")
set(CPACK_DEBIAN_MAIN_DESCRIPTION "The tool, the C library, its header and its Fortran module.")
set(CPACK_DEBIAN_MPI_PACKAGE_DEPENDS "minnow (= ${PROJECT_VERSION}), mpi-default-bin")
set(CPACK_DEBIAN_MPI_DESCRIPTION "minnow-mpi, which shares a sweep among MPI ranks.")
include(CPack)
