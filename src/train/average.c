/* Runs an ensemble's members in order over a block of rows. The block is encoded and uploaded again
 * only for a member that reads it differently, and neighbours of one shape are one population. */
#include "train/average.h"

#include "base/host.h"
#include "math/scalar.h"
#include "train/encode.h"
#include "train/engine.h"
#include "train/narrow.h"
#include "train/range.h"
#include "train/shape.h"

#include <math.h>
#include <stdlib.h>

enum {
  BLOCK_BYTES = 1 << 26, /* of a block's inputs and sums */
  BAND_FLOATS = 1 << 24, /* of a population's parameters, and of the values of its pass */
  OUTPUT_FLOATS = 1 << 20,
  MOST_IN_BAND = 64,
};

typedef struct {
  const minnow_model *ensemble;
  size_t whole;
  Device device;          /* all zero until it is chosen */
  double fraction, share; /* of the work: what is done, and one member's part for one row */
  minnow_data block;
  bool gaps;       /* the block has a missing cell */
  double *sums;    /* [block.rows][mean_width] */
  Engine feed;     /* of some member: its first set is the block as that one reads it */
  float *narrowed; /* what it was given in place of arrays that have every category */
} Average;

/* ---- Which members can share ---- */

static bool same_numbers(const double *one, const double *other, size_t count) {
  return !count || !memcmp(one, other, count * sizeof *one);
}

/* For members with the same categories. */
static bool same_means(const minnow_model *one, const minnow_model *other) {
  const Scaling *scaling = &one->scaling;
  bool same = scaling->groups == other->scaling.groups &&
              same_numbers(scaling->mean, other->scaling.mean, scaling->groups) &&
              same_numbers(scaling->deviation, other->scaling.deviation, scaling->groups);
  const Field *fields = one->schema.inputs;
  for (size_t i = 0; same && i < one->schema.input_count; i++)
    same = same_numbers(fields[i].means, other->schema.inputs[i].means, field_width(&fields[i]));
  return same;
}

static bool read_alike(const Average *average, const minnow_model *one, const minnow_model *other) {
  bool means_matter = average->gaps || mn_has_origins(one, &average->block) ||
                      mn_has_origins(other, &average->block);
  return mn_same_categories(&one->schema, &other->schema) &&
         (!means_matter || same_means(one, other));
}

static size_t band_size(const Average *average, const minnow_model *first) {
  const minnow_model *end = average->ensemble->members + average->ensemble->member_count;
  const minnow_model *next = first + 1;
  size_t most = min_size(MOST_IN_BAND, divide_up(BAND_FLOATS, first->net.parameter_count));
  while (next < end && (size_t)(next - first) < most && !strcmp(next->net.text, first->net.text) &&
         next->net.loss == first->net.loss && next->net.bias == first->net.bias &&
         !next->scaling.mean == !first->scaling.mean && read_alike(average, first, next))
    next++;
  return (size_t)(next - first);
}

/* ---- The rows ---- */

static void drop_feed(Average *average) {
  mn_engine_close(&average->feed);
  free(average->narrowed);
  average->feed = (Engine){0};
  average->narrowed = NULL;
}

static Status narrow_block(Average *average, const minnow_model *member, minnow_data *rows) {
  Narrowing narrowing = {0};
  TRY(ALLOCATE(average->narrowed, rows->rows * member->net.features));
  Status status = mn_narrowing_open(&narrowing, average->ensemble, member);
  if (!status)
    mn_narrow(&narrowing, rows->inputs, rows->element, rows->rows, average->narrowed);
  mn_narrowing_close(&narrowing);
  *rows = (minnow_data){rows->rows, member->net.features, .inputs = average->narrowed};
  return status;
}

/* The first member speaks for all, and its share of the parameters is taken for that of the work.
 */
static Status choose_device(Average *average) {
  Engine *feed = &average->feed;
  const minnow_model *ensemble = average->ensemble;
  double nets = (double)ensemble->net.parameter_count / (double)feed->graph.parameter_count;
  feed->options = &ensemble->options;
  mn_warn_of_other_scales(feed, &average->block, feed->sets);
  TRY(mn_engine_choose(feed, (Workload){.evaluated_rows = nets * (double)average->whole}));
  average->device = feed->choice.device;
  return MINNOW_OK;
}

static Status feed_for(Average *average, const minnow_model *member) {
  Engine *feed = &average->feed;
  if (feed->model && read_alike(average, feed->model, member))
    return MINNOW_OK;
  drop_feed(average);
  minnow_data rows = average->block;
  if (!rows.cells && !mn_same_categories(&member->schema, &average->ensemble->schema))
    TRY(narrow_block(average, member, &rows));
  TRY(mn_engine_open(feed, member));
  feed->options = NULL; /* no notes */
  TRY(mn_engine_add_set(feed, &rows, SET_PREDICTED));
  if (!average->device.backend)
    TRY(choose_device(average));
  feed->choice.device = average->device;
  const Backend *backend = average->device.backend;
  return backend->upload ? backend->upload(&average->device, &feed->graph, feed->sets) : MINNOW_OK;
}

/* ---- The nets ---- */

/* Members of one shape that read the block alike. Their engines only describe them. */
typedef struct {
  Engine *engines;
  Member members[MOST_IN_BAND];
  Job job;
  Population *population;
  float *state, *outputs;
  double *exact; /* one member's outputs */
} Band;

/* outputs[rows][the member's] are as its backend gave them. A lone one among two is the later
 * class's, and its complement the earlier's. */
