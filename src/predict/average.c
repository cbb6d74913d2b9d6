/* Runs an ensemble's members in order over a block of rows. The block is encoded and uploaded again
 * only for a member that reads it differently, and neighbours of one shape are one population. */
#include "predict/predict.h"

#include "base/host.h"
#include "math/scalar.h"
#include "prepare/encode.h"

#include <math.h>
#include <stdlib.h>

enum {
  BLOCK_BYTES = 1 << 26,       /* of a block's inputs and sums */
  POPULATION_FLOATS = 1 << 24, /* of a population's parameters, and of the values of its pass */
  MOST_IN_POPULATION = 64,
};

typedef struct {
  const minnow_model *model;
  const minnow_model *nets; /* [net_count]: its members, or itself */
  size_t net_count, whole;
  ImageView views[MOST_VIEWS];
  size_t view_count;
  Choice choice;                 /* all zero until the device is chosen */
  double fraction, row_fraction; /* of the work: what is done, and one net's part for one row */
  minnow_data block;
  bool gaps;     /* the block has a missing cell */
  double *sums;  /* [block.rows][prediction_width] */
  double *exact; /* one net's predictions for a chunk, after the sums */
  /* For spreads, or NULL. Each is as large as the sums. */
  double *deviations; /* the sums of squared deviations from the mean */
  double *own;        /* what one net adds to the sums */
  Problem feed;       /* of some net: its first set is the block as that net reads it */
  minnow_data fed;    /* the block, or `mapped` */
  float *mapped; /* that net's inputs, if the block is an array with more categories than it has */
  /* The population that is running: */
  size_t count, done; /* its nets, and those before it */
  Problem *problems;  /* [count], without sets */
} Average;

/* ---- Which members can share ---- */

static bool same_numbers(const double *one, const double *other, size_t count) {
  return !count || !memcmp(one, other, count * sizeof *one);
}

/* Whether two members with the same categories scale and impute their inputs alike. */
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
         !one->encoding.count == !other->encoding.count &&
         (!means_matter || same_means(one, other));
}

/* How many nets from `first` on can be one population. */
static size_t population_size(const Average *average, const minnow_model *first) {
  const minnow_model *end = average->nets + average->net_count, *next = first + 1;
  size_t most =
      min_size(MOST_IN_POPULATION, divide_up(POPULATION_FLOATS, first->net.parameter_count));
  while (next < end && (size_t)(next - first) < most && !strcmp(next->net.text, first->net.text) &&
         next->net.loss == first->net.loss && next->net.bias == first->net.bias &&
         !memcmp(&next->net.encoded, &first->net.encoded, sizeof(Encoded)) &&
         !next->scaling.mean == !first->scaling.mean && read_alike(average, first, next))
    next++;
  return (size_t)(next - first);
}

/* ---- The rows ---- */

static void drop_feed(Average *average) {
  mn_problem_close(&average->feed);
  free(average->mapped);
  average->feed = (Problem){0};
  average->mapped = NULL;
}

static Status map_block(Average *average, const minnow_model *member, minnow_data *rows) {
  InputMap map = {0};
  TRY(ALLOCATE(average->mapped, rows->rows * member->net.features));
  Status status = mn_input_map_open(&map, average->model, member);
  if (!status)
    mn_map_inputs(&map, rows->inputs, rows->element, rows->rows, average->mapped);
  mn_input_map_close(&map);
  *rows = (minnow_data){
      .rows = rows->rows, .features = member->net.features, .inputs = average->mapped};
  return status;
}

/* Chooses by the first net, as if the others' work were in proportion to their parameters. */
static Status choose_device(Average *average) {
  Problem *feed = &average->feed;
  double nets =
      (double)average->model->net.parameter_count / (double)feed->model->net.parameter_count;
  feed->options = outer_options(average->model);
  mn_warn_of_other_scales(feed, &average->fed, SET_PREDICTED);
  return mn_problem_choose(feed, (Workload){.evaluated_rows = nets * (double)average->whole},
                           &average->choice);
}

static Status feed_for(Average *average, const minnow_model *member) {
  Problem *feed = &average->feed;
  if (feed->model && read_alike(average, feed->model, member))
    return MINNOW_OK;
  drop_feed(average);
  average->fed = average->block;
  minnow_data *rows = &average->fed;
  if (!rows->cells && !mn_same_categories(&member->schema, &average->model->schema))
    TRY(map_block(average, member, rows));
  TRY(mn_problem_open_folded(feed, member));
  feed->options = NULL; /* no notes */
  TRY(mn_problem_add_set(feed, rows, SET_PREDICTED));
  if (!average->choice.device.backend)
    TRY(choose_device(average));
  return mn_problem_upload(feed, &average->choice.device);
}

