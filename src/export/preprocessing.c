/* Flattens a net's columns, categories and scaling into the tables that an export holds. */
#include "export/export.h"
#include "prepare/encode.h"

#include <stdlib.h>

/* What comes off a group's numbers before they are rounded to float32. */
static double origin_of(const Scaling *scaling, size_t group, bool wide) {
  const double mean = scaling->mean[group];
  return !mn_is_far(scaling, group) ? 0 : wide ? mean : (float)mean;
}

static Status find_origins(InputTables *tables, const minnow_model *net, bool wide) {
  const size_t features = net->net.features;
  EACH_VARIABLE (variable, &net->schema, net->scaling.mean ? tables->variables : 0) {
    if (is_text(variable) || is_date_part(variable) || !(variable.field || wide))
      continue;
    double origin =
        origin_of(&net->scaling, scaling_group(&net->scaling, variable.feature, features), wide);
    if (origin != 0 && !tables->origins)
      TRY(ALLOCATE(tables->origins, features));
    if (origin != 0)
      tables->origins[variable.feature] = origin;
  }
  return MINNOW_OK;
}

/* The codebook borrows the names of the exported row's categories. */
Status mn_input_rules_find(InputTables *tables, const Export *export, const minnow_model *net,
                           bool wide) {
  const Schema *outer = &export->model->schema;
  tables->variables = mn_variable_count(&net->schema, net->net.features);
  TRY(find_origins(tables, net, wide));
  Schema codebook = {.input_count = outer->input_count};
  char **names = NULL;
  TRY(ALLOCATE(codebook.inputs, outer->input_count));
  Status status = ALLOCATE(names, export->category_count);
  for (size_t i = 0, at = 0; !status && i < outer->input_count; i++) {
    const Field *field = &outer->inputs[i];
    codebook.inputs[i] = (Field){.about = field->about,
                                 .categories = {.names = names + at, .count = numbered(field)}};
    for (size_t number = 0; number < numbered(field); number++)
      names[at++] = (char *)category_of(field, number);
  }
  if (!status)
    status = mn_rules_make(&tables->rules, net, &codebook, tables->origins);
  free((void *)names);
  free(codebook.inputs);
  return status;
}

/* Rounds where minnow_predict does. `missing` is the raw value that stands for a missing one. */
static Status set_group(InputTables *tables, size_t at, const Scaling *scaling, size_t group,
                        double missing, bool centred, bool wide) {
  double mean = scaling->mean ? scaling->mean[group] : 0;
  double origin = centred ? origin_of(scaling, group, wide) : 0;
  if (origin != 0 && !tables->origins)
    TRY(ALLOCATE(tables->origins, tables->groups));
  if (origin != 0)
    tables->origins[at] = origin;
  tables->shifts[at] = (float)(mean - origin);
  tables->factors[at] = (float)(1 / scaling_spread(scaling, group));
  if (tables->fills)
    tables->fills[at] = ((float)(missing - origin) - tables->shifts[at]) * tables->factors[at];
  return MINNOW_OK;
}

Status mn_input_tables_find(InputTables *tables, const Export *export, const minnow_model *net,
                            bool wide) {
  const Scaling *scaling = &net->scaling;
  const Schema *schema = &net->schema;
  size_t features = net->net.features;
  if (export->has_text || export->has_dates || net->encoding.count)
    return mn_input_rules_find(tables, export, net, wide);
  tables->groups = schema->input_count ? features : scaling->mean ? scaling->groups : 1;
  TRY(ALLOCATE(tables->shifts, tables->groups));
  TRY(ALLOCATE(tables->factors, tables->groups));
  if (schema->input_count || scaling->mean)
    TRY(ALLOCATE(tables->fills, tables->groups));
  for (size_t i = 0; !schema->input_count && i < tables->groups; i++)
    TRY(set_group(tables, i, scaling, i, scaling->mean ? scaling->mean[i] : 0,
                  scaling->mean && wide, wide));
  for (size_t i = 0; i < schema->input_count; i++)
    TRY(set_group(tables, i, scaling, scaling_group(scaling, i, features), *schema->inputs[i].means,
                  scaling->mean, wide));
  return MINNOW_OK;
}

void mn_input_tables_release(InputTables *tables) {
  free(tables->origins);
  free(tables->shifts);
  free(tables->factors);
  free(tables->fills);
  free(tables->rules.fields);
}

Status mn_unscaling_find(Unscaling *unscaling, const Export *export, const minnow_model *net) {
  const Scaling *scaling = &net->target_scaling;
  size_t groups = unscaling->groups = scaling->mean ? scaling->groups : 1;
  TRY(ALLOCATE(unscaling->spreads, 2 * groups));
  unscaling->means = NULL;
  for (size_t i = 0; i < groups; i++) {
    unscaling->spreads[i] = (float)scaling_spread(scaling, i);
    if (scaling->mean && !is_offset(export, net, i)) {
      unscaling->means = unscaling->spreads + groups;
      unscaling->means[i] = (float)scaling->mean[i];
    }
  }
  return MINNOW_OK;
}

Status mn_floors_find(float **floors, const Export *export, const minnow_model *net) {
  const Scaling *scaling = &net->target_scaling;
  const size_t outputs = net->net.outputs;
  TRY(ALLOCATE(*floors, outputs));
  for (size_t o = 0; o < outputs; o++)
    if (!net->never_negative[o])
      (*floors)[o] = -INFINITY;
    else if (has_offsets(net) && is_offset(export, net, scaling_group(scaling, o, outputs)))
      (*floors)[o] = (float)-scaling->mean[scaling_group(scaling, o, outputs)];
  return MINNOW_OK;
}
