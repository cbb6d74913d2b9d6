/* Flattens a net's columns, categories and scaling into the tables that an export holds. */
#include "export/export.h"
#include "train/encode.h"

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

static Status find_places(Intake *intake, const Export *export, const minnow_model *net) {
  TRY(ALLOCATE(intake->columns, net->net.features));
  TRY(ALLOCATE(intake->places, export->category_count));
  for (size_t column = 0, input = 0, number = 0; column < net->schema.input_count; column++) {
    const Field *outer = &export->model->schema.inputs[column], *own = &net->schema.inputs[column];
    TRY(place_column(outer, own, input, intake->places + number));
    number += numbered(outer);
    for (size_t i = 0; i < field_width(own); i++)
      intake->columns[input++] = (int32_t)column;
  }
  return MINNOW_OK;
}

/* Rounds where minnow_predict does. `missing` is the raw value that stands for a missing one. */
static Status set_group(Intake *intake, size_t at, const Scaling *scaling, size_t group,
                        double missing, bool centred, bool wide) {
  double mean = scaling->mean ? scaling->mean[group] : 0;
  double origin = !centred || !mn_is_far(scaling, group) ? 0 : wide ? mean : (float)mean;
  if (origin != 0 && !intake->origins)
    TRY(ALLOCATE(intake->origins, intake->groups));
  if (origin != 0)
    intake->origins[at] = origin;
  intake->shifts[at] = (float)(mean - origin);
  intake->gains[at] = (float)(1 / scaling_spread(scaling, group));
  if (intake->fills)
    intake->fills[at] = ((float)(missing - origin) - intake->shifts[at]) * intake->gains[at];
  return MINNOW_OK;
}

Status mn_intake_find(Intake *intake, const Export *export, const minnow_model *net, bool wide) {
  const Scaling *scaling = &net->scaling;
  const Schema *schema = &net->schema;
  size_t features = net->net.features;
  intake->groups = schema->input_count ? features : scaling->mean ? scaling->groups : 1;
  TRY(ALLOCATE(intake->shifts, intake->groups));
  TRY(ALLOCATE(intake->gains, intake->groups));
  if (schema->input_count || scaling->mean)
    TRY(ALLOCATE(intake->fills, intake->groups));
  for (size_t i = 0; !schema->input_count && i < intake->groups; i++)
    TRY(set_group(intake, i, scaling, i, scaling->mean ? scaling->mean[i] : 0,
                  scaling->mean && wide, wide));
  for (size_t column = 0, input = 0; column < schema->input_count; column++) {
    const Field *field = &schema->inputs[column];
    for (size_t i = 0; i < field_width(field); i++, input++)
      TRY(set_group(intake, input, scaling, scaling_group(scaling, input, features),
                    field->means[i], scaling->mean && !field->about.categorical, wide));
  }
  return export->has_text ? find_places(intake, export, net) : MINNOW_OK;
}

void mn_intake_release(Intake *intake) {
  free(intake->origins);
  free(intake->shifts);
  free(intake->gains);
  free(intake->fills);
  free(intake->columns);
  free(intake->places);
}

Status mn_unscaling_find(Unscaling *unscaling, const Export *export, const minnow_model *net) {
  const Scaling *scaling = &net->target_scaling;
  size_t groups = unscaling->groups = scaling->mean ? scaling->groups : 1;
  TRY(ALLOCATE(unscaling->spreads, 2 * groups));
  unscaling->means = scaling->mean && !export->offsets ? unscaling->spreads + groups : NULL;
  for (size_t i = 0; i < groups; i++) {
    unscaling->spreads[i] = (float)scaling_spread(scaling, i);
    if (unscaling->means)
      unscaling->means[i] = (float)scaling->mean[i];
  }
  return MINNOW_OK;
}
