/* A population's members as a device sees them, with one copy of each array that some share. The
 * plain loops use it too, since under OpenACC they cannot read the host's arrays either. */
#ifndef MN_GPU_MEMBERS_H
#define MN_GPU_MEMBERS_H

#include "backend/backend.h"
#include "backend/gpu/launch.h"

/* A list of rows, or some shifts, scales or rules. */
typedef struct {
  const void *from;
  size_t size;
  Offset offset;
} Lookup;

typedef struct {
  GpuMember *table; /* [member_count] */
  Lookup *lookups;
  size_t lookup_count, lookup_room;
  size_t bytes; /* that the lookups take, each padded to a multiple of 16 */
} GpuMembers;

/* Fills a zeroed `members`; release it even after a failure. The lookups are to be an arena's first
 * buffer, so that their place is known before their size. */
Status mn_gpu_members_make(GpuMembers *members, const Job *job);
void mn_gpu_members_release(GpuMembers *members);

#endif
