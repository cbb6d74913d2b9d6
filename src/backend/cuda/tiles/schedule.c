/* Lists a schedule's stages, lays out a member's scratch memory, and writes both as source. */
#include "backend/cuda/tiles/schedule.h"

enum {
  MOST_WIDE = 4,           /* tiles of sums that a warpgroup has */
  MOST_FLOATS = 1 << 28,   /* in a layer, so that its offsets in bytes have 32 bits */
  SPLIT_COST = 4,          /* of starting and storing a partial sum, in tiles of terms */
  FEWEST_SHARED_SPLITS = 6 /* for each warp that shares a split-K sum */
};
/* Where the updates wait for memory, members and blocks are in partitions that start at different
 * times, so that some multiply while others update. */
enum { MOST_PARTITIONS = 32 };
#define L2_BYTES 30e6 /* that an H100's L2 cache keeps from step to step */

/* Whether the epilogue's derivative takes only two values, so that a bit holds it. */
static bool has_mask(Epilogue epilogue) {
  return epilogue.activation == ACTIVATION_IDENTITY || epilogue.activation == ACTIVATION_RELU ||
         (epilogue.activation == ACTIVATION_LEAKY_RELU && !(epilogue.dropout > 0));
}

static bool are_alike(Epilogue one, Epilogue other) {
  return one.activation == other.activation && one.slope == other.slope &&
         (one.dropout > 0) == (other.dropout > 0);
}

const char *mn_schedule_begin(const Device *device, const Job *job, bool training, size_t padding,
                              Schedule *schedule, Resident *resident) {
  ResidentNet net;
  const char *misfit = mn_resident_begin(device, job, DENSE_SUPPORT, &net, resident);
  if (misfit)
    return misfit;
  if (device->generation < TENSOR_GENERATION)
    return "the card's tensor cores are too old";
  *schedule = (Schedule){.device = device,
                         .job = job,
                         .training = training,
                         .bfloat16 = job->precision == PRECISION_BFLOAT16,
                         .masks = true,
                         .last_wide = 1,
                         .applied_quads = 1,
                         .depth = net.layers,
                         .members = min_size(cohort_of(job), MOST_TILED_MEMBERS)};
  const Op *ops = producer_of(job->graph, net.input_dropout);
  for (size_t value = 0; value <= net.layers; value++) {
    const Op *op = &ops[value];
    TiledLayer *layer = &schedule->layers[value];
    *layer = (TiledLayer){.width = op->outputs, .columns = round_up(op->outputs, padding)};
    if (!value)
      continue;
    if (!net.dense[value])
      return "an activation or a dropout stands apart from any dense layer";
    bool biased = op->bias != NO_TENSOR;
    layer->packed_at = schedule->packed_bytes;
    schedule->packed_bytes += tiles_in(layer->width) * strip_of(schedule, value - 1);
    layer->weights = op->weights;
    layer->bias = biased ? op->bias : 0;
    layer->dropout = bits_of(op->epilogue.dropout);
    layer->mask = op->epilogue.mask;
    layer->floats = round_up(op->outputs, CHUNK) * (round_up(op->inputs, CHUNK) + biased);
    for (layer->like = 1;
         layer->like < value && !are_alike(ops[layer->like].epilogue, op->epilogue);)
      layer->like++;
    schedule->masks &= value == net.layers || has_mask(op->epilogue);
    if (max_size(layer->floats, layer->columns * layer[-1].columns) > MOST_FLOATS)
      return "a layer is too large";
  }
  return job->batch > INT32_MAX / 2 || job->graph->parameter_count > INT32_MAX
             ? "the job is too large"
             : NULL;
}

size_t mn_schedule_room(const Schedule *schedule) {
  return schedule->device->block_memory - round_up(sizeof(TiledState), LINE_BYTES);
}

RingShape mn_ring_of(size_t slot_bytes, size_t beside, const Schedule *schedule) {
  size_t room = mn_schedule_room(schedule), modest = min_size(room, MODEST_ROOM);
  room = modest >= beside + 4 * slot_bytes ? modest : room;
  return (RingShape){.slots =
                         room > beside ? min_size((room - beside) / slot_bytes, MOST_SLOTS) : 0,
                     .slot_bytes = slot_bytes};
}

