/* Builds the embedded kernel sources for an OpenCL device, through the cache. */
#ifndef MN_OPENCL_PROGRAM_H
#define MN_OPENCL_PROGRAM_H

#include "backend/gpu/sources.h"
#include "backend/opencl/library.h"

/* `source` may include the embedded files, and `group` is its GROUP_SIZE. The unit must be open.
 * Release *program, unless it is NULL, even after a failure. */
Status mn_opencl_build(const Unit *unit, size_t group, const char *source, void **program);

#endif