static void add_outputs(const Engine *engine, float *outputs, size_t rows, double *exact,
                        double *sums) {
  const minnow_model *ensemble = engine->model->ensemble;
  size_t own = engine->graph.outputs, all = ensemble->net.outputs, width = mean_width(ensemble);
  bool lone = own < all, complements = all < width;
  for (size_t row = 0; (lone || complements) && row < rows; row++)
    for (size_t o = 0; o < own; o++) {
      double complement = real_sigmoid(-outputs[row * own + o]);
      if (complements)
        sums[row * width + all - own + o] += complement;
      if (lone)
        sums[row * width + width - all] += complement;
    }
  mn_engine_finish_double(engine, outputs, rows, exact);
  for (size_t row = 0; row < rows; row++) {
    for (size_t o = 0; o < own; o++)
      sums[row * width + width - own + o] += exact[row * own + o];
    if (lone && complements)
      sums[row * width] += outputs[row];
  }
}

static Status start_band(Average *average, Band *band, const minnow_model *first, Plan *plan) {
  const Backend *backend = average->device.backend;
  Job *job = &band->job;
  for (size_t i = 0; i < job->member_count; i++) {
    TRY(mn_engine_open(&band->engines[i], first + i));
    if (average->feed.origins)
      TRY(mn_engine_centre(&band->engines[i], &average->block));
    band->members[i] = band->engines[i].member;
  }
  job->pass_rows = mn_rows_per_pass(job, BAND_FLOATS / max_size(job->member_count, 1));
  TRY(backend->plan(&average->device, job, plan));
  TRY(backend->create(&average->device, job, plan, &band->population));
  TRY(ALLOCATE(band->state, job->member_count * state_size(job)));
  for (size_t i = 0; i < job->member_count; i++)
    mn_graph_arrange(job->graph, first[i].parameters, band->state + i * state_size(job));
  return backend->set_state(band->population, 0, job->member_count, band->state);
}

static Status run_band(Average *average, Band *band, const minnow_model *first) {
  size_t count = band->job.member_count, rows = average->block.rows, width = first->net.outputs;
  Plan plan;
  TRY(start_band(average, band, first, &plan));
  size_t stride = min_size(min_size(mn_engine_stride(plan.row_seconds), rows),
                           divide_up(OUTPUT_FLOATS, count * width));
  TRY(ALLOCATE(band->outputs, count * stride * width));
  TRY(ALLOCATE(band->exact, stride * width));
  for (size_t done = 0; done < rows; done += stride) {
    size_t some = min_size(stride, rows - done);
    TRY(mn_emit(&average->ensemble->options,
                &(minnow_event){.kind = MINNOW_EVENT_PROGRESS, .fraction = average->fraction}));
    TRY(average->device.backend->predict(band->population, average->feed.sets, done, some,
                                         band->outputs));
    for (size_t i = 0; i < count; i++)
      add_outputs(&band->engines[i], band->outputs + i * some * width, some, band->exact,
                  average->sums + done * mean_width(average->ensemble));
    average->fraction += average->share * (double)(count * some);
  }
  return MINNOW_OK;
}

static Status add_members(Average *average, const minnow_model *first, size_t count) {
  Band band = {0};
  TRY(feed_for(average, first));
  TRY(ALLOCATE(band.engines, count));
  band.job = (Job){&band.engines->graph,
                   band.members,
                   count,
                   .pass_rows = average->block.rows,
                   .threads = (int)mn_option_threads(&average->ensemble->options),
                   .plan = mn_environment("MINNOW_PLAN")};
  Status status = run_band(average, &band, first);
  if (band.population)
    average->device.backend->destroy(band.population);
  for (size_t i = 0; i < count; i++)
    mn_engine_close(&band.engines[i]);
  free(band.engines);
  free(band.state);
  free(band.outputs);
  free(band.exact);
  return status;
}

static Status average_block(Average *average) {
  const minnow_model *ensemble = average->ensemble;
  const minnow_data *block = &average->block;
  size_t numbers = block->rows * mean_width(ensemble);
  average->gaps = false;
  for (size_t i = 0; block->cells && i < block->rows * block->features; i++)
    average->gaps |= isnan(block->cells[i]) != 0;
  memset(average->sums, 0, numbers * sizeof *average->sums);
  for (size_t first = 0, count; first < ensemble->member_count; first += count) {
    count = band_size(average, &ensemble->members[first]);
    TRY(add_members(average, &ensemble->members[first], count));
  }
  for (size_t i = 0; i < numbers; i++)
    average->sums[i] /= (double)ensemble->member_count;
  return MINNOW_OK;
}

Status mn_average(const minnow_model *ensemble, const minnow_data *data, size_t whole,
                  MeanTaker *take, void *context) {
  TRY(mn_check_fit(data, &ensemble->schema, ensemble->net.input, "the model takes"));
  TRY(mn_encode(ensemble, data, NULL, &ensemble->options, NULL));
  size_t width = mean_width(ensemble);
  size_t most = divide_up(BLOCK_BYTES,
                          ensemble->members->net.features * sizeof(float) + width * sizeof(double));
  Average average = {ensemble, whole,
                     .share = 1 / fmax((double)ensemble->member_count * (double)data->rows, 1)};
  Status status = ALLOCATE(average.sums, min_size(most, data->rows) * width);
  for (size_t first = 0; !status && first < data->rows; first += most) {
    status = mn_data_part(data, first, min_size(most, data->rows - first), &average.block);
    if (!status && !(status = average_block(&average)))
      take(average.sums, first, average.block.rows, context);
    drop_feed(&average);
  }
  free(average.sums);
  return status;
}