/* The loader's registers, if it is a whole warpgroup that gives up the rest; else 0. */
static size_t loader_registers(const Schedule *schedule) {
  if (!schedule->has_loader || !schedule->device->has_wgmma || schedule->warpgroups == 1)
    return 0;
  return schedule->warpgroups == 2 ? 40 : 32;
}

/* One thread of each warpgroup shares 512 registers, which are given out in eights. */
size_t mn_schedule_registers(const Schedule *schedule) {
  size_t count = schedule->warpgroups, each = 512 / (count + schedule->has_loader) / 8 * 8;
  if (loader_registers(schedule))
    each = (each * (count + 1) - loader_registers(schedule)) / count / 8 * 8;
  return min_size(each, 255);
}

static size_t most_applied_quads(const Schedule *schedule) {
  return mn_schedule_registers(schedule) > 160 ? 4 : 2;
}

/* ---- The stages ---- */

static size_t batch_tiles(const Schedule *schedule) {
  return tiles_in(schedule->job->batch);
}
static size_t batch_patches(const Schedule *schedule) {
  return divide_up(batch_tiles(schedule), schedule->warpgroups);
}
static size_t patches_across(const Schedule *schedule, size_t value) {
  return divide_up(tiles_in(schedule->layers[value].width), schedule->wide);
}
static size_t gradient_patches(const Schedule *schedule, size_t number) {
  return divide_up(tiles_in(schedule->layers[number].width), schedule->tall) *
         patches_across(schedule, number - 1);
}

/* How many tasks to cut `terms` into for each of `patches`, so that the blocks finish soonest. A
 * task costs as much again as `overhead` terms. With none, more tasks share a member's weights
 * while they are in the cache. */
static size_t best_cut(const Schedule *schedule, size_t patches, size_t terms, size_t overhead) {
  size_t blocks = blocks_of(schedule), best = 1, least = SIZE_MAX;
  for (size_t count = 1; count <= min_size(terms, blocks); count++) {
    size_t cost = divide_up(patches * schedule->members * count, blocks) *
                  (divide_up(terms, count) + overhead);
    if (cost < least || (cost == least && !overhead))
      least = cost, best = count;
  }
  return best;
}

/* The tasks that take rows through the whole net. */
static size_t row_tasks(const Schedule *schedule) {
  if (schedule->row_chunks)
    return best_cut(schedule, 1, batch_tiles(schedule) * CHUNKS / schedule->row_chunks, 0);
  return best_cut(schedule, 1, batch_patches(schedule), 1);
}

static void choose_splits(Schedule *schedule) {
  size_t patches = 0;
  for (size_t number = 1; number <= schedule->depth; number++)
    patches += schedule->layers[number].on_chip ? 0 : gradient_patches(schedule, number);
  size_t splits =
      schedule->split ? best_cut(schedule, patches, batch_tiles(schedule), SPLIT_COST) : 1;
  for (TiledLayer *layer = schedule->layers + 1; layer <= schedule->layers + schedule->depth;
       layer++)
    layer->splits = layer->on_chip ? row_tasks(schedule) * schedule->warpgroups
                    : splits > 1   ? splits
                                   : 0;
}

/* The stages between two barriers are a phase, whose tasks do not depend on each other. */
typedef struct {
  Schedule *schedule;
  size_t tasks, after;
} StageList;

static void barrier(StageList *list) {
  list->after = list->tasks;
}

static void add(StageList *list, StageKind kind, size_t layer, size_t tasks, size_t across) {
  Schedule *schedule = list->schedule;
  schedule->stages[schedule->stage_count++] =
      (Stage){.kind = kind, .layer = layer, .tasks = tasks, .across = across, .after = list->after};
  list->tasks += tasks;
}

/* A stage that makes a value, or its deltas, for all the rows. */
static void add_for_rows(StageList *list, StageKind kind, size_t layer, size_t across) {
  add(list, kind, layer, batch_patches(list->schedule) * across, across);
}

