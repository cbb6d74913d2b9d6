/* Lane assignment: the scalar part of the lanes plan, which is done one lane at a time. */
#include "backend/cpu/lanes/assignment.h"

static void place_parameters(const Op *op, size_t first, uint32_t *places) {
  for (size_t unit = 0, at = first; unit < op->units; unit++) {
    if (op->bias != NO_TENSOR)
      places[op->bias + unit] = (uint32_t)at++;
    for (size_t i = 0; i < op->inputs; i++)
      places[op->weights + unit * op->inputs + i] = (uint32_t)at++;
  }
}

void mn_assignment_lay_out(LaneAssignment *assignment, const Job *job, const LaneKernels *kernels,
                           Arena *arena, unsigned char *block) {
  const Graph *graph = job->graph;
  const size_t pack_lanes = kernels->pack_lanes, each = pack_lanes * sizeof(float);
  const size_t window = max_size(WINDOW_ROWS, job->batch), tile = TILE_ROWS;
  Pack *pack = &assignment->pack;
  assignment->kernels = kernels;
  assignment->window = window / job->batch * job->batch;
  assignment->places = mn_arena_place(arena, block, graph->parameter_count, 1, sizeof(uint32_t));
  pack->job = job;
  pack->lane_values = mn_arena_place(arena, block, graph->values, 1, sizeof(LaneValue));
  pack->state = mn_arena_place(arena, block, state_size(job), 1, each);
  pack->gradients = mn_arena_place(arena, block, graph->parameter_count, 1, each);
  pack->best = mn_arena_place(arena, block, graph->parameter_count, 1, each);
  pack->scaling = mn_arena_place(arena, block, graph->features + graph->outputs, 2, each);
  pack->arguments = mn_arena_place(arena, block, graph->outputs, 1, each);
  pack->sources = mn_arena_place(arena, block, window, 1, each);
  pack->pending = mn_arena_place(arena, block, window, 1, sizeof(uint32_t));
  pack->targets = mn_arena_place(arena, block, graph->outputs, tile, each);
  pack->labels = mn_arena_place(arena, block, 1, tile, each);
  pack->loss_weights = mn_arena_place(arena, block, 1, tile, each);
  pack->weights = mn_arena_place(arena, block, 1, tile, each);
  for (size_t value = 0, weights = 0; value < graph->values; value++) {
    const Op *op = producer_of(graph, value);
    float *ones = mn_arena_place(arena, block, 1 + op->outputs, tile, each);
    LaneValue lane_value = {.weights = weights};
    lane_value.deltas = mn_arena_place(arena, block, value ? op->outputs : 0, tile, each);
    lane_value.thresholds = mn_arena_place(arena, block, 1, 1, each);
    lane_value.factors = mn_arena_place(arena, block, 1, 1, each);
    assignment->dropping |= op->epilogue.dropout > 0;
    weights += op->units * (op->inputs + (op->bias != NO_TENSOR));
    if (!block)
      continue;
    for (lane_value.values = ones; lane_value.values < ones + tile * pack_lanes;
         lane_value.values++)
      *lane_value.values = 1;
    pack->lane_values[value] = lane_value;
    place_parameters(op, lane_value.weights, assignment->places);
  }
}

static void copy_in(const LaneAssignment *assignment, size_t lane, const float *from) {
  const size_t pack_lanes = assignment->kernels->pack_lanes,
               count = assignment->pack.job->graph->parameter_count;
  float *to = assignment->pack.state + lane;
  for (size_t array = 0; array < state_arrays(assignment->pack.job);
       array++, from += count, to += count * pack_lanes)
    for (size_t i = 0; i < count; i++)
      to[assignment->places[i] * pack_lanes] = from[i];
}

static void copy_out(const LaneAssignment *assignment, const float *from, size_t arrays,
                     float *to) {
  const size_t pack_lanes = assignment->kernels->pack_lanes,
               count = assignment->pack.job->graph->parameter_count;
  for (; arrays; arrays--, to += count, from += count * pack_lanes)
    for (size_t i = 0; i < count; i++)
      to[i] = from[assignment->places[i] * pack_lanes];
}

void mn_assignment_save(const LaneAssignment *assignment, size_t lane) {
  if (assignment->member_states[lane])
    copy_out(assignment, assignment->pack.state + lane, state_arrays(assignment->pack.job),
             assignment->member_states[lane]);
}

void mn_assignment_save_best(const LaneAssignment *assignment, size_t lane, float *to) {
  copy_out(assignment, assignment->pack.best + lane, 1, to);
}

void mn_rows_set(LaneRows *rows, size_t lane, Batch batch) {
  rows->data = batch.data;
  rows->lists[lane] = batch.list;
  rows->starts[lane] = (uint32_t)batch.first;
  rows->counts[lane] = (uint32_t)batch.rows;
  rows->bits[lane] = batch.shuffled ? shuffle_bits((unsigned)batch.shuffled) : 0;
  rows->most = max_size(lane ? rows->most : 0, batch.rows);
  rows->most_bits = max_size(lane ? rows->most_bits : 0, rows->bits[lane]);
}

