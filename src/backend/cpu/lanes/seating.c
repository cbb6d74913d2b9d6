/* The part of the lanes plan that is done seat by seat. */
#include "backend/cpu/lanes/seating.h"

static void place_parameters(const Op *op, size_t first, uint32_t *places) {
  for (size_t unit = 0, at = first; unit < op->units; unit++) {
    if (op->bias != NO_TENSOR)
      places[op->bias + unit] = (uint32_t)at++;
    for (size_t i = 0; i < op->inputs; i++)
      places[op->weights + unit * op->inputs + i] = (uint32_t)at++;
  }
}

void mn_seating_lay_out(Seating *seating, const Job *job, const LaneKernels *kernels, Arena *arena,
                        unsigned char *block) {
  const Walk *walk = job->walk;
  const size_t seats = kernels->seats, each = seats * sizeof(float);
  const size_t window = max_size(WINDOW_ROWS, job->batch), tile = TILE_ROWS;
  Pack *pack = &seating->pack;
  seating->kernels = kernels;
  seating->window = window / job->batch * job->batch;
  seating->places = mn_arena_place(arena, block, walk->parameter_count, 1, sizeof(uint32_t));
  pack->job = job;
  pack->tiers = mn_arena_place(arena, block, walk->values, 1, sizeof(Tier));
  pack->state = mn_arena_place(arena, block, state_size(job), 1, each);
  pack->gradients = mn_arena_place(arena, block, walk->parameter_count, 1, each);
  pack->best = mn_arena_place(arena, block, walk->parameter_count, 1, each);
  pack->scaling = mn_arena_place(arena, block, walk->features + walk->outputs, 2, each);
  pack->sources = mn_arena_place(arena, block, window, 1, each);
  pack->strays = mn_arena_place(arena, block, window, 1, sizeof(uint32_t));
  pack->targets = mn_arena_place(arena, block, walk->outputs, tile, each);
  pack->labels = mn_arena_place(arena, block, 1, tile, each);
  pack->shares = mn_arena_place(arena, block, 1, tile, each);
  pack->weights = mn_arena_place(arena, block, 1, tile, each);
  for (size_t value = 0, weights = 0; value < walk->values; value++) {
    const Op *op = maker_of(walk, value);
    float *ones = mn_arena_place(arena, block, 1 + op->outputs, tile, each);
    Tier tier = {.weights = weights};
    tier.deltas = mn_arena_place(arena, block, value ? op->outputs : 0, tile, each);
    tier.thresholds = mn_arena_place(arena, block, 1, 1, each);
    tier.factors = mn_arena_place(arena, block, 1, 1, each);
    seating->dropping |= op->finish.dropout > 0;
    weights += op->units * (op->inputs + (op->bias != NO_TENSOR));
    if (!block)
      continue;
    for (tier.values = ones; tier.values < ones + tile * seats; tier.values++)
      *tier.values = 1;
    pack->tiers[value] = tier;
    place_parameters(op, tier.weights, seating->places);
  }
}

static void copy_in(const Seating *seating, size_t seat, const float *from) {
  const size_t seats = seating->kernels->seats, count = seating->pack.job->walk->parameter_count;
  float *to = seating->pack.state + seat;
  for (int array = 0; array <= seating->pack.job->rule; array++, from += count, to += count * seats)
    for (size_t i = 0; i < count; i++)
      to[seating->places[i] * seats] = from[i];
}

static void copy_out(const Seating *seating, const float *from, int arrays, float *to) {
  const size_t seats = seating->kernels->seats, count = seating->pack.job->walk->parameter_count;
  for (; arrays; arrays--, to += count, from += count * seats)
    for (size_t i = 0; i < count; i++)
      to[i] = from[seating->places[i] * seats];
}

void mn_seating_save(const Seating *seating, size_t seat) {
  if (seating->homes[seat])
    copy_out(seating, seating->pack.state + seat, 1 + seating->pack.job->rule,
             seating->homes[seat]);
}

