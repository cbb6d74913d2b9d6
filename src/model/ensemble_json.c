/* An ensemble's metadata: its members' own, with what they share said once. */
#include "model/ensemble.h"
#include "model/metadata.h"

#include "base/host.h"
#include "model/preprocessing_json.h"

/* ---- Writing ---- */

static Status add_member(json_t *root, json_t *member, PreprocessingList *list) {
  json_t *entry;
  TRY(mn_preprocessing_take(list, member, &entry));
  bool failed = (entry && json_array_append_new(json_object_get(root, "preprocessing"), entry)) ||
                json_array_append(json_object_get(root, "members"), member);
  return failed ? MINNOW_NO_MEMORY : MINNOW_OK;
}

json_t *mn_ensemble_to_json(const minnow_model *ensemble, bool abridged) {
  json_t *root = json_pack("{s:i}", "format", format_to_write(ensemble));
  if (ensemble->classes.count)
    root = mn_json_set(root, "classes", mn_names_to_json(&ensemble->classes));
  root = mn_json_set(mn_json_set(root, "preprocessing", json_array()), "members", json_array());
  PreprocessingList list = {.abridged = abridged};
  for (size_t i = 0; root && i < ensemble->member_count; i++) {
    json_t *member = mn_metadata_to_json(&ensemble->members[i], false);
    if (add_member(root, member, &list)) {
      json_decref(root);
      root = NULL;
    }
    json_decref(member);
  }
  mn_preprocessing_release(&list);
  return root;
}

/* ---- Reading ---- */

/* NULL if the member names none. */
static json_t *entry_of(json_t *root, json_t *member) {
  json_t *place = json_object_get(member, "preprocessing");
  json_t *list = json_is_integer(place) ? json_object_get(root, "preprocessing") : NULL;
  return json_array_get(list, (size_t)json_integer_value(place));
}

Status mn_member_read(json_t *root, size_t index, minnow_model *member, Net *net) {
  json_t *own = json_array_get(json_object_get(root, "members"), index);
  json_t *first = json_array_get(json_object_get(root, "preprocessing"), 0);
  Description description = {.net = own,
                             .preprocessing = mn_preprocessing_complete(entry_of(root, own), first),
                             .classes = json_object_get(root, "classes")};
  Status status = description.preprocessing ? mn_metadata_read(description, member, net, NULL)
                                            : FAIL(MINNOW_NO_MEMORY, "out of memory");
  json_decref(description.preprocessing);
  return status;
}

/* Each member gets its own copy of what the file says once, so a short header can ask for much. */
Status mn_ensemble_from_json(json_t *root, minnow_model *ensemble) {
  json_t *members = json_object_get(root, "members");
  size_t count = json_array_size(members);
  if (count < 2 || count > MAX_ENSEMBLE)
    return UNSOUND("\"members\" lists %zu; the limits are 2 and %zu", count, MAX_ENSEMBLE);
  for (size_t i = 0; i < count; i++)
    if (!entry_of(root, json_array_get(members, i)))
      return UNSOUND("member %zu has no number of an entry of \"preprocessing\"", i);
  json_t *list = json_object_get(root, "preprocessing");
  double largest = 0;
  for (size_t i = 0; i < json_array_size(list); i++) {
    double bytes = mn_json_model_bytes(json_array_get(list, i));
    largest = bytes > largest ? bytes : largest;
  }
  TRY(mn_host_fits((double)count *
                       (largest + mn_json_model_bytes(json_object_get(root, "classes"))),
                   "the ensemble"));
  return mn_ensemble_allocate(ensemble, count);
}
