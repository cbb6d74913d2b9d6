/* A net's preprocessing, in floating point for calibration and as the rules of an Int8Encoding. */
#include "export/int8.h"
#include "math/scalar.h"

#include <stdlib.h>

struct Source {
  Variable variable;
  InputRule rule;
  size_t categories, places; /* of text: how many the row has numbers for, and where theirs begin */
  const float *embedding;    /* one unit's numbers, which the rule's result indexes; or NULL */
};

static size_t input_count(const Int8Net *net) {
  return shape_size(first_shape(&net->model->net));
}

static Source source_of(const Source *variables, const Rules *rules, size_t index) {
  Source source = variables[(size_t)rule_field(rules, RULE_CELL)[index]];
#define READ(field) rule_field(rules, field)[index]
  source.rule = (InputRule)INPUT_RULE(READ);
#undef READ
  return source;
}

Status mn_int8_find_sources(Int8Net *net, const Export *export) {
  const Encoded encoded = net->model->net.encoded;
  const Rules *rules = &net->tables.rules;
  TRY(mn_input_rules_find(&net->tables, export, net->model, true));
  TRY(ALLOCATE(net->sources, input_count(net)));
  Source *variables, *next = net->sources;
  TRY(ALLOCATE(variables, net->tables.variables));
  EACH_VARIABLE (variable, &net->model->schema, net->tables.variables) {
    const size_t categories =
        is_text(variable) ? numbered(&export->model->schema.inputs[variable.column]) : 0;
    variables[variable.index] =
        (Source){.variable = variable, .categories = categories, .places = net->place_count};
    net->place_count += categories;
  }
  for (size_t i = 0; i < rules->inputs - encoded.embedded; i++)
    *next++ = source_of(variables, rules, i);
  for (size_t i = 0; i < encoded.embedded * EMBEDDING_UNITS; i++, next++) {
    *next = source_of(variables, rules, encoded.numbers + i / EMBEDDING_UNITS);
    next->embedding = net->model->parameters + i % EMBEDDING_UNITS * encoded.categories;
  }
  free(variables);
  return MINNOW_OK;
}

/* The input for a value of the variable. A missing cell that nothing stands for counts as 0. */
static float input_for(const Source *source, float value) {
  const float input = encode_input(source->rule, value);
  return source->embedding ? source->embedding[(size_t)input] : isnan(input) ? 0 : input;
}

static float float_input(const Int8Net *net, const Source *source, const double *cells) {
  const Variable variable = source->variable;
  const double cell = cells[variable.column];
  const float *places = rule_field(&net->tables.rules, RULE_FIELDS) + source->places;
  if (isnan(cell))
    return input_for(source, NAN);
  if (is_text(variable))
    return input_for(source, cell < 0 ? -1 : places[(size_t)cell]);
  return input_for(source,
                   (float)(is_date_part(variable) ? date_part(cell, (int)variable.part)
                                                  : cell - origin_in(&net->tables, variable)));
}

void mn_int8_float_inputs(const Int8Net *net, const double *cells, float *inputs) {
  for (size_t i = 0, count = input_count(net); i < count; i++)
    inputs[i] = float_input(net, &net->sources[i], cells);
}

double mn_int8_reach(const Int8Net *net, const double *cells) {
  float reach = 0;
  for (size_t i = 0, count = input_count(net); i < count; i++)
    if (!is_text(net->sources[i].variable) && net->sources[i].rule.match < 0)
      reach = fmaxf(reach, fabsf(float_input(net, &net->sources[i], cells)));
  return reach;
}

static int kind_of(const Source *source) {
  return source->embedding           ? INT8_EMBEDDED
         : source->rule.match >= 0   ? INT8_MATCH
         : source->rule.softness > 0 ? INT8_SMOOTH
                                     : INT8_LINEAR;
}

/* All that an input can be, whatever the sample holds; or the empty range if it has no bounds. */
static Range bounds_of(const Source *source, const Int8Net *net, bool bytes) {
  const InputRule rule = source->rule;
  Range range = EMPTY_RANGE;
  if (source->embedding) {
    for (int place = -1; place < (int)source->variable.width; place++)
      widen(&range, input_for(source, (float)place));
  } else if (rule.match >= 0) {
    widen(&range, input_for(source, -1));
    widen(&range, (1 - rule.shift) * rule.scale);
  } else if (rule.ceiling > 0) {
    range = (Range){.low = 0, .high = rule.ceiling};
  } else if (rule.softness > 0) {
    range = (Range){.low = -1 / sqrt(rule.softness), .high = 1 / sqrt(rule.softness)};
  } else if (bytes && !net->model->scaling.mean) {
    range = (Range){.low = 0, .high = input_for(source, UINT8_MAX)};
  }
  return range;
}

static Range range_of(const Int8Net *net, const Export *export, const Sample *sample,
                      const Source *source) {
  Range range = bounds_of(source, net, export->int8->takes_bytes);
  const bool bounded = range.low <= range.high;
  for (size_t row = 0; !bounded && row < sample->rows; row++)
    widen(&range, float_input(net, source, sample->cells + row * shape_size(export->input)));
  widen(&range, input_for(source, NAN));
  /* A standardised number varied in training, even if it does not in the sample. */
  for (int side = -1; side <= 1 && !bounded && net->model->scaling.mean && net->input_grids; side++)
    widen(&range, side);
  return range;
}

