/* Compares the gradients of the device's training step with finite differences of the loss, which
 * the plain loops take in double precision.
 *
 * A step with momentum, a rate of 0 and no decay leaves the gradient in the first moment. It is
 * taken at random weights and biases, not at the model's: those may sit on kinks, as zeros do, or
 * have gradients that float32 cannot resolve, and neither says anything about the kernels. */
#define REAL_IS_DOUBLE
#include "backend/plain/loops.h"

#include "check/check.h"

#include <stdlib.h>

enum {
  /* Slopes taken in each tensor: along all of it, at its largest gradient, and at random. */
  FEWEST_PROBES = 2,
  MOST_PROBES = 16,
  FEWEST_ROWS = 2,        /* so that there is a sum over rows */
  FEWEST_NORMED_ROWS = 8, /* a batchnorm over two would pass back next to no gradient */
  /* A sum within rounding of a kink may fall on either side of it. That is rare and does not recur
   * at other weights, so a tensor is wrong if it fails the first draw and one of the others. */
  DRAWS = 3,
};
/* Rounding in float32 leaves gaps of about 1e-6, and a slip in a kernel ones of about 1. */
#define TOLERANCE 1e-3
/* The finite difference's step, in a unit's sum. Curvature and the rounding of doubles both stay
 * far below the tolerance. */
#define NUDGE 1e-6
/* What rounding may add to a loss in double precision, as a fraction of it. */
#define LOSS_NOISE 1e-14
/* A norm's scales are drawn within this of 1, as scales of just 1 would hide slips in their use. */
#define SCALE_SPREAD 0.5F
#define BIAS_BOUND 0.1F /* off the kinks, and well inside every activation's range */
/* Multiply-adds of the plain loops: about a third of a second, and the most to wait for. */
#define USUAL_WORK 3e8
#define MOST_WORK 1e10
#define WHOLE_TENSOR SIZE_MAX

typedef struct {
  Check *check;
  Trial trial;
  size_t probes;
  double nudge; /* NUDGE, over the highest frequency of a sine */
  Pass pass;
  double *numbers; /* what the pass points into */
  double *values[MAX_VALUES], *deltas[MAX_VALUES];
  double loss; /* with no nudge */
  /* By tensor: its gap in the first draw, and its worst in the later ones. */
  double gaps[2 * MAX_LAYERS + 1], again[2 * MAX_LAYERS + 1];
} Comparison;

/* The batch's smoothed loss, with values from number `first` on computed under the step's own
 * dropout. */
static double loss_from(const Pass *pass, size_t first) {
  const Graph *graph = pass->graph;
  const Dataset *data = pass->batch.data;
  run_ops(&(OpList){.ops = graph->step.ops + first, .count = graph->values - first}, pass);
  double total = 0, smoothing = pass->batch.member->label_smoothing;
  for (size_t row = 0; row < pass->batch.rows; row++) {
    OutputRow last = last_row(&graph->predict.ops[graph->values], pass, row);
    size_t source = batch_row(&pass->batch, row);
    double loss = 0;
    for (size_t o = 0; o < graph->outputs; o++)
      if (takes_labels(graph->loss))
        loss += smoothed((size_t)data->labels[source] == o, smoothing, 1 / (float)graph->outputs) *
                cross_entropy(last.values[o], last.values[last.answer], last.total);
      else
        loss += output_error(graph->loss, false, output_of(last, o),
                             smoothed(raw_target(pass, source, o), smoothing, 0.5F),
                             target_column(pass, o), 0, 0)
                    .loss /
                (double)graph->outputs;
    total += data->weights ? data->weights[source] * loss : loss;
  }
  return total / pass->weight;
}

/* The largest magnitude among an operation's inputs, or 1 if that is more. */
static double largest_input(const Pass *pass, const Op *op) {
  double largest = 1;
  for (size_t at = 0; at < pass->batch.rows * op->inputs; at++)
    largest = fmax(largest, fabs(pass->values[op->in][at]));
  return largest;
}

/* A bias that a batchnorm cancels has a gradient of nothing but rounding. */
static bool has_gradient(const Net *net, const Tensor *tensor) {
  return !is_running_statistic(tensor) && tensor->offset >= frozen_count(net) &&
         !(tensor->role == TENSOR_BIAS && mn_bias_is_cancelled(net, &net->layers[tensor->layer]));
}

