/* Rows that stay as their cells, with one float for each variable, and the rules by which the
 * device encodes them (math/encoding.h).
 *
 * The cells number their categories by a codebook, which is a schema: the model's own if it is
 * NULL, or one that several models share. */
#ifndef MN_CELLS_H
#define MN_CELLS_H

#include "prepare/encode.h"

/* Whether the model takes that data as cells. Otherwise its features are made on the host, which
 * every plan can read, and are then little larger than the cells. */
bool mn_takes_cells(const minnow_model *model, const minnow_data *data);

/* Fills cells[data->rows][variables]. `origins` is as in mn_encode. */
Status mn_cells_fill(const minnow_model *model, const Schema *codebook, const minnow_data *data,
                     const double *origins, float *cells);
/* The same for rows of features[rows][the model's], in its own codebook. A text column is missing
 * unless it has a 1 or is all zeros. */
void mn_cells_of_features(const minnow_model *model, const float *features, size_t rows,
                          float *cells);

typedef struct {
  float *fields; /* [RULE_FIELDS][inputs], and then the places; for free() */
  size_t inputs, floats;
} Rules;

/* Fills zeroed rules. Free their fields even after a failure. */
Status mn_rules_make(Rules *rules, const minnow_model *model, const Schema *codebook,
                     const double *origins);
static inline float *rule_field(const Rules *rules, int field) {
  return rules->fields + (size_t)field * rules->inputs;
}
/* The chain rule through one row's encoding: fills by_feature[features] from by_input[inputs]. The
 * derivative by a category or a missing number is 0. */
void mn_rules_chain(const Rules *rules, const minnow_model *model, const float *cells,
                    const float *by_input, float *by_feature);

#endif
