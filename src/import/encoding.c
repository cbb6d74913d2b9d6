/* Takes back the bins and the smooth clip that minnow's exports put before the layers of a net on
 * flat rows (export/onnx_encoding.c). */
#include "import/trace.h"

#include "math/scalar.h"
#include "prepare/cells.h"

#include <float.h>
#include <stdlib.h>

/* An operand is the result of an earlier node of the pattern, counted from 1, or one of these. */
enum { ROW = 100, COLUMNS, MATCHES, FILLS, SHIFTS, FACTORS, LOWS, HIGHS, SOFTNESS, ZERO, ONE };

static const struct {
  const char *operation;
  int operands[3];
} pattern[] = {{"Gather", {ROW, COLUMNS}}, {"Equal", {1, MATCHES}}, {"Cast", {2}},
               {"Less", {MATCHES, ZERO}},  {"Where", {4, 1, 3}},    {"IsNaN", {1}},
               {"Where", {6, FILLS, 5}},   {"Sub", {7, SHIFTS}},    {"Mul", {8, FACTORS}},
               {"Max", {9, LOWS}},         {"Min", {10, HIGHS}},    {"Mul", {11, SOFTNESS}},
               {"Mul", {12, 11}},          {"Add", {13, ONE}},      {"Sqrt", {14}},
               {"Div", {11, 15}}};

#define NOT_MINNOWS UNSOUND("the nodes that encode a row are not as minnow writes them")

static bool is_node(const OnnxFile *file, size_t index, const char *operation, size_t operands) {
  const OnnxNode *node = index < file->node_count ? &file->nodes[index] : NULL;
  return node && slice_is(node->operation, operation) && node->input_count == operands &&
         node->output_count == 1;
}

/* Large numbers come as doubles, lose their origins, and are then cast. */
static bool has_origins(const OnnxFile *file) {
  return is_node(file, 0, "Sub", 2) && is_node(file, 1, "Cast", 1);
}

size_t mn_encoding_nodes(const OnnxFile *file) {
  const size_t first = has_origins(file) ? 2 : 0;
  for (size_t i = 0; i < COUNT(pattern); i++) {
    const int *operands = pattern[i].operands;
    if (!is_node(file, first + i, pattern[i].operation, 1U + !!operands[1] + !!operands[2]))
      return 0;
  }
  return is_minnows(file) ? first + COUNT(pattern) : 0;
}

static Status find_numbers(Trace *trace, Slice name, size_t *count, const double **numbers) {
  const Value *value;
  TRY(mn_value_find(trace, name, &value));
  const size_t found = count_of(constant_of(value));
  if (!found || (*count && found != *count))
    return NOT_MINNOWS;
  *count = found;
  *numbers = value->constant.numbers;
  return MINNOW_OK;
}

static Status match(Trace *trace, const OnnxNode *nodes, Slice row) {
  RowEncoding *encoding = &trace->encoding;
  const double *unused;
  const double **lists[] = {&encoding->columns, &encoding->matches, &unused,
                            &encoding->shifts,  &encoding->factors, &encoding->lows,
                            &encoding->highs,   &encoding->softness};
  for (size_t i = 0; i < COUNT(pattern); i++)
    for (size_t at = 0; at < nodes[i].input_count; at++) {
      const int operand = pattern[i].operands[at];
      const Slice name = nodes[i].inputs[at];
      if (operand <= ROW) {
        if (!same_slices(name, operand == ROW ? row : *nodes[operand - 1].outputs))
          return NOT_MINNOWS;
      } else if (operand < ZERO) {
        TRY(find_numbers(trace, name, &encoding->count, lists[operand - COLUMNS]));
      } else {
        TRY(find_numbers(trace, name, &(size_t){1}, &unused));
        if (*unused != operand - ZERO)
          return NOT_MINNOWS;
      }
    }
  return MINNOW_OK;
}

Status mn_trace_encoding(Trace *trace, Slice input, size_t count) {
  const OnnxNode *nodes = trace->file->nodes;
  size_t features = shape_size(trace->input.shape);
  if (has_origins(trace->file)) {
    if (!same_slices(*nodes[0].inputs, input) || !same_slices(*nodes[1].inputs, *nodes->outputs))
      return NOT_MINNOWS;
    TRY(find_numbers(trace, nodes->inputs[1], &features, &trace->encoding.origins));
    input = *nodes[1].outputs;
  }
  TRY(match(trace, nodes + count - COUNT(pattern), input));
  const size_t width = trace->encoding.count;
  if (width < features || trace->input.shape.height)
    return NOT_MINNOWS;
  Step *step;
  Value *value;
  TRY(TAKE(trace->arena, step, 1));
  *step = (Step){.kind = STEP_INPUT, .shape.channels = width};
  TRY(mn_value_define(trace, *nodes[count - 1].outputs, &value));
  *value = (Value){.kind = VALUE_VIEW, .view = {.step = step, .axes = {1, {width}}}};
  return MINNOW_OK;
}

