/* A model as an ONNX graph: each net's preprocessing, layers and postprocessing, and their mean. */
#include "export/export.h"
#include "export/onnx_graph.h"
#include "model/ensemble.h"

#include <stdio.h>
#include <stdlib.h>

#define INPUT "input"
#define OUTPUT "output"

typedef struct {
  OnnxGraph graph;
  const Export *export;
  Value cells;   /* the input, with NaN in place of each sentinel */
  Value numbers; /* [batch][columns]: where each cell is in a net's table of places */
} Builder;

static Value list_of(OnnxGraph *graph, const char *name, OnnxElement element, size_t count,
                     const void *values) {
  return mn_onnx_constant(graph, name, element, 1, &count, values);
}

static Value cast(OnnxGraph *graph, Value value, OnnxElement element) {
  return mn_onnx_node(graph, (Node){"Cast", {value.text}, .attributes = {{"to", 0, {element}}}});
}

static Value pick_columns(OnnxGraph *graph, Value rows, Value columns) {
  return mn_onnx_node(
      graph, (Node){"Gather", {rows.text, columns.text}, .attributes = {{"axis", 0, {1}}}});
}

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
    blank = cast(graph, blank, ONNX_DOUBLE);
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

/* Sets the builder's numbers, which index the categories of all columns from 1. Index 0 is for a
 * cell that is none of its column's categories. */
static Status index_categories(Builder *builder) {
  OnnxGraph *graph = &builder->graph;
  const Schema *schema = &builder->export->model->schema;
  size_t count = schema->input_count;
  float *limits;
  int32_t *starts = NULL, none = 0;
  Status status = ALLOCATE(limits, count) ? MINNOW_NO_MEMORY : ALLOCATE(starts, count);
  for (size_t i = 0, start = 1; !status && i < count; start += numbered(&schema->inputs[i++])) {
    limits[i] = (float)numbered(&schema->inputs[i]);
    starts[i] = (int32_t)start;
  }
  if (!status) {
    Value cells = builder->cells, zero = mn_onnx_scalar(graph, 0);
    if (builder->export->coarse_input)
      cells = cast(graph, cells, ONNX_FLOAT);
    Value whole = NODE(graph, "Floor", NODE(graph, "Abs", cells.text).text);
    Value natural = NODE(graph, "Equal", cells.text, whole.text);
    Value below = NODE(graph, "Less", cells.text,
                       list_of(graph, "category_counts", ONNX_FLOAT, count, limits).text);
    Value known = NODE(graph, "And", natural.text, below.text);
    Value own = cast(graph, NODE(graph, "Where", known.text, cells.text, zero.text), ONNX_INT32);
    Value all = NODE(graph, "Add", own.text,
                     list_of(graph, "category_starts", ONNX_INT32, count, starts).text);
    builder->numbers = NODE(graph, "Where", known.text, all.text,
                            list_of(graph, "no_category", ONNX_INT32, 1, &none).text);
  }
  free(limits);
  free(starts);
  return status;
}

/* One-hot encoding: puts 1 or 0 in place of the cell, at each input that stands for a category. */
static Status one_hot_encode(Builder *builder, const minnow_model *net, const InputTables *tables,
                             Value columns, Value *inputs) {
  OnnxGraph *graph = &builder->graph;
  size_t features = net->net.features, count = builder->export->category_count;
  int32_t *numbers;
  bool *text = NULL;
  Status status = ALLOCATE(numbers, max_size(count + 1, features)) ? MINNOW_NO_MEMORY
                                                                   : ALLOCATE(text, features);
  if (!status) {
    numbers[0] = -1;
    memcpy(numbers + 1, tables->places, count * sizeof *numbers);
    Value table = list_of(graph, "places", ONNX_INT32, count + 1, numbers);
    Value places = NODE(graph, "Gather", table.text, builder->numbers.text);
    places = pick_columns(graph, places, columns);
    for (size_t i = 0; i < features; i++) {
      numbers[i] = (int32_t)i;
      text[i] = net->schema.inputs[tables->columns[i]].about.categorical;
    }
    Value own = list_of(graph, "own_places", ONNX_INT32, features, numbers);
    Value hot = cast(graph, NODE(graph, "Equal", places.text, own.text), ONNX_FLOAT);
    *inputs = NODE(graph, "Where", list_of(graph, "is_text", ONNX_BOOL, features, text).text,
                   hot.text, inputs->text);
  }
  free(numbers);
  free(text);
  return status;
}

static Status add_preprocessing(Builder *builder, const minnow_model *net,
                                const InputTables *tables, Value *inputs) {
  OnnxGraph *graph = &builder->graph;
  bool wide = builder->export->coarse_input;
  Shape row = net->schema.input_count ? (Shape){.channels = net->net.features} : net->net.input;
  Value columns = {""}, missing = {""};
  *inputs = builder->cells;
  if (tables->columns) {
    columns = list_of(graph, "columns", ONNX_INT32, net->net.features, tables->columns);
    *inputs = pick_columns(graph, *inputs, columns);
  }
  if (tables->origins)
    *inputs =
        NODE(graph, "Sub", inputs->text,
             reals_by_group(graph, "origins", wide, row, tables->groups, tables->origins).text);
  if (wide)
    *inputs = cast(graph, *inputs, ONNX_FLOAT);
  if (tables->fills)
    missing = NODE(graph, "IsNaN", inputs->text);
  if (tables->columns)
    TRY(one_hot_encode(builder, net, tables, columns, inputs));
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
  *values = mn_onnx_layers(&builder->graph, &net->net, net->parameters, *values);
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
  if (export->has_text)
    TRY(index_categories(builder));
  TRY(add_nets(builder, 0, export->net_count, &outputs));
  if (export->net_count > 1)
    outputs =
        NODE(graph, "Div", outputs.text, mn_onnx_scalar(graph, (float)export->net_count).text);
  if (export->offsets) {
    Value offsets = by_group(graph, "target_offsets", ONNX_DOUBLE, export->output,
                             export->offset_groups, export->offsets);
    outputs = NODE(graph, "Add", cast(graph, outputs, ONNX_DOUBLE).text, offsets.text);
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
    json_t *list = field->about.categorical ? json_array() : json_null();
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
