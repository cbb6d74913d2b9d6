/* Finds what holds for a whole export: the row's shape, its sentinels, and where float32 is too
 * coarse. */
#include "data/table/missing.h"
#include "export/export.h"
#include "prepare/encode.h"

#include <float.h>
#include <stdlib.h>

/* The fraction of an input's deviation that may lie between two float32 numbers near its mean. */
#define MOST_ROUNDING 1e-3

/* The number, from 1, of the first in the exported row that float32 is too coarse for; or 0. */
static size_t find_coarse_input(const minnow_model *net) {
  const Scaling *scaling = &net->scaling;
  const Schema *schema = &net->schema;
  size_t features = net->net.features, count = schema->input_count ? schema->input_count : features;
  for (size_t i = 0; i < schema->input_count; i++)
    if (schema->inputs[i].is_date)
      return i + 1;
  for (size_t i = 0, input = 0; scaling->mean && i < count && input < features; i++) {
    size_t group = scaling_group(scaling, input, features);
    size_t width = schema->input_count ? field_width(&schema->inputs[i]) : 1;
    if (width &&
        fabs(scaling->mean[group]) * FLT_EPSILON > MOST_ROUNDING * scaling->deviation[group])
      return i + 1;
    input += width;
  }
  return 0;
}

/* The number, from 1, of the first output that needs minnow_predict_double; or 0. */
static size_t find_coarse_output(const minnow_model *net) {
  const Scaling *scaling = &net->target_scaling;
  size_t outputs = mn_has_far_targets(net) ? net->net.outputs : 0;
  for (size_t i = 0; i < outputs; i++)
    if (mn_is_far(scaling, scaling_group(scaling, i, outputs)))
      return i + 1;
  return 0;
}

/* Whether the nets can add a group's means themselves. Its floor is then exactly 0. */
static bool suits_float32(const Export *export, size_t group) {
  for (const minnow_model *net = export->nets; net < export->nets + export->net_count; net++)
    if (has_offsets(net) && (net->target_scaling.groups < export->offset_groups ||
                             mn_is_far(&net->target_scaling, group)))
      return false;
  return true;
}

static Status find_offsets(Export *export) {
  const minnow_model *end = export->nets + export->net_count;
  size_t groups = 1;
  for (const minnow_model *net = export->nets; net < end; net++)
    groups = max_size(groups, net->target_scaling.groups);
  TRY(ALLOCATE(export->offsets, groups));
  export->offset_groups = groups;
  for (size_t i = 0; i < groups; i++) {
    if (suits_float32(export, i))
      continue;
    for (const minnow_model *net = export->nets; net < end; net++) {
      const Scaling *scaling = &net->target_scaling;
      export->offsets[i] += has_offsets(net) ? scaling->mean[scaling_group(scaling, i, groups)] : 0;
    }
    export->offsets[i] /= (double)export->net_count;
  }
  return MINNOW_OK;
}

/* The table reader gives "inf" and "-inf" one value, so either word stands for both. */
static Status find_sentinels(Export *export, const Names *words) {
  Missing missing = {0};
  TRY(ALLOCATE(export->sentinels, 2 * words->count));
  Status status = mn_missing_open(&missing, words, NULL);
  for (size_t i = 0; !status && i < missing.words.list.count; i++) {
    double value = missing.values[i];
    if (!isnan(value))
      export->sentinels[export->sentinel_count++] = value;
    if (isinf(value))
      export->sentinels[export->sentinel_count++] = -value;
  }
  mn_missing_release(&missing);
  return status;
}

Status mn_export_describe(Export *export, const minnow_model *model) {
  const Schema *schema = &model->schema;
  *export = (Export){.model = model,
                     .nets = model->members ? model->members : model,
                     .net_count = max_size(model->member_count, 1),
                     .input = schema->input_count ? (Shape){.channels = schema->input_count}
                                                  : model->net.input,
                     .output = model->classes.count ? (Shape){.channels = model->net.outputs}
                                                    : output_shape(&model->net)};
  for (size_t i = 0; i < schema->input_count; i++) {
    export->has_text |= schema->inputs[i].about.categorical;
    export->has_dates |= schema->inputs[i].is_date;
    export->category_count += numbered(&schema->inputs[i]);
  }
  for (size_t i = 0; i < export->net_count && !export->coarse_input; i++)
    export->coarse_input = find_coarse_input(&export->nets[i]);
  for (size_t i = 0; i < export->net_count && !export->coarse_output; i++)
    export->coarse_output = find_coarse_output(&export->nets[i]);
  if (export->coarse_output)
    TRY(find_offsets(export));
  return schema->input_count ? find_sentinels(export, &schema->missing) : MINNOW_OK;
}

void mn_export_release(Export *export) {
  for (size_t i = 0; export->folded && i < export->net_count; i++)
    mn_folded_release(&export->folded[i]);
  free(export->folded);
  free(export->copies);
  free(export->offsets);
  free(export->sentinels);
}

void mn_note_coarse(const Export *export, bool output, const char *cure) {
  const Schema *schema = &export->model->schema;
  size_t number = output ? export->coarse_output : export->coarse_input;
  if (!number)
    return;
  if (output)
    number = divide_up(number, outputs_per_target(export->model));
  minnow_column column = {.position = number};
  if (number <= (output ? schema->target_count : schema->input_count))
    column = (output ? schema->targets : schema->inputs)[number - 1].about;
  const Schema *own = &export->nets->schema; /* an autoencoder's outputs are its features */
  EACH_VARIABLE (variable, own, mn_variable_count(own, 0)) {
    if (output && is_autoencoder(export->model) && variable.feature == number - 1)
      column = variable.field->about;
  }
  mn_note(outer_options(export->model),
          "float32 is too coarse for the large numbers of %s%s, so %s", output ? "target " : "",
          mn_column_text(&column).text, cure);
}