/* ---- The nets ---- */

/* Adds one net's raw outputs[rows][its own width] to sums[rows][prediction_width]. A lone output
 * among two classes is the later class's probability, and its complement the earlier's. */
static void add_outputs(const Average *average, const Problem *net, float *outputs, size_t rows,
                        double *sums) {
  size_t own = net->graph.outputs, all = average->model->net.outputs;
  size_t width = prediction_width(average->model);
  bool lone = own < all, complements = all < width;
  for (size_t row = 0; (lone || complements) && row < rows; row++)
    for (size_t o = 0; o < own; o++) {
      double complement = real_sigmoid(-outputs[row * own + o]); /* 1 - p would lose digits */
      if (complements)
        sums[row * width + all - own + o] += complement;
      if (lone)
        sums[row * width + width - all] += complement;
    }
  mn_outputs_to_exact(net, outputs, rows, average->exact);
  for (size_t row = 0; row < rows; row++) {
    for (size_t o = 0; o < own; o++)
      sums[row * width + width - own + o] += average->exact[row * own + o];
    if (lone && complements)
      sums[row * width] += outputs[row];
  }
}

/* Moves `count` numbers from `own` to the sums from `start` on, which hold `nets` nets so far. The
 * deviations follow by Welford's rule, which loses nothing to a large offset. */
static void add_with_deviations(const Average *average, size_t nets, size_t start, size_t count) {
  for (size_t i = 0; i < count; i++) {
    double gap = nets ? average->own[i] - average->sums[start + i] / (double)nets : 0;
    average->deviations[start + i] += gap * gap * (double)nets / (double)(nets + 1);
    average->sums[start + i] += average->own[i];
    average->own[i] = 0;
  }
}

static void add_chunk(void *context, float *outputs, size_t first, size_t rows) {
  const Average *average = context;
  size_t width = prediction_width(average->model);
  for (size_t i = 0; i < average->count; i++) {
    add_outputs(average, &average->problems[i],
                outputs + i * rows * average->problems->graph.outputs, rows,
                average->own ? average->own : average->sums + first * width);
    if (average->own)
      add_with_deviations(average, average->done + i, first * width, rows * width);
  }
}

/* Adds a population's predictions for each view of the block but the first. */
static Status add_other_views(Average *average, Runner *runner) {
  const Dataset *fed = average->feed.sets;
  const Shape image = average->nets->net.input;
  if (fed->features != shape_size(image))
    return FAIL(MINNOW_BAD_USAGE, "--tta needs a column for each pixel, and this model has text "
                                  "columns; leave it out");
  void *inputs = mn_allocate(fed->rows * fed->features, element_size(fed->element));
  Dataset viewed = {
      .rows = fed->rows, .features = fed->features, .element = fed->element, .inputs = inputs};
  Status status = inputs ? MINNOW_OK : MINNOW_NO_MEMORY;
  for (size_t i = 1; !status && i < average->view_count; i++) {
    mn_take_view(average->views[i], image, fed->rows, fed->element, fed->inputs, inputs);
    if (!(status = mn_upload(&runner->device, runner->job.graph, &viewed)))
      status = mn_runner_stream(runner, &viewed, viewed.rows, add_chunk, average);
  }
  mn_discard(runner->device.backend, &viewed);
  free(inputs);
  return status;
}

static Status run_population(Average *average, const minnow_model *first, Member *members,
                             Runner *runner) {
  size_t count = average->count;
  for (size_t i = 0; i < count; i++) {
    TRY(mn_problem_open_folded(&average->problems[i], first + i));
    TRY(mn_problem_centre(&average->problems[i], &average->fed));
    members[i] = average->problems[i].member;
  }
  if (runner->device.on_host) /* a GPU's plans have limits of their own */
    runner->job.pass_rows = mn_rows_per_pass(&runner->job, POPULATION_FLOATS / max_size(count, 1));
  TRY(mn_runner_start(runner, NULL));
  for (size_t i = 0; i < count; i++)
    mn_runner_stage(runner, i, members[i].parameters);
  TRY(mn_runner_load(runner, 0, count));
  TRY(mn_runner_stream(runner, average->feed.sets, average->block.rows, add_chunk, average));
  return average->view_count > 1 ? add_other_views(average, runner) : MINNOW_OK;
}

