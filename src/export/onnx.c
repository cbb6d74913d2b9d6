/* A model as an ONNX graph: the intake, the layers and the ending of each net, and their mean. */
#include "export/activations.h"
#include "export/export.h"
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

static Value reshape(OnnxGraph *graph, Value rows, Shape from, Shape to) {
  if (!from.height == !to.height)
    return rows;
  if (!to.height)
    return NODE(graph, "Flatten", rows.text);
  const int64_t axes[] = {-1, (int64_t)to.channels, (int64_t)to.height, (int64_t)to.width};
  char name[32];
  snprintf(name, sizeof name, "shape_%zu", graph->serial++);
  return NODE(graph, "Reshape", rows.text, list_of(graph, name, ONNX_INT64, 4, axes).text);
}

/* One value for each of a row's `groups`, which are its numbers or its channels, or all of it. */
static Value by_group(OnnxGraph *graph, const char *name, OnnxElement element, Shape row,
                      size_t groups, const void *values) {
  bool each = groups == shape_size(row);
  const size_t axes[] = {each ? row.channels : groups, each ? row.height : 1, each ? row.width : 1};
  return mn_onnx_constant(graph, name, element, row.height ? 3 : 1, axes, values);
}

/* The same from doubles, which are rounded to floats unless it is `wide`. */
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

/* ---- From the row to a net's inputs ---- */

/* In a text column, a category's number and -1 keep their meanings. */
static bool is_sentinel_of(const Field *field, double number) {
  return !field->about.categorical || number != floor(number) || number < -1 ||
         number >= (double)numbered(field);
}

