/* Maps each of an ensemble's inputs to the one that its category sets in a member. */
#include "predict/predict.h"

#include "base/element.h"
#include "prepare/encode.h"

#include <math.h>
#include <stdlib.h>

/* Maps one column: fills places[field_width(wide)], counting from the member's input `first`. */
static Status place_field(const Field *wide, const Field *own, int32_t first, int32_t *places) {
  int32_t *found;
  for (size_t i = 1; i <= field_variables(wide); i++) /* numbers, or a pool */
    places[field_width(wide) - i] = first + (int32_t)(field_width(own) - i);
  Status status = mn_place_categories(own, &wide->categories, &found);
  for (size_t i = 0; !status && i < wide->categories.count; i++)
    places[i] = found[i] < 0 ? -1 : first + found[i];
  free(found);
  return status;
}

Status mn_input_map_open(InputMap *map, const minnow_model *ensemble, const minnow_model *member) {
  const Schema *wide = &ensemble->schema, *own = &member->schema;
  const Scaling *scaling = &member->scaling;
  *map = (InputMap){.wide = ensemble->net.features,
                    .narrow = member->net.features,
                    .same = mn_same_categories(wide, own)};
  TRY(ALLOCATE(map->places, map->wide));
  TRY(ALLOCATE(map->means, map->narrow));
  for (size_t i = 0; i < map->narrow; i++) {
    map->places[i] = (int32_t)i;
    map->means[i] =
        scaling->mean ? (float)scaling->mean[scaling_group(scaling, i, map->narrow)] : NAN;
  }
  for (size_t column = 0, from = 0, to = 0; column < own->input_count; column++) {
    const Field *field = &own->inputs[column];
    if (!map->same && field_width(&wide->inputs[column]))
      TRY(place_field(&wide->inputs[column], field, (int32_t)to, map->places + from));
    from += field_width(&wide->inputs[column]);
    for (size_t i = 0; i < field_width(field); i++)
      map->means[to++] = (float)field->means[i];
  }
  for (size_t i = 0; member->encoding.count && i < map->narrow; i++)
    map->means[i] = NAN; /* its rules see to missing cells */
  return MINNOW_OK;
}

void mn_map_inputs(const InputMap *map, const void *inputs, minnow_element element, size_t rows,
                   float *mapped) {
  memset(mapped, 0, rows * map->narrow * sizeof *mapped);
  for (size_t row = 0; row < rows; row++, mapped += map->narrow) {
    for (size_t i = 0; i < map->wide; i++)
      if (map->places[i] >= 0)
        mapped[map->places[i]] += element_at(inputs, element, row * map->wide + i);
    for (size_t i = 0; i < map->narrow; i++)
      mapped[i] = isnan(mapped[i]) ? map->means[i] : mapped[i];
  }
}

void mn_input_map_close(InputMap *map) {
  free(map->places);
  free(map->means);
}
