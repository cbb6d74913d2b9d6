/* Fits a job to by_rows.cu. It tries each size of cluster, a few numbers of rows for each, and ways
 * to slice the values, and writes the source of the one with the least estimate. */
#include "backend/cuda/replicas/replica.h"

#include <math.h>

enum {
  FEWEST_THREADS = 256, /* which leaves each enough registers to keep its addresses in */
  CONV_THREADS = 512,   /* which long convolutions may gain by */
  MOST_ROWS = 128,      /* of a pass */
  MOST_TURNS = 16,      /* passes that a cluster takes in a step */
  MOST_POOL_SIDE = 3,   /* a thread has a window's sums */
  MOST_FILTER_SIDE = 7, /* and its loops over a filter are unrolled */
};

static const char *describe_conv(const ResidentNet *net, size_t number, Replicated *value) {
  const Op *conv = layer_of(net, number), *last = net->op[number];
  const Window window = conv->window,
               pool = last == conv ? (Window){.size_y = 1, .size_x = 1} : last->window;
  if (number > 1 && !is_conv(value - 1))
    return "a convolution follows a layer of another kind";
  if (window.stride_y > 1 || window.stride_x > 1 || conv->frozen)
    return "a convolution has a stride, or does not train";
  if (window.size_y > MOST_FILTER_SIDE || window.size_x > MOST_FILTER_SIDE ||
      pool.size_y > MOST_POOL_SIDE || pool.size_x > MOST_POOL_SIDE)
    return "a window is too large";
  value[-1].channels = window.channels;
  value[-1].height = window.height;
  value[-1].width = value[-1].full_width = window.width;
  value->channels = window.out_channels;
  value->height = last->window.out_height;
  value->width = value->full_width = last->window.out_width;
  value->filter = (Filter){
      .size_y = window.size_y,
      .size_x = window.size_x,
      .pad_y = window.pad_y,
      .pad_x = window.pad_x,
      .pool_y = pool.size_y,
      .pool_x = pool.size_x,
      .average = last->average,
      .activation = last == conv ? ACTIVATION_IDENTITY : conv->epilogue.activation,
      .slope = (int)bits_of(conv->epilogue.slope),
      .monotonic = last == conv || never_falls(conv->epilogue.activation, conv->epilogue.slope),
      .channels = number == 1 && window.channels == 1 ? 1 : 4 * divide_up_int(window.channels, 4)};
  value->filter.sparse =
      has_argmax(value->filter) && (conv->epilogue.activation == ACTIVATION_RELU ||
                                    last->epilogue.activation == ACTIVATION_RELU);
  return NULL;
}

/* Drops the places that a convolution does not reach. */
static void crop_input(Replicated *value) {
  const Filter *filter = &value->filter;
  const int height = value->height * filter->pool_y + filter->size_y - 1 - filter->pad_y;
  const int width = value->width * filter->pool_x + filter->size_x - 1 - filter->pad_x;
  value[-1].height = min_int(height, value[-1].height);
  value[-1].width = min_int(width, value[-1].width);
}

static size_t first_flat_value(const ResidentNet *net, const Replicated *values) {
  size_t number = 1;
  while (number <= net->layers && is_conv(&values[number]))
    number++;
  return number;
}

static const char *describe_net(const ResidentNet *net, Replicated *values) {
  for (size_t number = 0; number <= net->layers; number++) {
    const Op *op = net->op[number];
    values[number] =
        (Replicated){.channels = (int)net->width[number], .height = 1, .width = 1, .full_width = 1};
    if (op->kind == OP_POOL && !op->fused)
      return "a pool must follow a convolution and its activation, with a stride of its own size";
    const char *misfit =
        layer_of(net, number)->kind == OP_CONV ? describe_conv(net, number, &values[number]) : NULL;
    if (misfit)
      return misfit;
  }
  const size_t flat = first_flat_value(net, values);
  if (flat > 1 && (flat > net->layers || !net->dense[flat]))
    return "the layer after the convolutions is not dense";
  for (size_t number = net->layers; number; number--) {
    if (is_conv(&values[number]))
      crop_input(&values[number]);
    if (values[number - 1].height < 1 || values[number - 1].width < 1)
      return "a convolution reads only its padding";
  }
  return NULL;
}

typedef struct {
  const Device *device;
  Replica trial, best;
  double cycles;
} Search;

/* Keeps the trial if it is the quickest so far. Returns whether it fits. */
static bool weigh(Search *search) {
  Replica *trial = &search->trial;
  const size_t most_floats = search->device->block_memory / sizeof(float);
  mn_replica_divide(trial);
  if ((size_t)trial->copy * (trial->local ? state_arrays(trial->job) : 1) > most_floats)
    return false;
  const double cycles = mn_replica_estimate(trial);
  mn_replica_lay_out(trial);
  if (trial->shared_floats > most_floats || trial->exchange_floats > INT32_MAX)
    return false;
  if (cycles < search->cycles) {
    search->best = *trial;
    search->cycles = cycles;
  }
  return true;
}

/* A card has about a tenth of its multiprocessors in groups too small for one more cluster. */
static int clusters_of(const Device *device, int size) {
  return (size > 2 ? device->multiprocessors * 10 / 11 : device->multiprocessors) / size;
}

/* One cluster for the whole batch; or as few rows to a cluster as fit, or more, for fewer copies of
 * the weights. */
static void try_rows(Search *search) {
  Replica *trial = &search->trial;
  const int batch = (int)trial->job->batch, clusters = clusters_of(search->device, trial->cluster);
  trial->most_blocks = clusters * trial->cluster;
  trial->local = true;
  trial->rows = batch;
  if (batch <= MOST_ROWS)
    weigh(search);
  trial->local = false;
  for (int turns = 1; turns <= MOST_TURNS; turns += 1 + turns / 4) {
    trial->rows = divide_up_int(batch, clusters * turns);
    if (trial->rows > MOST_ROWS || !weigh(search))
      continue;
    for (bool fits = turns == 1; fits && trial->rows <= 4 && trial->rows < batch;) {
      trial->rows *= 2;
      fits = weigh(search);
    }
    return;
  }
}

