/* Makes an ensemble of its members: checks that they agree, and unites what they do not share. */
#include "model/ensemble.h"

#include "base/host.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

Phrase mn_member_prefix(size_t index) {
  Phrase prefix;
  snprintf(prefix.text, sizeof prefix.text, "members.%zu.", index);
  return prefix;
}

const minnow_model *minnow_model_member(const minnow_model *model, size_t index) {
  return index < model->member_count ? &model->members[index] : NULL;
}

Status mn_ensemble_allocate(minnow_model *ensemble, size_t count) {
  if (count > MAX_ENSEMBLE)
    return FAIL(MINNOW_BAD_USAGE, "an ensemble of %zu nets is past the limit of %zu; keep fewer",
                count, MAX_ENSEMBLE);
  TRY(ALLOCATE(ensemble->members, count));
  ensemble->member_count = count;
  return MINNOW_OK;
}

/* ---- What members must share ---- */

static bool same_columns(const Field *one, size_t count, const Field *other, size_t other_count) {
  bool same = count == other_count;
  for (size_t i = 0; same && i < count; i++)
    same = mn_same_column(&one[i].about, &other[i].about) && one[i].is_date == other[i].is_date &&
           (one[i].about.name || one[i].about.position == other[i].about.position);
  return same;
}

static bool same_shape(Shape one, Shape other) {
  return one.channels == other.channels && one.height == other.height && one.width == other.width;
}

const char *mn_ensemble_misfit(const minnow_model *member, const minnow_model *first) {
  const Schema *own = &member->schema, *wanted = &first->schema;
  const Net *net = &member->net;
  if (!same_columns(own->inputs, own->input_count, wanted->inputs, wanted->input_count))
    return "input columns";
  if ((!own->input_count || net->input.height || first->net.input.height) &&
      !same_shape(net->input, first->net.input))
    return "inputs";
  if (is_autoencoder(member) != is_autoencoder(first))
    return "targets";
  if (is_autoencoder(first) && !mn_same_categories(own, wanted))
    return "categories";
  if (!mn_same_names(&member->classes, &first->classes))
    return "classes";
  if ((member->loss_arguments.quantiles || first->loss_arguments.quantiles) &&
      !mn_options_agree(&member->options, &first->options, OPTION_LOSS))
    return "quantiles";
  if (!same_columns(own->targets, own->target_count, wanted->targets, wanted->target_count) ||
      (!first->classes.count && !same_shape(output_shape(net), output_shape(&first->net))))
    return "targets";
  return NULL;
}

/* ---- The columns ---- */

static Status add_names(NameSet *set, const Names *names) {
  int32_t index;
  for (size_t i = 0; i < names->count; i++)
    TRY(mn_name_set_add(set, names->names[i], strlen(names->names[i]), &index));
  return MINNOW_OK;
}

static Status take_sorted(NameSet *set, Names *names) {
  int32_t *moved;
  mn_names_release(names);
  *names = mn_name_set_take(set);
  TRY(ALLOCATE(moved, names->count));
  Status status = mn_names_sort(names, moved);
  free(moved);
  return status;
}

/* The field starts as the first member's. Its pool stays only if it is every member's. */
static Status unite_categories(const minnow_model *ensemble, size_t column, NameSet *set) {
  Field *field = &ensemble->schema.inputs[column];
  bool same = true, same_pool = true;
  for (size_t i = 1; i < ensemble->member_count; i++) {
    const Field *own = &ensemble->members[i].schema.inputs[column];
    same = same && mn_same_names(&own->categories, &field->categories);
    same_pool = same_pool && mn_same_names(&own->pooled, &field->pooled);
  }
  if (same && same_pool)
    return MINNOW_OK;
  for (size_t i = 0; i < ensemble->member_count; i++) {
    const Field *own = &ensemble->members[i].schema.inputs[column];
    TRY(add_names(set, &own->categories));
    if (!same_pool)
      TRY(add_names(set, &own->pooled));
  }
  if (!same_pool)
    mn_names_release(&field->pooled);
  return take_sorted(set, &field->categories);
}

/* A missing cell stays NaN, since each member has its own mean for it. */
static Status unite_columns(minnow_model *ensemble) {
  Schema *schema = &ensemble->schema;
  TRY(mn_schema_copy(schema, &ensemble->members->schema));
  for (Field *field = schema->inputs; field < schema->inputs + schema->input_count; field++) {
    NameSet set = {0};
    Status status = unite_categories(ensemble, (size_t)(field - schema->inputs), &set);
    mn_name_set_release(&set);
    TRY(status);
    free(field->means);
    TRY(ALLOCATE(field->means, field_width(field)));
    for (size_t i = 0; i < field_width(field); i++)
      field->means[i] = NAN;
  }
  return MINNOW_OK;
}

/* ---- The net ---- */

static Status list_tensors(minnow_model *ensemble) {
  Net *net = &ensemble->net;
  size_t count = 0;
  for (size_t i = 0; i < ensemble->member_count; i++)
    count += ensemble->members[i].net.tensor_count;
  TRY(ALLOCATE(net->tensors, count));
  for (size_t i = 0; i < ensemble->member_count; i++) {
    const Net *own = &ensemble->members[i].net;
    for (const Tensor *tensor = own->tensors; tensor < own->tensors + own->tensor_count; tensor++) {
      Tensor *listed = &net->tensors[net->tensor_count++];
      snprintf(listed->name, sizeof listed->name, "%.15s%.*s", mn_member_prefix(i).text,
               (int)(sizeof tensor->name - 16), tensor->name);
      listed->shape = tensor->shape;
      listed->shape.name = listed->name;
    }
    net->parameter_count += own->parameter_count;
  }
  return MINNOW_OK;
}

