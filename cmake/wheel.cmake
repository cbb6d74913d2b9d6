# What the Python package holds beside its own source: the library and the tool.

# A wheel has no links, so the library goes under its plain name. The folders of NVIDIA's packages are
# an RPATH, which unlike a RUNPATH comes before any other NVRTC on LD_LIBRARY_PATH.
set_property(TARGET minnow_shared PROPERTY VERSION)
set_property(TARGET minnow_shared PROPERTY SOVERSION)
set_target_properties(minnow_shared minnow_cli PROPERTIES
  INSTALL_RPATH "$ORIGIN/../../nvidia/cu13/lib;$ORIGIN/../../nvidia/cuda_nvrtc/lib"
  LINK_FLAGS -Wl,--disable-new-dtags)
install(TARGETS minnow_shared minnow_cli DESTINATION minnow/native)
install(FILES python/minnow_command.py DESTINATION .)
install(DIRECTORY python/minnow DESTINATION . PATTERN __pycache__ EXCLUDE)
