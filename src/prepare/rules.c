/* Lists the rule of each of a net's inputs, in the order of model/encoding.h. */
#include "math/scalar.h"
#include "prepare/cells.h"

#include <stdlib.h>

/* A number's bins together vary about as much as the number itself, so that a net first learns what
 * is smooth. */
#define BIN_HEIGHT 0.3F
#define CLIP_SOFTNESS (1.0F / 9) /* no input passes 3 */
/* An autoencoder's inputs stop at 20, or it could not rebuild ordinary rows in a column's tail. */
#define WIDE_CLIP_SOFTNESS (1.0F / 400)

typedef struct {
  Rules *rules;
  const minnow_model *model;
  const double *origins;
  float *starts; /* [variables]: of each one's places, or -1 */
  size_t input;  /* the next */
} Listing;

static void add(Listing *listing, Variable variable, InputRule rule) {
  const float fields[RULE_FIELDS] = {
      [RULE_CELL] = (float)variable.index, [RULE_PLACES] = listing->starts[variable.index],
      [RULE_MATCH] = rule.match,           [RULE_FILL] = rule.fill,
      [RULE_SHIFT] = rule.shift,           [RULE_SCALE] = rule.scale,
      [RULE_CEILING] = rule.ceiling,       [RULE_SOFTNESS] = rule.softness};
  for (int field = 0; field < RULE_FIELDS; field++)
    rule_field(listing->rules, field)[listing->input] = fields[field];
  listing->input++;
}

static double origin_of(const Listing *listing, Variable variable) {
  return listing->origins && !is_text(variable) ? listing->origins[variable.feature] : 0;
}

/* The rule of a variable's feature number `i`, as the model's scaling has it. */
static InputRule scaled(const Listing *listing, Variable variable, size_t i) {
  const minnow_model *model = listing->model;
  const Scaling *scaling = &model->scaling;
  const size_t group = scaling_group(scaling, variable.feature + i, model->net.features);
  const double origin = origin_of(listing, variable),
               mean = scaling->mean ? scaling->mean[group] : 0;
  const double fill = variable.field  ? variable.field->means[variable.part + i]
                      : scaling->mean ? mean
                                      : NAN;
  const float softness = is_autoencoder(model) ? WIDE_CLIP_SOFTNESS : CLIP_SOFTNESS;
  return (InputRule){.match = is_text(variable) ? (float)i : -1,
                     .fill = (float)(fill - origin),
                     .shift = (float)(mean - origin),
                     .scale = (float)(1 / scaling_spread(scaling, group)),
                     .softness = model->encoding.clips && !is_text(variable) ? softness : 0};
}

static void add_features(Listing *listing, Variable variable, const Coding *coding) {
  for (size_t i = 0; !(coding && coding->embedded) && i < variable.width; i++) {
    InputRule rule = scaled(listing, variable, i);
    if (coding && is_unused_part(variable, coding))
      rule.scale = 0;
    add(listing, variable, rule);
  }
}

static void add_extras(Listing *listing, Variable variable, const Coding *coding) {
  for (const double *edge = coding->edges; edge && edge < coding->edges + coding->bins; edge++)
    add(listing, variable,
        (InputRule){.match = -1,
                    .fill = scaled(listing, variable, 0).fill,
                    .shift = (float)(*edge - origin_of(listing, variable)),
                    .scale = (float)(BIN_HEIGHT / (edge[1] - *edge)),
                    .ceiling = BIN_HEIGHT});
  for (const Tail *tail = coding->tails; tail < coding->tails + coding->tail_count; tail++)
    add(listing, variable,
        (InputRule){.match = -1,
                    .fill = scaled(listing, variable, 0).fill,
                    .shift = (float)(tail->start - origin_of(listing, variable)),
                    .scale = (float)(TAIL_HEIGHT / (tail->end - tail->start)),
                    .ceiling = TAIL_HEIGHT});
  if (coding->indicator)
    add(listing, variable, (InputRule){.match = INFINITY, .fill = 1, .scale = 1});
}