/* Columns differ in range, so each gets its own grid where the net allows. */
static Status choose_grids(Int8Net *net, const Export *export, const Sample *sample) {
  const minnow_model *model = net->model;
  const bool alike = !model->scaling.mean && (export->int8->takes_bytes || export->input.height);
  Range all = EMPTY_RANGE;
  if (!alike && mn_takes_input_grids(&model->net))
    TRY(ALLOCATE(net->input_grids, input_count(net)));
  for (size_t i = 0; i < input_count(net); i++) {
    const Range range = range_of(net, export, sample, &net->sources[i]);
    const double step = fmax((range.high - range.low) / 254, 1e-7 * fabs(range.high) + 1e-30);
    if (net->input_grids)
      net->input_grids[i] = (Grid){.step = step, .zero = -(range.low + range.high) / 2 / step};
    widen(&all, range.low);
    widen(&all, range.high);
  }
  net->input_grid = net->input_grids ? (Grid){.step = 1} : mn_grid_over(all);
  return MINNOW_OK;
}

static int8_t code_of(Grid grid, double value) {
  return (int8_t)nearest(value / grid.step + grid.zero, INT8_MIN, INT8_MAX);
}

/* Sets the centre and the scale of a rule that takes a number. */
static void scale_rule(Int8Rule *rule, const Int8Net *net, const Export *export,
                       const Source *source, Grid grid) {
  const Variable variable = source->variable;
  Unit unit = input_unit(export, variable.column);
  unit.origin -= origin_in(&net->tables, variable);
  if (is_date_part(variable))
    unit = (Unit){.step = variable.part == PART_HOUR ? 1. / 60 : 1};
  const double centre = (source->rule.shift - unit.origin) / unit.step;
  const bool smooth = rule->kind == INT8_SMOOTH;
  const double factor = unit.step * source->rule.scale *
                        (smooth ? 1024 * sqrt(source->rule.softness) : INT8_FINE / grid.step);
  rule->centre = nearest(centre, -INT8_LIMIT, INT8_LIMIT);
  rule->scale = mn_int8_scale(factor, factor * (rule->centre - centre) +
                                          (smooth ? 0 : INT8_FINE * grid.zero));
}

/* Adds an embedded input's codes to the net's `codes`, from that of an unknown category on. */
static Int8Rule rule_of(Int8Net *net, const Export *export, size_t index, int8_t *codes) {
  const Source *source = &net->sources[index];
  const Grid grid = net->input_grids ? net->input_grids[index] : net->input_grid;
  const Range bounds = bounds_of(source, net, false);
  const bool bounded = bounds.low <= bounds.high;
  Int8Rule rule = {.variable = (int32_t)source->variable.index,
                   .count = 1,
                   .kind = (int8_t)kind_of(source),
                   .least = code_of(grid, bounded ? bounds.low : -INFINITY),
                   .most = code_of(grid, bounded ? bounds.high : INFINITY),
                   .missing = code_of(grid, input_for(source, NAN))};
  if (rule.kind == INT8_EMBEDDED) {
    rule.centre = (int32_t)net->code_count + 1;
    for (int place = -1; place < (int)source->variable.width; place++)
      codes[net->code_count++] = code_of(grid, input_for(source, (float)place));
  } else if (rule.kind == INT8_MATCH) {
    rule.centre = isinf(source->rule.match) ? -INT8_LIMIT - 1 : (int32_t)source->rule.match;
  } else {
    scale_rule(&rule, net, export, source, grid);
  }
  return rule;
}

/* Whether `rule` is `run`'s own, for the variable after its last. */
static bool continues(const Int8Rule *run, Int8Rule rule) {
  rule.variable -= run->count;
  rule.count = run->count;
  return !memcmp(run, &rule, sizeof rule);
}

static Status list_variables(Int8Net *net, const Export *export) {
  Int8Variable *variables;
  int16_t *places;
  TRY(ALLOCATE(variables, net->tables.variables));
  net->encoding.variables = variables;
  TRY(ALLOCATE(places, net->place_count));
  net->encoding.places = places;
  int32_t at = 0;
  EACH_VARIABLE (variable, &net->model->schema, net->tables.variables) {
    const int32_t categories = (int32_t)numbered(&export->model->schema.inputs[variable.column]);
    if (variable.width > INT16_MAX)
      return FAIL(MINNOW_BAD_USAGE, "%s has %zu categories; int8 takes at most %d",
                  mn_column_text(&variable.field->about).text, variable.width, INT16_MAX);
    variables[variable.index] =
        (Int8Variable){.kind = is_text(variable)        ? INT8_TEXT
                               : is_date_part(variable) ? INT8_MONTH + (int32_t)variable.part
                                                        : INT8_NUMBER,
                       .column = (int32_t)variable.column,
                       .categories = categories,
                       .places = at};
    at += categories;
  }
  for (size_t i = 0; i < net->place_count; i++)
    places[i] = (int16_t)rule_field(&net->tables.rules, RULE_FIELDS)[i];
  return MINNOW_OK;
}

Status mn_int8_make_encoding(Int8Net *net, const Export *export, const Sample *sample) {
  Int8Encoding *encoding = &net->encoding;
  Int8Rule *rules;
  int8_t *codes;
  TRY(choose_grids(net, export, sample));
  TRY(ALLOCATE(rules, input_count(net)));
  encoding->rules = rules;
  TRY(ALLOCATE(codes, EMBEDDING_UNITS * net->model->net.encoded.categories));
  encoding->codes = codes;
  for (size_t i = 0; i < input_count(net); i++) {
    const Int8Rule rule = rule_of(net, export, i, codes);
    if (i && continues(&rules[encoding->rule_count - 1], rule))
      rules[encoding->rule_count - 1].count++;
    else
      rules[encoding->rule_count++] = rule;
  }
  return export->has_text || export->has_dates ? list_variables(net, export) : MINNOW_OK;
}
