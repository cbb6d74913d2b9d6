/* Where NVRTC may be, and how it is made to find its second library. */
#include "backend/cuda/nvrtc.h"

#include "base/host.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

/* NVRTC opens its built-ins by their bare name, and 13.0 has no RUNPATH to find them by. The loader
 * gives it a library of that name if one is loaded already. False if `file` has none beside it. */
static bool load_builtins_beside(const char *file, const Nvrtc *nvrtc) {
  int major = 0, minor = 0;
  nvrtc->nvrtcVersion(&major, &minor);
  const char *slash = strrchr(file, '/');
  char path[PATH_MAX];
  snprintf(path, sizeof path, "%.*slibnvrtc-builtins.so.%d.%d", slash ? (int)(slash + 1 - file) : 0,
           file, major, minor);
  return dlopen(path, RTLD_LAZY | RTLD_LOCAL);
}

Status mn_nvrtc_load(const char *name, Nvrtc *nvrtc, const char **file) {
  void *library = dlopen(name, RTLD_LAZY | RTLD_LOCAL);
  bool whole = library != NULL;
#define X(name, ...) whole = whole && (*(void **)&nvrtc->name = dlsym(library, #name));
  NVRTC_CALLS(X)
#undef X
  if (!whole)
    return FAIL(MINNOW_NO_DEVICE, "%s", dlerror());
  Dl_info found;
  if (!dladdr(*(void **)&nvrtc->nvrtcVersion, &found))
    return FAIL(MINNOW_NO_DEVICE, "the file of %s cannot be found", name);
  *file = found.dli_fname;
  char target[PATH_MAX];
  if (!load_builtins_beside(*file, nvrtc) && realpath(*file, target))
    load_builtins_beside(target, nvrtc);
  return MINNOW_OK;
}

Status mn_nvrtc_folders(char **folders) {
  const char *listed = mn_environment("MINNOW_NVRTC_PATH"), *conda = mn_environment("CONDA_PREFIX");
  const char *toolkit = mn_environment("CUDA_HOME");
  if (!toolkit)
    toolkit = mn_environment("CUDA_PATH");
  return mn_format(folders, "%s%s:%s%s%s%s/usr/local/cuda/lib64", listed ? listed : "",
                   listed ? ":" : "", conda ? conda : "", conda ? "/lib:" : "",
                   toolkit ? toolkit : "", toolkit ? "/lib64:" : "");
}