static void list_rules(Listing *listing, size_t variables) {
  const minnow_model *model = listing->model;
  const Encoding *encoding = &model->encoding;
  EACH_VARIABLE (variable, &model->schema, variables) {
    add_features(listing, variable, encoding->count ? &encoding->codings[variable.index] : NULL);
  }
  EACH_VARIABLE (variable, &model->schema, encoding->count) {
    add_extras(listing, variable, &encoding->codings[variable.index]);
  }
  while (listing->input < model->net.encoded.numbers)
    add(listing, (Variable){0}, (InputRule){.match = INFINITY});
  size_t first = EMBEDDED_FIRST;
  EACH_VARIABLE (variable, &model->schema, encoding->count) {
    if (!encoding->codings[variable.index].embedded)
      continue;
    add(listing, variable,
        (InputRule){.match = -1,
                    .fill = EMBEDDED_MISSING - EMBEDDED_FIRST,
                    .shift = -(float)first,
                    .scale = 1});
    first += variable.width + EMBEDDED_FIRST;
  }
}

static Status list_places(const Listing *listing, const Schema *codebook, size_t variables) {
  float *const places = rule_field(listing->rules, RULE_FIELDS);
  size_t count = 0;
  EACH_VARIABLE (variable, &listing->model->schema, variables) {
    const bool listed = codebook && is_text(variable);
    listing->starts[variable.index] = listed ? (float)count : -1;
    if (!listed)
      continue;
    const Names *known = &codebook->inputs[variable.column].categories;
    int32_t *found;
    Status status = mn_place_categories(variable.field, known, &found);
    for (size_t i = 0; !status && i < known->count; i++)
      places[count++] = fmaxf((float)found[i], -1);
    free(found);
    TRY(status);
  }
  return MINNOW_OK;
}

Status mn_rules_make(Rules *rules, const minnow_model *model, const Schema *codebook,
                     const double *origins) {
  const size_t variables = mn_variable_count(&model->schema, model->net.features);
  const size_t places = codebook ? mn_schema_width(codebook) : 0;
  if (places > MAX_FEATURES)
    return FAIL(MINNOW_BAD_DATA, "the table has %zu categories in all; the limit is %zu", places,
                MAX_FEATURES);
  rules->inputs = gathered_width(&model->net);
  rules->floats = RULE_FIELDS * rules->inputs + places;
  TRY(ALLOCATE(rules->fields, rules->floats));
  Listing listing = {.rules = rules, .model = model, .origins = origins};
  TRY(ALLOCATE(listing.starts, variables));
  Status status = list_places(&listing, codebook, variables);
  if (!status)
    list_rules(&listing, variables);
  free(listing.starts);
  return status;
}

/* Whether a cell lies short of the top of a bin or a tail. Many cells lie on an edge, where
 * rounding must not put them in both bins, so the next bin's own edge decides if there is one. */
static bool is_below_top(const Rules *rules, size_t input, float cell, double z) {
  const float *cells = rule_field(rules, RULE_CELL), *ceilings = rule_field(rules, RULE_CEILING);
  const size_t next = input + 1;
  if (next < rules->inputs && cells[next] == cells[input] && ceilings[next] == ceilings[input] &&
      rule_field(rules, RULE_SCALE)[next] > 0)
    return cell < rule_field(rules, RULE_SHIFT)[next];
  return z < ceilings[input] * 0.9999;
}

/* d input / d cell, for a number that is not missing. At an edge it is the slope above it. */
static float slope_of(const Rules *rules, size_t input, float cell) {
#define READ(field) rule_field(rules, field)[input]
  const InputRule rule = INPUT_RULE(READ);
#undef READ
  const double z = ((double)cell - rule.shift) * rule.scale;
  const bool begun = (cell >= rule.shift) == (rule.scale > 0);
  if (rule.match >= 0 || (rule.ceiling > 0 && (!begun || !is_below_top(rules, input, cell, z))))
    return 0;
  return (float)(rule.scale * pow(1 + rule.softness * z * z, -1.5));
}

void mn_rules_chain(const Rules *rules, const minnow_model *model, const float *cells,
                    const float *by_input, float *by_feature) {
  memset(by_feature, 0, model->net.features * sizeof *by_feature);
  Variable variable = mn_next_variable(&model->schema, NULL);
  for (size_t input = 0; input < model->net.encoded.numbers; input++) {
    const size_t index = (size_t)rule_field(rules, RULE_CELL)[input];
    while (variable.index != index)
      variable = mn_next_variable(&model->schema, variable.index < index ? &variable : NULL);
    if (!is_text(variable) && !isnan(cells[index]))
      by_feature[variable.feature] += by_input[input] * slope_of(rules, input, cells[index]);
  }
}
