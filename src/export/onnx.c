/* A model as an ONNX graph: each net's preprocessing, layers and postprocessing, and their mean. */
#include "export/onnx_encoding.h"
#include "export/onnx_layers.h"
#include "model/ensemble.h"

#include <stdio.h>
#include <stdlib.h>

#define INPUT "input"
#define OUTPUT "output"

typedef struct {
  OnnxGraph graph;
  const Export *export;
  Value cells; /* the input, with NaN in place of each sentinel */
} Builder;

/* A constant that broadcasts over a batch, with a value for each of a row's `groups`: those are its
 * numbers, its channels, or the whole row. */
static Value by_group(OnnxGraph *graph, const char *name, OnnxElement element, Shape row,
                      size_t groups, const void *values) {
  bool each = groups == shape_size(row);
  const size_t axes[] = {each ? row.channels : groups, each ? row.height : 1, each ? row.width : 1};
  return mn_onnx_constant(graph, name, element, row.height ? 3 : 1, axes, values);
}

/* As by_group, from doubles, which are rounded to floats unless it is `wide`. */
static Value reals_by_group(OnnxGraph *graph, const char *name, bool wide, Shape row, size_t groups,
                            const double *values) {
  if (wide)
    return by_group(graph, name, ONNX_DOUBLE, row, groups, values);
  float *narrow = NULL;
  if (!graph->status)
    graph->status = ALLOCATE(narrow, groups);
  for (size_t i = 0; narrow && i < groups; i++)
    narrow[i] = (float)values[i];
  Value result = by_group(graph, name, ONNX_FLOAT, row, groups, narrow);
  free(narrow);
  return result;
}

/* ---- Preprocessing: from the row to a net's inputs ---- */

/* In a text column, a category's number and -1 keep their meanings. */
static bool is_sentinel_of(const Field *field, double number) {
  return !field->about.categorical || number != floor(number) || number < -1 ||
         number >= (double)numbered(field);
}

/* Sets the builder's cells. Each sentinel becomes a row, with NaN where it does not apply. */
static Status replace_sentinels(Builder *builder) {
  OnnxGraph *graph = &builder->graph;
  const Export *export = builder->export;
  const Schema *schema = &export->model->schema;
  bool wide = export->coarse_input;
  builder->cells = (Value){INPUT};
  if (!export->sentinel_count)
    return MINNOW_OK;
  Value blank = mn_onnx_scalar(graph, NAN);
  if (wide)
    blank = mn_onnx_cast(graph, blank, ONNX_DOUBLE);
  double *row;
  TRY(ALLOCATE(row, schema->input_count));
  for (size_t k = 0; k < export->sentinel_count; k++) {
    double sentinel = wide ? export->sentinels[k] : float_sentinel(export->sentinels[k]);
    for (size_t i = 0; i < schema->input_count; i++)
      row[i] = is_sentinel_of(&schema->inputs[i], sentinel) ? sentinel : NAN;
    char name[32];
    snprintf(name, sizeof name, "sentinel_%zu", k);
    Value found =
        NODE(graph, "Equal", INPUT,
             reals_by_group(graph, name, wide, export->input, schema->input_count, row).text);
    builder->cells = NODE(graph, "Where", found.text, blank.text, builder->cells.text);
  }
  free(row);
  return MINNOW_OK;
}

static Status add_preprocessing(Builder *builder, const minnow_model *net,
                                const InputTables *tables, Value *inputs) {
  OnnxGraph *graph = &builder->graph;
  bool wide = builder->export->coarse_input;
  Shape row = net->schema.input_count ? (Shape){.channels = net->net.features} : net->net.input;
  Value missing = {""};
  *inputs = builder->cells;
  if (tables->rules.fields) {
    TRY(mn_onnx_encode(graph, builder->export, net, tables, inputs));
    *inputs = mn_onnx_reshape(graph, *inputs, row, net->net.input);
    return MINNOW_OK;
  }
  if (tables->origins)
    *inputs =
        NODE(graph, "Sub", inputs->text,
             reals_by_group(graph, "origins", wide, row, tables->groups, tables->origins).text);
  if (wide)
    *inputs = mn_onnx_cast(graph, *inputs, ONNX_FLOAT);
  if (tables->fills)
    missing = NODE(graph, "IsNaN", inputs->text);
  if (net->scaling.mean)
    *inputs = NODE(graph, "Sub", inputs->text,
                   by_group(graph, "shifts", ONNX_FLOAT, row, tables->groups, tables->shifts).text);
  if (net->scaling.mean || net->scaling.divisor != 1)
    *inputs =
        NODE(graph, "Mul", inputs->text,
             by_group(graph, "factors", ONNX_FLOAT, row, tables->groups, tables->factors).text);
  if (tables->fills)
    *inputs = NODE(graph, "Where", missing.text,
                   by_group(graph, "fills", ONNX_FLOAT, row, tables->groups, tables->fills).text,
                   inputs->text);
  *inputs = mn_onnx_reshape(graph, *inputs, row, net->net.input);
  return MINNOW_OK;
}