static void take_scaling(const Pack *pack, size_t pack_lanes, size_t lane, const Member *member) {
  const Graph *graph = pack->job->graph;
  float *pair = pack->scaling + lane;
  for (size_t i = 0; i < graph->features; i++, pair += 2 * pack_lanes) {
    pair[0] = member->shifts ? member->shifts[i] : 0;
    pair[pack_lanes] = member->shifts ? member->scales[i] : member->scale;
  }
  for (size_t o = 0; !takes_labels(graph->loss) && o < graph->outputs;
       o++, pair += 2 * pack_lanes) {
    pair[0] = member->target_shifts[o];
    pair[pack_lanes] = member->target_scales[o];
  }
  for (size_t o = 0; o < graph->outputs; o++)
    pack->arguments[o * pack_lanes + lane] = argument_for(member, o);
}

static void take_settings(LaneAssignment *assignment, size_t lane, const Member *member) {
  Pack *pack = &assignment->pack;
  const Job *job = pack->job;
  size_t steps = assignment->steps[lane] = divide_up(member->training, job->batch);
  assignment->fewest_steps = min_size(assignment->fewest_steps, steps);
  assignment->most_steps = max_size(assignment->most_steps, steps);

  assignment->scheduled |= member->hyperparameters.schedule != SCHEDULE_CONSTANT;
  assignment->stepwise |= rate_moves_each_step(member->hyperparameters);

  Batch rows = mn_batch_in_order(job->training, member, ROWS_TRAINING, 0, SIZE_MAX);
  /* The order of a lone batch's rows would change only its rounding. */
  rows.shuffled = job->shuffle && (steps > 1 || assignment->dropping) ? rows.rows : 0;
  mn_rows_set(&assignment->training, lane, rows);
  pack->momentum[lane] = member->hyperparameters.momentum;
  pack->one_minus_beta1[lane] = member->hyperparameters.one_minus_beta1;
  pack->one_minus_beta2[lane] = member->hyperparameters.one_minus_beta2;
  pack->decay[lane] = member->hyperparameters.decay;
  pack->middle[lane] = member->middle;
  pack->error_scale[lane] = member->error_scale;
  for (size_t value = 0; assignment->dropping && value < job->graph->values; value++) {
    DropoutThreshold dropping = dropout_threshold(
        with_own_dropout(producer_of(job->graph, value)->epilogue, member->hyperparameters.dropouts)
            .dropout);
    pack->lane_values[value].thresholds[lane] = dropping.threshold;
    pack->lane_values[value].factors[lane] = dropping.factor;
  }
}

static void set_rate(LaneAssignment *assignment, size_t lane, float factor) {
  const Hyperparameters *hyperparameters = &assignment->members[lane]->hyperparameters;
  assignment->pack.rate[lane] = assignment->rates[lane] = hyperparameters->rate * factor;
  assignment->pack.keep[lane] = decay_factor(*hyperparameters, assignment->rates[lane]);
}

void mn_assignment_fill(LaneAssignment *assignment, size_t count) {
  assignment->fewest_steps = SIZE_MAX;
  assignment->most_steps = 0;
  assignment->scheduled = assignment->stepwise = assignment->fed = false;
  for (size_t lane = 0; lane < assignment->kernels->pack_lanes; lane++) {
    if (lane >= count) {
      assignment->members[lane] = assignment->members[0];
      assignment->member_states[lane] = NULL;
    }
    take_settings(assignment, lane, assignment->members[lane]);
    take_scaling(&assignment->pack, assignment->kernels->pack_lanes, lane,
                 assignment->members[lane]);
    set_rate(assignment, lane, 1);
    copy_in(assignment, lane, assignment->member_states[lane < count ? lane : 0]);
  }
}

static void set_key(LaneKeys *keys, size_t lane, Key key) {
  keys->low[lane] = (uint32_t)key;
  keys->high[lane] = (uint32_t)(key >> 32);
}

static bool same_schedule(const Hyperparameters *one, const Hyperparameters *other) {
  return one->schedule == other->schedule && one->schedule_epochs == other->schedule_epochs &&
         one->first_epoch == other->first_epoch && one->warmup == other->warmup;
}

/* Neighbouring lanes mostly have one schedule, whose factor is then found once. */
static void follow_schedules(LaneAssignment *assignment, uint64_t epoch, size_t step) {
  const size_t *steps = assignment->steps;
  float factor = 1;
  for (size_t lane = 0; lane < assignment->kernels->pack_lanes; lane++) {
    const Hyperparameters *own = &assignment->members[lane]->hyperparameters;
    if (!lane || steps[lane] != steps[lane - 1] ||
        !same_schedule(own, &assignment->members[lane - 1]->hyperparameters))
      factor = schedule_factor(*own, epoch, steps[lane], step);
    set_rate(assignment, lane, factor);
  }
}

