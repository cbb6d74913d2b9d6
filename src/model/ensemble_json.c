/* An ensemble's metadata: its members' own, with what they share said once. */
#include "model/ensemble.h"
#include "model/metadata.h"

#include "base/host.h"

#include <stdlib.h>

/* ---- Writing ---- */

/* Moves a key, if it is there. Takes over `to`, and returns it as mn_json_set does. */
static json_t *move_key(json_t *to, json_t *from, const char *key) {
  json_t *value = json_incref(json_object_get(from, key));
  json_object_del(from, key);
  return value ? mn_json_set(to, key, value) : to;
}

/* `known` holds the text of each entry of the root's "preprocessing". */
static Status add_member(json_t *root, json_t *member, NameSet *known) {
  json_t *list = json_object_get(root, "preprocessing"), *own = json_object();
  own = move_key(move_key(move_key(own, member, "inputs"), member, "targets"), member, "table");
  json_object_del(member, "format");
  json_object_del(member, "classes");
  char *text;
  int32_t index;
  Status status = mn_json_print(json_incref(own), &text);
  if (!status)
    status = mn_name_set_add(known, text, strlen(text), &index);
  if (!status && (((size_t)index == json_array_size(list) && json_array_append(list, own)) ||
                  json_object_set_new(member, "preprocessing", json_integer(index)) ||
                  json_array_append(json_object_get(root, "members"), member)))
    status = MINNOW_NO_MEMORY;
  free(text);
  json_decref(own);
  return status;
}

json_t *mn_ensemble_to_json(const minnow_model *ensemble) {
  json_t *root = json_pack("{s:i}", "format", MODEL_FORMAT);
  if (ensemble->classes.count)
    root = mn_json_set(root, "classes", mn_names_to_json(&ensemble->classes));
  root = mn_json_set(mn_json_set(root, "preprocessing", json_array()), "members", json_array());
  NameSet known = {0};
  for (size_t i = 0; root && i < ensemble->member_count; i++) {
    json_t *member = mn_metadata_to_json(&ensemble->members[i], false);
    if (add_member(root, member, &known)) {
      json_decref(root);
      root = NULL;
    }
    json_decref(member);
  }
  mn_name_set_release(&known);
  return root;
}

/* ---- Reading ---- */

Description mn_member_description(json_t *root, size_t index) {
  json_t *member = json_array_get(json_object_get(root, "members"), index);
  json_t *place = json_object_get(member, "preprocessing");
  json_t *list = json_is_integer(place) ? json_object_get(root, "preprocessing") : NULL;
  return (Description){member, json_array_get(list, (size_t)json_integer_value(place)),
                       .classes = json_object_get(root, "classes")};
}

/* About the memory that a value takes once it is read into a model. */
static double bytes_of(json_t *value) {
  double bytes = json_is_string(value) ? 32. + (double)json_string_length(value) : sizeof(double);
  for (size_t i = 0; i < json_array_size(value); i++)
    bytes += bytes_of(json_array_get(value, i));
  for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at))
    bytes += bytes_of(json_object_iter_value(at));
  return bytes;
}

/* Each member gets its own copy of what the file says once, so a short header can ask for much. */
Status mn_ensemble_from_json(json_t *root, minnow_model *ensemble) {
  size_t count = json_array_size(json_object_get(root, "members"));
  if (count < 2 || count > MAX_ENSEMBLE)
    return UNSOUND("\"members\" lists %zu; the limits are 2 and %zu", count, MAX_ENSEMBLE);
  for (size_t i = 0; i < count; i++)
    if (!mn_member_description(root, i).preprocessing)
      return UNSOUND("member %zu has no number of an entry of \"preprocessing\"", i);
  json_t *list = json_object_get(root, "preprocessing");
  double largest = 0;
  for (size_t i = 0; i < json_array_size(list); i++) {
    double bytes = bytes_of(json_array_get(list, i));
    largest = bytes > largest ? bytes : largest;
  }
  TRY(mn_host_fits((double)count * (largest + bytes_of(json_object_get(root, "classes"))),
                   "the ensemble"));
  return mn_ensemble_allocate(ensemble, count);
}
