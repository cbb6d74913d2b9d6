/* The plain backend: the loops of loops.h, for one member after another. */
#include "backend/arena.h"
#include "backend/plain/loops.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { PASS_ROWS = 64 };

typedef struct {
  Arena arena;
  size_t state, kept, active, verdicts, values[MAX_VALUES], deltas[MAX_VALUES];
} Layout;

typedef struct {
  Population base;
  Layout layout;
  unsigned char *block;
  float *values[MAX_VALUES], *deltas[MAX_VALUES];
} Plain;

static void lay_out(Layout *layout, const Job *job) {
  Arena *arena = &layout->arena;
  size_t rows = max_size(job->batch, PASS_ROWS);
  layout->state = mn_arena_add(arena, job->member_count, state_size(job), sizeof(float));
  layout->kept = mn_arena_add(arena, job->keeps ? job->member_count : 0, job->walk->parameter_count,
                              sizeof(float));
  layout->active = mn_arena_add(arena, job->member_count, 1, sizeof(bool));
  layout->verdicts = mn_arena_add(arena, PASS_ROWS, 1, sizeof(Verdict));
  for (size_t value = 0; value < job->walk->values; value++) {
    size_t width = maker_of(job->walk, value)->outputs;
    layout->values[value] = mn_arena_add(arena, rows, width, sizeof(float));
    layout->deltas[value] = mn_arena_add(arena,
                                         job->derives ? rows
                                         : value      ? job->batch
                                                      : 0,
                                         width, sizeof(float));
  }
}

static Status probe(int index, Device *device) {
  (void)index;
  *device = mn_host_device(&mn_plain_backend);
  snprintf(device->detail, sizeof device->detail, "sequential loops: slow, and the reference");
  return MINNOW_OK;
}

static Status make_plan(const Device *device, const Job *job, Plan *plan) {
  if (!mn_plan_allowed(job, "loops"))
    return mn_no_such_plan(job, device->backend, "loops");
  Layout layout = {0};
  lay_out(&layout, job);
  double each = 1e-9 * (double)job->member_count;
  *plan = (Plan){.name = "loops",
                 .bytes = layout.arena.bytes,
                 .step_seconds = each * mn_walk_work(&job->walk->step) * (double)job->batch,
                 .row_seconds = each * mn_walk_work(&job->walk->predict)};
  return MINNOW_OK;
}

static Status create(const Device *device, const Job *job, const Plan *plan,
                     Population **population) {
  (void)device, (void)plan;
  Plain *plain;
  TRY(ALLOCATE(plain, 1));
  *population = &plain->base;
  plain->base.job = job;
  lay_out(&plain->layout, job);
  TRY(mn_arena_allocate(&plain->layout.arena, &plain->block));
  memset(plain->block + plain->layout.active, true, job->member_count);
  for (size_t value = 0; value < job->walk->values; value++) {
    plain->values[value] = (float *)(plain->block + plain->layout.values[value]);
    plain->deltas[value] = (float *)(plain->block + plain->layout.deltas[value]);
  }
  return MINNOW_OK;
}

static void destroy(Population *population) {
  free(((Plain *)population)->block);
  free(population);
}

static float *state_of(Population *population, size_t member) {
  Plain *plain = (Plain *)population;
  return (float *)(plain->block + plain->layout.state) + member * state_size(population->job);
}

static Status set_state(Population *population, size_t first, size_t count, const float *state) {
  memcpy(state_of(population, first), state, count * state_size(population->job) * sizeof *state);
  return MINNOW_OK;
}

static Status get_state(Population *population, size_t first, size_t count, float *state) {
  memcpy(state, state_of(population, first), count * state_size(population->job) * sizeof *state);
  return MINNOW_OK;
}

static Status set_active(Population *population, const bool *active) {
  Plain *plain = (Plain *)population;
  memcpy(plain->block + plain->layout.active, active, population->job->member_count);
  return MINNOW_OK;
}

