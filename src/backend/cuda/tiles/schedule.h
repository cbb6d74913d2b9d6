/* A net's step, or its forward pass, as a list of stages for stages.cu. The plans `fused`,
 * `streamed` and `tiled` each propose some schedules, and the one with the least estimate is
 * compiled. */
#ifndef MN_TILES_SCHEDULE_H
#define MN_TILES_SCHEDULE_H

#include "backend/cuda/resident.h"
#include "backend/cuda/tiles/format.h"

enum { MOST_STAGES = 6 * RESIDENT_LAYERS + 2 };
/* Bytes of shared memory that on Hopper leave twice the least L1 cache. */
enum { MODEST_ROOM = 191 * 1024 };

typedef struct {
  size_t slots, slot_bytes; /* both are 0 if the ring is not used */
} RingShape;

/* The names are those of the constants in the kernel's files, which say what they mean. */
typedef struct {
  const Device *device;
  const Job *job; /* without training, its batch is the rows of a pass */
  size_t training, bfloat16, masks;
  size_t depth; /* the number of layers */
  TiledLayer layers[RESIDENT_LAYERS + 1];
  size_t packed_bytes; /* of all the weights */
  size_t members;      /* that the card is shared among */

  /* What a plan proposes. It is `fused`, or `streamed` if it has row_chunks, or else `tiled`. */
  size_t fused, row_chunks, own_at, own_bytes;
  size_t warpgroups;
  bool has_loader;
  RingShape weight_ring;
  size_t shared_bytes; /* for STAGE_ROWS, and then for all the stages */
  size_t tall, wide, last_wide;
  bool split; /* gradients may be split-K sums */

  /* What follows from that: */
  RingShape operand_ring;
  size_t slices, quads_ahead, applied_quads, state_streams;
  size_t prepared_bytes, scratch_bytes, weight_sums_at, second_inputs;
  Stage stages[MOST_STAGES];
  size_t stage_count, first_of_step, step_tasks;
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
  return (size_t)schedule->device->multiprocessors;
}
static inline bool is_tiled(const Schedule *schedule) {
  return !schedule->fused && !schedule->row_chunks;
}
static inline size_t ring_bytes(RingShape ring) {
  return ring.slots * ring.slot_bytes;
}
/* The registers that a worker thread may have. */
size_t mn_schedule_registers(const Schedule *schedule);
/* The 32-bit words that a thread has of a tile's activation derivatives. */
static inline size_t derivative_words(const Schedule *schedule) {
  return schedule->masks ? 1 : 16 * parts_of(schedule);
}
/* The dynamic shared memory that a block may have. */
size_t mn_schedule_room(const Schedule *schedule);

/* As mn_resident_begin. A value's tiles hold its width rounded up to a multiple of `padding`. */
const char *mn_schedule_begin(const Device *device, const Job *job, bool training, size_t padding,
                              Schedule *schedule, Resident *resident);
/* As many slots as fit `beside` some other bytes. If they are enough, it leaves some room to the L1
 * cache, whose size limits the loads that workers can have in flight. */
RingShape mn_ring_of(size_t slot_bytes, size_t beside, const Schedule *schedule);
/* Completes a proposal with each patch that its matmuls could have. One that fits and is the
 * quickest so far replaces `best`, which begins with no stages. */
void mn_schedule_consider(Schedule proposal, Schedule *best);
void mn_schedule_end(const Schedule *schedule, const char *name, Resident *resident);

/* estimate.c */
double mn_schedule_seconds(const Schedule *schedule);

#endif
