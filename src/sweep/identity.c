/* Whether members from elsewhere, a checkpoint or another rank, belong to this very sweep. */
#include "sweep/sweep.h"

#include <stdio.h>

/* Of a value, which may be a long grid. */
typedef struct {
  char text[600];
} Spelling;

static bool is_unset(const json_t *value) {
  return !value || json_is_null(value) || json_is_false(value) ||
         (json_is_array(value) && !json_array_size(value));
}

/* So that it can be given as an option again. */
static Spelling spell(const json_t *value) {
  Spelling all = {""};
  bool list = json_is_array(value);
  for (size_t i = 0; i < (list ? json_array_size(value) : 1); i++) {
    const json_t *item = list ? json_array_get(value, i) : value;
    Phrase number = {""};
    size_t used = strlen(all.text);
    if (json_is_real(item))
      number = mn_exact_real_text(json_real_value(item));
    else if (json_is_integer(item))
      snprintf(number.text, sizeof number.text, "%lld", (long long)json_integer_value(item));
    snprintf(all.text + used, sizeof all.text - used, "%s%s", i ? " and " : "",
             json_is_string(item) ? json_string_value(item) : number.text);
  }
  return all;
}

static Status compare_option(const char *name, const json_t *then, const json_t *now) {
  if (json_equal(then, now) || (is_unset(then) && is_unset(now)))
    return MINNOW_OK;
  if (is_unset(then) || json_is_true(then))
    return FAIL(MINNOW_BAD_USAGE, "it was made %s --%s", is_unset(then) ? "without" : "with", name);
  return FAIL(MINNOW_BAD_USAGE, "it was made with --%s %s%s%s", name, spell(then).text,
              is_unset(now) ? "" : ", not ", spell(now).text);
}

/* Terms lack the options that came with later releases, and were made as their defaults make them.
 */
static bool is_newer(const char *name, const json_t *then, const minnow_options *options) {
  OptionId id = mn_option_find(name);
  return !json_object_get(then, name) && id < OPTION_COUNT && mn_option_at_default(options, id);
}

/* The options under `key`, by the names that either side has. */
static Status compare_options(const json_t *their, const json_t *own, const char *key,
                              const minnow_options *options) {
  json_t *then = json_object_get(their, key), *now = json_object_get(own, key);
  json_t *sides[] = {now, then};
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
  return FAIL(MINNOW_BAD_USAGE, "%s %s, not %s", lead_in, spell(then).text, spell(now).text);
}

/* Causes come before their effects: the options and rows bear on the defaults, and all on the hash.
 */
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
  json_t *curves = json_object_get(terms, "curves");
  json_int_t top = json_integer_value(json_object_get(terms, "top"));
  json_int_t every = json_integer_value(curves);
  if (!json_is_object(json_object_get(terms, "sweep")) ||
      !json_is_object(json_object_get(terms, "settled")) || top < 1 ||
      !(json_is_null(curves) || json_is_integer(curves)) || every < 0 || every > INT32_MAX)
    return UNSOUND("it does not say what sweep it is of");
  *keeping = (Keeping){(size_t)top, {json_is_integer(curves), (uint32_t)every}};
  json_t *now = mn_sweep_terms(programme, outline->asked);
  Status status =
      now ? compare_sweeps(terms, now, outline->options) : FAIL(MINNOW_NO_MEMORY, "out of memory");
  json_decref(now);
  return status ? status : compare_keeping(*keeping, outline->asked);
}
