/* The writer's calls are in the public header, but for this one. */
#ifndef MN_WRITER_H
#define MN_WRITER_H

#include "base/base.h"

/* Whether writing `path` would discard anything: it is a file with contents, which is not appended
 * to as a device, a pipe or an open descriptor is. Fails if it is a folder or is read-only. */
Status mn_writer_would_replace(const char *path, bool *replaces);

#endif
