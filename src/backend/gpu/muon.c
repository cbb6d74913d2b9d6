/* Lays Muon's matrices out end to end, in the scratch and among each launch's groups. */
#include "backend/gpu/muon.h"

#include "backend/muon.h"

enum { LEAST_SPLIT = 256, MOST_SPLITS = 64 }; /* terms in a split of a Gram matrix, and splits */
enum { ENOUGH_TILES = 96 };                   /* of one such matrix, in all of its splits */

/* What the matrices so far take. */
typedef struct {
  size_t matrices, floats, groups[MUON_STAGES];
} Totals;

static long take_floats(Totals *totals, size_t count) {
  const size_t first = totals->floats;
  totals->floats += round_up(count, LINE_BYTES / sizeof(float));
  return (long)first;
}

static MuonMatrix add_matrix(Totals *totals, const Job *job, GpuGroup group, const Op *op) {
  const size_t tile = MUON_TILE(group.threads), side = shorter_side(op), length = longer_side(op);
  const size_t across = divide_up(side, tile), upper_tiles = across * (across + 1) / 2;
  const size_t wanted =
      min_size(divide_up(ENOUGH_TILES, upper_tiles * cohort_of(job)), MOST_SPLITS);
  const size_t depth = round_up(max_size(divide_up(length, wanted), LEAST_SPLIT), MUON_SPLIT_UNIT);
  const size_t splits = divide_up(length, depth);
  MuonMatrix matrix = {.weights = (long)op->weights,
                       .units = (int)op->units,
                       .fan_in = (int)op->fan_in,
                       .side = (int)side,
                       .splits = (int)splits,
                       .split_depth = (int)depth};
  for (size_t i = 0; i < COUNT(matrix.iterates); i++)
    matrix.iterates[i] = take_floats(totals, side * length);
  matrix.partials = take_floats(totals, splits * side * side);
  matrix.gram = take_floats(totals, side * side);
  matrix.polynomial = take_floats(totals, side * side);
  matrix.normalizer = take_floats(totals, 1);
  const size_t groups[MUON_STAGES] = {[MUON_GRAM] = upper_tiles * splits,
                                      [MUON_REDUCE] = divide_up(side * side, group.threads),
                                      [MUON_POLYNOMIAL] = upper_tiles,
                                      [MUON_PRODUCT] = across * divide_up(length, tile)};
  for (size_t stage = 0; stage < MUON_STAGES; stage++) {
    matrix.first[stage] = (unsigned)totals->groups[stage];
    totals->groups[stage] += groups[stage];
  }
  totals->matrices++;
  return matrix;
}

static Totals totals_of(const Job *job, GpuGroup group) {
  Totals totals = {0};
  for (const Op *op = NULL; (op = next_muon_layer(job, op));)
    add_matrix(&totals, job, group, op);
  return totals;
}

void mn_muon_lay_out(GpuLayout *layout, const Job *job) {
  const Totals totals = totals_of(job, layout->group);
  if (!totals.matrices)
    return;
  layout->muon_table = mn_arena_add(&layout->arena, totals.matrices, 1, sizeof(MuonMatrix));
  layout->muon_scratch =
      (Buffer){mn_arena_add(&layout->arena, job->member_count, totals.floats, sizeof(float)),
               totals.floats * sizeof(float)};
}

Status mn_muon_prepare(Gpu *gpu) {
  Totals totals = {0};
  for (const Op *op = NULL; (op = next_muon_layer(gpu->base.job, op));) {
    const Offset place = gpu->layout.muon_table + totals.matrices * sizeof(MuonMatrix);
    const MuonMatrix matrix = add_matrix(&totals, gpu->base.job, gpu->layout.group, op);
    TRY(gpu->runtime->write(gpu, place, &matrix, sizeof matrix));
  }
  return MINNOW_OK;
}

void mn_muon_mark_kernels(const Job *job, bool used[ALL_KERNELS]) {
  for (size_t stage = 0; next_muon_layer(job, NULL) && stage < MUON_STAGES; stage++)
    used[KERNEL_muon_gram + stage] = true;
}

Status mn_muon_launch(Gpu *gpu, double *seconds) {
  const Job *job = gpu->base.job;
  const GpuLayout *layout = &gpu->layout;
  const Totals totals = totals_of(job, layout->group);
  Launch launch = {.other = {.start = layout->muon_table},
                   .units = (int)totals.matrices,
                   .partials = layout->muon_scratch,
                   .state = layout->state,
                   .members = layout->members,
                   .batch_info = layout->batch_info,
                   .parameter_count = (long)job->graph->parameter_count,
                   .joins_streams = true};
  for (; totals.matrices && launch.formula < NEWTON_SCHULZ_STEPS; launch.formula++)
    for (size_t stage = 0; stage < MUON_STAGES; stage++) {
      TRY(mn_gpu_start(gpu, KERNEL_muon_gram + stage, totals.groups[stage], job->training, &launch,
                       seconds));
      launch.joins_streams = false;
    }
  return MINNOW_OK;
}

double mn_muon_seconds(const Job *job, double launch, double multiply_add) {
  const double launches = next_muon_layer(job, NULL) ? NEWTON_SCHULZ_STEPS * MUON_STAGES : 0;
  return 3 * launches * launch + (double)job->member_count * muon_work(job) * multiply_add;
}
