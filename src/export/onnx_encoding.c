/* A table's encoding as ONNX nodes: the rules of math/encoding.h, dates and the embedding. */
#include "export/onnx_encoding.h"

#include "math/scalar.h"

#include <stdlib.h>

#define SCALAR(value) mn_onnx_scalar(graph, (float)(value)).text

typedef struct {
  OnnxGraph *graph;
  const Export *export;
  const minnow_model *net;
  const InputTables *tables;
  size_t columns;
  /* Scratch, for the longest list of each type. */
  float *floats;
  double *doubles;
  int32_t *integers;
  bool *flags;
} Nodes;

static Value pick(const Nodes *nodes, Value rows, const char *name, size_t count) {
  Value columns = mn_onnx_list(nodes->graph, name, ONNX_INT32, count, nodes->integers);
  return mn_onnx_node(
      nodes->graph, (Node){"Gather", {rows.text, columns.text}, .attributes = {{"axis", 0, {1}}}});
}

static Value beside(OnnxGraph *graph, Value left, Value right) {
  return mn_onnx_node(graph,
                      (Node){"Concat", {left.text, right.text}, .attributes = {{"axis", 0, {1}}}});
}

static Value floored_ratio(OnnxGraph *graph, Value value, double divisor) {
  return NODE(graph, "Floor", NODE(graph, "Div", value.text, SCALAR(divisor)).text);
}

static Value plus(OnnxGraph *graph, Value value, double term) {
  return NODE(graph, "Add", value.text, SCALAR(term));
}

static Value times(OnnxGraph *graph, Value value, double factor) {
  return NODE(graph, "Mul", value.text, SCALAR(factor));
}

static Value modulo(OnnxGraph *graph, Value value, double period) {
  return NODE(graph, "Sub", value.text,
              times(graph, floored_ratio(graph, value, period), period).text);
}

/* The steps of month_of_day, in whole numbers that a float holds exactly. */
static Value month_of(OnnxGraph *graph, Value day) {
  day = modulo(graph, plus(graph, day, -11017), 146097);
  Value centuries = floored_ratio(graph, plus(graph, day, 0.75), 146097. / 4);
  day = modulo(graph, NODE(graph, "Add", day.text, centuries.text), 1461);
  Value years = floored_ratio(graph, plus(graph, day, 0.75), 1461. / 4);
  day = NODE(graph, "Sub", day.text, times(graph, years, 365).text);
  Value months = floored_ratio(graph, plus(graph, times(graph, day, 5), 2), 153);
  return plus(graph, modulo(graph, plus(graph, months, 2), 12), 1);
}

/* [batch][DATE_PARTS * columns], as date_part has them, of every column. The cells are doubles. */
static Value date_parts(OnnxGraph *graph, Value cells) {
  Value day = mn_onnx_cast(graph, mn_onnx_scalar(graph, DAY_SECONDS), ONNX_DOUBLE);
  Value whole = NODE(graph, "Floor", NODE(graph, "Div", cells.text, day.text).text);
  Value rest = NODE(graph, "Sub", cells.text, NODE(graph, "Mul", whole.text, day.text).text);
  Value hour = NODE(graph, "Div", mn_onnx_cast(graph, rest, ONNX_FLOAT).text, SCALAR(3600));
  Value days = mn_onnx_cast(graph, whole, ONNX_FLOAT);
  Value month = month_of(graph, days);
  return beside(graph, beside(graph, month, modulo(graph, plus(graph, days, 3), 7)), hour);
}

/* The cells as floats, less their origins. */
static Value centre(const Nodes *nodes, Value cells) {
  OnnxGraph *graph = nodes->graph;
  const bool wide = nodes->export->coarse_input;
  const double *origins = nodes->tables->origins;
  EACH_VARIABLE (variable, &nodes->net->schema, origins ? nodes->tables->variables : 0) {
    nodes->doubles[variable.column] = origin_in(nodes->tables, variable);
    nodes->floats[variable.column] = (float)nodes->doubles[variable.column];
  }
  if (origins)
    cells = NODE(graph, "Sub", cells.text,
                 mn_onnx_list(graph, "origins", wide ? ONNX_DOUBLE : ONNX_FLOAT, nodes->columns,
                              wide ? (const void *)nodes->doubles : nodes->floats)
                     .text);
  return wide ? mn_onnx_cast(graph, cells, ONNX_FLOAT) : cells;
}