void mn_seating_save_best(const Seating *seating, size_t seat, float *to) {
  copy_out(seating, seating->pack.best + seat, 1, to);
}

void mn_rows_set(Rows *rows, size_t seat, Batch batch) {
  rows->data = batch.data;
  rows->lists[seat] = batch.list;
  rows->starts[seat] = (uint32_t)batch.first;
  rows->counts[seat] = (uint32_t)batch.rows;
  rows->bits[seat] = batch.shuffled ? shuffle_bits((unsigned)batch.shuffled) : 0;
  rows->most = max_size(seat ? rows->most : 0, batch.rows);
  rows->most_bits = max_size(seat ? rows->most_bits : 0, rows->bits[seat]);
}

static void take_scaling(const Pack *pack, size_t seats, size_t seat, const Member *member) {
  const Walk *walk = pack->job->walk;
  float *pair = pack->scaling + seat;
  for (size_t i = 0; i < walk->features; i++, pair += 2 * seats) {
    pair[0] = member->shifts ? member->shifts[i] : 0;
    pair[seats] = member->shifts ? member->gains[i] : member->gain;
  }
  for (size_t o = 0; walk->loss != LOSS_CROSS_ENTROPY && o < walk->outputs;
       o++, pair += 2 * seats) {
    pair[0] = member->target_shifts[o];
    pair[seats] = member->target_gains[o];
  }
}

static void take_settings(Seating *seating, size_t seat, const Member *member) {
  Pack *pack = &seating->pack;
  const Job *job = pack->job;
  size_t steps = seating->steps[seat] = divide_up(member->training, job->batch);
  seating->fewest_steps = min_size(seating->fewest_steps, steps);
  seating->most_steps = max_size(seating->most_steps, steps);

  seating->scheduled |= member->optimizer.cosine_epochs > 0;
  Batch rows = mn_batch_in_order(job->training, member, ROWS_TRAINING, 0, SIZE_MAX);
  /* The order of a lone batch's rows would change only its rounding. */
  rows.shuffled = job->shuffle && (steps > 1 || seating->dropping) ? rows.rows : 0;
  mn_rows_set(&seating->training, seat, rows);
  pack->momentum[seat] = member->optimizer.momentum;
  pack->decay[seat] = member->optimizer.decay;
  pack->middle[seat] = member->middle;
  pack->miss_gain[seat] = member->miss_gain;
  for (size_t value = 0; seating->dropping && value < job->walk->values; value++) {
    Odds odds = odds_of(
        with_own_dropout(maker_of(job->walk, value)->finish, member->optimizer.dropouts).dropout);
    pack->tiers[value].thresholds[seat] = odds.threshold;
    pack->tiers[value].factors[seat] = odds.factor;
  }
}

static void set_rate(Seating *seating, size_t seat, float share) {
  const Optimizer *optimizer = &seating->members[seat]->optimizer;
  seating->pack.rate[seat] = seating->rates[seat] = optimizer->rate * share;
  seating->pack.keep[seat] = kept_share(*optimizer, seating->rates[seat]);
}

void mn_seating_fill(Seating *seating, size_t count) {
  seating->fewest_steps = SIZE_MAX;
  seating->most_steps = 0;
  seating->scheduled = seating->fed = false;
  for (size_t seat = 0; seat < seating->kernels->seats; seat++) {
    if (seat >= count) {
      seating->members[seat] = seating->members[0];
      seating->homes[seat] = NULL;
    }
    take_settings(seating, seat, seating->members[seat]);
    take_scaling(&seating->pack, seating->kernels->seats, seat, seating->members[seat]);
    set_rate(seating, seat, 1);
    copy_in(seating, seat, seating->homes[seat < count ? seat : 0]);
  }
}

static void set_key(Keys *keys, size_t seat, Key key) {
  keys->low[seat] = (uint32_t)key;
  keys->high[seat] = (uint32_t)(key >> 32);
}

