/* Writes and compares a sweep's fingerprint, which is all that decides its results but the device:
 * see docs/model-format.md, "A sweep's checkpoint". */
#include "sweep/sweep.h"

#include <stdio.h>
#include <stdlib.h>

/* The options whose defaults follow the data or another option, and may change with the release.
 * Their resolved values are recorded, with causes before their effects. */
static const OptionId settled[] = {OPTION_LOSS,         OPTION_SHAPE,      OPTION_LAYERS,
                                   OPTION_VALIDATION,   OPTION_SPLIT_SEED, OPTION_LR,
                                   OPTION_WEIGHT_DECAY, OPTION_PATIENCE,   OPTION_MIN_GAIN};

/* An option's resolved value, or JSON's null if it does not apply or is swept. */
static json_t *settled_value(const Space *space, const minnow_model *model, EarlyStopping stopping,
                             OptionId id) {
  const char *layers = mn_option_text(&space->base, OPTION_LAYERS);
  if (mn_space_axis(space, id))
    return json_null();
  if (id == OPTION_LAYERS && layers && mn_next_placeholder(layers).start)
    return json_string_nocheck(layers);
  if (stopping.patience && (id == OPTION_PATIENCE || id == OPTION_MIN_GAIN))
    return id == OPTION_PATIENCE ? json_integer(stopping.patience) : json_real(stopping.min_delta);
  return mn_option_text(&model->options, id) ? mn_option_to_json(&model->options, id) : json_null();
}

/* Adds `value`, which it takes over, to a list that lacks it. False if out of memory. */
static bool add_once(json_t *list, json_t *value) {
  bool known = json_is_null(value);
  for (size_t i = 0; !known && i < json_array_size(list); i++)
    known = json_equal(value, json_array_get(list, i));
  if (!known)
    return !json_array_append_new(list, value);
  json_decref(value);
  return true;
}

Status mn_fingerprint_settle(SweepPlan *plan, const minnow_model *model, EarlyStopping stopping) {
  if (!plan->settled) {
    plan->settled = json_object();
    for (const OptionId *id = settled; id < settled + COUNT(settled); id++)
      plan->settled = mn_json_set(plan->settled, minnow_option_at(*id)->name, json_array());
  }
  for (const OptionId *id = settled; id < settled + COUNT(settled); id++)
    if (!add_once(json_object_get(plan->settled, minnow_option_at(*id)->name),
                  settled_value(&plan->space, model, stopping, *id)) ||
        !plan->settled)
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
                       !i             ? "="
                       : grids        ? ","
                       : axis->listed ? "|"
                                      : ":",
                       axis->values.names[i]) >= 0;
  json_t *list = !fclose(stream) && whole && text ? json_string_nocheck(text) : NULL;
  free(text);
  return list;
}