/* A direct update packs its own tiles, and so does a `fused` block that keeps the weights. */
static void add_packs(StageList *list, bool all) {
  const Schedule *schedule = list->schedule;
  for (size_t number = 1; number <= schedule->depth; number++) {
    const TiledLayer *layer = &schedule->layers[number];
    size_t across = tiles_in(layer[-1].width);
    if (schedule->training && !schedule->fused && (all || layer->splits))
      add(list, STAGE_PACK, number,
          divide_up(tiles_in(layer->width) * across, schedule->warpgroups), across);
  }
  barrier(list);
}

static void add_passes(StageList *list) {
  const Schedule *schedule = list->schedule;
  size_t last = schedule->depth;
  if (!is_tiled(schedule)) {
    add(list, STAGE_ROWS, 0, row_tasks(schedule), 1);
    barrier(list);
    return;
  }
  for (size_t number = 1; number < last; number++) {
    add_for_rows(list, STAGE_FORWARD, number, patches_across(schedule, number));
    barrier(list);
  }
  add_for_rows(list, STAGE_LOSS, last,
               divide_up(tiles_in(schedule->layers[last].width), schedule->last_wide));
  barrier(list);
  for (size_t number = last; schedule->training && number > 1; number--) {
    add_for_rows(list, STAGE_BACKWARD, number, patches_across(schedule, number - 1));
    barrier(list);
  }
}

static void add_gather(StageList *list, bool ahead) {
  Schedule *schedule = list->schedule;
  if (!is_tiled(schedule))
    return;
  add_for_rows(list, STAGE_ROWS, 0, patches_across(schedule, 0));
  schedule->stages[schedule->stage_count - 1].ahead = ahead;
}

/* A thread takes more quads until the blocks can do all the tasks at once, or its registers are
 * full. */
static void add_applies(StageList *list) {
  Schedule *schedule = list->schedule;
  const size_t warps = schedule->warpgroups * WARPGROUP / 32, first = schedule->stage_count;
  const StageList before = *list;
  size_t longest = 0; /* the most splits that a warp adds */
  for (schedule->applied_quads = 1;; schedule->applied_quads++) {
    for (size_t number = 1; number <= schedule->depth; number++) {
      const TiledLayer *layer = &schedule->layers[number];
      size_t sharers = warps, each = 32 * 4 * schedule->applied_quads;
      while (sharers > 1 && (warps % sharers || sharers * FEWEST_SHARED_SPLITS > layer->splits))
        sharers--;
      longest = max_size(longest, layer->splits / sharers * schedule->applied_quads);
      if (layer->splits)
        add(list, STAGE_APPLY, number, divide_up(layer->floats, warps / sharers * each), sharers);
    }
    if ((list->tasks - before.tasks) * schedule->members <= blocks_of(schedule) ||
        schedule->applied_quads == most_applied_quads(schedule) || longest > LOADED_QUADS)
      return;
    *list = before;
    schedule->stage_count = first;
  }
}

static void add_updates(StageList *list) {
  const Schedule *schedule = list->schedule;
  for (size_t number = 1; number <= schedule->depth; number++)
    if (!schedule->layers[number].on_chip)
      add(list, STAGE_GRADIENT, number,
          gradient_patches(schedule, number) * max_size(schedule->layers[number].splits, 1),
          patches_across(schedule, number - 1));
  add_gather(list, true);
  barrier(list);
  add_applies(list);
  barrier(list);
  add_packs(list, false);
}

static void list_stages(Schedule *schedule) {
  StageList list = {.schedule = schedule};
  schedule->stage_count = 0;
  add_gather(&list, false);
  add_packs(&list, true);
  schedule->first_of_step = schedule->stage_count;
  size_t before = list.tasks;
  add_passes(&list);
  if (schedule->training)
    add_updates(&list);
  schedule->step_tasks = list.tasks - before;
}

/* ---- Memory ---- */

static size_t take(Schedule *schedule, size_t bytes) {
  size_t offset = schedule->scratch_bytes;
  schedule->scratch_bytes += round_up(bytes, LINE_BYTES);
  return offset;
}