/* ---- Postprocessing: from a net's last values to the outputs ---- */

/* The allow-list of link functions, with the operator of each. */
static const char *const link_operators[] = {[LINK_IDENTITY] = "Identity",
                                             [LINK_SIGMOID] = "Sigmoid",
                                             [LINK_SOFTMAX] = "Softmax",
                                             [LINK_EXP] = "Exp"};

static bool has_link(int link) {
  return (size_t)link < COUNT(link_operators) && link_operators[link];
}

static Status unscale(Builder *builder, const minnow_model *net, Shape row, Value *outputs) {
  OnnxGraph *graph = &builder->graph;
  Unscaling to;
  TRY(mn_unscaling_find(&to, builder->export, net));
  *outputs = NODE(graph, "Mul", outputs->text,
                  by_group(graph, "target_spreads", ONNX_FLOAT, row, to.groups, to.spreads).text);
  if (to.means)
    *outputs = NODE(graph, "Add", outputs->text,
                    by_group(graph, "target_means", ONNX_FLOAT, row, to.groups, to.means).text);
  free(to.spreads);
  return MINNOW_OK;
}

/* Floors at 0 take the form that an import knows (import/elementwise.c). */
static Status apply_floors(Builder *builder, const minnow_model *net, Shape row, Value *outputs) {
  OnnxGraph *graph = &builder->graph;
  const size_t count = net->net.outputs;
  if (!builder->export->offsets) {
    Value flags = by_group(graph, "never_negative", ONNX_BOOL, row, count, net->never_negative);
    *outputs =
        NODE(graph, "Where", flags.text, NODE(graph, "Relu", outputs->text).text, outputs->text);
    return MINNOW_OK;
  }
  float *floors;
  TRY(mn_floors_find(&floors, builder->export, net));
  *outputs = NODE(graph, "Max", outputs->text,
                  by_group(graph, "floors", ONNX_FLOAT, row, count, floors).text);
  free(floors);
  return MINNOW_OK;
}

/* Sorts quantiles, undoes the target scaling, applies the link function, and leaves the outputs in
 * the shape of the whole model's: a lone probability p becomes 1 - p and p if other nets have two
 * outputs. */
static Status add_postprocessing(Builder *builder, const minnow_model *net, Value *outputs) {
  OnnxGraph *graph = &builder->graph;
  Shape row = net->net.layers[net->net.body_count - 1].out, flat = {.channels = net->net.outputs};
  if (outputs_per_target(net) > 1) {
    *outputs = mn_onnx_sort(graph, mn_onnx_reshape(graph, *outputs, row, flat), flat.channels,
                            outputs_per_target(net));
    row = flat;
  }
  if (has_target_scaling(net))
    TRY(unscale(builder, net, row, outputs));
  if (net->classes.count || has_softmax(net->net.loss)) {
    *outputs = mn_onnx_reshape(graph, *outputs, row, flat);
    row = flat;
  }
  *outputs = NODE(graph, link_operators[link_of(net)], outputs->text);
  if (net->never_negative)
    TRY(apply_floors(builder, net, row, outputs));
  if (net->net.outputs < shape_size(builder->export->output)) {
    Value rest = NODE(graph, "Sub", mn_onnx_scalar(graph, 1).text, outputs->text);
    *outputs = mn_onnx_node(
        graph, (Node){"Concat", {rest.text, outputs->text}, .attributes = {{"axis", 0, {1}}}});
  }
  *outputs = mn_onnx_reshape(graph, *outputs, row, builder->export->output);
  return MINNOW_OK;
}

static Status add_net(Builder *builder, size_t index, Value *values) {
  const Export *export = builder->export;
  const minnow_model *net = &export->nets[index];
  InputTables tables = {0};
  if (export->model->members)
    builder->graph.scope = mn_member_prefix(index);
  Status status = mn_input_tables_find(&tables, export, net, export->coarse_input);
  if (!status)
    status = add_preprocessing(builder, net, &tables, values);
  mn_input_tables_release(&tables);
  TRY(status);
  *values = mn_onnx_layers(&builder->graph, net, export->int8 ? &export->int8->nets[index] : NULL,
                           *values);
  TRY(add_postprocessing(builder, net, values));
  builder->graph.scope = (Phrase){""};
  return builder->graph.status;
}

