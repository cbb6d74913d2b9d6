/* Draws the sample, and measures losses on it. */
#include "check/sample.h"

#include "prepare/hash.h"

#define REAL_IS_DOUBLE
#include "math/scalar.h"

#include <float.h>
#include <stdlib.h>

enum {
  MOST_ROWS = 16384,      /* too many to learn by heart in a short trial */
  MOST_NUMBERS = 1 << 24, /* of inputs and targets, which bounds the copy */
  FEWEST_ROWS = 8,        /* however wide they are */
  FEWEST_SCORED = 256,    /* that give a loss to within about a tenth */
  MOST_SCORED = 4096,     /* finding equal inputs takes the square of this */
};
/* Multiply-adds to score one net. Where rows are cheap, more of them let a rare class show; and a
 * huge net gets fewer than it should, so that the check ends. */
#define SCORING_WORK 1e8
#define MOST_SCORING_WORK 2e10
/* A baseline within this fraction of the least loss differs from it by rounding. */
#define LEAST_ROOM 1e-6

double mn_sample_input(const Sample *sample, size_t row, size_t feature) {
  const Net *net = &sample->problem->model->net;
  return feature + net->encoded.embedded < gathered_width(net)
             ? mn_problem_input(sample->problem, &sample->data, row, feature)
             : 0;
}

double mn_sample_target_gap(const Sample *sample, size_t row, size_t other) {
  double gap = 0;
  for (size_t o = 0; o < sample->problem->graph.outputs; o++)
    gap += pow(sample_target(sample, row, o) - sample_target(sample, other, o), 2);
  return gap;
}

/* The scored rows, in groups that each get one answer. */
typedef struct {
  size_t firsts[MOST_SCORED];                        /* the first row of each row's group */
  size_t next[MOST_SCORED];                          /* round a ring of the group's rows */
  Key hashes[MOST_SCORED];                           /* of each row's inputs */
  double targets[MOST_SCORED], weights[MOST_SCORED]; /* of one group */
} Groups;

/* The loss if each row is answered with the best constant of its group, given only `firsts`. */
static double loss_of_constants(const Sample *sample, Groups *groups) {
  const Graph *graph = &sample->problem->graph;
  size_t *firsts = groups->firsts, *next = groups->next;
  double *targets = groups->targets, *weights = groups->weights, loss = 0, total = 0;
  for (size_t row = 0; row < sample->scored; row++) {
    next[row] = next[firsts[row]];
    next[firsts[row]] = row;
    total += row_weight(&sample->data, row);
  }
  for (size_t first = 0; first < sample->scored; first++)
    for (size_t o = 0; firsts[first] == first && o < graph->outputs; o++) {
      size_t count = 0;
      for (size_t row = first; !count || row != first; row = next[row], count++) {
        targets[count] = sample_target(sample, row, o);
        weights[count] = row_weight(&sample->data, row);
      }
      double argument = argument_for(&sample->problem->member, o);
      double best = mn_best_constant(graph->loss, argument, targets, weights, count);
      for (size_t i = 0; i < count; i++)
        loss += weights[i] * mn_prediction_loss(graph->loss, best, 1 - best, targets[i], argument);
    }
  return loss / total / loss_divisor(graph->loss, graph->outputs);
}

/* The baseline is the loss of one group of all the rows, and the least that of equal inputs. */
static Status set_scale(Sample *sample) {
  size_t bytes = sample->data.features * element_size(sample->data.element);
  Groups *groups;
  TRY(ALLOCATE(groups, 1));
  sample->baseline = loss_of_constants(sample, groups);
  for (size_t row = 0; row < sample->scored; row++) {
    groups->hashes[row] = mn_hash_bytes(0, (const char *)sample->data.inputs + row * bytes, bytes);
    while (groups->hashes[groups->firsts[row]] != groups->hashes[row])
      groups->firsts[row]++;
  }
  sample->least = loss_of_constants(sample, groups);
  free(groups);
  return mn_inlier_share(sample->problem, &sample->data, (Holdout){.training = sample->scored},
                         &sample->inlier_share);
}

