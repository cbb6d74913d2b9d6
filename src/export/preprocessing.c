/* Flattens a net's columns, categories and scaling into the tables that an export holds. */
#include "export/export.h"
#include "prepare/encode.h"

#include <stdlib.h>

/* Fills places[numbered(outer)] for a net whose `own` field starts at its input `first`. */
static Status place_column(const Field *outer, const Field *own, size_t first, int32_t *places) {
  Names all = {.count = numbered(outer)};
  int32_t *found = NULL;
  TRY(ALLOCATE(all.names, all.count));
  for (size_t i = 0; i < all.count; i++)
    all.names[i] = (char *)category_of(outer, i);
  Status status = mn_place_categories(own, &all, &found);
  for (size_t i = 0; !status && i < all.count; i++)
    places[i] = found[i] < 0 ? -1 : (int32_t)first + found[i];
  free(found);
  free(all.names);
  return status;
}

static Status find_places(InputTables *tables, const Export *export, const minnow_model *net) {
  TRY(ALLOCATE(tables->columns, net->net.features));
  TRY(ALLOCATE(tables->places, export->category_count));
  for (size_t column = 0, input = 0, number = 0; column < net->schema.input_count; column++) {
    const Field *outer = &export->model->schema.inputs[column], *own = &net->schema.inputs[column];
    TRY(place_column(outer, own, input, tables->places + number));
    number += numbered(outer);
    for (size_t i = 0; i < field_width(own); i++)
      tables->columns[input++] = (int32_t)column;
  }
  return MINNOW_OK;
}

/* Rounds where minnow_predict does. `missing` is the raw value that stands for a missing one. */
static Status set_group(InputTables *tables, size_t at, const Scaling *scaling, size_t group,
                        double missing, bool centred, bool wide) {
  double mean = scaling->mean ? scaling->mean[group] : 0;
  double origin = !centred || !mn_is_far(scaling, group) ? 0 : wide ? mean : (float)mean;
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
  tables->groups = schema->input_count ? features : scaling->mean ? scaling->groups : 1;
  TRY(ALLOCATE(tables->shifts, tables->groups));
  TRY(ALLOCATE(tables->factors, tables->groups));
  if (schema->input_count || scaling->mean)
    TRY(ALLOCATE(tables->fills, tables->groups));
  for (size_t i = 0; !schema->input_count && i < tables->groups; i++)
    TRY(set_group(tables, i, scaling, i, scaling->mean ? scaling->mean[i] : 0,
                  scaling->mean && wide, wide));
  for (size_t column = 0, input = 0; column < schema->input_count; column++) {
    const Field *field = &schema->inputs[column];
    for (size_t i = 0; i < field_width(field); i++, input++)
      TRY(set_group(tables, input, scaling, scaling_group(scaling, input, features),
                    field->means[i], scaling->mean && !field->about.categorical, wide));
  }
  return export->has_text ? find_places(tables, export, net) : MINNOW_OK;
}

void mn_input_tables_release(InputTables *tables) {
  free(tables->origins);
  free(tables->shifts);
  free(tables->factors);
  free(tables->fills);
  free(tables->columns);
  free(tables->places);
}

Status mn_unscaling_find(Unscaling *unscaling, const Export *export, const minnow_model *net) {
  const Scaling *scaling = &net->target_scaling;
  size_t groups = unscaling->groups = scaling->mean ? scaling->groups : 1;
  TRY(ALLOCATE(unscaling->spreads, 2 * groups));
  unscaling->means =
      scaling->mean && !(export->offsets && has_offsets(net)) ? unscaling->spreads + groups : NULL;
  for (size_t i = 0; i < groups; i++) {
    unscaling->spreads[i] = (float)scaling_spread(scaling, i);
    if (unscaling->means)
      unscaling->means[i] = (float)scaling->mean[i];
  }
  return MINNOW_OK;
}
