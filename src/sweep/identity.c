/* Whether members from elsewhere, a checkpoint or another rank, belong to this very sweep. */
#include "sweep/cohorts.h"
#include "sweep/sweep.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST_SHOWN = 600 }; /* bytes of a value, which may be a long grid */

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

/* No default stands for what is swept, or follows an optimiser that is. The net that minnow picks
 * is written out, since a later release may pick another. */
static json_t *settle_defaults(json_t *object, const Programme *programme) {
  static const OptionId following[] = {OPTION_LR, OPTION_WEIGHT_DECAY};
  const Space *space = &programme->space;
  for (const OptionId *id = following; id < following + COUNT(following); id++)
    if (mn_space_axis(space, OPTION_OPTIMIZER) && !mn_option_given(&space->base, *id))
      object = mn_json_set(object, minnow_option_at(*id)->name, json_null());
  if (!mn_option_given(&space->base, OPTION_LAYERS))
    object = mn_json_set(object, "layers", json_string(programme->first_model->net.text));
  for (const Axis *axis = space->axes; axis < space->axes + space->axis_count; axis++)
    if (axis->option != IN_LAYERS)
      json_object_del(object, axis->name);
  return object;
}

json_t *mn_programme_identity(const Programme *programme) {
  static const OptionId unstored[] = {OPTION_LAYERS, OPTION_SHAPE, OPTION_LOSS,
                                      OPTION_RANDOM, OPTION_SEEDS, OPTION_ONLY};
  const minnow_options *options = &programme->options;
  const Space *space = &programme->space;
  json_t *object = mn_json_set(mn_options_to_json(options), "no-bias",
                               json_boolean(mn_option_flag(options, OPTION_NO_BIAS)));
  for (const OptionId *id = unstored; id < unstored + COUNT(unstored); id++)
    if (mn_option_text(options, *id))
      object = mn_json_set(object, minnow_option_at(*id)->name,
                           mn_option_takes_integers(*id)
                               ? json_integer((json_int_t)mn_option_count(options, *id))
                               : json_string_nocheck(mn_option_text(options, *id)));
  object = settle_defaults(object, programme);
  if (mn_option_given(options, OPTION_GRID))
    object = mn_json_set(object, "grid", list_to_json(space, true));
  if (mn_option_given(options, OPTION_RANGE))
    object = mn_json_set(object, "range", list_to_json(space, false));
  char hash[17];
  snprintf(hash, sizeof hash, "%016" PRIx64, mn_store_hash(&programme->store));
  return mn_json_set(object, "data", json_string(hash));
}

json_t *mn_sweep_terms(const Programme *programme, Keeping keeping) {
  json_t *terms = mn_json_set(json_object(), "sweep", mn_programme_identity(programme));
  terms = mn_json_set(terms, "top", json_integer((json_int_t)keeping.top));
  return mn_json_set(terms, "curves",
                     keeping.curves.kept ? json_integer(keeping.curves.every) : json_null());
}

static bool is_unset(const json_t *value) {
  return !value || json_is_null(value) || json_is_false(value);
}

static const char *value_text(const json_t *value, Phrase *room) {
  if (json_is_string(value))
    return json_string_value(value);
  json_dumpb(value, room->text, sizeof room->text - 1, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
  return room->text;
}

static Status compare_option(const char *name, const json_t *then, const json_t *now) {
  Phrase one = {""}, other = {""};
  if (json_equal(then, now) || (is_unset(then) && is_unset(now)))
    return MINNOW_OK;
  if (is_unset(then) || json_is_true(then))
    return FAIL(MINNOW_BAD_USAGE, "it was made %s --%s", is_unset(then) ? "without" : "with", name);
  return FAIL(MINNOW_BAD_USAGE, "it was made with --%s %.*s%s%.*s", name, MOST_SHOWN,
              value_text(then, &one), is_unset(now) ? "" : ", not ", MOST_SHOWN,
              is_unset(now) ? "" : value_text(now, &other));
}

/* Terms lack the options that came with later releases, and were made as their defaults make them.
 */
static bool is_newer(const char *name, const json_t *then, const minnow_options *options) {
  OptionId id = mn_option_find(name);
  return !json_object_get(then, name) && id < OPTION_COUNT && mn_option_at_default(options, id);
}

static Status compare_options(json_t *names, const json_t *then, const json_t *now,
                              const minnow_options *options) {
  for (void *at = json_object_iter(names); at; at = json_object_iter_next(names, at)) {
    const char *name = json_object_iter_key(at);
    if (strcmp(name, "data") && !is_newer(name, then, options))
      TRY(compare_option(name, json_object_get(then, name), json_object_get(now, name)));
  }
  return MINNOW_OK;
}

/* The options come first, since some of them bear on the hash of the data. */
static Status compare_identities(json_t *then, json_t *now, const minnow_options *options) {
  TRY(compare_options(now, then, now, options));
  TRY(compare_options(then, then, now, options));
  if (json_equal(json_object_get(then, "data"), json_object_get(now, "data")))
    return MINNOW_OK;
  return FAIL(MINNOW_BAD_USAGE, "it was made from other data: the number, values, order, targets "
                                "or weights of the training or test rows differ");
}

static Status compare_keeping(Keeping then, Keeping now) {
  if (then.top < now.top)
    return FAIL(MINNOW_BAD_USAGE,
                "it was made with --top %zu, and keeps too few nets for --top %zu", then.top,
                now.top);
  if (!now.curves.kept)
    return MINNOW_OK;
  if (!then.curves.kept)
    return FAIL(MINNOW_BAD_USAGE, "it was made without --curves, which --log turns on");
  if (then.curves.every != now.curves.every)
    return FAIL(MINNOW_BAD_USAGE, "its curves were made with --eval-every %u, not %u",
                then.curves.every, now.curves.every);
  return MINNOW_OK;
}

Status mn_compare_terms(json_t *terms, const Programme *programme, Keeping *keeping) {
  const Outline *outline = mn_programme_outline(programme);
  json_t *then = json_object_get(terms, "sweep"), *curves = json_object_get(terms, "curves");
  json_int_t top = json_integer_value(json_object_get(terms, "top"));
  json_int_t every = json_integer_value(curves);
  if (!json_is_object(then) || top < 1 || !(json_is_null(curves) || json_is_integer(curves)) ||
      every < 0 || every > INT32_MAX)
    return UNSOUND("it does not say what sweep it is of");
  *keeping = (Keeping){(size_t)top, {json_is_integer(curves), (uint32_t)every}};
  json_t *now = mn_programme_identity(programme);
  Status status = now ? compare_identities(then, now, outline->options)
                      : FAIL(MINNOW_NO_MEMORY, "out of memory");
  json_decref(now);
  return status ? status : compare_keeping(*keeping, outline->asked);
}
