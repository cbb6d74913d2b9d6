/* The columns of a table: those that a set of rows was read from, or that a model takes. */
#ifndef MN_SCHEMA_H
#define MN_SCHEMA_H

#include "base/spelling.h"
#include "model/dates.h"
#include "model/json.h"

typedef struct {
  minnow_column about; /* its name is allocated */
  /* Of a text input, sorted. In data, all that occur; in a model, those with an input each. */
  Names categories;
  bool percent;    /* its numbers were written as percentages */
  bool as_text;    /* in data: "text" names it, so a model keeps even its rarest categories */
  bool is_date;    /* its cells are seconds from 1970, or for a time alone from midnight */
  DateOrder order; /* that its dates were written in */
  /* Of a model's inputs only: */
  Names pooled;  /* the rarest categories, which share one more input */
  double *means; /* [field_width]: what a missing cell stands for */
} Field;

/* The decimal mark of a table, if any of its numbers showed one. */
typedef enum { DECIMAL_UNKNOWN, DECIMAL_POINT, DECIMAL_COMMA } Decimal;

/* All zero where there is no table. */
typedef struct {
  size_t columns; /* in the table that was trained on, the unused ones too */
  Field *inputs, *targets;
  size_t input_count, target_count;
  Decimal decimal;
  Names missing; /* the words of the option "missing" */
} Schema;

/* How many variables, and how many features, a model's field has: see encoding.h. */
static inline size_t field_variables(const Field *field) {
  return field->is_date ? DATE_PARTS : 1;
}
static inline size_t field_width(const Field *field) {
  return field->about.categorical ? field->categories.count + !!field->pooled.count
                                  : field_variables(field);
}

size_t mn_schema_width(const Schema *schema);
/* Whether the same cells make the same inputs in both, missing ones apart. */
bool mn_same_categories(const Schema *one, const Schema *other);

/* `column "age"`, or `column 3` if it has no name. */
Phrase mn_column_text(const minnow_column *column);
/* Names a few columns in a message, each with a count of cells. Start from zeroes. */
typedef struct {
  char text[800];
  size_t columns, total, shown_end;
} ColumnCounts;
/* Makes the text read: 3 in column "a", 1 in column "b". A count of 0 adds nothing. */
void mn_count_in_column(ColumnCounts *counts, const minnow_column *column, size_t count);
/* By its name and its kind. */
bool mn_same_column(const minnow_column *one, const minnow_column *other);
/* Gives `copy` a name of its own. */
Status mn_column_copy(minnow_column *copy, const minnow_column *column);
/* Fill a zeroed `copy`, which is to be released even after a failure. The first leaves out the
 * categories and means. */
Status mn_schema_copy_columns(Schema *copy, const Schema *schema);
Status mn_schema_copy(Schema *copy, const Schema *schema);
/* Swaps the targets of the two. Those of `schema` are then its last columns, and none is unused. */
void mn_schema_take_targets(Schema *schema, Schema *from);
void mn_field_release(Field *field);
void mn_schema_release(Schema *schema);

/* Of a model's. The second fills a zeroed schema, which is to be released even after a failure. */
json_t *mn_schema_to_json(const Schema *schema);
Status mn_schema_from_json(json_t *object, Schema *schema);

#endif
