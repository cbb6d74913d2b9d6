/* Describes members to the kernels, and finds the arrays that they have in common. */
#include "backend/gpu/members.h"

#include "backend/arena.h"

#include <stdlib.h>

/* Finds an array's offset, and adds the array if it is new. There are about as many as folds, and a
 * member's are most likely the latest. */
static Status place(GpuMembers *members, const void *from, size_t size, Offset *offset) {
  if (!from)
    return MINNOW_OK;
  for (size_t i = members->lookup_count; i--;)
    if (members->lookups[i].from == from && members->lookups[i].size == size) {
      *offset = members->lookups[i].offset;
      return MINNOW_OK;
    }
  if (members->lookup_count == members->lookup_room) {
    size_t room = 2 * members->lookup_room + 8;
    Lookup *more = realloc(members->lookups, room * sizeof *more);
    if (!more)
      return mn_out_of_memory((double)(room * sizeof *more));
    members->lookups = more;
    members->lookup_room = room;
  }
  *offset = FIRST_BUFFER + members->bytes;
  members->lookups[members->lookup_count++] = (Lookup){from, size, *offset};
  members->bytes += round_up(size, 16);
  return MINNOW_OK;
}

Status mn_gpu_members_make(GpuMembers *members, const Job *job) {
  size_t inputs = job->graph->features * sizeof(float),
         outputs = job->graph->outputs * sizeof(float);
  TRY(ALLOCATE(members->table, job->member_count));
  for (size_t i = 0; i < job->member_count; i++) {
    const Member *member = &job->members[i];
    GpuMember *seen = &members->table[i];
    *seen = (GpuMember){.seed = member->seed,
                        .hyperparameters = member->hyperparameters,
                        .stopping = member->stopping,
                        .scale = member->scale,
                        .label_smoothing = member->label_smoothing,
                        .middle = member->middle,
                        .error_scale = member->error_scale,
                        .training = (unsigned)member->training,
                        .held_out = (unsigned)member->held_out};
    size_t list = (member->training + member->held_out) * sizeof *member->rows;
    TRY(place(members, member->rows, list, &seen->rows));
    TRY(place(members, member->shifts, inputs, &seen->shifts));
    TRY(place(members, member->scales, inputs, &seen->scales));
    TRY(place(members, member->rules, member->rule_floats * sizeof(float), &seen->rules));
    TRY(place(members, member->loss_arguments, outputs, &seen->loss_arguments));
    TRY(place(members, member->target_shifts, outputs, &seen->target_shifts));
    TRY(place(members, member->target_scales, outputs, &seen->target_scales));
  }
  return MINNOW_OK;
}

void mn_gpu_members_release(GpuMembers *members) {
  free(members->table);
  free(members->lookups);
}
