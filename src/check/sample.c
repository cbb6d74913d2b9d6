/* Draws the sample, and measures losses on it. */
#include "check/sample.h"

#define REAL_IS_DOUBLE
#include "math/scalar.h"

#include <float.h>
#include <stdlib.h>
#include <string.h>

enum {
  MOST_ROWS = 16384,      /* too many to learn by heart in a short trial */
  MOST_NUMBERS = 1 << 24, /* of inputs and targets, which bounds the copy */
  FEWEST_ROWS = 8,        /* however wide they are */
  FEWEST_JUDGED = 256,    /* that give a loss to within about a tenth */
  MOST_JUDGED = 4096,     /* finding equal inputs takes the square of this */
};
/* Multiply-adds to judge one net. Where rows are cheap, more of them let a rare class show; and a
 * huge net gets fewer than it should, so that the check ends. */
#define JUDGING_WORK 1e8
#define MOST_JUDGING_WORK 2e10
/* A guess within this share of the least loss differs from it by rounding. */
#define LEAST_ROOM 1e-6

double mn_sample_input(const Sample *sample, size_t row, size_t feature) {
  const Member *member = &sample->engine->member;
  const Dataset *data = &sample->data;
  double raw = element_at(data->inputs, data->element, row * data->features + feature);
  return member->shifts ? scale_input(raw, member->shifts[feature], member->scales[feature])
                        : scale_input(raw, 0, member->scale);
}

double mn_sample_target(const Sample *sample, size_t row, size_t output) {
  const Member *member = &sample->engine->member;
  if (sample->engine->graph.loss == LOSS_CROSS_ENTROPY)
    return (size_t)sample->data.labels[row] == output;
  return scale_input(sample->data.targets[row * sample->engine->graph.outputs + output],
                     member->target_shifts[output], member->target_scales[output]);
}

double mn_sample_target_gap(const Sample *sample, size_t row, size_t other) {
  double gap = 0;
  for (size_t o = 0; o < sample->engine->graph.outputs; o++)
    gap += pow(mn_sample_target(sample, row, o) - mn_sample_target(sample, other, o), 2);
  return gap;
}

static double weight_of(const Dataset *data, size_t row) {
  return data->weights ? data->weights[row] : 1;
}

/* One output's part in a row's loss, where `output` is as a backend predicts it. */
static double term(const Graph *graph, double output, double target) {
  if (graph->loss != LOSS_CROSS_ENTROPY)
    return pointwise_loss(graph->loss, output, target, 0) / (double)graph->outputs;
  return target > 0 ? -log(output + FLT_MIN) : 0;
}

/* The loss if each row is answered with the mean target of its group. groups[judged] holds the
 * first row of each row's group, and sums[2][judged] is for work. */
static double loss_of_means(const Sample *sample, const size_t *groups, double *sums) {
  const Graph *graph = &sample->engine->graph;
  double *weights = sums + sample->judged, loss = 0, total = 0;
  for (size_t o = 0; o < graph->outputs; o++) {
    memset(sums, 0, 2 * sample->judged * sizeof *sums);
    total = 0;
    for (size_t row = 0; row < sample->judged; row++) {
      double weight = weight_of(&sample->data, row);
      sums[groups[row]] += weight * mn_sample_target(sample, row, o);
      weights[groups[row]] += weight;
      total += weight;
    }
    for (size_t row = 0; row < sample->judged; row++) {
      double answer = sums[groups[row]] / weights[groups[row]];
      if (graph->loss == LOSS_BINARY_CROSS_ENTROPY)
        answer = log(answer + FLT_MIN) - log(1 - answer + FLT_MIN);
      loss += weight_of(&sample->data, row) * term(graph, answer, mn_sample_target(sample, row, o));
    }
  }
  return loss / total;
}

static void group_equal_inputs(const Sample *sample, Key *hashes, size_t *groups) {
  size_t bytes = sample->data.features * element_size(sample->data.element);
  const unsigned char *inputs = sample->data.inputs;
  for (size_t row = 0; row < sample->judged; row++) {
    for (size_t at = row * bytes; at < (row + 1) * bytes; at++)
      hashes[row] = random_bits(hashes[row], inputs[at]);
    while (hashes[groups[row]] != hashes[row])
      groups[row]++;
  }
}

