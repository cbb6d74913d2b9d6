/* Serialises each node and constant of a graph as it comes, and at the end wraps them in a model.
 */
#include "export/onnx_graph.h"

#include "export/export.h"
#include "onnx.pb-c.h"

#include <stdio.h>
#include <stdlib.h>

enum { IR_VERSION = 7, OPERATOR_SET = 13 }; /* of ONNX 1.8, which every runtime in use reads */
enum { ATTRIBUTE_REAL = 1, ATTRIBUTE_INTEGER = 2, ATTRIBUTE_INTEGERS = 7 };

#define MOST_BYTES ((size_t)INT32_MAX) /* in a protocol buffer */

static Status refuse_size(void) {
  return FAIL(MINNOW_BAD_USAGE, "the model is past the %s that an ONNX file can hold",
              mn_bytes_text(MOST_BYTES).text);
}

static Status make_room(OnnxGraph *graph, size_t size) {
  if (size > MOST_BYTES)
    return refuse_size();
  if (size <= graph->room)
    return MINNOW_OK;
  size_t room = min_size(2 * size, MOST_BYTES);
  uint8_t *bytes = realloc(graph->bytes, room);
  if (!bytes)
    return mn_out_of_memory((double)room);
  graph->bytes = bytes;
  graph->room = room;
  return MINNOW_OK;
}

static void add(OnnxGraph *graph, const MnOnnx__Graph *part) {
  if (!graph->status)
    graph->status = make_room(graph, graph->size + mn_onnx__graph__get_packed_size(part));
  if (!graph->status)
    graph->size += mn_onnx__graph__pack(part, graph->bytes + graph->size);
}

static Value scoped(const OnnxGraph *graph, const char *name) {
  Value value;
  snprintf(value.text, sizeof value.text, "%s%s", graph->scope.text, name);
  return value;
}

static Value fresh(OnnxGraph *graph, const char *kind) {
  char name[40];
  snprintf(name, sizeof name, "%.16s_%zu", kind, graph->serial++);
  return scoped(graph, name);
}

static MnOnnx__Attribute integers_of(Attribute *given) {
  MnOnnx__Attribute attribute = MN_ONNX__ATTRIBUTE__INIT;
  attribute.name = (char *)given->name;
  attribute.kind = given->count ? ATTRIBUTE_INTEGERS : ATTRIBUTE_INTEGER;
  attribute.has_integer = !given->count;
  attribute.integer = given->values[0];
  attribute.n_integers = given->count;
  attribute.integers = given->values;
  return attribute;
}

Value mn_onnx_node(OnnxGraph *graph, Node node) {
  Value result = fresh(graph, node.operation);
  Value indices = node.has_indices ? fresh(graph, "indices") : result;
  char *outputs[] = {node.output ? (char *)node.output : result.text, indices.text};
  MnOnnx__Attribute attributes[COUNT(node.attributes) + 1], *list[COUNT(attributes)];
  MnOnnx__Node message = MN_ONNX__NODE__INIT;
  size_t count = 0;
  for (; count < COUNT(node.attributes) && node.attributes[count].name; count++)
    attributes[count] = integers_of(&node.attributes[count]);
  if (node.real_name) {
    MnOnnx__Attribute *real = &attributes[count++];
    mn_onnx__attribute__init(real);
    real->name = (char *)node.real_name;
    real->kind = ATTRIBUTE_REAL;
    real->has_real = true;
    real->real = node.real;
  }
  for (size_t i = 0; i < count; i++)
    list[i] = &attributes[i];
  while (message.n_inputs < COUNT(node.inputs) && node.inputs[message.n_inputs])
    message.n_inputs++;
  message.inputs = (char **)node.inputs;
  message.n_outputs = node.has_indices ? 2 : 1;
  message.outputs = outputs;
  message.name = result.text;
  message.operation = (char *)node.operation;
  message.n_attributes = count;
  message.attributes = list;
  MnOnnx__Graph part = MN_ONNX__GRAPH__INIT;
  part.node = &message;
  add(graph, &part);
  return result;
}

Value mn_onnx_constant(OnnxGraph *graph, const char *name, OnnxElement element, size_t rank,
                       const size_t *axes, const void *values) {
  Value result = scoped(graph, name);
  int64_t lengths[4];
  size_t size = element == ONNX_BOOL || element == ONNX_INT8     ? 1
                : element == ONNX_FLOAT || element == ONNX_INT32 ? 4
                                                                 : 8;
  for (size_t i = 0; i < rank; i++) {
    lengths[i] = (int64_t)axes[i];
    size *= axes[i];
  }
  MnOnnx__Tensor tensor = MN_ONNX__TENSOR__INIT;
  tensor.n_axes = rank;
  tensor.axes = lengths;
  tensor.element = (int32_t)element;
  tensor.name = result.text;
  tensor.content = (ProtobufCBinaryData){size, (uint8_t *)values};
  MnOnnx__Graph part = MN_ONNX__GRAPH__INIT;
  part.constant = &tensor;
  add(graph, &part);
  return result;
}

