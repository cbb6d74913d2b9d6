/* An encoding's shape and storage, and the metadata's "encoding": see docs/model-format.md. */
#include "model/encoding.h"

#include <stdlib.h>

/* Widths are rounded up, so that the folds of a sweep mostly have one shape and train together. */
enum { ROUND_INPUTS = 16, ROUND_CATEGORIES = 64 };

size_t mn_variable_count(const Schema *schema, size_t features) {
  size_t count = 0;
  for (size_t i = 0; i < schema->input_count; i++)
    count += field_variables(&schema->inputs[i]);
  return schema->input_count ? count : features;
}

Variable mn_next_variable(const Schema *schema, const Variable *variable) {
  Variable next = {.width = 1};
  if (variable) {
    bool same = variable->field && variable->part + 1 < field_variables(variable->field);
    next.index = variable->index + 1;
    next.column = variable->column + !same;
    next.part = same ? variable->part + 1 : 0;
    next.feature = variable->feature + variable->width;
  }
  next.field = next.column < schema->input_count ? &schema->inputs[next.column] : NULL;
  if (is_text(next))
    next.width = field_width(next.field);
  return next;
}

Encoded mn_encoded_shape(const Encoding *encoding, const Schema *schema) {
  Encoded shape = {0};
  bool binned = false;
  EACH_VARIABLE (variable, schema, encoding->count) {
    const Coding *coding = &encoding->codings[variable.index];
    shape.numbers += (coding->embedded ? 0 : variable.width) + coding->bins + coding->tail_count +
                     coding->indicator;
    shape.embedded += coding->embedded;
    shape.categories += coding->embedded ? EMBEDDED_FIRST + variable.width : 0;
    binned |= coding->bins > 0;
  }
  shape.numbers = binned ? round_up(shape.numbers, ROUND_INPUTS) : shape.numbers;
  shape.categories = round_up(shape.categories, ROUND_CATEGORIES);
  return shape;
}

Status mn_encoding_copy(Encoding *copy, const Encoding *encoding) {
  if (!encoding->count)
    return MINNOW_OK;
  TRY(ALLOCATE(copy->codings, encoding->count));
  copy->clips = encoding->clips;
  for (const Coding *from = encoding->codings; copy->count < encoding->count; from++) {
    Coding *to = &copy->codings[copy->count++];
    *to = *from;
    if (!from->edges)
      continue;
    TRY(ALLOCATE(to->edges, from->bins + 1));
    memcpy(to->edges, from->edges, (from->bins + 1) * sizeof *to->edges);
  }
  return MINNOW_OK;
}

void mn_encoding_release(Encoding *encoding) {
  for (size_t i = 0; i < encoding->count; i++)
    free(encoding->codings[i].edges);
  free(encoding->codings);
}

static json_t *tails_to_json(const Coding *coding) {
  json_t *tails = json_array();
  for (const Tail *tail = coding->tails; tail < coding->tails + coding->tail_count; tail++)
    tails = mn_json_append(tails, json_pack("[ff]", tail->start, tail->end));
  return tails;
}

json_t *mn_encoding_to_json(const Encoding *encoding, const Schema *schema) {
  json_t *variables = json_array();
  EACH_VARIABLE (variable, schema, encoding->count) {
    const Coding *coding = &encoding->codings[variable.index];
    json_t *object = is_text(variable) ? json_object()
                                       : json_pack("{s:[ff]}", "range", coding->low, coding->high);
    if (coding->bins)
      object = mn_json_set(object, "edges", mn_reals_to_json(coding->edges, coding->bins + 1));
    if (coding->tail_count)
      object = mn_json_set(object, "tails", tails_to_json(coding));
    if (coding->indicator)
      object = mn_json_set(object, "indicator", json_true());
    if (coding->embedded)
      object = mn_json_set(object, "embedded", json_true());
    variables = mn_json_append(variables, object);
  }
  return json_pack("{s:b, s:o}", "clip", encoding->clips, "variables", variables);
}

static Status read_edges(json_t *edges, Coding *coding) {
  size_t count = json_array_size(edges);
  if (count < 2 || count > MOST_BINS + 1)
    return UNSOUND("there are %zu \"edges\"; the limits are 2 and %d", count, MOST_BINS + 1);
  TRY(mn_reals_from_json(edges, "edges", count, false, &coding->edges));
  coding->bins = count - 1;
  for (size_t i = 1; i < count; i++)
    if (!(coding->edges[i] - coding->edges[i - 1] >= NARROWEST_BIN))
      return UNSOUND("the \"edges\" do not rise");
  return MINNOW_OK;
}

static Status read_tails(json_t *tails, Coding *coding) {
  const size_t count = json_array_size(tails);
  bool sound = count && count <= COUNT(coding->tails);
  for (size_t i = 0; sound && i < count; i++) {
    Tail *tail = &coding->tails[coding->tail_count++];
    sound = !json_unpack(json_array_get(tails, i), "[FF!]", &tail->start, &tail->end) &&
            mn_fits_float(tail->start, false) && mn_fits_float(tail->end, false) &&
            fabs(tail->end - tail->start) >= NARROWEST_TAIL &&
            (count == 1 || (tail->end > tail->start) == !i);
  }
  return sound
             ? MINNOW_OK
             : UNSOUND("\"tails\" is not the start and end of an upper tail, a lower one or both");
}

static Status read_coding(json_t *object, Variable variable, Coding *coding) {
  json_t *edges = json_object_get(object, "edges"), *tails = json_object_get(object, "tails");
  coding->indicator = json_is_true(json_object_get(object, "indicator"));
  coding->embedded = json_is_true(json_object_get(object, "embedded"));
  if (is_text(variable) ? edges || tails : coding->embedded)
    return UNSOUND("only numbers have \"edges\" or \"tails\", and only text is \"embedded\"");
  if (!is_text(variable) &&
      (json_unpack(json_object_get(object, "range"), "[FF!]", &coding->low, &coding->high) ||
       coding->low > coding->high))
    return UNSOUND("a number has no \"range\" of its lowest and highest values");
  if (tails)
    TRY(read_tails(tails, coding));
  return edges ? read_edges(edges, coding) : MINNOW_OK;
}

Status mn_encoding_from_json(json_t *object, const Schema *schema, size_t features,
                             Encoding *encoding) {
  json_t *variables = json_object_get(object, "variables");
  size_t count = mn_variable_count(schema, features);
  if (json_array_size(variables) != count)
    return UNSOUND("\"variables\" does not list %zu", count);
  TRY(ALLOCATE(encoding->codings, count));
  encoding->count = count;
  encoding->clips = json_is_true(json_object_get(object, "clip"));
  EACH_VARIABLE (variable, schema, count) {
    TRY(read_coding(json_array_get(variables, variable.index), variable,
                    &encoding->codings[variable.index]));
  }
  return MINNOW_OK;
}