/* The options that are neither in `settled` nor swept. */
static json_t *options_to_json(const SweepPlan *plan) {
  static const OptionId unstored[] = {OPTION_SEARCH, OPTION_RANDOM, OPTION_SEEDS, OPTION_ONLY};
  const minnow_options *options = &plan->options;
  const Space *space = &plan->space;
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

json_t *mn_sweep_fingerprint(const SweepPlan *plan, Retention retention) {
  json_t *fingerprint = mn_json_set(json_object(), "sweep", options_to_json(plan));
  fingerprint = mn_json_set(fingerprint, "settled", json_deep_copy(plan->settled));
  fingerprint = mn_json_set(fingerprint, "rows", json_integer((json_int_t)plan->data->rows));
  fingerprint = mn_json_set(fingerprint, "test_rows",
                            json_integer((json_int_t)mn_fold_rows(plan, 0, SCORE_TEST)));
  fingerprint = mn_json_set(fingerprint, "data_hash", mn_hash_to_json(mn_folds_hash(plan)));
  fingerprint = mn_json_set(fingerprint, "measure", json_string(plan->measure));
  fingerprint = mn_json_set(fingerprint, "top", json_integer((json_int_t)retention.top));
  return mn_json_set(fingerprint, "curves",
                     retention.curves ? json_integer(retention.eval_every) : json_null());
}

/* ---- Whether members from a checkpoint or another rank belong to this sweep ---- */

enum { SPELLING_SIZE = 600 }; /* of a value, which may be a long grid */

static bool is_unset(const json_t *value) {
  return !value || json_is_null(value) || json_is_false(value) ||
         (json_is_array(value) && !json_array_size(value));
}

/* Writes a value into the zeroed text[SPELLING_SIZE], as it would be given to an option. */
static const char *spell(const json_t *value, char *text) {
  bool list = json_is_array(value);
  for (size_t i = 0; i < (list ? json_array_size(value) : 1); i++) {
    const json_t *item = list ? json_array_get(value, i) : value;
    Phrase number = {""};
    size_t used = strlen(text);
    if (json_is_real(item))
      number = mn_exact_real_text(json_real_value(item));
    else if (json_is_integer(item))
      snprintf(number.text, sizeof number.text, "%lld", (long long)json_integer_value(item));
    snprintf(text + used, SPELLING_SIZE - used, "%s%s", i ? " and " : "",
             json_is_string(item) ? json_string_value(item) : number.text);
  }
  return text;
}

static Status compare_option(const char *name, const json_t *then, const json_t *now) {
  if (json_equal(then, now) || (is_unset(then) && is_unset(now)))
    return MINNOW_OK;
  if (is_unset(then) || json_is_true(then))
    return FAIL(MINNOW_BAD_USAGE, "it was made %s --%s", is_unset(then) ? "without" : "with", name);
  return FAIL(MINNOW_BAD_USAGE, "it was made with --%s %s%s%s", name,
              spell(then, (char[SPELLING_SIZE]){0}), is_unset(now) ? "" : ", not ",
              spell(now, (char[SPELLING_SIZE]){0}));
}

/* Whether an option came after the release that wrote `then`, and is at its default, which is how
 * that release behaved. */
static bool is_newer(const char *name, const json_t *then, const minnow_options *options) {
  OptionId id = mn_option_find(name);
  return !json_object_get(then, name) && id < OPTION_COUNT && mn_option_at_default(options, id);
}

/* Compares the options under `key`, by the names that either side has. */
static Status compare_options(const json_t *their, const json_t *own, const char *key,
                              const minnow_options *options) {
  json_t *then = json_object_get(their, key), *now = json_object_get(own, key);
  json_t *sides[] = {now, then};
  if (!is_newer("preset", then, options)) /* it is the cause of many other options */
    TRY(compare_option("preset", json_object_get(then, "preset"), json_object_get(now, "preset")));
  for (size_t i = 0; i < COUNT(sides); i++)
    for (void *at = json_object_iter(sides[i]); at; at = json_object_iter_next(sides[i], at)) {
      const char *name = json_object_iter_key(at);
      if (!is_newer(name, then, options))
        TRY(compare_option(name, json_object_get(then, name), json_object_get(now, name)));
    }
  return MINNOW_OK;
}

static Status compare_fact(const json_t *their, const json_t *own, const char *key,
                           const char *lead_in) {
  const json_t *then = json_object_get(their, key), *now = json_object_get(own, key);
  if (json_equal(then, now))
    return MINNOW_OK;
  return FAIL(MINNOW_BAD_USAGE, "%s %s, not %s", lead_in, spell(then, (char[SPELLING_SIZE]){0}),
              spell(now, (char[SPELLING_SIZE]){0}));
}

/* Compares two fingerprints, causes before effects: the options and rows bear on the defaults, and
 * all on the hash. */
static Status compare_sweeps(const json_t *their, const json_t *own,
                             const minnow_options *options) {
  TRY(compare_options(their, own, "sweep", options));
  TRY(compare_fact(their, own, "rows", "it was made from other data, whose rows numbered"));
  TRY(compare_fact(their, own, "test_rows", "the rows of its --test numbered"));
  TRY(compare_options(their, own, "settled", options));
  TRY(compare_fact(their, own, "measure", "it was ranked by"));
  if (json_equal(json_object_get(their, "data_hash"), json_object_get(own, "data_hash")))
    return MINNOW_OK;
  return FAIL(MINNOW_BAD_USAGE,
              "it was made from other data or starting weights: the values, order, "
              "targets or weights of the rows differ, or the file of --init");
}

static Status compare_retention(Retention then, Retention now) {
  if (then.top < now.top)
    return FAIL(MINNOW_BAD_USAGE,
                "it was made with --top %zu, and keeps too few nets for --top %zu", then.top,
                now.top);
  if (!now.curves)
    return MINNOW_OK;
  if (!then.curves)
    return FAIL(MINNOW_BAD_USAGE, "it was made without --curves, which --log turns on");
  if (then.eval_every != now.eval_every)
    return FAIL(MINNOW_BAD_USAGE, "its curves were made with --eval-every %u, not %u",
                then.eval_every, now.eval_every);
  return MINNOW_OK;
}

Status mn_compare_fingerprint(json_t *fingerprint, const SweepPlan *plan, Retention *retention) {
  json_t *curves = json_object_get(fingerprint, "curves");
  json_int_t top = json_integer_value(json_object_get(fingerprint, "top"));
  json_int_t every = json_integer_value(curves);
  if (!json_is_object(json_object_get(fingerprint, "sweep")) ||
      !json_is_object(json_object_get(fingerprint, "settled")) || top < 1 ||
      !(json_is_null(curves) || json_is_integer(curves)) || every < 0 || every > INT32_MAX)
    return UNSOUND("it does not say what sweep it is of");
  *retention = (Retention){
      .top = (size_t)top, .curves = json_is_integer(curves), .eval_every = (uint32_t)every};
  json_t *now = mn_sweep_fingerprint(plan, plan->asked);
  Status status = now ? compare_sweeps(fingerprint, now, &plan->options)
                      : FAIL(MINNOW_NO_MEMORY, "out of memory");
  json_decref(now);
  return status ? status : compare_retention(*retention, plan->asked);
}