Value mn_onnx_scalar(OnnxGraph *graph, float value) {
  char name[40];
  snprintf(name, sizeof name, "number_%zu", graph->serial++);
  return mn_onnx_constant(graph, name, ONNX_FLOAT, 0, NULL, &value);
}

static Value sizes_of(OnnxGraph *graph, size_t count, const int64_t *sizes) {
  char name[32];
  snprintf(name, sizeof name, "shape_%zu", graph->serial++);
  return mn_onnx_constant(graph, name, ONNX_INT64, 1, &count, sizes);
}

Value mn_onnx_sort(OnnxGraph *graph, Value rows, size_t width, size_t run) {
  const int64_t runs[] = {-1, (int64_t)run}, whole[] = {-1, (int64_t)width};
  rows = NODE(graph, "Reshape", rows.text, sizes_of(graph, 2, runs).text);
  Value count = sizes_of(graph, 1, &runs[1]);
  rows = mn_onnx_node(graph, (Node){.operation = "TopK",
                                    .inputs = {rows.text, count.text},
                                    .attributes = {{.name = "largest"}},
                                    .has_indices = true});
  return NODE(graph, "Reshape", rows.text, sizes_of(graph, 2, whole).text);
}

Value mn_onnx_reshape(OnnxGraph *graph, Value rows, Shape from, Shape to) {
  if (!from.height == !to.height)
    return rows;
  if (!to.height)
    return NODE(graph, "Flatten", rows.text);
  const int64_t axes[] = {-1, (int64_t)to.channels, (int64_t)to.height, (int64_t)to.width};
  return NODE(graph, "Reshape", rows.text, sizes_of(graph, COUNT(axes), axes).text);
}

void mn_onnx_port(OnnxGraph *graph, bool input, const char *name, OnnxElement element, Shape row) {
  const size_t lengths[] = {0, row.channels, row.height, row.width};
  MnOnnx__Axis axes[COUNT(lengths)], *list[COUNT(lengths)];
  for (size_t i = 0; i < COUNT(lengths); i++) {
    mn_onnx__axis__init(list[i] = &axes[i]);
    axes[i].has_length = i > 0;
    axes[i].length = (int64_t)lengths[i];
  }
  axes[0].name = "batch";
  MnOnnx__Shape shape = MN_ONNX__SHAPE__INIT;
  shape.n_axes = row.height ? 4 : 2;
  shape.axes = list;
  MnOnnx__TensorType tensor = MN_ONNX__TENSOR_TYPE__INIT;
  tensor.element = (int32_t)element;
  tensor.shape = &shape;
  MnOnnx__Type type = MN_ONNX__TYPE__INIT;
  type.tensor = &tensor;
  MnOnnx__Port port = MN_ONNX__PORT__INIT;
  port.name = (char *)name;
  port.type = &type;
  MnOnnx__Graph part = MN_ONNX__GRAPH__INIT;
  *(input ? &part.input : &part.output) = &port;
  add(graph, &part);
}

typedef struct {
  ProtobufCBuffer buffer;
  minnow_writer *writer;
  Status status;
} ProtobufSink;

static void write_bytes(ProtobufCBuffer *buffer, size_t size, const uint8_t *bytes) {
  ProtobufSink *sink = (ProtobufSink *)buffer;
  if (!sink->status)
    sink->status = minnow_writer_write(sink->writer, bytes, size);
}

static Status write_model(const MnOnnx__Model *model, const char *path) {
  if (mn_onnx__model__get_packed_size(model) > MOST_BYTES)
    return refuse_size();
  ProtobufSink sink = {.buffer.append = write_bytes};
  TRY(minnow_writer_open(path, &sink.writer));
  mn_onnx__model__pack_to_buffer(model, &sink.buffer);
  Status status = sink.status ? sink.status : minnow_writer_commit(sink.writer);
  minnow_writer_free(sink.writer);
  return status;
}

Status mn_onnx_write(OnnxGraph *graph, const char *path, const char *description,
                     const Property *properties, size_t count) {
  MnOnnx__Graph title = MN_ONNX__GRAPH__INIT;
  title.name = PRODUCER;
  add(graph, &title);
  TRY(graph->status);
  MnOnnx__Entry entries[MOST_PROPERTIES], *list[MOST_PROPERTIES];
  MnOnnx__Model model = MN_ONNX__MODEL__INIT;
  for (const Property *property = properties; property < properties + count; property++)
    if (property->text) {
      MnOnnx__Entry *entry = list[model.n_metadata] = &entries[model.n_metadata];
      mn_onnx__entry__init(entry);
      entry->key = (char *)property->key;
      entry->value = property->text;
      model.n_metadata++;
    }
  MnOnnx__OperatorSet operators = MN_ONNX__OPERATOR_SET__INIT;
  operators.version = OPERATOR_SET;
  model.ir_version = IR_VERSION;
  model.producer = PRODUCER;
  model.producer_version = MINNOW_VERSION;
  model.description = (char *)description;
  model.graph = (ProtobufCBinaryData){graph->size, graph->bytes};
  model.operators = &operators;
  model.metadata = list;
  return write_model(&model, path);
}