static void begin_epoch(LaneAssignment *assignment, uint64_t epoch) {
  const size_t pack_lanes = assignment->kernels->pack_lanes;
  const Member *const *members = assignment->members;
  if (assignment->scheduled && !assignment->stepwise)
    follow_schedules(assignment, epoch, 0);
  for (size_t lane = 0; assignment->training.most_bits && lane < pack_lanes; lane++)
    set_key(&assignment->pack.shuffle, lane, shuffle_key(members[lane]->seed, epoch));
  for (size_t lane = 0; assignment->pack.job->optimizer == OPTIMIZER_ADAM && lane < pack_lanes;
       lane++)
    assignment->seen[lane] =
        steps_seen(members[lane]->hyperparameters, epoch, assignment->steps[lane]);
}

/* Adam's bias correction costs more than a tiny net's step, and most lanes want the same one. */
static Correction correction_for(LaneAssignment *assignment, size_t lane, size_t step) {
  const Key seen = assignment->seen[lane] + step;
  const float one_minus_beta1 = assignment->pack.one_minus_beta1[lane],
              one_minus_beta2 = assignment->pack.one_minus_beta2[lane];
  CachedCorrection *cached = &assignment->corrections[seen % CACHED_CORRECTIONS];
  if (cached->count != seen + 1 || cached->one_minus_beta1 != one_minus_beta1 ||
      cached->one_minus_beta2 != one_minus_beta2)
    *cached = (CachedCorrection){
        .count = seen + 1,
        .one_minus_beta1 = one_minus_beta1,
        .one_minus_beta2 = one_minus_beta2,
        .correction = adam_correction(assignment->members[lane]->hyperparameters, seen)};
  return cached->correction;
}

static void begin_step(LaneAssignment *assignment, uint64_t epoch, size_t step) {
  const size_t pack_lanes = assignment->kernels->pack_lanes;
  Pack *pack = &assignment->pack;
  if (assignment->stepwise)
    follow_schedules(assignment, epoch, step);
  for (size_t lane = 0; assignment->dropping && lane < pack_lanes; lane++)
    set_key(&pack->dropout, lane,
            random_key(assignment->members[lane]->seed, RANDOM_DROPOUT, epoch, step));
  for (size_t lane = 0; pack->job->optimizer == OPTIMIZER_ADAM && lane < pack_lanes; lane++) {
    Correction correction = correction_for(assignment, lane, step);
    pack->rate[lane] = assignment->rates[lane] * correction.rate_factor;
    pack->epsilon[lane] = correction.epsilon;
  }
}

void mn_assignment_train(LaneAssignment *assignment, uint64_t epoch, size_t first, size_t end) {
  const LaneKernels *kernels = assignment->kernels;
  const Pack *pack = &assignment->pack;
  const LaneRows *rows = &assignment->training;
  const size_t batch = pack->job->batch;
  end = min_size(end, assignment->most_steps);
  const size_t end_row = min_size(end * batch, rows->most);
  begin_epoch(assignment, epoch);
  RowSpan found = {0};
  for (size_t step = first; step < end; step++) {
    RowSpan span = {rows, NULL, step * batch, min_size(batch, end_row - step * batch)};
    if (!assignment->fed) {
      if (span.first >= found.first + found.count)
        found = kernels->find_rows(pack, rows, span.first,
                                   min_size(assignment->window, end_row - span.first));
      span.sources = found.sources + (span.first - found.first) * kernels->pack_lanes;
    }
    for (size_t lane = 0; step >= assignment->fewest_steps && lane < kernels->pack_lanes; lane++)
      if (assignment->steps[lane] == step) /* its rows have run out: set it aside */
        mn_assignment_save(assignment, lane);
    begin_step(assignment, epoch, step);
    kernels->step(pack, &span);
    assignment->fed = assignment->most_steps == 1 && end_row <= TILE_ROWS && !rows->most_bits;
  }
  for (size_t lane = 0; end > assignment->fewest_steps && lane < kernels->pack_lanes; lane++)
    if (assignment->member_states[lane] && assignment->steps[lane] < end)
      copy_in(assignment, lane, assignment->member_states[lane]);
}

void mn_assignment_score(LaneAssignment *assignment, const LaneRows *rows, MetricSumLanes *scores) {
  assignment->fed &= rows == &assignment->training;
  for (size_t done = 0; done < rows->most; done += WINDOW_ROWS) {
    RowSpan span = {rows, NULL, done, min_size(WINDOW_ROWS, rows->most - done)};
    if (!assignment->fed)
      span = assignment->kernels->find_rows(&assignment->pack, rows, done, span.count);
    assignment->kernels->score(&assignment->pack, &span, scores);
  }
}