static const Op *owner_of(const Graph *graph, const Tensor *tensor) {
  const Op *op = graph->step.ops;
  while (op->weights != tensor->offset && op->bias != tensor->offset)
    op++;
  return op;
}

static Key key_of(const Comparison *comparison, Key use, Key index) {
  return random_key(comparison->trial.members->seed, RANDOM_CHECK, 1 + use, index);
}

/* The gap between the gradient and the slope along one parameter, or along a random sign for each,
 * as a fraction of `scale`. A kink lies on one side only, so the better side counts. */
static double probe(Comparison *comparison, const Tensor *tensor, size_t index, double scale) {
  const Pass *pass = &comparison->pass;
  const Graph *graph = pass->graph;
  const Op *op = owner_of(graph, tensor);
  const float *start = comparison->trial.runner.state, *gradients = start + graph->parameter_count;
  bool whole = index == WHOLE_TENSOR;
  size_t first = tensor->offset + (whole ? 0 : index);
  size_t end = first + (whole ? tensor->shape.count : 1);
  double nudge = comparison->nudge, gap = INFINITY;
  if (tensor->offset == op->weights && !op->embedded)
    nudge /= largest_input(pass, op) * (whole ? sqrt((double)op->fan_in) : 1);
  double unresolved = LOSS_NOISE * (1 + fabs(comparison->loss)) / nudge / TOLERANCE;
  Key signs = key_of(comparison, 0, 0);
  for (int side = 1; side >= -1 && gap > TOLERANCE / 10; side -= 2) {
    double claimed = 0;
    for (size_t at = first; at < end; at++) {
      double sign = random_bits(signs, at) & 1 ? side : -side;
      pass->state[at] = start[at] + sign * nudge;
      claimed += sign * gradients[at];
    }
    double slope = (loss_from(pass, op->out) - comparison->loss) / nudge;
    gap = fmin(gap, fabs(claimed - slope) / (fmax(scale, fabs(slope)) + unresolved));
  }
  for (size_t at = first; at < end; at++)
    pass->state[at] = start[at];
  return gap;
}

static Status compare_tensor(Comparison *comparison, const Tensor *tensor, double *gap) {
  const float *gradients =
      comparison->trial.runner.state + comparison->check->net->parameter_count + tensor->offset;
  size_t count = tensor->shape.count, largest = 0;
  double squares = 0;
  for (size_t i = 0; i < count; i++) {
    squares += (double)gradients[i] * gradients[i];
    largest = fabsf(gradients[i]) > fabsf(gradients[largest]) ? i : largest;
  }
  *gap = fmax(*gap, probe(comparison, tensor, WHOLE_TENSOR, sqrt(squares)));
  Key order = key_of(comparison, 1, tensor->offset);
  for (size_t i = 0; i + 1 < comparison->probes && i <= count; i++) {
    size_t index = i ? shuffled(order, (unsigned)count, (unsigned)i - 1) : largest;
    TRY(mn_report_progress(comparison->check));
    *gap = fmax(*gap, probe(comparison, tensor, index, fabsf(gradients[largest])));
  }
  return MINNOW_OK;
}

/* Draws random parameters. Weights that read the raw inputs, first or through a skip connection,
 * are scaled down by them, so that large inputs saturate nothing. */