static bool is_active(const Population *population, size_t member) {
  const Plain *plain = (const Plain *)population;
  return plain->block[plain->layout.active + member];
}

static Status keep(Population *population, const bool *which, bool back) {
  Plain *plain = (Plain *)population;
  size_t count = population->job->walk->parameter_count;
  for (size_t member = 0; member < population->job->member_count; member++) {
    float *own = state_of(population, member);
    float *kept = (float *)(plain->block + plain->layout.kept) + member * count;
    if (which[member])
      memcpy(back ? own : kept, back ? kept : own, count * sizeof *own);
  }
  return MINNOW_OK;
}

static Pass pass_of(Population *population, size_t member, Batch batch) {
  Plain *plain = (Plain *)population;
  return (Pass){.job = population->job,
                .batch = batch,
                .state = state_of(population, member),
                .values = plain->values,
                .deltas = plain->deltas,
                .verdicts = (Verdict *)(plain->block + plain->layout.verdicts)};
}

static Status run(Population *population, uint64_t epoch, size_t first, size_t count) {
  const Job *job = population->job;
  for (size_t member = 0; member < job->member_count; member++)
    for (size_t step = first; step < first + count; step++) {
      Batch batch = mn_batch_of_step(job, &job->members[member], epoch, step);
      Pass pass = pass_of(population, member, batch);
      if (batch.rows && is_active(population, member))
        run_ops(&job->walk->step, &pass);
    }
  return MINNOW_OK;
}

/* What a call wants of some rows. It has either tallies, or `width` outputs for each row. */
typedef struct {
  const OpList *list;
  RowPart part;
  Tally *tallies;
  int32_t *answers;
  float *outputs;
  size_t width, derived;
} Request;

static Status go_through(Population *population, const Dataset *data, size_t first, size_t count,
                         Request request) {
  const Job *job = population->job;
  for (size_t member = 0; member < job->member_count; member++)
    for (size_t done = 0; done < count; done += PASS_ROWS) {
      if (request.tallies && !is_active(population, member))
        break;
      size_t at = member * count + done;
      Pass pass = pass_of(population, member,
                          mn_batch_in_order(data, &job->members[member], request.part, first + done,
                                            min_size(PASS_ROWS, count - done)));
      pass.outputs = request.outputs ? request.outputs + at * request.width : NULL;
      pass.derived = request.derived;
      run_ops(request.list, &pass);
      if (request.tallies)
        mn_tally(&request.tallies[member], &pass.batch, pass.verdicts,
                 request.answers ? request.answers + at : NULL);
    }
  return MINNOW_OK;
}

static Status evaluate(Population *population, const Dataset *data, RowPart part, size_t first,
                       size_t count, Tally *tallies, int32_t *answers) {
  return go_through(population, data, first, count,
                    (Request){&population->job->walk->score, part, tallies, .answers = answers});
}

static Status predict(Population *population, const Dataset *data, size_t first, size_t count,
                      float *outputs) {
  const Walk *walk = population->job->walk;
  return go_through(population, data, first, count,
                    (Request){&walk->predict, .outputs = outputs, .width = walk->outputs});
}

static Status derive(Population *population, const Dataset *data, size_t first, size_t count,
                     size_t derived, float *outputs) {
  const Walk *walk = population->job->walk;
  return go_through(
      population, data, first, count,
      (Request){&walk->derive, .outputs = outputs, .width = walk->features, .derived = derived});
}

static Status check_guards(Population *population) {
  const Plain *plain = (Plain *)population;
  return mn_arena_check(&plain->layout.arena, plain->block);
}

const Backend mn_plain_backend = {
    .name = "plain",
    .probe = probe,
    .plan = make_plan,
    .create = create,
    .destroy = destroy,
    .set_state = set_state,
    .get_state = get_state,
    .set_active = set_active,
    .keep = keep,
    .run = run,
    .evaluate = evaluate,
    .predict = predict,
    .derive = derive,
    .check_guards = check_guards,
};
