/* The metadata's "options": see docs/model-format.md. */
#include "model/options.h"

#include <stdio.h>

#define STORED_FILE "file" /* in place of a path */

/* By meaning, not spelling, so that "0.20" and "2e-1" give the same file. */
json_t *mn_option_to_json(const minnow_options *options, OptionId id) {
  const char *text = mn_option_text(options, id);
  if (mn_option_type(id) == A_FLAG)
    return json_boolean(mn_option_flag(options, id));
  if (mn_option_is_word(id, text))
    return json_string(text);
  if (mn_option_type(id) == AN_INTEGER)
    return json_integer((json_int_t)mn_option_count(options, id));
  if (mn_option_type(id) == A_REAL)
    return json_real(mn_option_real(options, id));
  return json_string(mn_option_type(id) == A_FILE ? STORED_FILE : text);
}

json_t *mn_options_to_json(const minnow_options *options) {
  json_t *object = json_object();
  for (OptionId id = 0; object && id < OPTION_COUNT; id++)
    if (mn_option_stored(id) && mn_option_text(options, id))
      object = mn_json_set(object, minnow_option_at(id)->name, mn_option_to_json(options, id));
  return object;
}

/* A stored value as it would be typed. NULL if it is no such thing, and empty if out of memory. */
static const char *text_of(const json_t *value, Phrase *room) {
  if (json_is_boolean(value))
    return json_is_true(value) ? "true" : "false";
  if (json_is_integer(value))
    snprintf(room->text, sizeof room->text, "%lld", (long long)json_integer_value(value));
  else if (json_is_real(value))
    *room = mn_exact_real_text(json_real_value(value));
  return json_is_number(value) ? room->text : json_string_value(value);
}

static bool is_known(OptionId id, const char *text) {
  if (id < OPTION_COUNT && mn_option_type(id) == A_FILE)
    return mn_option_is_word(id, text) || !strcmp(text, STORED_FILE);
  return id < OPTION_COUNT && !mn_option_check(id, text);
}

static Status read_option(minnow_options *options, const char *name, json_t *value,
                          json_t **foreign) {
  OptionId id = mn_option_find(name);
  Phrase room;
  const char *text = text_of(value, &room);
  if (id < OPTION_COUNT && !mn_option_stored(id))
    return UNSOUND("\"%s\" is not an option that a model stores", name);
  if (!text)
    return UNSOUND("the option \"%s\" is not a string, a number or a boolean", name);
  if (json_is_real(value) && !*text)
    return FAIL(MINNOW_NO_MEMORY, "out of memory");
  if (is_known(id, text))
    return mn_option_set(options, id, text);
  *foreign = mn_json_set(*foreign ? *foreign : json_object(), name, json_incref(value));
  return *foreign ? MINNOW_OK : FAIL(MINNOW_NO_MEMORY, "out of memory");
}

Phrase mn_foreign_text(json_t *foreign) {
  void *first = json_object_iter(foreign);
  Phrase room;
  const char *value = text_of(json_object_iter_value(first), &room);
  char text[2 * sizeof room + 4];
  snprintf(text, sizeof text, "--%s %s", mn_excerpt(json_object_iter_key(first)).text,
           mn_excerpt(value).text);
  return mn_excerpt(text);
}

/* Lets a stored value that is only its optimiser's default follow a change of optimiser. */
static void unpin(minnow_options *options, OptionId id) {
  if (mn_option_at_default(options, id))
    mn_option_forget(options, id);
}

Status mn_options_from_json(minnow_options *options, json_t *object, json_t **foreign) {
  const char *name;
  json_t *value;
  json_object_foreach(object, name, value) {
    TRY(read_option(options, name, value, foreign));
  }
  if (has_preset(options) && decouples_decay(options)) {
    options->penalties.decay = mn_option_shown(options, OPTION_WEIGHT_DECAY);
    options->penalties.l1 = mn_option_shown(options, OPTION_L1);
    unpin(options, OPTION_L1);
  }
  unpin(options, OPTION_LR);
  unpin(options, OPTION_WEIGHT_DECAY);
  unpin(options, OPTION_BETA2);
  unpin(options, OPTION_MOMENTUM);
  return MINNOW_OK;
}
