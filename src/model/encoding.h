/* What a model makes of a row beyond scaling it: bins, a smooth clip, tails, indicators of missing
 * cells and category embeddings.
 *
 * A row of features has a number for each number, 1 or 0 for each category, and three parts for a
 * date. A variable is one of those numbers, or all the categories of one column. An encoded row
 * has, in this order: the features that are not embedded; each variable's bins, tails and
 * indicator; zeros, up to a round number; and for each embedded variable, its category's column in
 * the embedding. */
#ifndef MN_MODEL_ENCODING_H
#define MN_MODEL_ENCODING_H

#include "model/net.h"
#include "model/schema.h"

enum { MOST_BINS = 256 };
#define NARROWEST_BIN 1e-37 /* whose inverse a float can hold */
/* An embedded variable's columns in the embedding: these two, and then one for each feature. */
enum { EMBEDDED_MISSING, EMBEDDED_UNSEEN, EMBEDDED_FIRST };

/* A linear input that follows a long tail, which the clip flattens. It rises from 0 to TAIL_HEIGHT
 * between these values, and is level beyond them. A lower tail ends below its start. */
typedef struct {
  double start, end;
} Tail;
enum { TAIL_HEIGHT = 9 };
#define NARROWEST_TAIL (TAIL_HEIGHT * NARROWEST_BIN)

typedef struct {
  double low, high; /* of a number, over the training rows */
  double *edges;    /* [bins + 1], rising; or NULL */
  size_t bins;
  Tail tails[2]; /* an upper one comes first */
  size_t tail_count;
  bool indicator, embedded;
} Coding;

/* All zero for a model that only scales its features. */
typedef struct {
  Coding *codings; /* one for each variable */
  size_t count;
  bool clips; /* its scaled numbers */
} Encoding;

typedef struct {
  size_t index;          /* among the variables */
  size_t column, part;   /* of the table, and of a date */
  size_t feature, width; /* its first feature, and their number */
  const Field *field;    /* NULL for an array */
} Variable;

static inline bool is_text(Variable variable) {
  return variable.field && variable.field->about.categorical;
}

static inline bool is_date_part(Variable variable) {
  return variable.field && variable.field->is_date;
}

/* A part of a date that the training rows say nothing about, so that the net always gets 0 for it.
 */
static inline bool is_unused_part(Variable variable, const Coding *coding) {
  return is_date_part(variable) && coding->low == coding->high;
}

/* How many variables a table has, or without a schema an array of that many `features`. */
size_t mn_variable_count(const Schema *schema, size_t features);
/* The variable after `variable`, or after NULL the first. Past the last, only its index is set. */
Variable mn_next_variable(const Schema *schema, const Variable *variable);
#define EACH_VARIABLE(variable, schema, count)                                                     \
  for (Variable variable = mn_next_variable(schema, NULL); (variable).index < (count);             \
       (variable) = mn_next_variable(schema, &(variable)))

Encoded mn_encoded_shape(const Encoding *encoding, const Schema *schema);

/* Both fill a zeroed encoding, which is to be released even after a failure. */
Status mn_encoding_copy(Encoding *copy, const Encoding *encoding);
Status mn_encoding_from_json(json_t *object, const Schema *schema, size_t features,
                             Encoding *encoding);
json_t *mn_encoding_to_json(const Encoding *encoding, const Schema *schema);
void mn_encoding_release(Encoding *encoding);

#endif