bool mn_encoding_is_autoencoders(const RowEncoding *encoding) {
  const double between = 0.01; /* the two softnesses of prepare/rules.c */
  return encoding->count && *encoding->softness > 0 && *encoding->softness < between;
}

/* Describes a feature by the inputs from *next on that read it: its bins, tails and indicator.
 * An export does not keep the range of the training rows, so no number is outside it. */
static json_t *describe_feature(const RowEncoding *encoding, size_t feature, size_t *next) {
  json_t *object = json_pack("{s:[ff]}", "range", -(double)FLT_MAX, (double)FLT_MAX);
  double edges[MOST_BINS + 1];
  size_t bins = 0;
  const double origin = encoding->origins ? encoding->origins[feature] : 0;
  for (; *next < encoding->count && encoding->columns[*next] == (double)feature &&
         encoding->factors[*next] != 0;
       ++*next) {
    if (encoding->matches[*next] >= 0) {
      object = mn_json_set(object, "indicator", json_true());
      continue;
    }
    const double start = encoding->shifts[*next] + origin;
    if (encoding->highs[*next] == TAIL_HEIGHT) {
      json_t *tails = json_object_get(object, "tails");
      json_t *tail = json_pack("[ff]", start, start + TAIL_HEIGHT / encoding->factors[*next]);
      object = mn_json_set(object, "tails",
                           mn_json_append(tails ? json_incref(tails) : json_array(), tail));
      continue;
    }
    if (bins == MOST_BINS)
      break;
    /* An edge is the bin's own shift, unless rounding moved that so far that the bin before would
     * lose its slope. */
    if (!bins || fabs(start - edges[bins]) < 1e-6 * (edges[bins] - edges[bins - 1]))
      edges[bins] = start;
    edges[bins + 1] = edges[bins] + encoding->highs[*next] / encoding->factors[*next];
    bins += isfinite(edges[bins + 1]) != 0;
  }
  return bins ? mn_json_set(object, "edges", mn_reals_to_json(edges, bins + 1)) : object;
}

Status mn_encoding_describe(Arena *arena, const RowEncoding *encoding, size_t features,
                            Affine *scaling, json_t **json) {
  double *shifts;
  TRY(TAKE(arena, shifts, features));
  for (size_t i = 0; i < features; i++)
    shifts[i] = -(encoding->shifts[i] + (encoding->origins ? encoding->origins[i] : 0)) *
                encoding->factors[i];
  *scaling = (Affine){0};
  TRY(mn_affine_then(arena, scaling, (Affine){features, encoding->factors, shifts}));
  json_t *variables = json_array();
  for (size_t i = 0, next = features; variables && i < features; i++)
    variables = mn_json_append(variables, describe_feature(encoding, i, &next));
  *json = json_pack("{s:b, s:o}", "clip", *encoding->softness > 0, "variables", variables);
  return *json ? MINNOW_OK : FAIL(MINNOW_NO_MEMORY, "out of memory");
}

static bool has_rule(const RowEncoding *encoding, const Rules *rules, size_t i) {
#define READ(field) rule_field(rules, field)[i]
  const InputRule rule = INPUT_RULE(READ);
  const double tolerance = 1e-5, factor = encoding->factors[i], shift = encoding->shifts[i];
  const double high = rule.ceiling > 0    ? rule.ceiling
                      : rule.softness > 0 ? CLIPPED_FULLY
                                          : INFINITY;
  return READ(RULE_CELL) == encoding->columns[i] && rule.match == encoding->matches[i] &&
         rule.softness == encoding->softness[i] && high == encoding->highs[i] &&
         (rule.ceiling > 0 ? 0 : -high) == encoding->lows[i] &&
         fabs(rule.scale - factor) <= tolerance * fabs(factor) &&
         fabs((rule.shift - shift) * factor) <= tolerance * (1 + fabs(shift * factor));
#undef READ
}

Status mn_encoding_verify(const RowEncoding *encoding, const minnow_model *model) {
  Rules rules = {0};
  Status status = mn_rules_make(&rules, model, NULL, encoding->origins);
  bool same = rules.inputs == encoding->count;
  for (size_t i = 0; !status && same && i < rules.inputs; i++)
    same = has_rule(encoding, &rules, i);
  free(rules.fields);
  return status || same ? status : NOT_MINNOWS;
}