/* Adds the predictions of `count` nets from `first` on to the block's sums. */
static Status add_population(Average *average, const minnow_model *first) {
  const minnow_options *options = outer_options(average->model);
  Member members[MOST_IN_POPULATION];
  TRY(feed_for(average, first));
  TRY(ALLOCATE(average->problems, average->count));
  Runner runner = {.job = {.graph = &average->problems->graph,
                           .members = members,
                           .member_count = average->count,
                           .pass_rows = average->block.rows,
                           .precision = average->choice.plan.precision,
                           .threads = (int)mn_option_threads(options),
                           .plan = mn_environment("MINNOW_PLAN")},
                   .device = average->choice.device,
                   .options = options,
                   .progress.fraction = average->fraction,
                   .row_fraction = average->row_fraction * (double)average->count};
  Status status = run_population(average, first, members, &runner);
  average->fraction = runner.progress.fraction;
  mn_runner_close(&runner);
  for (size_t i = 0; i < average->count; i++)
    mn_problem_close(&average->problems[i]);
  free(average->problems);
  return status;
}

static Status add_nets(Average *average) {
  for (average->done = 0; average->done < average->net_count; average->done += average->count) {
    average->count = population_size(average, &average->nets[average->done]);
    TRY(add_population(average, &average->nets[average->done]));
  }
  return MINNOW_OK;
}

static Status average_block(Average *average) {
  const minnow_data *block = &average->block;
  size_t numbers = block->rows * prediction_width(average->model);
  average->gaps = false;
  for (size_t i = 0; block->cells && i < block->rows * block->features; i++)
    average->gaps |= isnan(block->cells[i]) != 0;
  memset(average->sums, 0, numbers * sizeof *average->sums);
  TRY(add_nets(average));
  for (size_t i = 0; i < numbers; i++)
    average->sums[i] /= (double)(average->net_count * average->view_count);
  return MINNOW_OK;
}

/* Fills spreads[block.rows][outputs], and clears the deviations for the next block. */
static void take_spreads(const Average *average, float *spreads) {
  size_t width = prediction_width(average->model), outputs = average->model->net.outputs;
  for (size_t row = 0; row < average->block.rows; row++)
    for (size_t o = 0; o < outputs; o++)
      *spreads++ = (float)sqrt(average->deviations[(row + 1) * width - outputs + o] /
                               (double)average->net_count);
  memset(average->deviations, 0, average->block.rows * width * sizeof(double));
}

Status mn_average(const minnow_model *model, const minnow_data *data, size_t whole, float *spreads,
                  PredictionSink *sink, void *context) {
  TRY(mn_check_fit(data, &model->schema, model->net.input, "the model takes"));
  TRY(mn_encode(model, data, NULL, outer_options(model), NULL));
  Average average = {.model = model,
                     .nets = model->members ? model->members : model,
                     .net_count = max_size(model->member_count, 1),
                     .whole = whole};
  TRY(mn_list_views(model, average.views, &average.view_count));
  if (spreads && average.view_count > 1)
    return FAIL(MINNOW_BAD_USAGE, "--spread is of the nets on one view; leave it or --tta out");
  average.row_fraction =
      1 / fmax((double)(average.net_count * average.view_count) * (double)data->rows, 1);
  size_t width = prediction_width(model);
  size_t most =
      divide_up(BLOCK_BYTES,
                (mn_takes_cells(average.nets, data) ? data->features : average.nets->net.features) *
                        sizeof(float) +
                    width * sizeof(double));
  size_t numbers = min_size(most, data->rows) * width;
  size_t arrays = spreads ? 3 : 1;
  TRY(ALLOCATE(average.sums, arrays * numbers + min_size(numbers, STREAM_FLOATS + width)));
  average.deviations = spreads ? average.sums + numbers : NULL;
  average.own = spreads ? average.sums + 2 * numbers : NULL;
  average.exact = average.sums + arrays * numbers;
  Status status = MINNOW_OK;
  for (size_t first = 0; !status && first < data->rows; first += most) {
    status = mn_data_part(data, first, min_size(most, data->rows - first), &average.block);
    if (!status && !(status = average_block(&average)))
      sink(context, average.sums, first, average.block.rows);
    if (!status && spreads)
      take_spreads(&average, spreads + first * model->net.outputs);
    drop_feed(&average);
  }
  free(average.sums);
  return status;
}