static bool has_matrix(const Replica *replica, size_t value) {
  return replica->net->dense[value] || is_conv(&replica->values[value]);
}

/* Slices the images from number `first_image` on, the hidden values that are as wide as number
 * `narrowest`, and maybe the inputs. Returns whether that is any. */
static bool slice(Replica *replica, size_t first_image, size_t narrowest, bool inputs) {
  const ResidentNet *net = replica->net;
  bool any = inputs;
  replica->values->sliced = inputs;
  for (size_t number = 1; number < net->layers; number++) {
    Replicated *value = &replica->values[number];
    value->sliced = is_conv(value) ? number >= first_image
                                   : narrowest < net->layers && has_matrix(replica, number) &&
                                         has_matrix(replica, number + 1) &&
                                         net->width[number] >= net->width[narrowest];
    any |= value->sliced;
  }
  return any;
}

static bool repeats_a_width(const ResidentNet *net, size_t first, size_t value) {
  while (first < value && net->width[first] != net->width[value])
    first++;
  return first < value && value < net->layers;
}

static void try_clusters(Search *search) {
  Replica *trial = &search->trial;
  const ResidentNet *net = trial->net;
  const size_t first_flat = first_flat_value(net, trial->values);
  trial->cluster = 1;
  slice(trial, net->layers, net->layers, false);
  try_rows(search);
  for (trial->cluster = 2; trial->cluster <= search->device->largest_cluster &&
                           clusters_of(search->device, trial->cluster);
       trial->cluster *= 2)
    for (size_t first_image = 1; first_image <= first_flat; first_image++)
      for (size_t narrowest = first_flat; narrowest <= net->layers; narrowest++)
        for (int inputs = 0; inputs <= (int)net->dense[1]; inputs++)
          if (!repeats_a_width(net, first_flat, narrowest) &&
              slice(trial, first_image, narrowest, inputs))
            try_rows(search);
}

static void write_source(const Replica *replica, Resident *resident) {
#define ONE(field) mn_resident_define_one(resident, #field, (size_t)replica->field)
  ONE(cluster), ONE(rows), ONE(local), ONE(copy_at), ONE(copy), ONE(filters), ONE(partials_at);
  ONE(barriers_at), ONE(messages), ONE(outbox_at), ONE(one_at), ONE(row_weights_at);
  ONE(turns_ahead), ONE(sources_at), ONE(raw_at), ONE(raw_pitch), ONE(scaling_at), ONE(truth_at);
  ONE(columns_at), ONE(step_params_at);
  ONE(patches), ONE(patch_tiles), ONE(update_lanes), ONE(filter_lanes), ONE(stage), ONE(stage_rows),
      ONE(column);
#undef ONE
  mn_define_fields(strchr(resident->source, '\0'), "SHAPE_values", replica->values,
                   (replica->net->layers + 1) * sizeof *replica->values);
  mn_resident_define_one(resident, "hoists", replica->threads == FEWEST_THREADS);
  mn_resident_end(resident, "resident_rows", "replicas/by_rows.cu");
}

/* Measured on an H200: a cluster of eight blocks or more that takes over two turns needs 1.2 to 1.4
 * times its estimate. */
static double step_seconds(const Search *search) {
  const bool crowded = search->best.cluster >= 8 && turns_of(&search->best) > 2;
  return (crowded ? 1.3 : 1) * search->cycles / H100_CLOCK;
}

static const char *fit(Search *search, Resident *resident) {
  const Job *job = search->trial.job;
  const char *misfit = describe_net(search->trial.net, search->trial.values);
  if (misfit)
    return misfit;
  if (job->batch > (size_t)search->device->multiprocessors * MOST_TURNS * MOST_ROWS)
    return "the batch is too large";
  size_t floats = job->graph->parameter_count;
  for (size_t value = 0; value <= search->trial.net->layers; value++)
    floats += search->trial.net->width[value];
  const size_t room =
      search->device->block_memory * max_size((size_t)search->device->largest_cluster, 1);
  const int most_threads = is_conv(&search->trial.values[1]) ? CONV_THREADS : FEWEST_THREADS;
  for (int threads = FEWEST_THREADS; threads <= most_threads && floats * sizeof(float) < room;
       threads *= 2) {
    search->trial.threads = threads;
    try_clusters(search);
  }
  if (!search->best.net)
    return "the net and its batch do not fit in shared memory";
  const Replica *best = &search->best;
  resident->threads = (size_t)best->threads;
  resident->blocks = (size_t)best->blocks;
  resident->cluster = (size_t)best->cluster;
  resident->shared_bytes = best->shared_floats * sizeof(float);
  resident->exchange_bytes = best->exchange_floats * sizeof(float);
  resident->step_seconds = step_seconds(search);
  write_source(best, resident);
  return NULL;
}

const char *mn_fit_by_rows(const Device *device, const Job *job, Resident *resident) {
  ResidentNet net;
  const Support support = {.ops = DENSE_OPS | BIT(OP_ROWWISE) | BIT(OP_CONV) | BIT(OP_POOL) |
                                  BIT(OP_TRANSPOSE),
                           .links = USUAL_LINKS,
                           .most_moments = 2};
  const char *misfit = mn_resident_begin(device, job, support, &net, resident);
  if (misfit)
    return misfit;
  Search search = {.device = device, .trial = {.job = job, .net = &net}, .cycles = INFINITY};
  return fit(&search, resident);
}