/* Sums the nets' outputs pairwise, which keeps float32's error small however many there are. */
static Status add_nets(Builder *builder, size_t first, size_t count, Value *sum) {
  if (count == 1)
    return add_net(builder, first, sum);
  Value earlier, later;
  TRY(add_nets(builder, first, count / 2, &earlier));
  TRY(add_nets(builder, first + count / 2, count - count / 2, &later));
  *sum = NODE(&builder->graph, "Add", earlier.text, later.text);
  return MINNOW_OK;
}

static Status build(Builder *builder) {
  OnnxGraph *graph = &builder->graph;
  const Export *export = builder->export;
  Value outputs;
  mn_onnx_port(graph, true, INPUT, export->coarse_input ? ONNX_DOUBLE : ONNX_FLOAT, export->input);
  mn_onnx_port(graph, false, OUTPUT, export->coarse_output ? ONNX_DOUBLE : ONNX_FLOAT,
               export->output);
  TRY(replace_sentinels(builder));
  TRY(add_nets(builder, 0, export->net_count, &outputs));
  if (export->net_count > 1)
    outputs =
        NODE(graph, "Div", outputs.text, mn_onnx_scalar(graph, (float)export->net_count).text);
  if (export->offsets) {
    Value offsets = by_group(graph, "target_offsets", ONNX_DOUBLE, export->output,
                             export->offset_groups, export->offsets);
    outputs = NODE(graph, "Add", mn_onnx_cast(graph, outputs, ONNX_DOUBLE).text, offsets.text);
  }
  mn_onnx_node(graph, (Node){"Identity", {outputs.text}, .output = OUTPUT});
  return MINNOW_OK;
}

/* ---- The metadata ---- */

static json_t *names_json(const Field *fields, size_t count) {
  json_t *list = json_array();
  for (size_t i = 0; i < count; i++)
    list = mn_json_append(list, json_pack("s?", fields[i].about.name));
  return list;
}

static json_t *categories_json(const Schema *schema) {
  json_t *lists = json_array();
  for (const Field *field = schema->inputs; field < schema->inputs + schema->input_count; field++) {
    json_t *list = field->about.categorical ? json_array()
                   : field->is_date         ? json_string("seconds since 1970")
                                            : json_null();
    for (size_t i = 0; i < numbered(field); i++)
      list = mn_json_append(list, json_string(category_of(field, i)));
    lists = mn_json_append(lists, list);
  }
  return lists;
}

static Status describe(const minnow_model *model, Property properties[MOST_PROPERTIES]) {
  const Schema *schema = &model->schema;
  if (model->classes.count)
    TRY(mn_json_print(mn_names_to_json(&model->classes), &properties[0].text));
  if (schema->target_count)
    TRY(mn_json_print(names_json(schema->targets, schema->target_count), &properties[1].text));
  if (model->loss_arguments.quantiles)
    TRY(mn_json_print(
        mn_reals_to_json(model->loss_arguments.values, model->loss_arguments.quantiles),
        &properties[4].text));
  if (!schema->input_count)
    return MINNOW_OK;
  TRY(mn_json_print(names_json(schema->inputs, schema->input_count), &properties[2].text));
  return mn_json_print(categories_json(schema), &properties[3].text);
}

static Status write_onnx(const Export *export, const char *path) {
  const minnow_model *model = export->model;
  Builder builder = {.export = export};
  Property properties[MOST_PROPERTIES] = {{"classes", NULL},
                                          {"targets", NULL},
                                          {"columns", NULL},
                                          {"categories", NULL},
                                          {"quantiles", NULL}};
  Status status = build(&builder);
  if (!status)
    status = describe(model, properties);
  if (!status)
    status = mn_onnx_write(&builder.graph, path, model->net.text, properties, COUNT(properties));
  for (size_t i = 0; i < COUNT(properties); i++)
    free(properties[i].text);
  free(builder.graph.bytes);
  TRY(status);
  mn_note_coarse(export, false, "the input is float64");
  mn_note_coarse(export, true, "the output is float64");
  return MINNOW_OK;
}

const ExportFormat mn_onnx_format = {
    .name = "ONNX", .has_layer = mn_onnx_has_layer, .has_link = has_link, .write = write_onnx};
