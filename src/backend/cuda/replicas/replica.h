/* One way to run a job by by_rows.cu. The names are those of the constants in the kernel's files,
 * which say what they mean. */
#ifndef MN_REPLICA_H
#define MN_REPLICA_H

#include "backend/cuda/replicas/format.h"
#include "backend/cuda/resident.h"

typedef struct {
  const Job *job;
  const ResidentNet *net;
  /* What plan.c tries: these, and which values are sliced. */
  int cluster, rows, threads;
  int most_blocks; /* that the card is expected to hold at once */
  bool local;
  Replicated values[RESIDENT_VALUES + 1];
  /* From mn_replica_divide, but for the lanes, which mn_replica_estimate picks. */
  int copy, filters, messages;
  int patches, patch_tiles, update_lanes, filter_lanes, blocks;
  int patch_sides; /* the largest patch_units + patch_inputs */
  /* From mn_replica_lay_out. */
  int copy_at, partials_at, barriers_at, outbox_at, stage, stage_rows, column, one_at,
      row_weights_at;
  int turns_ahead, sources_at, raw_at, raw_pitch, scaling_at, truth_at, columns_at, step_params_at;
  size_t shared_floats, exchange_floats;
} Replica;

/* Gives each block its weights and messages, and each its patch of the update. */
void mn_replica_divide(Replica *replica);
/* Picks the threads' tiles, and returns the cycles of a step on an H100. */
double mn_replica_estimate(Replica *replica);
void mn_replica_lay_out(Replica *replica);

static inline int passes_of(const Replica *replica) {
  return divide_up_int((int)replica->job->batch, replica->rows);
}

/* How many of a step's passes the busiest cluster takes. */
static inline int turns_of(const Replica *replica) {
  return divide_up_int(passes_of(replica) * replica->cluster, replica->blocks);
}

static inline bool is_conv(const Replicated *value) {
  return value->filter.size_y;
}

/* The quads of a value that a block has for one row. */
static inline int row_quads(const Replicated *value) {
  return value->height * value->width * value->quads;
}

/* And for all of its rows. */
static inline int own_quads(const Replica *replica, const Replicated *value) {
  return divide_up_int(replica->rows, value->split_by_rows ? replica->cluster : 1) *
         row_quads(value);
}

/* Whether a layer before this value trains, and so needs its deltas. */
static inline bool passes_back(const Replica *replica, size_t value) {
  for (size_t before = 1; before < value; before++)
    if (replica->values[before].units)
      return true;
  return false;
}

#endif