/* A copy of some rows of an array; NULL if the array is, or if memory runs out. */
static void *copy_rows(const void *array, size_t bytes, const size_t *rows, size_t count) {
  char *copy = array ? mn_allocate(count, bytes) : NULL;
  for (size_t i = 0; copy && i < count; i++)
    memcpy(copy + i * bytes, (const char *)array + rows[i] * bytes, bytes);
  return copy;
}

Status mn_sample_fill(Sample *sample, const Dataset *source, const size_t *rows, size_t count) {
  Dataset *data = &sample->data;
  size_t input_bytes = source->features * element_size(source->element);
  size_t target_bytes = sample->problem->graph.outputs * sizeof(float);
  *data = (Dataset){.rows = count,
                    .features = source->features,
                    .element = source->element,
                    .inputs = copy_rows(source->inputs, input_bytes, rows, count),
                    .labels = copy_rows(source->labels, sizeof(int32_t), rows, count),
                    .targets = copy_rows(source->targets, target_bytes, rows, count),
                    .weights = copy_rows(source->weights, sizeof(float), rows, count)};
  bool by_label = takes_labels(sample->problem->graph.loss);
  if (!data->inputs || (by_label ? !data->labels : !data->targets) ||
      (source->weights && !data->weights))
    return MINNOW_NO_MEMORY;
  return set_scale(sample);
}

Status mn_sample_draw(Sample *sample, const Problem *problem) {
  const Dataset *source = problem->job.training;
  size_t room = MOST_NUMBERS / (source->features + problem->graph.outputs);
  size_t wanted = min_size(max_size(room, FEWEST_ROWS), MOST_ROWS), *rows, count = 0;
  TRY(ALLOCATE(rows, wanted));
  Key key = random_key(problem->member.seed, RANDOM_CHECK, 0, 0);
  for (size_t position = 0; position < source->rows && count < wanted; position++) {
    rows[count] = shuffled(key, (unsigned)source->rows, (unsigned)position);
    count +=
        row_weight(source, rows[count]) > 0 && !(source->labels && source->labels[rows[count]] < 0);
  }
  double work = mn_graph_work(&problem->graph.predict);
  double scored = fmin(fmax(SCORING_WORK / work, FEWEST_SCORED), MOST_SCORING_WORK / work);
  sample->problem = problem;
  sample->partial = count == wanted && count < source->rows;
  sample->scored = min_size(max_size((size_t)scored, FEWEST_ROWS), min_size(MOST_SCORED, count));
  Status status = mn_sample_fill(sample, source, rows, count);
  free(rows);
  return status;
}

void mn_sample_release(Sample *sample) {
  free((void *)sample->data.inputs);
  free((void *)sample->data.labels);
  free((void *)sample->data.targets);
  free((void *)sample->data.weights);
}

bool mn_sample_learnable(const Sample *sample) {
  return sample->baseline - sample->least > fmax(LEAST_ROOM * fabs(sample->baseline), FLT_MIN);
}

double mn_sample_skill(const Sample *sample, const float *outputs) {
  const Graph *graph = &sample->problem->graph;
  double loss = 0, total = 0;
  for (size_t row = 0; row < sample->scored; row++) {
    double weight = row_weight(&sample->data, row);
    for (size_t o = 0; o < graph->outputs; o++, outputs++) {
      double target = sample_target(sample, row, o),
             argument = argument_for(&sample->problem->member, o);
      loss += weight * (takes_labels(graph->loss)
                            ? mn_prediction_loss(graph->loss, *outputs, 0, target, argument)
                            : pointwise_loss(graph->loss, *outputs, target, argument));
    }
    total += weight * loss_divisor(graph->loss, graph->outputs);
  }
  if (!isfinite(loss))
    return -INFINITY;
  return mn_sample_learnable(sample)
             ? (sample->baseline - loss / total) /
                   (sample->inlier_share * (sample->baseline - sample->least))
             : 0;
}

double mn_sample_loss(const Sample *sample, double skill) {
  return fmax(sample->baseline - skill * sample->inlier_share * (sample->baseline - sample->least),
              fmin(sample->least, 0));
}
