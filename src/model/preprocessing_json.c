/* Says each thing once in an ensemble's preprocessing. Members with equal preprocessing share an
 * entry, and a later entry's column has only what neither the first entry nor its scaling says. */
#include "model/preprocessing_json.h"

#include "model/dates.h"

#include <stdlib.h>

/* The value that an abridged column has for a key that it leaves out. */
static json_t *implied(const char *key, json_t *first, json_t *scaling_mean) {
  return strcmp(key, "mean") ? json_object_get(first, key) : scaling_mean;
}

/* A column that keeps its "position" is whole, so it can lack a key that the first has. */
static json_t *abridge_column(json_t *column, json_t *first, json_t *scaling_mean) {
  const char *key;
  json_t *value;
  bool whole = !json_equal(json_object_get(column, "position"), json_object_get(first, "position"));
  json_object_foreach(first, key, value) {
    whole |= !json_object_get(column, key);
  }
  if (whole)
    return json_incref(column);
  json_t *rest = json_object();
  json_object_foreach(column, key, value) {
    if (!json_object_get(first, key) || !json_equal(value, implied(key, first, scaling_mean)))
      rest = mn_json_set(rest, key, json_incref(value));
  }
  return rest;
}

static json_t *add_all(json_t *object, json_t *from) {
  const char *key;
  json_t *value;
  json_object_foreach(from, key, value) {
    object = mn_json_set(object, key, json_incref(value));
  }
  return object;
}

static json_t *complete_column(json_t *rest, json_t *first, json_t *scaling_mean) {
  if (!json_is_object(rest) || json_object_get(rest, "position"))
    return json_incref(rest);
  json_t *column = json_object(), *value;
  const char *key;
  json_object_foreach(first, key, value) {
    if ((value = implied(key, first, scaling_mean)))
      column = mn_json_set(column, key, json_incref(value));
  }
  return add_all(column, rest);
}

/* `means` has a number for each of the net's inputs, or is NULL. */
static json_t *convert_columns(json_t *columns, json_t *firsts, json_t *means, bool abridge) {
  json_t *converted = json_array();
  for (size_t i = 0, input = 0; converted && i < json_array_size(columns); i++) {
    json_t *given = json_array_get(columns, i);
    json_t *column = (abridge ? abridge_column : complete_column)(given, json_array_get(firsts, i),
                                                                  json_array_get(means, input));
    json_t *whole = abridge ? given : column, *shares = json_object_get(whole, "shares");
    input += shares ? json_array_size(shares) : json_object_get(whole, "means") ? DATE_PARTS : 1;
    converted = mn_json_append(converted, column);
  }
  return converted;
}

static json_t *standard_means(json_t *entry) {
  json_t *scaling = json_object_get(json_object_get(entry, "inputs"), "scaling");
  const char *kind = json_string_value(json_object_get(scaling, "kind"));
  return kind && !strcmp(kind, "standard") ? json_object_get(scaling, "mean") : NULL;
}

/* Changes neither argument. What is not of the right type is passed on, for the reader to refuse.
 */
static json_t *convert(json_t *entry, json_t *first, bool abridge) {
  static const char *const lists[] = {"inputs", "targets"};
  json_t *table = json_object_get(entry, "table"), *first_table = json_object_get(first, "table");
  if (!json_is_object(table))
    return json_incref(entry);
  json_t *converted = add_all(json_object(), table);
  for (size_t i = 0; i < COUNT(lists); i++) {
    json_t *columns = json_object_get(table, lists[i]);
    if (json_is_array(columns))
      converted = mn_json_set(converted, lists[i],
                              convert_columns(columns, json_object_get(first_table, lists[i]),
                                              i ? NULL : standard_means(entry), abridge));
  }
  return mn_json_set(add_all(json_object(), entry), "table", converted);
}

json_t *mn_preprocessing_complete(json_t *entry, json_t *first) {
  return entry == first ? json_incref(entry) : convert(entry, first, false);
}

/* Moves a key, if it is there. Takes over `to`, and returns it as mn_json_set does. */
static json_t *move_key(json_t *to, json_t *from, const char *key) {
  json_t *value = json_incref(json_object_get(from, key));
  json_object_del(from, key);
  return value ? mn_json_set(to, key, value) : to;
}

/* Entries are told apart by their abridged text, which is the shorter. */
Status mn_preprocessing_take(PreprocessingList *list, json_t *member, json_t **entry) {
  json_t *whole = json_object();
  whole = move_key(move_key(move_key(whole, member, "inputs"), member, "targets"), member, "table");
  json_object_del(member, "format");
  json_object_del(member, "classes");
  if (!list->first)
    list->first = json_incref(whole);
  json_t *abridged = convert(whole, list->first, true);
  size_t count = list->known.list.count;
  char *text;
  int32_t index;
  Status status = mn_json_print(json_incref(abridged), &text);
  if (!status)
    status = mn_name_set_add(&list->known, text, strlen(text), &index);
  if (!status && json_object_set_new(member, "preprocessing", json_integer(index)))
    status = FAIL(MINNOW_NO_MEMORY, "out of memory");
  bool fresh = !status && (size_t)index == count;
  *entry = fresh ? json_incref(count && list->abridged ? abridged : whole) : NULL;
  free(text);
  json_decref(abridged);
  json_decref(whole);
  return status;
}

void mn_preprocessing_release(PreprocessingList *list) {
  json_decref(list->first);
  mn_name_set_release(&list->known);
}