static void draw_parameters(Comparison *comparison, size_t draw) {
  const Net *net = comparison->check->net;
  const Pass *pass = &comparison->pass;
  const Op *first = owner_of(pass->graph, net->tensors + !!net->encoded.embedded);
  float *parameters = comparison->trial.runner.state;
  Key key = key_of(comparison, 2, draw);
  mn_net_randomize(net, key, parameters);
  for (size_t at = 0; at < EMBEDDING_UNITS * net->encoded.categories; at++)
    pass->state[at] = parameters[at] = 2 * random_fraction(key, at) - 1;
  run_ops(&(OpList){.ops = pass->graph->step.ops, .count = first->out}, pass);
  float shrink = (float)(1 / largest_input(pass, first));
  bool raw[MAX_NESTING + 1] = {true}; /* by depth: whether the value still holds the raw inputs */
  for (const Layer *layer = net->layers; layer < net->layers + net->layer_count; layer++) {
    if (layer->kind == LAYER_FORK)
      raw[layer->depth + 1] = raw[layer->depth];
    if (layer->weights == NO_TENSOR)
      continue;
    size_t units = layer->out.channels;
    for (size_t at = layer->weights; at < layer->weights + units * mn_layer_fan_in(layer); at++)
      parameters[at] *= !is_matmul(layer)   ? 1 + (2 * random_fraction(key, at) - 1) * SCALE_SPREAD
                        : raw[layer->depth] ? shrink
                                            : 1;
    for (size_t at = layer->bias; layer->bias != NO_TENSOR && at < layer->bias + units; at++)
      parameters[at] = (2 * random_fraction(key, at) - 1) * BIAS_BOUND;
    raw[layer->depth] = false;
  }
  for (size_t i = 0; i < net->parameter_count; i++)
    pass->state[i] = parameters[i];
}

/* Raises gaps[tensors] to those of a draw. It goes from the last tensor to the first, since a nudge
 * spoils the values after it. */
static Status compare(Comparison *comparison, size_t draw, double *gaps) {
  const Net *net = comparison->check->net;
  Trial *trial = &comparison->trial;
  draw_parameters(comparison, draw);
  TRY(mn_trial_restart(trial));
  TRY(mn_trial_run(trial, 1));
  TRY(mn_runner_fetch(&trial->runner));
  comparison->loss = loss_from(&comparison->pass, 0);
  for (size_t i = net->tensor_count; i--;)
    if (has_gradient(net, &net->tensors[i]))
      TRY(compare_tensor(comparison, &net->tensors[i], &gaps[i]));
  return MINNOW_OK;
}

/* The last of the tensors that are wrong, since a wrong delta spoils those before it; or NULL. */
static const Tensor *last_wrong(const Comparison *comparison) {
  const Net *net = comparison->check->net;
  for (size_t i = net->tensor_count; i--;)
    if (comparison->gaps[i] > TOLERANCE)
      return &net->tensors[i];
  return NULL;
}

static Status measure_gaps(Comparison *comparison) {
  TRY(compare(comparison, 0, comparison->gaps));
  if (!last_wrong(comparison))
    return MINNOW_OK;
  for (size_t draw = 1; draw < DRAWS; draw++)
    TRY(compare(comparison, draw, comparison->again));
  for (size_t i = 0; i < comparison->check->net->tensor_count; i++)
    comparison->gaps[i] = fmin(comparison->gaps[i], comparison->again[i]);
  return MINNOW_OK;
}

static Status report(const Comparison *comparison) {
  Check *check = comparison->check;
  const Net *net = check->net;
  const Trial *trial = &comparison->trial;
  const Backend *backend = trial->runner.device.backend;
  double worst = 0;
  for (size_t i = 0; i < net->tensor_count; i++) {
    if (!has_gradient(net, &net->tensors[i]))
      continue;
    TRY(mn_emit(check->options, &(minnow_event){.kind = MINNOW_EVENT_GRADIENT,
                                                .topic = check->topic,
                                                .tensor = net->tensors[i].name,
                                                .gap = comparison->gaps[i]}));
    worst = fmax(worst, comparison->gaps[i]);
  }
  const Tensor *wrong = last_wrong(comparison);
  if (!wrong)
    return PASSED(check, "those of %s, plan %s, match finite differences to %.0e on %zu row%s",
                  backend->name, trial->runner.plan.name, worst, trial->runner.job.batch,
                  plural(trial->runner.job.batch));
  const Layer *layer = &net->layers[wrong->layer];
  return FOUND(check, "wrong-gradient",
               "Layer %s, %s, gets a wrong gradient on %s, plan %s: that of %s has a relative "
               "gap of %.2g from finite differences. The fault is minnow's or the device's, so "
               "please report it. Until then: --device %s",
               layer->number, layer->text, backend->name, trial->runner.plan.name, wrong->name,
               comparison->gaps[wrong - net->tensors],
               !strcmp(backend->name, "cpu") ? "plain" : "cpu");
}

