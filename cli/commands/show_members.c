/* The nets of an ensemble, for minnow show: a line for each candidate, with what sets it apart. */
#include "commands/commands.h"

enum { LISTED_CANDIDATES = 10 };

/* All the options that made a member, but for its fold. NULL if out of memory. */
static json_t *settings_of(const json_t *member) {
  json_t *settings = json_pack("{sO sb sO}", "layers", json_object_get(member, "layers"), "no-bias",
                               json_is_false(json_object_get(member, "bias")), "loss",
                               json_object_get(member, "loss"));
  const char *name;
  json_t *value;
  json_object_foreach(json_object_get(member, "options"), name, value) settings =
      with_key(settings, name, json_incref(value));
  json_object_del(settings, "fold");
  return settings;
}

/* Removes the keys that have the same value in `other`, or with `equal` false all the rest. */
static void drop(json_t *settings, const json_t *other, bool equal) {
  const char *name;
  json_t *value;
  void *next;
  json_object_foreach_safe(settings, next, name, value) {
    if (json_equal(value, json_object_get(other, name)) == equal)
      json_object_del(settings, name);
  }
}

typedef struct {
  size_t low, high;
} Span;

static Span widened(Span span, size_t value) {
  return (Span){value < span.low ? value : span.low, value > span.high ? value : span.high};
}

static void print_span(Span span, int width) {
  char text[48];
  snprintf(text, sizeof text, span.low < span.high ? "%zu-%zu" : "%zu", span.low, span.high);
  printf("%*s ", width, text);
}

static void print_candidates(const minnow_model *model, const json_t *members, const json_t *all,
                             const json_t *shared) {
  size_t count = json_array_size(all), next = 0;
  bool differ = false;
  for (size_t i = 0; i < count; i++)
    differ = differ || !json_equal(json_array_get(all, i), shared);
  printf("     Nets    Parameters      Epochs%s\n", differ ? "  Own options" : "");
  for (size_t line = 0; line < LISTED_CANDIDATES && next < count; line++) {
    Span numbers = {SIZE_MAX, 0}, parameters = numbers, epochs = numbers;
    json_t *settings = json_array_get(all, next);
    for (; next < count && json_equal(settings, json_array_get(all, next)); next++) {
      json_t *done = json_object_get(json_array_get(members, next), "epochs_done");
      numbers = widened(numbers, next);
      parameters = widened(parameters, minnow_model_parameters(minnow_model_member(model, next)));
      epochs = widened(epochs, (size_t)json_integer_value(done));
    }
    print_span(numbers, 9);
    print_span(parameters, 13);
    print_span(epochs, 11);
    drop(settings, shared, true);
    print_options(settings);
  }
  if (next < count)
    printf("and %zu more (--json lists them all)\n", count - next);
}

minnow_status print_members(const minnow_model *model, const json_t *members, json_t **shared) {
  size_t count = json_array_size(members);
  json_t *all = json_array();
  *shared = settings_of(json_array_get(members, 0));
  for (size_t i = 0; i < count; i++) {
    all = with_item(all, settings_of(json_array_get(members, i)));
    drop(*shared, json_array_get(all, i), false);
  }
  bool whole = all && *shared;
  if (whole) {
    printf("An ensemble of %zu nets, whose outputs are averaged. They are numbered in this "
           "file,\nnot by their ids in a sweep:\n\n",
           count);
    print_candidates(model, members, all, *shared);
  }
  json_decref(all);
  return whole ? MINNOW_OK : out_of_memory();
}