static void begin_epoch(Seating *seating, uint64_t epoch) {
  const size_t seats = seating->kernels->seats;
  const Member *const *members = seating->members;
  float share = 1;
  for (size_t seat = 0; seating->scheduled && seat < seats; seat++) {
    const Optimizer *own = &members[seat]->optimizer, *before = &members[seat - !!seat]->optimizer;
    if (!seat || own->cosine_epochs != before->cosine_epochs ||
        own->first_epoch != before->first_epoch)
      share = rate_share(*own, epoch);
    set_rate(seating, seat, share);
  }
  for (size_t seat = 0; seating->training.most_bits && seat < seats; seat++)
    set_key(&seating->pack.shuffle, seat, shuffle_key(members[seat]->seed, epoch));
  for (size_t seat = 0; seating->pack.job->rule == RULE_ADAM && seat < seats; seat++)
    seating->seen[seat] = steps_seen(members[seat]->optimizer, epoch, seating->steps[seat]);
}

/* A correction costs more than a tiny net's step, and most seats want the same one. */
static Correction correction_after(Seating *seating, Key seen) {
  size_t slot = seen % REMEMBERED_CORRECTIONS;
  if (seating->corrections[slot].count != seen + 1) {
    seating->corrections[slot].count = seen + 1;
    seating->corrections[slot].is = adam_correction(seen);
  }
  return seating->corrections[slot].is;
}

static void begin_step(Seating *seating, uint64_t epoch, size_t step) {
  const size_t seats = seating->kernels->seats;
  Pack *pack = &seating->pack;
  for (size_t seat = 0; seating->dropping && seat < seats; seat++)
    set_key(&pack->dropout, seat,
            random_key(seating->members[seat]->seed, RANDOM_DROPOUT, epoch, step));
  for (size_t seat = 0; pack->job->rule == RULE_ADAM && seat < seats; seat++) {
    Correction correction = correction_after(seating, seating->seen[seat] + step);
    pack->rate[seat] = seating->rates[seat] * correction.boost;
    pack->epsilon[seat] = correction.epsilon;
  }
}

void mn_seating_train(Seating *seating, uint64_t epoch, size_t first, size_t end) {
  const LaneKernels *kernels = seating->kernels;
  const Pack *pack = &seating->pack;
  const Rows *rows = &seating->training;
  const size_t batch = pack->job->batch;
  end = min_size(end, seating->most_steps);
  const size_t end_row = min_size(end * batch, rows->most);
  begin_epoch(seating, epoch);
  Stretch found = {0};
  for (size_t step = first; step < end; step++) {
    Stretch span = {rows, NULL, step * batch, min_size(batch, end_row - step * batch)};
    if (!seating->fed) {
      if (span.first >= found.first + found.count)
        found = kernels->find_rows(pack, rows, span.first,
                                   min_size(seating->window, end_row - span.first));
      span.sources = found.sources + (span.first - found.first) * kernels->seats;
    }
    for (size_t seat = 0; step >= seating->fewest_steps && seat < kernels->seats; seat++)
      if (seating->steps[seat] == step) /* its rows have run out, so it waits at home */
        mn_seating_save(seating, seat);
    begin_step(seating, epoch, step);
    kernels->step(pack, &span);
    seating->fed = seating->most_steps == 1 && end_row <= TILE_ROWS && !rows->most_bits;
  }
  for (size_t seat = 0; end > seating->fewest_steps && seat < kernels->seats; seat++)
    if (seating->homes[seat] && seating->steps[seat] < end)
      copy_in(seating, seat, seating->homes[seat]);
}

void mn_seating_score(Seating *seating, const Rows *rows, Scores *scores) {
  seating->fed &= rows == &seating->training;
  for (size_t done = 0; done < rows->most; done += WINDOW_ROWS) {
    Stretch span = {rows, NULL, done, min_size(WINDOW_ROWS, rows->most - done)};
    if (!seating->fed)
      span = seating->kernels->find_rows(&seating->pack, rows, done, span.count);
    seating->kernels->score(&seating->pack, &span, scores);
  }
}
