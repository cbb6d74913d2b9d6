/* Looks for activations that let no gradient through. One that is bounded on both sides, as a
 * sigmoid is, saturates; one that is flat on one side, as ReLU, ELU and softplus are, dies. */
#include "check/check.h"

#include "math/scalar.h"

#include <stdlib.h>

/* Healthy nets lose up to half of a layer's units in training. */
#define DEAD_FRACTION 0.75
/* Where rows are few or alike, each new unit is off for all of them by the toss of a coin. A count
 * within this many standard deviations of half is no evidence. */
#define CHANCE_DEVIATIONS 3.0
/* An activation is flat where its slope is under this fraction of that just above zero. A sigmoid's
 * is so within a hundredth of either end. */
#define FLAT_SLOPE 0.0396F
/* Training pushes many values out there, but leaves a healthy layer some to learn with. */
#define SATURATED_FRACTION 0.8

/* Multiply-adds, about a second's. Each layer is predicted from the inputs on, so in a very deep or
 * large net this ends the search before the last layers. */
#define MOST_WORK 5e10

typedef struct {
  const Layer *layer;
  Graph graph; /* of the layers before it */
  Trial trial;
  bool *alive; /* [units]: it was not flat for some row */
  size_t flat; /* values */
} Survey;

/* Takes the activation's inputs[rows][units][places]. */
static void count_flat(void *context, float *inputs, size_t first, size_t rows) {
  Survey *survey = context;
  Epilogue own = survey->layer->epilogue;
  size_t units = survey->layer->out.channels, places = shape_places(survey->layer->out);
  float least = FLAT_SLOPE * activate(own.activation, own.slope, 1e-6F).derivative;
  (void)first;
  for (size_t map = 0; map < rows * units; map++)
    for (const float *end = inputs + places; inputs < end; inputs++) {
      bool flat = fabsf(activate(own.activation, own.slope, *inputs).derivative) < least;
      survey->alive[map % units] |= !flat;
      survey->flat += flat;
    }
}

static Status survey_layer(Survey *survey, const Check *check) {
  Trial *trial = &survey->trial;
  Graph *graph = &survey->graph;
  TRY(mn_graph_build_part(graph, check->net, (size_t)(survey->layer - check->net->layers)));
  TRY(mn_trial_start_on_host(trial, check, graph, divide_up(STREAM_FLOATS, graph->outputs)));
  TRY(ALLOCATE(survey->alive, survey->layer->out.channels));
  return mn_runner_stream(&trial->runner, &trial->data, check->sample.scored, count_flat, survey);
}

static Status report_saturated(Check *check, const Survey *survey) {
  const Layer *layer = survey->layer;
  double saturated = (double)survey->flat / (double)(check->sample.scored * layer->about.outputs);
  if (saturated < SATURATED_FRACTION)
    return MINNOW_OK;
  return FOUND(check, "saturated-units",
               "Layer %s, %s, is saturated: %.0f%% of its values lie at its flat ends, where "
               "next to no gradient passes. %s",
               layer->number, layer->text, 100 * saturated,
               check->loaded
                   ? "The weights before it are too large, as after too high a rate. Start "
                     "afresh, with a lower --lr if need be: --init auto"
                   : "What it is fed is too large: --scale standard");
}

static Status report_dead(Check *check, const Survey *survey) {
  const Layer *layer = survey->layer;
  size_t dead = 0;
  for (size_t unit = 0; unit < layer->out.channels; unit++)
    dead += !survey->alive[unit];
  double units = (double)layer->out.channels;
  double by_chance = (units + CHANCE_DEVIATIONS * sqrt(units)) / 2;
  if ((double)dead < fmin(fmax(DEAD_FRACTION * units, by_chance), units))
    return MINNOW_OK;
  bool relu = layer->epilogue.activation == ACTIVATION_RELU;
  return FOUND(check, "dead-relus",
               "Layer %s, %s, has %zu dead units out of %zu: they are %s for all %zu rows "
               "tried, so %sno gradient reaches them. %s Or let them recover: %s",
               layer->number, layer->text, dead, layer->out.channels,
               relu ? "zero" : "on its flat side", check->sample.scored, relu ? "" : "next to ",
               check->loaded
                   ? "Too high a rate does that; start afresh with --init auto and a lower "
                     "--lr."
                   : "Widen the layer before it, or try another --seed.",
               mn_cure_layers(check, layer, 1, "leaky_relu").text);
}

/* Whether a layer is a bounded activation that should not be flat. Outputs belong at the ends of
 * their range, unless they are at the wrong ones. */
static bool can_go_flat(const Check *check, const Layer *layer) {
  return isfinite(mn_layer_range(layer).low) &&
         (is_hidden(check->net, layer) || check->start_skill < 0);
}

Status mn_check_units(Check *check) {
  const Net *net = check->net;
  double work = 0;
  if (check->start_skill >= WORKING_SKILL)
    return PASSED(check, "enough of them are active for the net to work");
  for (const Layer *layer = next_matmul(net, net->layers); layer < net->layers + net->body_count;
       layer++) {
    if (!can_go_flat(check, layer))
      continue;
    if (work > MOST_WORK)
      return UNDECIDED(check, "those before layer %s are active; the rest would take too long",
                       layer->number);
    Survey survey = {.layer = layer};
    Status status = survey_layer(&survey, check);
    if (!status)
      status = isfinite(mn_layer_range(layer).high) ? report_saturated(check, &survey)
                                                    : report_dead(check, &survey);
    work += mn_graph_work(&survey.graph.predict) * (double)check->sample.scored;
    mn_trial_close(&survey.trial);
    mn_graph_release(&survey.graph);
    free(survey.alive);
    if (status || check->faults)
      return status;
  }
  return PASSED(check, "no layer is dead or saturated");
}