/* A forward pass alone needs only a layer's inputs and its results at once. */
static void lay_out_pass(Schedule *schedule, size_t tiles) {
  size_t widest = 0;
  for (size_t value = 0; !schedule->fused && value < schedule->depth; value++)
    widest = max_size(widest, strip_of(schedule, value));
  const size_t buffers[] = {take(schedule, tiles * widest), take(schedule, tiles * widest)};
  for (size_t value = 0; value < schedule->depth; value++)
    schedule->layers[value].values_at = buffers[value % 2];
}

static void lay_out_step(Schedule *schedule, size_t tiles) {
  schedule->weight_sums_at = take(schedule, tiles * CHUNKS * sizeof(float));
  for (size_t number = 1; number <= schedule->depth; number++) {
    TiledLayer *layer = &schedule->layers[number];
    size_t array = layer->floats * sizeof(float), rows = layer->on_chip ? 0 : tiles;
    layer->state_at = schedule->prepared_bytes;
    schedule->prepared_bytes += round_up(state_arrays(schedule->job) * array, LINE_BYTES);
    layer->partials_at = take(schedule, layer->splits * array);
    layer[-1].values_at = take(schedule, rows * strip_of(schedule, number - 1));
    if (number == 1 && is_tiled(schedule))
      schedule->second_inputs = take(schedule, rows * strip_of(schedule, 0)) - layer[-1].values_at;
    layer->deltas_at = take(schedule, rows * strip_of(schedule, number));
    /* A streamed task needs its derivatives only until it has taken those rows back. */
    size_t kept = schedule->fused ? 0 : schedule->row_chunks ? row_tasks(schedule) : tiles;
    layer->derivatives_at =
        take(schedule, (number < schedule->depth) * kept * tiles_in(layer->width) * WARPGROUP *
                           derivative_words(schedule) * sizeof(float));
  }
}

static void lay_out(Schedule *schedule) {
  schedule->scratch_bytes = round_up(sizeof(StepParams), LINE_BYTES);
  schedule->prepared_bytes = schedule->packed_bytes;
  (schedule->training ? lay_out_step
                      : lay_out_pass)(schedule, batch_patches(schedule) * schedule->warpgroups);
}

/* ---- Choosing ---- */

static bool has_matmuls(const Schedule *schedule) {
  bool found = is_tiled(schedule);
  for (size_t number = 1; schedule->training && number <= schedule->depth; number++)
    found |= !schedule->layers[number].on_chip;
  return found;
}

/* Gives the registers that a matmul leaves to the state that its update fetches ahead. False if
 * there are too few. */
static bool fit_registers(Schedule *schedule) {
  enum { OTHER_REGISTERS = 48 };
  const size_t parts = parts_of(schedule), wide = schedule->wide;
  bool lone = schedule->tall == 1 && wide == 1 && CHUNKS % schedule->warpgroups == 0;
  schedule->slices = lone ? schedule->warpgroups : 1;
  size_t chunks = CHUNKS / schedule->slices,
         rescaled = schedule->row_chunks % CHUNKS && parts > 1 && wide > 1;
  size_t used = 8 * chunks * (wide + parts - 1) + 16 * parts * (1 + rescaled) + OTHER_REGISTERS;
  size_t registers = mn_schedule_registers(schedule);
  size_t quads = 2 * chunks;
  while (quads > 1 && used + 4 * quads * state_arrays(schedule->job) > registers)
    quads--;
  schedule->quads_ahead = quads;
  return used <= registers + OTHER_REGISTERS / 3;
}

/* False if the block has too little shared memory, or too few registers. */
static bool fit_block(Schedule *schedule) {
  size_t room = mn_schedule_room(schedule), wide = max_size(schedule->wide, schedule->last_wide);
  bool fits = fit_registers(schedule);
  if (has_matmuls(schedule)) {
    schedule->operand_ring =
        mn_ring_of((schedule->tall + wide) * tile_bytes_of(schedule) + LINE_BYTES, 0, schedule);
    if (schedule->operand_ring.slots < 2 || !fits)
      return false;
  }
  size_t sums = schedule->warpgroups * WARPGROUP * most_applied_quads(schedule) * 4 *
                sizeof(float); /* STAGE_APPLY's */
  schedule->shared_bytes =
      max_size(max_size(schedule->shared_bytes, sums), ring_bytes(schedule->operand_ring));
  return schedule->shared_bytes <= room &&
         (!schedule->weight_ring.slot_bytes || schedule->weight_ring.slots >= 2);
}

