/* Writes down all that decides a sweep's results but the device: see docs/sweeps.md, "The file". */
#include "sweep/cohorts.h"

#include <stdio.h>
#include <stdlib.h>

/* Those whose defaults follow the data or another option, and may change with the release. They are
 * recorded by what they came to, with causes before their effects. */
static const OptionId settled[] = {OPTION_LOSS,         OPTION_SHAPE,      OPTION_LAYERS,
                                   OPTION_VALIDATION,   OPTION_SPLIT_SEED, OPTION_LR,
                                   OPTION_WEIGHT_DECAY, OPTION_PATIENCE,   OPTION_MIN_GAIN};

/* Null if it does not apply, or is swept. */
static json_t *settled_value(const Space *space, const minnow_model *model, EarlyStopping stopping,
                             OptionId id) {
  const char *layers = mn_option_text(&space->base, OPTION_LAYERS);
  if (mn_space_axis(space, id))
    return json_null();
  if (id == OPTION_LAYERS && layers && mn_next_gap(layers).start)
    return json_string_nocheck(layers);
  if (stopping.patience && (id == OPTION_PATIENCE || id == OPTION_MIN_GAIN))
    return id == OPTION_PATIENCE ? json_integer(stopping.patience) : json_real(stopping.min_delta);
  return mn_option_text(&model->options, id) ? mn_option_to_json(&model->options, id) : json_null();
}

/* Takes over `value`. False if out of memory. */
static bool add_once(json_t *list, json_t *value) {
  bool known = json_is_null(value);
  for (size_t i = 0; !known && i < json_array_size(list); i++)
    known = json_equal(value, json_array_get(list, i));
  if (!known)
    return !json_array_append_new(list, value);
  json_decref(value);
  return true;
}

Status mn_terms_settle(Programme *programme, const minnow_model *model, EarlyStopping stopping) {
  if (!programme->settled) {
    programme->settled = json_object();
    for (const OptionId *id = settled; id < settled + COUNT(settled); id++)
      programme->settled =
          mn_json_set(programme->settled, minnow_option_at(*id)->name, json_array());
  }
  for (const OptionId *id = settled; id < settled + COUNT(settled); id++)
    if (!add_once(json_object_get(programme->settled, minnow_option_at(*id)->name),
                  settled_value(&programme->space, model, stopping, *id)) ||
        !programme->settled)
      return FAIL(MINNOW_NO_MEMORY, "out of memory");
  return MINNOW_OK;
}

/* The grids or the ranges, without the blanks and spellings that they were typed with. */
static json_t *list_to_json(const Space *space, bool grids) {
  char *text = NULL;
  size_t size;
  FILE *stream = open_memstream(&text, &size);
  if (!stream)
    return NULL;
  bool whole = true;
  for (const Axis *axis = space->axes; axis < space->axes + space->axis_count; axis++)
    for (size_t i = 0; !axis->stride != grids && i < axis->values.count; i++)
      whole &= fprintf(stream, "%s%s%s%s", i || !ftell(stream) ? "" : ";", i ? "" : axis->name,
                       !i      ? "="
                       : grids ? ","
                               : ":",
                       axis->values.names[i]) >= 0;
  json_t *list = !fclose(stream) && whole && text ? json_string_nocheck(text) : NULL;
  free(text);
  return list;
}

/* All those that are neither settled nor swept. */
static json_t *options_to_json(const Programme *programme) {
  static const OptionId unstored[] = {OPTION_RANDOM, OPTION_SEEDS, OPTION_ONLY};
  const minnow_options *options = &programme->options;
  const Space *space = &programme->space;
  json_t *object = mn_json_set(mn_options_to_json(options), "no-bias",
                               json_boolean(mn_option_flag(options, OPTION_NO_BIAS)));
  for (const OptionId *id = unstored; id < unstored + COUNT(unstored); id++)
    if (mn_option_text(options, *id))
      object = mn_json_set(object, minnow_option_at(*id)->name, mn_option_to_json(options, *id));
  for (const OptionId *id = settled; id < settled + COUNT(settled); id++)
    json_object_del(object, minnow_option_at(*id)->name);
  for (const Axis *axis = space->axes; axis < space->axes + space->axis_count; axis++)
    if (axis->option != IN_LAYERS)
      json_object_del(object, axis->name);
  if (mn_option_given(options, OPTION_GRID))
    object = mn_json_set(object, "grid", list_to_json(space, true));
  if (mn_option_given(options, OPTION_RANGE))
    object = mn_json_set(object, "range", list_to_json(space, false));
  return object;
}

json_t *mn_sweep_terms(const Programme *programme, Keeping keeping) {
  json_t *terms = mn_json_set(json_object(), "sweep", options_to_json(programme));
  terms = mn_json_set(terms, "settled", json_deep_copy(programme->settled));
  terms = mn_json_set(terms, "rows", json_integer((json_int_t)programme->store.data->rows));
  terms = mn_json_set(terms, "test_rows",
                      json_integer((json_int_t)programme->outline.rows[SCORE_TEST]));
  terms = mn_json_set(terms, "data_hash", mn_hash_to_json(mn_store_hash(&programme->store)));
  terms = mn_json_set(terms, "measure", json_string(programme->measure.text));
  terms = mn_json_set(terms, "top", json_integer((json_int_t)keeping.top));
  return mn_json_set(terms, "curves",
                     keeping.curves.kept ? json_integer(keeping.curves.every) : json_null());
}