/* The multiply-adds for one probe of every tensor on one row. */
static double probing_work(const Net *net, const Graph *graph) {
  double work = 0;
  for (const Tensor *tensor = net->tensors; tensor < net->tensors + net->tensor_count; tensor++) {
    if (!has_gradient(net, tensor))
      continue;
    size_t first = owner_of(graph, tensor)->out;
    work +=
        mn_graph_work(&(OpList){.ops = graph->step.ops + first, .count = graph->values - first});
  }
  return work;
}

static Status lay_out_pass(Comparison *comparison) {
  const Job *job = &comparison->trial.runner.job;
  const Graph *graph = job->graph;
  size_t numbers = graph->parameter_count;
  for (size_t value = 0; value < graph->values; value++)
    numbers += 2 * job->batch * producer_of(graph, value)->outputs;
  TRY(ALLOCATE(comparison->numbers, numbers));
  double *next = comparison->numbers + graph->parameter_count;
  for (size_t value = 0; value < graph->values; value++) {
    size_t size = job->batch * producer_of(graph, value)->outputs;
    comparison->values[value] = next;
    comparison->deltas[value] = next + size;
    next += 2 * size;
  }
  comparison->pass = pass_over(job, mn_batch_of_step(job, job->members, 0, 0));
  comparison->pass.state = comparison->numbers;
  comparison->pass.values = comparison->values;
  comparison->pass.deltas = comparison->deltas;
  return MINNOW_OK;
}

/* A norm over two numbers gives -1 and 1 whatever their size, so the gradient that it passes back
 * is below float32's rounding. Returns one that weights depend on for theirs, or NULL. */
static const Layer *find_flat_norm(const Net *net) {
  for (const Tensor *tensor = net->tensors + 1; tensor < net->tensors + net->tensor_count;
       tensor++) {
    const Layer *layer = &net->layers[tensor->layer];
    if (tensor->role == TENSOR_SCALE && layer->kind == LAYER_NORM && layer->in.channels == 2 &&
        net->layers[tensor[-1].layer].depth >= layer->depth)
      return layer;
  }
  return NULL;
}

static Status examine(Comparison *comparison) {
  Check *check = comparison->check;
  Trial *trial = &comparison->trial;
  const Layer *flat = find_flat_norm(check->net);
  if (flat)
    return UNDECIDED(check,
                     "layer %s, %s, has only two numbers, and passes back too little gradient "
                     "to measure; widen the layer before it",
                     flat->number, flat->text);
  comparison->nudge = NUDGE;
  size_t fewest = FEWEST_ROWS;
  for (size_t i = 0; i < check->net->layer_count; i++) {
    const Layer *layer = &check->net->layers[i];
    comparison->nudge = fmin(comparison->nudge, NUDGE / fmax(layer->epilogue.slope, 1));
    if (layer->kind == LAYER_BATCHNORM && shape_places(layer->in) < FEWEST_NORMED_ROWS)
      fewest = FEWEST_NORMED_ROWS;
  }
  mn_trial_open(trial, check, &check->sample, 1);
  double work = probing_work(check->net, trial->runner.job.graph);
  size_t affordable = (size_t)(USUAL_WORK / work), steps; /* rows times probes */
  trial->runner.job.batch =
      min_size(trial->runner.job.batch, max_size(affordable / MOST_PROBES, fewest));
  trial->runner.job.optimizer = OPTIMIZER_MOMENTUM;
  trial->runner.job.precision = PRECISION_FLOAT32; /* bfloat16's rounding is over the tolerance */
  trial->members->hyperparameters = (Hyperparameters){0};
  comparison->probes =
      min_size(max_size(affordable / trial->runner.job.batch, FEWEST_PROBES), MOST_PROBES);
  TRY(mn_trial_afford(trial, 1, 1, &steps));
  if (!steps || work * FEWEST_ROWS * FEWEST_PROBES > MOST_WORK)
    return UNDECIDED(check, "the net is too large for finite differences");
  TRY(mn_trial_start(trial));
  TRY(lay_out_pass(comparison));
  TRY(measure_gaps(comparison));
  return report(comparison);
}

Status mn_check_gradients(Check *check) {
  Comparison *comparison;
  TRY(ALLOCATE(comparison, 1));
  comparison->check = check;
  Status status = examine(comparison);
  mn_trial_close(&comparison->trial);
  free(comparison->numbers);
  free(comparison);
  return status;
}
