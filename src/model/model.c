/* A model's storage, and the calls that look into it. */
#include "model/model.h"

#include "base/host.h"
#include "model/ensemble.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

Status mn_scaling_allocate(Scaling *scaling, size_t groups) {
  scaling->groups = groups;
  TRY(ALLOCATE(scaling->mean, groups));
  return ALLOCATE(scaling->deviation, groups);
}

static Status copy_scaling(Scaling *copy, const Scaling *scaling) {
  copy->divisor = scaling->divisor;
  if (scaling->ranged) {
    TRY(ALLOCATE(copy->lowest, scaling->ranged));
    TRY(ALLOCATE(copy->highest, scaling->ranged));
    copy->ranged = scaling->ranged;
    memcpy(copy->lowest, scaling->lowest, scaling->ranged * sizeof *copy->lowest);
    memcpy(copy->highest, scaling->highest, scaling->ranged * sizeof *copy->highest);
  }
  if (!scaling->mean)
    return MINNOW_OK;
  TRY(mn_scaling_allocate(copy, scaling->groups));
  memcpy(copy->mean, scaling->mean, scaling->groups * sizeof *copy->mean);
  memcpy(copy->deviation, scaling->deviation, scaling->groups * sizeof *copy->deviation);
  return MINNOW_OK;
}

Status mn_floors_copy(minnow_model *model, const minnow_model *from) {
  free(model->never_negative);
  model->never_negative = NULL;
  if (!from->never_negative)
    return MINNOW_OK;
  TRY(ALLOCATE(model->never_negative, from->net.outputs));
  memcpy(model->never_negative, from->never_negative, from->net.outputs * sizeof(bool));
  return MINNOW_OK;
}

Status mn_scaling_copy(minnow_model *model, const minnow_model *from) {
  TRY(copy_scaling(&model->scaling, &from->scaling));
  TRY(mn_floors_copy(model, from));
  if (from->mean_counts) {
    TRY(ALLOCATE(model->mean_counts, from->net.outputs));
    memcpy(model->mean_counts, from->mean_counts, from->net.outputs * sizeof *from->mean_counts);
  }
  return copy_scaling(&model->target_scaling, &from->target_scaling);
}

size_t mn_median_level(const minnow_model *model) {
  const double *levels = model->loss_arguments.values, rounding = 1e-12; /* a tie takes the lower */
  size_t nearest = 0;
  for (size_t i = 1; i < model->loss_arguments.quantiles; i++)
    if (fabs(levels[i] - 0.5) < fabs(levels[nearest] - 0.5) - rounding)
      nearest = i;
  return nearest;
}

void mn_model_draw(const minnow_model *model, const Net *net, Start start, uint64_t seed,
                   float *parameters) {
  if (start == START_ZEROS)
    memset(parameters, 0, net->parameter_count * sizeof *parameters);
  else
    mn_net_randomize(net, seed, parameters);
  if (start == START_IDENTITY)
    mn_net_pass_through(net, parameters);
  if (model->whitening)
    memcpy(parameters, model->whitening, frozen_count(net) * sizeof *parameters);
  if (start == START_ZEROS || !model->mean_counts || !net->bias || mn_net_last_activation(net))
    return;
  const Layer *last = &net->layers[net->tensors[net->tensor_count - 1].layer];
  size_t units = last->out.channels, each = max_size(net->outputs / units, 1);
  for (size_t unit = 0; unit < units; unit++) {
    double sum = 0;
    for (size_t i = 0; i < each; i++)
      sum += model->mean_counts[unit * net->outputs / units + i];
    parameters[last->bias + unit] = (float)log(sum / (double)each);
  }
}

size_t mn_first_not_finite(const float *values, size_t count) {
  enum { RUN = 256 }; /* a run with no early exit is vectorised */
  size_t first = 0;
  for (; first + RUN <= count; first += RUN) {
    int sound = 0;
    for (size_t i = first; i < first + RUN; i++)
      sound += fabsf(values[i]) < INFINITY;
    if (sound < RUN)
      break;
  }
  while (first < count && isfinite(values[first]))
    first++;
  return first;
}