/* Gives each cell of text that is not missing the net's own number for its category, or -1. */
static Value place_categories(const Nodes *nodes, Value cells) {
  OnnxGraph *graph = nodes->graph;
  const Schema *schema = &nodes->export->model->schema;
  const size_t columns = nodes->columns, count = nodes->export->category_count;
  for (size_t i = 0, start = 1; i < columns; start += numbered(&schema->inputs[i++])) {
    nodes->floats[i] = (float)numbered(&schema->inputs[i]);
    nodes->floats[columns + i] = (float)start;
    nodes->flags[i] = schema->inputs[i].about.categorical;
  }
  Value counts = mn_onnx_list(graph, "category_counts", ONNX_FLOAT, columns, nodes->floats);
  Value starts =
      mn_onnx_list(graph, "category_starts", ONNX_FLOAT, columns, nodes->floats + columns);
  Value whole = NODE(graph, "Floor", NODE(graph, "Abs", cells.text).text);
  Value known = NODE(graph, "And", NODE(graph, "Equal", cells.text, whole.text).text,
                     NODE(graph, "Less", cells.text, counts.text).text);
  Value number =
      NODE(graph, "Where", known.text, NODE(graph, "Add", cells.text, starts.text).text, SCALAR(0));
  nodes->floats[0] = -1;
  memcpy(nodes->floats + 1, rule_field(&nodes->tables->rules, RULE_FIELDS), count * sizeof(float));
  Value placed = NODE(graph, "Gather",
                      mn_onnx_list(graph, "places", ONNX_FLOAT, count + 1, nodes->floats).text,
                      mn_onnx_cast(graph, number, ONNX_INT32).text);
  Value present = NODE(graph, "Not", NODE(graph, "IsNaN", cells.text).text);
  Value text = NODE(graph, "And", present.text,
                    mn_onnx_list(graph, "is_text", ONNX_BOOL, columns, nodes->flags).text);
  return NODE(graph, "Where", text.text, placed.text, cells.text);
}

/* From the cells, followed by any parts of dates, to the cell of each input. */
static Value spread(const Nodes *nodes, Value cells) {
  const Rules *rules = &nodes->tables->rules;
  EACH_VARIABLE (variable, &nodes->net->schema, nodes->tables->variables) {
    nodes->doubles[variable.index] =
        (double)(variable.column +
                 (is_date_part(variable) ? (1 + variable.part) * nodes->columns : 0));
  }
  for (size_t i = 0; i < rules->inputs; i++)
    nodes->integers[i] = (int32_t)nodes->doubles[(size_t)rule_field(rules, RULE_CELL)[i]];
  return pick(nodes, cells, "columns", rules->inputs);
}

static Value field_of(const Nodes *nodes, const char *name, int field) {
  const Rules *rules = &nodes->tables->rules;
  return mn_onnx_list(nodes->graph, name, ONNX_FLOAT, rules->inputs, rule_field(rules, field));
}

/* A bin's clamp and the smooth clip, as one formula that leaves other inputs as they are. */
static Value limit(const Nodes *nodes, Value z) {
  OnnxGraph *graph = nodes->graph;
  const Rules *rules = &nodes->tables->rules;
  float *lows = nodes->floats, *highs = lows + rules->inputs;
  for (size_t i = 0; i < rules->inputs; i++) {
    const float ceiling = rule_field(rules, RULE_CEILING)[i];
    highs[i] = ceiling > 0                               ? ceiling
               : rule_field(rules, RULE_SOFTNESS)[i] > 0 ? CLIPPED_FULLY
                                                         : INFINITY;
    lows[i] = ceiling > 0 ? 0 : -highs[i];
  }
  z = NODE(graph, "Max", z.text, mn_onnx_list(graph, "lows", ONNX_FLOAT, rules->inputs, lows).text);
  z = NODE(graph, "Min", z.text,
           mn_onnx_list(graph, "highs", ONNX_FLOAT, rules->inputs, highs).text);
  Value bent = NODE(graph, "Mul", z.text, field_of(nodes, "softness", RULE_SOFTNESS).text);
  Value root = NODE(graph, "Sqrt", plus(graph, NODE(graph, "Mul", bent.text, z.text), 1).text);
  return NODE(graph, "Div", z.text, root.text);
}