static Status set_scale(Sample *sample) {
  size_t *groups = NULL;
  double *sums = NULL;
  Key *hashes = NULL;
  Status status = MINNOW_NO_MEMORY;
  if (!ALLOCATE(groups, sample->judged) && !ALLOCATE(sums, 2 * sample->judged) &&
      !(status = ALLOCATE(hashes, sample->judged))) {
    sample->guess = loss_of_means(sample, groups, sums);
    group_equal_inputs(sample, hashes, groups);
    sample->least = loss_of_means(sample, groups, sums);
  }
  free(groups);
  free(sums);
  free(hashes);
  return status;
}

/* NULL for an array that is not there, and if memory runs out. */
static void *copy_rows(const void *array, size_t bytes, const size_t *rows, size_t count) {
  char *copy = array ? mn_allocate(count, bytes) : NULL;
  for (size_t i = 0; copy && i < count; i++)
    memcpy(copy + i * bytes, (const char *)array + rows[i] * bytes, bytes);
  return copy;
}

static Status fill(Sample *sample, const Dataset *source, const size_t *rows, size_t count) {
  Dataset *data = &sample->data;
  size_t input_bytes = source->features * element_size(source->element);
  size_t target_bytes = sample->engine->graph.outputs * sizeof(float);
  *data = (Dataset){count,
                    source->features,
                    source->element,
                    .inputs = copy_rows(source->inputs, input_bytes, rows, count),
                    .labels = copy_rows(source->labels, sizeof(int32_t), rows, count),
                    .targets = copy_rows(source->targets, target_bytes, rows, count),
                    .weights = copy_rows(source->weights, sizeof(float), rows, count)};
  bool by_label = sample->engine->graph.loss == LOSS_CROSS_ENTROPY;
  if (!data->inputs || (by_label ? !data->labels : !data->targets) ||
      (source->weights && !data->weights))
    return MINNOW_NO_MEMORY;
  return set_scale(sample);
}

Status mn_sample_draw(Sample *sample, const Engine *engine) {
  const Dataset *source = engine->job.training;
  size_t room = MOST_NUMBERS / (source->features + engine->graph.outputs);
  size_t wanted = min_size(max_size(room, FEWEST_ROWS), MOST_ROWS), *rows, count = 0;
  TRY(ALLOCATE(rows, wanted));
  Key key = random_key(engine->member.seed, RANDOM_CHECK, 0, 0);
  for (size_t position = 0; position < source->rows && count < wanted; position++) {
    rows[count] = shuffled(key, (unsigned)source->rows, (unsigned)position);
    count +=
        weight_of(source, rows[count]) > 0 && !(source->labels && source->labels[rows[count]] < 0);
  }
  double work = mn_graph_work(&engine->graph.predict);
  double judged = fmin(fmax(JUDGING_WORK / work, FEWEST_JUDGED), MOST_JUDGING_WORK / work);
  sample->engine = engine;
  sample->partial = count == wanted && count < source->rows;
  sample->judged = min_size(max_size((size_t)judged, FEWEST_ROWS), min_size(MOST_JUDGED, count));
  Status status = fill(sample, source, rows, count);
  free(rows);
  return status;
}

Status mn_sample_pick(Sample *sample, const Sample *source, const size_t *rows, size_t count) {
  sample->engine = source->engine;
  sample->judged = count;
  return fill(sample, &source->data, rows, count);
}

void mn_sample_release(Sample *sample) {
  free((void *)sample->data.inputs);
  free((void *)sample->data.labels);
  free((void *)sample->data.targets);
  free((void *)sample->data.weights);
}

bool mn_sample_learnable(const Sample *sample) {
  return sample->guess - sample->least > fmax(LEAST_ROOM * sample->guess, FLT_MIN);
}

double mn_sample_gain(const Sample *sample, const float *predictions) {
  const Graph *graph = &sample->engine->graph;
  double loss = 0, total = 0;
  for (size_t row = 0; row < sample->judged; row++) {
    double weight = weight_of(&sample->data, row);
    for (size_t o = 0; o < graph->outputs; o++)
      loss += weight * term(graph, *predictions++, mn_sample_target(sample, row, o));
    total += weight;
  }
  if (!isfinite(loss))
    return -INFINITY;
  return mn_sample_learnable(sample)
             ? (sample->guess - loss / total) / (sample->guess - sample->least)
             : 0;
}

double mn_sample_loss(const Sample *sample, double gain) {
  return fmax(sample->guess - gain * (sample->guess - sample->least), 0);
}