Status mn_model_settle(minnow_model *model) {
  const Net *net = &model->net;
  pthread_mutex_init(&model->run_lock, NULL);
  TRY(mn_option_set(&model->options, OPTION_LAYERS, net->text));
  TRY(mn_option_set(&model->options, OPTION_NO_BIAS, net->bias ? "false" : "true"));
  if (mn_option_loss(&model->options) != net->loss) /* else the option has the arguments too */
    TRY(mn_option_set(&model->options, OPTION_LOSS, mn_loss_name(net->loss)));
  TRY(mn_loss_parse(mn_option_text(&model->options, OPTION_LOSS), &model->loss_arguments));
  TRY(mn_option_set(&model->options, OPTION_TARGET_SCALE, model->log_targets ? "log" : NULL));
  if (net->input.height)
    TRY(mn_option_set(&model->options, OPTION_SHAPE, mn_shape_text(net->input).text));
  model->options.of_model = true;
  return MINNOW_OK;
}

Status mn_model_shape(minnow_model *model, const char *layers, NetSpec spec) {
  spec.encoded = mn_encoded_shape(&model->encoding, &model->schema);
  TRY(mn_net_parse(&model->net, layers, spec));
  TRY(mn_host_fits((double)model->net.parameter_count * sizeof(float), "the net"));
  TRY(ALLOCATE(model->parameters, model->net.parameter_count));
  return mn_model_settle(model);
}

Status mn_model_copy(minnow_model *copy, const minnow_model *model) {
  const Net *net = &model->net;
  TRY(mn_options_copy(&copy->options, &model->options));
  if (model->foreign_options && !(copy->foreign_options = json_deep_copy(model->foreign_options)))
    return FAIL(MINNOW_NO_MEMORY, "out of memory");
  copy->log_targets = model->log_targets;
  copy->channels_last = model->channels_last;
  TRY(mn_schema_copy(&copy->schema, &model->schema));
  TRY(mn_encoding_copy(&copy->encoding, &model->encoding));
  TRY(mn_model_shape(copy, net->text, spec_of(net)));
  memcpy(copy->parameters, model->parameters, net->parameter_count * sizeof *copy->parameters);
  copy->levels = model->levels;
  copy->format = model->format;
  copy->fitted_split = model->fitted_split;
  copy->epochs_done = model->epochs_done;
  TRY(mn_scaling_copy(copy, model));
  return mn_names_copy(&copy->classes, &model->classes);
}

bool mn_model_takes_any_size(const minnow_model *model) {
  const Net *net = &model->net;
  return output_shape(net).height && !model->classes.count && !model->schema.input_count &&
         !model->members && model->scaling.groups <= net->input.channels &&
         model->target_scaling.groups <= output_shape(net).channels;
}

static void release(minnow_model *model) {
  for (size_t i = 0; i < model->member_count; i++)
    release(&model->members[i]);
  free(model->members);
  mn_options_release(&model->options);
  json_decref(model->foreign_options);
  mn_net_release(&model->net);
  mn_schema_release(&model->schema);
  mn_names_release(&model->classes);
  free(model->parameters);
  free(model->scaling.mean);
  free(model->scaling.deviation);
  free(model->scaling.lowest);
  free(model->scaling.highest);
  free(model->target_scaling.mean);
  free(model->target_scaling.deviation);
  free(model->mean_counts);
  free(model->whitening);
  free(model->never_negative);
  mn_encoding_release(&model->encoding);
  mn_run_release(&model->run);
  free(model->metadata);
}

void minnow_model_free(minnow_model *model) {
  if (model)
    release(model);
  free(model);
}

minnow_options *minnow_model_options(minnow_model *model) {
  return &model->options;
}

size_t minnow_model_features(const minnow_model *model) {
  return model->net.features;
}

size_t minnow_model_outputs(const minnow_model *model) {
  return model->net.outputs;
}

bool minnow_model_gives_probabilities(const minnow_model *model) {
  return !is_regression(model->net.loss);
}

