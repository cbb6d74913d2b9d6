/* Maps each of an ensemble's inputs to the one that its category sets in a member. */
#include "train/narrow.h"

#include "base/element.h"
#include "train/encode.h"

#include <math.h>
#include <stdlib.h>

/* places[field_width(wide)] are counted from the member's input `first`. */
static Status place_field(const Field *wide, const Field *own, int32_t first, int32_t *places) {
  int32_t *found;
  places[field_width(wide) - 1] = first + (int32_t)field_width(own) - 1; /* a number, or a pool */
  Status status = mn_place_categories(own, &wide->categories, &found);
  for (size_t i = 0; !status && i < wide->categories.count; i++)
    places[i] = found[i] < 0 ? -1 : first + found[i];
  free(found);
  return status;
}

Status mn_narrowing_open(Narrowing *narrowing, const minnow_model *ensemble,
                         const minnow_model *member) {
  const Schema *wide = &ensemble->schema, *own = &member->schema;
  const Scaling *scaling = &member->scaling;
  *narrowing = (Narrowing){ensemble->net.features, member->net.features,
                           .same = mn_same_categories(wide, own)};
  TRY(ALLOCATE(narrowing->places, narrowing->wide));
  TRY(ALLOCATE(narrowing->means, narrowing->narrow));
  for (size_t i = 0; i < narrowing->narrow; i++) {
    narrowing->places[i] = (int32_t)i;
    narrowing->means[i] =
        scaling->mean ? (float)scaling->mean[scaling_group(scaling, i, narrowing->narrow)] : NAN;
  }
  for (size_t column = 0, from = 0, to = 0; column < own->input_count; column++) {
    const Field *field = &own->inputs[column];
    if (!narrowing->same && field_width(&wide->inputs[column]))
      TRY(place_field(&wide->inputs[column], field, (int32_t)to, narrowing->places + from));
    from += field_width(&wide->inputs[column]);
    for (size_t i = 0; i < field_width(field); i++)
      narrowing->means[to++] = (float)field->means[i];
  }
  return MINNOW_OK;
}

void mn_narrow(const Narrowing *narrowing, const void *inputs, minnow_element element, size_t rows,
               float *narrowed) {
  memset(narrowed, 0, rows * narrowing->narrow * sizeof *narrowed);
  for (size_t row = 0; row < rows; row++, narrowed += narrowing->narrow) {
    for (size_t i = 0; i < narrowing->wide; i++)
      if (narrowing->places[i] >= 0)
        narrowed[narrowing->places[i]] += element_at(inputs, element, row * narrowing->wide + i);
    for (size_t i = 0; i < narrowing->narrow; i++)
      narrowed[i] = isnan(narrowed[i]) ? narrowing->means[i] : narrowed[i];
  }
}

void mn_narrowing_close(Narrowing *narrowing) {
  free(narrowing->places);
  free(narrowing->means);
}