static void consider(Schedule *proposal, Schedule *best) {
  if (!fit_block(proposal))
    return;
  if (proposal->training)
    choose_splits(proposal);
  list_stages(proposal);
  lay_out(proposal);
  proposal->state_streams =
      proposal->training && (double)(proposal->members * proposal->prepared_bytes) > L2_BYTES;
  proposal->seconds = mn_schedule_seconds(proposal);
  if (!best->stage_count || proposal->seconds < best->seconds)
    *best = *proposal;
}

/* Small patches spread a small matmul over the card, and large ones share their loads. */
void mn_schedule_consider(Schedule proposal, Schedule *best) {
  const bool matmuls = has_matmuls(&proposal);
  const size_t shared_bytes = proposal.shared_bytes;
  for (size_t tall = matmuls && !is_tiled(&proposal) ? 1 : proposal.warpgroups;
       tall <= proposal.warpgroups; tall++)
    for (size_t wide = 1; wide <= (matmuls ? MOST_WIDE : 1); wide++)
      for (size_t split = 0; split <= (matmuls && proposal.training); split++) {
        proposal.tall = tall;
        proposal.wide = wide;
        proposal.split = split;
        proposal.shared_bytes = shared_bytes;
        consider(&proposal, best);
      }
}

static void define_ring(Resident *resident, const char *slots, const char *bytes, RingShape ring) {
  mn_resident_define_one(resident, slots, ring.slots);
  mn_resident_define_one(resident, bytes, ring.slot_bytes);
}

void mn_schedule_end(const Schedule *schedule, const char *name, Resident *resident) {
  resident->blocks = blocks_of(schedule);
  resident->threads = schedule->warpgroups * WARPGROUP +
                      (loader_registers(schedule) ? WARPGROUP : 32U * schedule->has_loader);
  resident->shared_bytes = schedule->shared_bytes;
  resident->exchange_bytes = schedule->scratch_bytes;
  resident->prepared_bytes = schedule->prepared_bytes;
  resident->step_seconds = schedule->seconds;
  Schedule lone = *schedule;
  lone.members = 1;
  resident->lone_seconds = mn_schedule_seconds(&lone);
  resident->members_at_once = schedule->members;
  resident->partitions = schedule->state_streams ? MOST_PARTITIONS : 1;
  resident->waits = schedule->stages[schedule->stage_count - 1].after;
  resident->precision = schedule->job->precision;
#define ONE(field) DEFINE_ONE(resident, schedule, field)
  ONE(training), ONE(bfloat16), ONE(masks), ONE(fused), ONE(row_chunks), ONE(own_at),
      ONE(own_bytes);
  ONE(slices), ONE(quads_ahead), ONE(applied_quads), ONE(state_streams), ONE(warpgroups), ONE(tall),
      ONE(wide), ONE(last_wide);
  ONE(weight_sums_at), ONE(second_inputs), ONE(first_of_step), ONE(step_tasks);
#undef ONE
  define_ring(resident, "operand_slots", "operand_slot_bytes", schedule->operand_ring);
  define_ring(resident, "weight_slots", "weight_slot_bytes", schedule->weight_ring);
  mn_resident_define_one(resident, "registers", mn_schedule_registers(schedule));
  mn_resident_define_one(resident, "loader_registers", loader_registers(schedule));
  mn_resident_define(resident, "tiled_layers", (const size_t *)schedule->layers,
                     (schedule->depth + 1) * sizeof(TiledLayer) / sizeof(size_t));
  mn_resident_define(resident, "stages", (const size_t *)schedule->stages,
                     schedule->stage_count * sizeof(Stage) / sizeof(size_t));
  mn_resident_end(resident, name, "tiles/stages.cu");
}
