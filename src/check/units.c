/* Looks for activations that let no gradient through: dead ReLUs, and saturated sigmoids or tanhs.
 */
#include "check/lab.h"

#include <math.h>
#include <stdlib.h>

/* Healthy nets lose up to half of a layer's units in training. */
#define DEAD_SHARE 0.75
/* Where rows are few or alike, each new unit is off for all of them by the toss of a coin. A count
 * within this many standard deviations of half is no evidence. */
#define CHANCE_DEVIATIONS 3.0
/* Within this share of its range from either end, the slope is under a twentieth of its peak. */
#define FLAT_END 0.01
/* Training pushes many values out there, but leaves a healthy layer some to learn with. */
#define SATURATED_SHARE 0.8
enum { CHUNK_FLOATS = 1 << 20 };
/* Multiply-adds, about a second's. Each layer is predicted from the inputs on, so in a very deep or
 * large net this ends the search before the last layers. */
#define MOST_WORK 5e10

typedef struct {
  Graph graph;
  Lab lab;
  float *values; /* [a chunk of rows][units][places] */
  bool *alive;   /* [units]: it was above zero for some row */
  size_t dead;
  double saturated; /* the share of values */
} Survey;

static Status survey_layer(Survey *survey, const Check *check, size_t index) {
  const Layer *layer = &check->net->layers[index];
  Lab *lab = &survey->lab;
  size_t rows = check->sample.judged, width = layer->about.outputs;
  size_t units = layer->out.channels, places = shape_places(layer->out), flat = 0;
  size_t chunk = min_size(divide_up(CHUNK_FLOATS, width), rows);
  double low = layer->epilogue.activation == ACTIVATION_TANH ? -1 : 0, end = FLAT_END * (1 - low);
  TRY(mn_graph_build_part(&survey->graph, check->net, index + 1));
  mn_lab_open_on_host(lab, check, &survey->graph);
  lab->job.pass_rows = chunk;
  TRY(mn_lab_start(lab));
  TRY(ALLOCATE(survey->values, chunk * width));
  TRY(ALLOCATE(survey->alive, units));
  for (size_t first = 0; first < rows; first += chunk) {
    size_t count = min_size(chunk, rows - first);
    const float *value = survey->values;
    TRY(mn_report_progress(check));
    TRY(lab->device.backend->predict(lab->population, &lab->data, first, count, survey->values));
    for (size_t map = 0; map < count * units; map++)
      for (bool *alive = &survey->alive[map % units]; value < survey->values + (map + 1) * places;
           value++) {
        *alive |= *value > 0;
        flat += *value < low + end || *value > 1 - end;
      }
  }
  for (size_t unit = 0; unit < units; unit++)
    survey->dead += !survey->alive[unit];
  survey->saturated = (double)flat / (double)(rows * width);
  return MINNOW_OK;
}

static Status judge_layer(Check *check, size_t index, const Survey *survey) {
  const Layer *layer = &check->net->layers[index];
  bool loaded = check->loaded;
  if (layer->epilogue.activation != ACTIVATION_RELU) {
    if (survey->saturated < SATURATED_SHARE)
      return MINNOW_OK;
    return mn_found(check, "saturated-units",
                    "Layer %zu, %s, is saturated: %.0f%% of its values lie at its flat ends, where "
                    "next to no gradient passes. %s",
                    index, layer->text, 100 * survey->saturated,
                    loaded ? "The weights before it are too large, as after too high a rate. Start "
                             "afresh, with a lower --lr if need be: --init auto"
                           : "What it is fed is too large: --scale standard");
  }
  double units = (double)layer->out.channels;
  double by_chance = (units + CHANCE_DEVIATIONS * sqrt(units)) / 2;
  if ((double)survey->dead < fmin(fmax(DEAD_SHARE * units, by_chance), units))
    return MINNOW_OK;
  return mn_found(check, "dead-relus",
                  "Layer %zu, relu, has %zu dead units out of %zu: they are zero for all %zu rows "
                  "tried, so no gradient reaches them. %s Or let them recover: %s",
                  index, survey->dead, layer->out.channels, check->sample.judged,
                  loaded ? "Too high a rate does that; start afresh with --init auto and a lower "
                           "--lr."
                         : "Widen the layer before it, or try another --seed.",
                  mn_cure_layers(check, index, 1, "leaky_relu").text);
}

static bool can_go_flat(const Check *check, size_t index) {
  int activation = check->net->layers[index].epilogue.activation;
  /* Outputs belong at the ends of their range, unless they are at the wrong ones. */
  return (activation == ACTIVATION_RELU || activation == ACTIVATION_SIGMOID ||
          activation == ACTIVATION_TANH) &&
         (is_hidden(check->net, index) || check->start_gain < 0);
}

Status mn_check_units(Check *check) {
  const Net *net = check->net;
  double work = 0;
  if (check->start_gain >= WORKING_GAIN)
    return mn_passed(check, "enough of them are active for the net to work");
  for (size_t index = next_weighted(net, 0); index < net->body_count; index++) {
    if (!can_go_flat(check, index))
      continue;
    if (work > MOST_WORK)
      return mn_undecided(check, "those before layer %zu are active; the rest would take too long",
                          index);
    Survey survey = {0};
    Status status = survey_layer(&survey, check, index);
    if (!status)
      status = judge_layer(check, index, &survey);
    work += mn_graph_work(&survey.graph.predict) * (double)check->sample.judged;
    mn_lab_close(&survey.lab);
    mn_graph_release(&survey.graph);
    free(survey.values);
    free(survey.alive);
    if (status || check->faults)
      return status;
  }
  return mn_passed(check, "no layer is dead or saturated");
}