/* Members whose losses differ are scored together by the usual one for their task. */
static Status describe_net(minnow_model *ensemble) {
  const minnow_model *first = ensemble->members;
  Net *net = &ensemble->net;
  Shape outputs = output_shape(&first->net);
  net->loss = mn_option_loss(&first->options);
  ensemble->levels = first->levels;
  ensemble->log_targets = ensemble->channels_last = true;
  TRY(mn_option_set(&ensemble->options, OPTION_LOSS, mn_option_text(&first->options, OPTION_LOSS)));
  for (const minnow_model *member = first; member < first + ensemble->member_count; member++) {
    if (member->net.outputs > shape_size(outputs)) /* two, where others have a lone one */
      outputs = output_shape(&member->net);
    ensemble->log_targets &= member->log_targets;
    ensemble->channels_last &= member->channels_last;
    if (!mn_options_agree(&member->options, &first->options, OPTION_LOSS))
      net->loss = first->classes.count ? LOSS_CROSS_ENTROPY : LOSS_MSE;
    if (member->levels.low != first->levels.low || member->levels.high != first->levels.high)
      ensemble->levels = (Levels){0};
  }
  size_t width = mn_schema_width(&ensemble->schema);
  if (width > MAX_FEATURES)
    return FAIL(MINNOW_BAD_USAGE, "the nets' categories make %zu inputs in all; the limit is %zu",
                width, MAX_FEATURES);
  net->input = width > first->net.features ? (Shape){.channels = width} : first->net.input;
  net->features = shape_size(net->input);
  net->outputs = shape_size(outputs);
  TRY(list_tensors(ensemble));
  TRY(mn_format(&net->text, "ensemble(%zu)", ensemble->member_count));
  TRY(ALLOCATE(net->layers, 1));
  net->layer_count = 1;
  net->bias = first->net.bias;
  net->layers->out = outputs;
  net->layers->about = (minnow_layer){net->text,
                                      net->features,
                                      net->outputs,
                                      net->parameter_count,
                                      outputs.height ? 3 : 1,
                                      {outputs.channels, outputs.height, outputs.width}};
  return MINNOW_OK;
}

Status mn_ensemble_unite(minnow_model *ensemble) {
  for (size_t i = 0; i < ensemble->member_count; i++) {
    const char *other = mn_ensemble_misfit(&ensemble->members[i], ensemble->members);
    if (other)
      return FAIL(MINNOW_BAD_USAGE,
                  "member %zu has other %s than member 0; the nets of an ensemble must be trained "
                  "on the same columns, for the same classes or targets",
                  i, other);
    ensemble->members[i].ensemble = ensemble;
    ensemble->format =
        !i || ensemble->format == ensemble->members[i].format ? ensemble->members[i].format : 0;
  }
  ensemble->scaling.divisor = ensemble->target_scaling.divisor = 1;
  TRY(mn_names_copy(&ensemble->classes, &ensemble->members->classes));
  TRY(unite_columns(ensemble));
  TRY(describe_net(ensemble));
  return mn_model_settle(ensemble);
}

/* ---- Combining ---- */

static size_t net_count(const minnow_model *model) {
  return max_size(model->member_count, 1);
}

/* The options that say how rows are read and where the work runs, and who is told. */
static Status copy_surroundings(minnow_options *copy, const minnow_options *options) {
  minnow_options_observe(copy, options->observer, options->context);
  minnow_options_profile(copy, options->profile);
  for (OptionId id = 0; id < OPTION_COUNT; id++)
    if (minnow_option_at(id)->group & (MINNOW_GROUP_DATA | MINNOW_GROUP_DEVICE))
      TRY(mn_option_set(copy, id, options->given[id]));
  return MINNOW_OK;
}

static Status combine(const minnow_model *const *models, size_t count, minnow_model *ensemble) {
  size_t nets = 0;
  double bytes = 0;
  for (size_t i = 0; i < count; i++) {
    nets += net_count(models[i]);
    bytes += (double)models[i]->net.parameter_count * sizeof(float);
  }
  TRY(mn_host_fits(bytes, "the ensemble"));
  if (nets == 1)
    return mn_model_copy(ensemble, *models);
  TRY(mn_ensemble_allocate(ensemble, nets));
  minnow_model *copy = ensemble->members;
  for (size_t i = 0; i < count; i++)
    for (size_t net = 0; net < net_count(models[i]); net++, copy++) {
      TRY(mn_model_copy(copy, models[i]->members ? &models[i]->members[net] : models[i]));
      minnow_options_observe(&copy->options, NULL, NULL);
    }
  return mn_ensemble_unite(ensemble);
}

minnow_status minnow_model_combine(const minnow_model *const *models, size_t count,
                                   minnow_model **ensemble) {
  NEED_OUT(ensemble);
  if (!count)
    return FAIL(MINNOW_BAD_USAGE, "there are no models to combine");
  NEED(models);
  for (size_t i = 0; i < count; i++)
    NEED(models[i]);
  TRY(ALLOCATE(*ensemble, 1));
  Status status = combine(models, count, *ensemble);
  if (!status)
    status = copy_surroundings(&(*ensemble)->options, outer_options(*models));
  if (status) {
    minnow_model_free(*ensemble);
    *ensemble = NULL;
  }
  return status;
}