const double *minnow_model_quantile(const minnow_model *model, size_t index) {
  return index < model->loss_arguments.quantiles ? &model->loss_arguments.values[index] : NULL;
}

size_t minnow_model_parameters(const minnow_model *model) {
  return model->net.parameter_count;
}

const char *minnow_model_class(const minnow_model *model, size_t index) {
  return index < model->classes.count ? model->classes.names[index] : NULL;
}

const minnow_layer *minnow_model_layer(const minnow_model *model, size_t index) {
  const Layer *layer = mn_net_numbered(&model->net, index);
  return layer ? &layer->about : NULL;
}

const minnow_tensor *minnow_model_tensor(const minnow_model *model, size_t index) {
  return index < model->net.tensor_count ? &model->net.tensors[index].shape : NULL;
}

minnow_status minnow_model_set_threshold(minnow_model *model, size_t index, double threshold) {
  NEED(model);
  if (!isnan(threshold) && !model->classes.count)
    return FAIL(MINNOW_BAD_USAGE, "a threshold needs a classifier, but the model predicts targets");
  if (!isnan(threshold) && model->classes.count != 2)
    return FAIL(MINNOW_BAD_USAGE, "a threshold decides between two classes, but the model has %zu",
                model->classes.count);
  if (index > 1 || threshold < 0 || threshold > 1)
    return FAIL(MINNOW_BAD_USAGE, "a threshold is from 0 to 1, for class 0 or 1");
  model->has_threshold = !isnan(threshold);
  model->threshold = (float)threshold;
  model->threshold_class = index;
  return MINNOW_OK;
}

size_t minnow_model_decide(const minnow_model *model, const float *outputs) {
  if (model->has_threshold) {
    size_t index = model->threshold_class;
    float probability = model->net.outputs == 2 ? outputs[index] : index ? *outputs : 1 - *outputs;
    return probability >= model->threshold ? index : 1 - index;
  }
  if (model->classes.count > model->net.outputs)
    return outputs[0] > 0.5F;
  size_t best = 0;
  for (size_t i = 1; i < model->net.outputs; i++)
    if (outputs[i] > outputs[best])
      best = i;
  return best;
}

const Tensor *mn_model_find(const minnow_model **model, const char *name) {
  if ((*model)->members) {
    size_t index = strtoull(name + strcspn(name, "0123456789"), NULL, 10);
    Phrase prefix = mn_member_prefix(index);
    if (index >= (*model)->member_count || !starts_with(name, prefix.text))
      return NULL;
    *model = &(*model)->members[index];
    name += strlen(prefix.text);
  }
  return mn_net_tensor(&(*model)->net, name);
}

static Status locate(const minnow_model *model, const char *name, size_t count, float **values) {
  const Tensor *tensor = mn_model_find(&model, name);
  if (!tensor)
    return FAIL(MINNOW_BAD_USAGE, "the net \"%s\" has no tensor \"%s\"", model->net.text, name);
  if (count != tensor->shape.count)
    return FAIL(MINNOW_BAD_USAGE, "tensor \"%s\" has %zu values, not %zu", name,
                tensor->shape.count, count);
  *values = model->parameters + tensor->offset;
  return MINNOW_OK;
}

minnow_status minnow_model_get_weights(const minnow_model *model, const char *tensor, float *values,
                                       size_t count) {
  NEED(model);
  NEED(tensor);
  NEED(values);
  float *stored;
  TRY(locate(model, tensor, count, &stored));
  memcpy(values, stored, count * sizeof *values);
  return MINNOW_OK;
}

minnow_status minnow_model_set_weights(minnow_model *model, const char *tensor, const float *values,
                                       size_t count) {
  NEED(model);
  NEED(tensor);
  NEED(values);
  float *stored;
  TRY(mn_options_idle(&model->options));
  TRY(locate(model, tensor, count, &stored));
  size_t bad = mn_first_not_finite(values, count);
  if (bad < count)
    return FAIL(MINNOW_BAD_DATA, "value %zu for tensor \"%s\" is not finite", bad, tensor);
  memcpy(stored, values, count * sizeof *values);
  return MINNOW_OK;
}