/* Sets the builder's cells. Each sentinel becomes a row, with NaN where it does not apply. */
static Status blank_sentinels(Builder *builder) {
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

/* Entry 0 of a table of places is for any cell that is not one of its column's numbers. */
static Status number_cells(Builder *builder) {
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

/* Puts 1 or 0 in place of the cell, at each input that stands for a category. */
static Status spread_categories(Builder *builder, const minnow_model *net, const Intake *intake,
                                Value columns, Value *inputs) {
  OnnxGraph *graph = &builder->graph;
  size_t features = net->net.features, count = builder->export->category_count;
  int32_t *numbers;
  bool *text = NULL;
  Status status = ALLOCATE(numbers, max_size(count + 1, features)) ? MINNOW_NO_MEMORY
                                                                   : ALLOCATE(text, features);
  if (!status) {
    numbers[0] = -1;
    memcpy(numbers + 1, intake->places, count * sizeof *numbers);
    Value table = list_of(graph, "places", ONNX_INT32, count + 1, numbers);
    Value places = NODE(graph, "Gather", table.text, builder->numbers.text);
    places = pick_columns(graph, places, columns);
    for (size_t i = 0; i < features; i++) {
      numbers[i] = (int32_t)i;
      text[i] = net->schema.inputs[intake->columns[i]].about.categorical;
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

static Status add_intake(Builder *builder, const minnow_model *net, const Intake *intake,
                         Value *inputs) {
  OnnxGraph *graph = &builder->graph;
  bool wide = builder->export->coarse_input;
  Shape row = net->schema.input_count ? (Shape){.channels = net->net.features} : net->net.input;
  Value columns = {""}, missing = {""};
  *inputs = builder->cells;
  if (intake->columns) {
    columns = list_of(graph, "columns", ONNX_INT32, net->net.features, intake->columns);
    *inputs = pick_columns(graph, *inputs, columns);
  }
  if (intake->origins)
    *inputs =
        NODE(graph, "Sub", inputs->text,
             reals_by_group(graph, "origins", wide, row, intake->groups, intake->origins).text);
  if (wide)
    *inputs = cast(graph, *inputs, ONNX_FLOAT);
  if (intake->fills)
    missing = NODE(graph, "IsNaN", inputs->text);
  if (intake->columns)
    TRY(spread_categories(builder, net, intake, columns, inputs));
  if (net->scaling.mean)
    *inputs = NODE(graph, "Sub", inputs->text,
                   by_group(graph, "shifts", ONNX_FLOAT, row, intake->groups, intake->shifts).text);
  if (net->scaling.mean || net->scaling.divisor != 1)
    *inputs = NODE(graph, "Mul", inputs->text,
                   by_group(graph, "gains", ONNX_FLOAT, row, intake->groups, intake->gains).text);
  if (intake->fills)
    *inputs = NODE(graph, "Where", missing.text,
                   by_group(graph, "fills", ONNX_FLOAT, row, intake->groups, intake->fills).text,
                   inputs->text);
  *inputs = reshape(graph, *inputs, row, net->net.input);
  return MINNOW_OK;
}

/* ---- The layers ---- */

static Value add_tensor(OnnxGraph *graph, const minnow_model *net, size_t offset) {
  const Tensor *tensor = net->net.tensors;
  while (tensor->offset != offset)
    tensor++;
  return mn_onnx_constant(graph, tensor->name, ONNX_FLOAT, tensor->shape.rank, tensor->shape.shape,
                          net->parameters + offset);
}

static Node sliding(const char *operation, const Layer *layer) {
  Window window = layer->window;
  int below = layer->same ? window.size_y - 1 - window.pad_y : window.pad_y;
  int right = layer->same ? window.size_x - 1 - window.pad_x : window.pad_x;
  return (Node){operation, .attributes = {{"kernel_shape", 2, {window.size_y, window.size_x}},
                                          {"strides", 2, {window.stride_y, window.stride_x}},
                                          {"pads", 4, {window.pad_y, window.pad_x, below, right}}}};
}

static Value add_layer(OnnxGraph *graph, const minnow_model *net, const Layer *layer, Value in) {
  const Spelling *spelling = mn_activation_spelling(layer->epilogue.activation);
  Node node = {0};
  Value weights, bias;
  in = reshape(graph, in, layer->in, layer->out);
  switch (layer->kind) {
  case LAYER_DENSE:
    node = (Node){"Gemm", .attributes = {{"transB", 0, {1}}}};
    break;
  case LAYER_CONV:
    node = sliding("Conv", layer);
    break;
  case LAYER_MAXPOOL:
    node = sliding("MaxPool", layer);
    break;
  case LAYER_AVGPOOL:
    node = sliding("AveragePool", layer);
    break;
  case LAYER_ACTIVATION:
    if (spelling->build)
      return spelling->build(graph, in.text, layer->epilogue.slope);
    node.operation = spelling->operation;
    break;
  case LAYER_NORM:
  case LAYER_FORK:
  case LAYER_RESIDUAL:
  case LAYER_DROPOUT:
  case LAYER_FLATTEN:
  case LAYER_SOFTMAX: /* it is part of the ending */
    return in;
  }
  node.inputs[0] = in.text;
  if (layer->weights != NO_TENSOR) {
    weights = add_tensor(graph, net, layer->weights);
    node.inputs[1] = weights.text;
  }
  if (layer->bias != NO_TENSOR) {
    bias = add_tensor(graph, net, layer->bias);
    node.inputs[2] = bias.text;
  }
  return mn_onnx_node(graph, node);
}

/* ---- From a net's last values to the outputs ---- */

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

/* Leaves them in the shape of the whole model's outputs. */
static Status add_ending(Builder *builder, const minnow_model *net, Value *outputs) {
  OnnxGraph *graph = &builder->graph;
  Shape row = net->net.layers[net->net.body_count - 1].out, flat = {.channels = net->net.outputs};
  if (scales_targets(net))
    TRY(unscale(builder, net, row, outputs));
  if (net->classes.count || has_softmax(net->net.loss)) {
    *outputs = reshape(graph, *outputs, row, flat);
    row = flat;
  }
  if (net->net.loss != LOSS_MSE)
    *outputs = NODE(graph, has_softmax(net->net.loss) ? "Softmax" : "Sigmoid", outputs->text);
  if (net->net.outputs < shape_size(builder->export->output)) {
    Value rest = NODE(graph, "Sub", mn_onnx_scalar(graph, 1).text, outputs->text);
    *outputs = mn_onnx_node(
        graph, (Node){"Concat", {rest.text, outputs->text}, .attributes = {{"axis", 0, {1}}}});
  }
  *outputs = reshape(graph, *outputs, row, builder->export->output);
  return MINNOW_OK;
}

static Status add_net(Builder *builder, size_t index, Value *values) {
  const Export *export = builder->export;
  const minnow_model *net = &export->nets[index];
  Intake intake = {0};
  if (export->model->members)
    builder->graph.scope = mn_member_prefix(index);
  Status status = mn_intake_find(&intake, export, net, export->coarse_input);
  if (!status)
    status = add_intake(builder, net, &intake, values);
  mn_intake_release(&intake);
  TRY(status);
  for (size_t i = 0; i < net->net.body_count; i++)
    *values = add_layer(&builder->graph, net, &net->net.layers[i], *values);
  TRY(add_ending(builder, net, values));
  builder->graph.scope = (Phrase){""};
  return builder->graph.status;
}

/* By halves, which keeps float32's error small however many there are. */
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
  TRY(blank_sentinels(builder));
  if (export->has_text)
    TRY(number_cells(builder));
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
  if (!schema->input_count)
    return MINNOW_OK;
  TRY(mn_json_print(names_json(schema->inputs, schema->input_count), &properties[2].text));
  return mn_json_print(categories_json(schema), &properties[3].text);
}

Status mn_export_onnx(const Export *export, const char *path) {
  const minnow_model *model = export->model;
  Builder builder = {.export = export};
  Property properties[MOST_PROPERTIES] = {
      {"classes", NULL}, {"targets", NULL}, {"columns", NULL}, {"categories", NULL}};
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
