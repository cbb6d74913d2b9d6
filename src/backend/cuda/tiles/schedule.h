/* A net's step, or its forward pass, as a list of stages for stages.cu. The plans `fused` and
 * `tiled` each propose some schedules, and the one with the least estimate is compiled. */
#ifndef MN_TILES_SCHEDULE_H
#define MN_TILES_SCHEDULE_H

#include "backend/cuda/resident.h"
#include "backend/cuda/tiles/format.h"

enum { MOST_STAGES = 8 * RESIDENT_LAYERS + 2 };

/* The names are those of the constants in the kernel's files, which say what they mean. */
typedef struct {
  const Device *device;
  const Job *job; /* without training, its batch is the rows of a pass */
  size_t training, bfloat16, masks;
  size_t depth; /* the number of layers */
  TiledLayer layers[RESIDENT_LAYERS + 1];
  size_t members; /* that the card is shared among */

  /* What a plan proposes: */
  size_t fused, streamed, own_at, own_bytes;
  size_t warpgroups, blocks_each; /* in a block, and on a multiprocessor */
  size_t wide, last_wide;
  bool split; /* gradients may be split-K sums */

  /* What follows from that: */
  size_t slots, slot_bytes, shared_bytes;
  size_t scratch_bytes, weight_sums_at, second_inputs;
  Stage stages[MOST_STAGES];
  size_t stage_count, first_of_step, end_of_step, step_tasks;
  double seconds; /* for a step or a pass of all the members */
} Schedule;

static inline size_t tiles_in(size_t count) {
  return divide_up(count, SIDE);
}
static inline size_t parts_of(const Schedule *schedule) {
  return schedule->bfloat16 ? 1 : 2;
}
static inline size_t tile_bytes_of(const Schedule *schedule) {
  return strip_bytes(SIDE, parts_of(schedule));
}
static inline size_t strip_of(const Schedule *schedule, size_t value) {
  return strip_bytes(schedule->layers[value].columns, parts_of(schedule));
}
static inline size_t blocks_of(const Schedule *schedule) {
  return schedule->blocks_each * (size_t)schedule->device->multiprocessors;
}
/* That a thread may have. */
static inline size_t registers_of(const Schedule *schedule) {
  return min_size(512 / (schedule->warpgroups * schedule->blocks_each) / 8 * 8, 255);
}
/* The 32-bit words that a thread has of a tile's activation derivatives. */
static inline size_t derivative_words(const Schedule *schedule) {
  return schedule->masks ? 1 : 16 * parts_of(schedule);
}
/* The dynamic shared memory that a block may have. */
size_t mn_schedule_room(const Schedule *schedule);

/* As mn_resident_begin. A value's tiles hold its width rounded up to a multiple of `padding`. */
const char *mn_schedule_begin(const Device *device, const Job *job, bool training, size_t padding,
                              Schedule *schedule, Resident *resident);
/* Completes a proposal, whose shared_bytes are what its STAGE_FUSED needs. If it fits and is the
 * quickest so far, it replaces `best`, which begins with no stages. */
void mn_schedule_consider(Schedule *proposal, Schedule *best);
/* Ends the source. */
void mn_schedule_end(const Schedule *schedule, Resident *resident);

/* estimate.c */
double mn_schedule_seconds(const Schedule *schedule);

#endif