static Value apply_rules(const Nodes *nodes, Value cells) {
  OnnxGraph *graph = nodes->graph;
  Value matches = field_of(nodes, "matches", RULE_MATCH);
  Value hot = mn_onnx_cast(graph, NODE(graph, "Equal", cells.text, matches.text), ONNX_FLOAT);
  Value value =
      NODE(graph, "Where", NODE(graph, "Less", matches.text, SCALAR(0)).text, cells.text, hot.text);
  value = NODE(graph, "Where", NODE(graph, "IsNaN", cells.text).text,
               field_of(nodes, "fills", RULE_FILL).text, value.text);
  value = NODE(graph, "Sub", value.text, field_of(nodes, "shifts", RULE_SHIFT).text);
  value = NODE(graph, "Mul", value.text, field_of(nodes, "factors", RULE_SCALE).text);
  return nodes->net->encoding.count ? limit(nodes, value) : value;
}

static Value embed(const Nodes *nodes, Value inputs) {
  OnnxGraph *graph = nodes->graph;
  const Encoded shape = nodes->net->net.encoded;
  const Tensor *tensor = nodes->net->net.tensors;
  for (size_t i = 0; i < shape.embedded; i++)
    nodes->integers[i] = (int32_t)(shape.numbers + i);
  Value categories =
      mn_onnx_cast(graph, pick(nodes, inputs, "embedded", shape.embedded), ONNX_INT32);
  Value weights = mn_onnx_constant(graph, tensor->name, ONNX_FLOAT, 2, tensor->shape.shape,
                                   nodes->net->parameters + tensor->offset);
  Value found = NODE(graph, "Gather", NODE(graph, "Transpose", weights.text).text, categories.text);
  found = NODE(graph, "Flatten", found.text);
  for (size_t i = 0; i < shape.numbers; i++)
    nodes->integers[i] = (int32_t)i;
  return shape.numbers ? beside(graph, pick(nodes, inputs, "numbers", shape.numbers), found)
                       : found;
}

static Status add_nodes(Nodes *nodes, Value *values) {
  const Export *export = nodes->export;
  const size_t longest =
      max_size(2 * max_size(nodes->tables->variables, nodes->tables->rules.inputs),
               export->category_count + 1);
  TRY(ALLOCATE(nodes->floats, longest));
  TRY(ALLOCATE(nodes->doubles, longest));
  TRY(ALLOCATE(nodes->integers, longest));
  TRY(ALLOCATE(nodes->flags, longest));
  Value cells = centre(nodes, *values);
  if (export->has_text)
    cells = place_categories(nodes, cells);
  if (export->has_dates)
    cells = beside(nodes->graph, cells, date_parts(nodes->graph, *values));
  *values = apply_rules(nodes, spread(nodes, cells));
  if (nodes->net->net.encoded.embedded)
    *values = embed(nodes, *values);
  return MINNOW_OK;
}

Status mn_onnx_encode(OnnxGraph *graph, const Export *export, const minnow_model *net,
                      const InputTables *tables, Value *values) {
  Nodes nodes = {.graph = graph,
                 .export = export,
                 .net = net,
                 .tables = tables,
                 .columns = export->input.channels};
  Status status = add_nodes(&nodes, values);
  free(nodes.floats);
  free(nodes.doubles);
  free(nodes.integers);
  free(nodes.flags);
  return status;
}
