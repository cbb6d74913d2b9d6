/* Finds the nodes, tensors and ports in an ONNX file, and decodes a tensor when it is asked for. */
#include "import/onnx_file.h"

#include "base/reals.h"
#include "model/json.h"

enum { MODEL_VERSION = 1, MODEL_PRODUCER, MODEL_GRAPH = 7, MODEL_OPERATORS, MODEL_METADATA = 14 };
enum { OPERATORS_DOMAIN = 1, OPERATORS_VERSION };
enum { ENTRY_KEY = 1, ENTRY_VALUE };
enum { GRAPH_NODE = 1, GRAPH_INITIALIZER = 5, GRAPH_INPUT = 11, GRAPH_OUTPUT, GRAPH_SPARSE = 15 };
enum { NODE_INPUT = 1, NODE_OUTPUT, NODE_NAME, NODE_OPERATION, NODE_ATTRIBUTE, NODE_DOMAIN = 7 };
enum { ATTRIBUTE_NAME = 1, ATTRIBUTE_REAL, ATTRIBUTE_INTEGER, ATTRIBUTE_STRING, ATTRIBUTE_TENSOR };
enum { ATTRIBUTE_REALS = 7, ATTRIBUTE_INTEGERS, ATTRIBUTE_STRINGS, ATTRIBUTE_KIND = 20 };
enum { DATA_AXES = 1, DATA_ELEMENT, DATA_FLOATS = 4, DATA_INT32S, DATA_STRINGS, DATA_INT64S };
enum { DATA_NAME = 8, DATA_RAW, DATA_DOUBLES, DATA_LOCATION = 14 };
enum { PORT_NAME = 1, PORT_TYPE, TYPE_TENSOR = 1, TYPE_ELEMENT = 1, TYPE_SHAPE };
enum { SHAPE_AXIS = 1, AXIS_LENGTH = 1 };
enum { ELEMENT_FLOAT = 1, ELEMENT_INT64 = 7, ELEMENT_STRING };
enum { OLDEST_OPERATOR_SET = 7 }; /* the first with NumPy's broadcasting */

typedef struct {
  uint64_t field; /* of a tensor's numbers, unless they are raw */
  size_t size;    /* of a raw integer; 0 for a real */
  RealFormat format;
  Wire wire;
  bool is_signed;
} Element;

static const Element elements[] = {
    [ELEMENT_FLOAT] = {DATA_FLOATS, .format = REAL_FLOAT32, .wire = WIRE_FIXED32},
    [2] = {DATA_INT32S, .size = 1},
    [3] = {DATA_INT32S, .size = 1, .is_signed = true},
    [4] = {DATA_INT32S, .size = 2},
    [5] = {DATA_INT32S, .size = 2, .is_signed = true},
    [6] = {DATA_INT32S, .size = 4, .is_signed = true},
    [ELEMENT_INT64] = {DATA_INT64S, .size = 8, .is_signed = true},
    [9] = {DATA_INT32S, .size = 1}, /* bool */
    [10] = {DATA_INT32S, .format = REAL_FLOAT16},
    [11] = {DATA_DOUBLES, .format = REAL_FLOAT64, .wire = WIRE_FIXED64},
    [16] = {DATA_INT32S, .format = REAL_BFLOAT16}};

static const Element *element_of(uint64_t type) {
  return type < COUNT(elements) && elements[type].field ? &elements[type] : NULL;
}

bool mn_onnx_is_real(int64_t element) {
  return element_of((uint64_t)element) && !elements[element].size;
}

static Status find_bytes(Slice message, uint64_t number, Slice *bytes) {
  ProtoField field;
  TRY(mn_proto_find(message, number, &field));
  *bytes = field.bytes;
  return MINNOW_OK;
}

static Status read_list(Arena *arena, Slice message, uint64_t number, size_t limit,
                        const char *what, Slice **list, size_t *count) {
  TRY(mn_proto_list(message, number, NULL, 0, count));
  if (*count > limit)
    return UNSOUND("there are %zu %s; the limit is %zu", *count, what, limit);
  TRY(TAKE(arena, *list, *count));
  return mn_proto_list(message, number, *list, *count, count);
}

/* ---- Tensors ---- */

static double number_of(const Element *element, uint64_t bits) {
  if (!element->size)
    return real_from_bits(element->format, bits);
  const unsigned spare = 64 - 8 * (unsigned)element->size;
  return element->is_signed ? (double)((int64_t)(bits << spare) >> spare) : (double)bits;
}

/* Makes the constant a list of the numbers of a repeated field. */
static Status read_numbers(Arena *arena, Slice message, uint64_t field, const Element *element,
                           Constant *list) {
  size_t count;
  uint64_t *bits;
  TRY(mn_proto_numbers(message, field, element->wire, NULL, 0, &count));
  *list = (Constant){.axes = {1, {count}}, .whole = element->size};
  TRY(TAKE(arena, bits, count));
  TRY(TAKE(arena, list->numbers, count));
  TRY(mn_proto_numbers(message, field, element->wire, bits, count, &count));
  for (size_t i = 0; i < count; i++)
    list->numbers[i] = number_of(element, bits[i]);
  return MINNOW_OK;
}

static Status read_raw(Arena *arena, Slice raw, const Element *element, Constant *list) {
  const size_t size = element->size ? element->size : real_size(element->format);
  *list = (Constant){.axes = {1, {raw.size / size}}, .whole = element->size};
  TRY(TAKE(arena, list->numbers, raw.size / size));
  for (size_t i = 0; i < raw.size / size; i++) {
    uint64_t bits = 0;
    memcpy(&bits, raw.at + i * size, size);
    list->numbers[i] = number_of(element, bits);
  }
  return MINNOW_OK;
}

static Status read_strings(Arena *arena, Slice message, uint64_t field, Constant *list) {
  *list = (Constant){.axes.rank = 1};
  return read_list(arena, message, field, MAX_CLASSES, "strings", &list->strings, list->axes.sizes);
}

static Status read_axes(Slice tensor, Axes *axes) {
  uint64_t sizes[MAX_RANK];
  double count = 1;
  TRY(mn_proto_numbers(tensor, DATA_AXES, WIRE_VARINT, sizes, MAX_RANK, &axes->rank));
  if (axes->rank > MAX_RANK)
    return UNSOUND("it has %zu axes; the limit is %d", axes->rank, MAX_RANK);
  for (size_t axis = 0; axis < axes->rank; axis++)
    count *= fmax((double)(axes->sizes[axis] = sizes[axis]), 1);
  if (count > (double)MAX_PARAMETERS)
    return UNSOUND("its shape claims %.15g numbers; the limit is %zu", count, MAX_PARAMETERS);
  return MINNOW_OK;
}

static Status read_tensor(Arena *arena, Slice tensor, Constant *constant) {
  ProtoField type, raw, location;
  Axes axes;
  TRY(read_axes(tensor, &axes));
  TRY(mn_proto_find(tensor, DATA_ELEMENT, &type));
  TRY(mn_proto_find(tensor, DATA_RAW, &raw));
  TRY(mn_proto_find(tensor, DATA_LOCATION, &location));
  const Element *element = element_of(type.bits);
  if (location.bits)
    return UNSOUND("its numbers are in another file, and minnow follows no path out of this one; "
                   "export with external_data=False, or gather them with "
                   "onnx.save(onnx.load(\"in.onnx\"), \"out.onnx\")");
  if (!element && type.bits != ELEMENT_STRING)
    return UNSOUND("minnow does not read its element type, number %zu", (size_t)type.bits);
  TRY(!element     ? read_strings(arena, tensor, DATA_STRINGS, constant)
      : raw.number ? read_raw(arena, raw.bytes, element, constant)
                   : read_numbers(arena, tensor, element->field, element, constant));
  if (axes_count(&axes) != axes_count(&constant->axes))
    return UNSOUND("its shape claims %zu numbers, but it holds %zu", axes_count(&axes),
                   axes_count(&constant->axes));
  constant->axes = axes;
  return MINNOW_OK;
}

Status mn_onnx_tensor(Arena *arena, Slice tensor, Constant *constant) {
  Slice name;
  TRY(find_bytes(tensor, DATA_NAME, &name));
  Status status = read_tensor(arena, tensor, constant);
  if (status)
    mn_blame(status, "tensor \"%s\"", mn_slice_text(name).text);
  return status;
}

/* The field of each kind of attribute has the kind's number plus 1. A single number that is 0 may
 * be left out. */
Status mn_onnx_attribute(Arena *arena, Slice attribute, Constant *constant) {
  ProtoField kind, value;
  TRY(mn_proto_find(attribute, ATTRIBUTE_KIND, &kind));
  const uint64_t field = kind.bits + 1;
  const Element *element =
      &elements[field == ATTRIBUTE_REAL || field == ATTRIBUTE_REALS ? ELEMENT_FLOAT
                                                                    : ELEMENT_INT64];
  TRY(mn_proto_find(attribute, field, &value));
  switch (field) {
  case ATTRIBUTE_REAL:
  case ATTRIBUTE_INTEGER:
    *constant = (Constant){.whole = element->size};
    TRY(TAKE(arena, constant->numbers, 1));
    *constant->numbers = number_of(element, value.bits);
    return MINNOW_OK;
  case ATTRIBUTE_STRING:
    *constant = (Constant){0};
    TRY(TAKE(arena, constant->strings, 1));
    *constant->strings = value.bytes;
    return MINNOW_OK;
  case ATTRIBUTE_TENSOR:
    return mn_onnx_tensor(arena, value.bytes, constant);
  case ATTRIBUTE_REALS:
  case ATTRIBUTE_INTEGERS:
    return read_numbers(arena, attribute, field, element, constant);
  case ATTRIBUTE_STRINGS:
    return read_strings(arena, attribute, field, constant);
  default:
    return UNSOUND("an attribute holds neither numbers nor strings");
  }
}

Status mn_onnx_port_type(Slice port, Axes *axes, bool *whole) {
  Slice type, shape, list[MAX_RANK];
  ProtoField element, length;
  TRY(find_bytes(port, PORT_TYPE, &type));
  TRY(find_bytes(type, TYPE_TENSOR, &type));
  TRY(mn_proto_find(type, TYPE_ELEMENT, &element));
  TRY(find_bytes(type, TYPE_SHAPE, &shape));
  TRY(mn_proto_list(shape, SHAPE_AXIS, list, MAX_RANK, &axes->rank));
  if (!element_of(element.bits))
    return UNSOUND("the input is not a tensor of numbers");
  if (axes->rank > MAX_RANK)
    return UNSOUND("the input has %zu axes; the limit is %d", axes->rank, MAX_RANK);
  *whole = element_of(element.bits)->size;
  for (size_t axis = 0; axis < axes->rank; axis++) {
    TRY(mn_proto_find(list[axis], AXIS_LENGTH, &length));
    axes->sizes[axis] = (int64_t)length.bits > 0 ? length.bits : 0;
  }
  return MINNOW_OK;
}

/* ---- The graph ---- */

static Status read_named(Arena *arena, Slice message, uint64_t number, uint64_t name, size_t limit,
                         const char *what, Named **named, size_t *count) {
  Slice *list;
  TRY(read_list(arena, message, number, limit, what, &list, count));
  TRY(TAKE(arena, *named, *count));
  for (size_t i = 0; i < *count; i++) {
    (*named)[i].message = list[i];
    TRY(find_bytes(list[i], name, &(*named)[i].name));
  }
  return MINNOW_OK;
}

/* The limits on operands and attributes come later, so that an unknown operator is named first. */
static Status read_node(Arena *arena, Slice message, OnnxNode *node) {
  TRY(find_bytes(message, NODE_OPERATION, &node->operation));
  TRY(find_bytes(message, NODE_DOMAIN, &node->domain));
  TRY(find_bytes(message, NODE_NAME, &node->name));
  TRY(read_list(arena, message, NODE_INPUT, MAX_ONNX_PARTS, "inputs of a node", &node->inputs,
                &node->input_count));
  TRY(read_list(arena, message, NODE_OUTPUT, MAX_ONNX_PARTS, "outputs of a node", &node->outputs,
                &node->output_count));
  return read_named(arena, message, NODE_ATTRIBUTE, ATTRIBUTE_NAME, MAX_ONNX_PARTS,
                    "attributes of a node", &node->attributes, &node->attribute_count);
}

static Status read_graph(Arena *arena, Slice graph, OnnxFile *file) {
  Slice *nodes;
  size_t sparse;
  TRY(mn_proto_list(graph, GRAPH_SPARSE, NULL, 0, &sparse));
  if (sparse)
    return UNSOUND("the graph has sparse tensors, and minnow reads only dense ones");
  TRY(read_list(arena, graph, GRAPH_NODE, MAX_ONNX_PARTS, "nodes", &nodes, &file->node_count));
  TRY(TAKE(arena, file->nodes, file->node_count));
  for (size_t i = 0; i < file->node_count; i++)
    TRY(read_node(arena, nodes[i], &file->nodes[i]));
  TRY(read_named(arena, graph, GRAPH_INITIALIZER, DATA_NAME, MAX_ONNX_PARTS, "tensors",
                 &file->initializers, &file->initializer_count));
  TRY(read_named(arena, graph, GRAPH_INPUT, PORT_NAME, MAX_ONNX_PARTS, "inputs", &file->inputs,
                 &file->input_count));
  return read_named(arena, graph, GRAPH_OUTPUT, PORT_NAME, MAX_OPERANDS, "outputs", &file->outputs,
                    &file->output_count);
}

static Status read_operator_set(OnnxFile *file) {
  ProtoField field, version;
  for (Slice rest = file->bytes, domain; rest.size;) {
    TRY(mn_proto_next(&rest, &field));
    if (field.number != MODEL_OPERATORS)
      continue;
    TRY(find_bytes(field.bytes, OPERATORS_DOMAIN, &domain));
    TRY(mn_proto_find(field.bytes, OPERATORS_VERSION, &version));
    if (!domain.size || slice_is(domain, "ai.onnx"))
      file->operator_set = (int64_t)version.bits;
  }
  if (!file->operator_set)
    return UNSOUND("the file is cut off or damaged: it names no operator set; " AGAIN);
  if (file->operator_set < OLDEST_OPERATOR_SET)
    return UNSOUND("its operator set is %lld, and minnow reads those from %d on; export it again",
                   (long long)file->operator_set, OLDEST_OPERATOR_SET);
  return MINNOW_OK;
}

/* Every writer starts with the version, where safetensors has a length and then a brace. */
bool mn_looks_like_onnx(Slice bytes) {
  return bytes.size && *bytes.at == MODEL_VERSION << 3 &&
         (bytes.size < 9 || memcmp(bytes.at + 4, "\0\0\0\0{", 5) != 0);
}

Status mn_onnx_parse(Arena *arena, Slice bytes, OnnxFile *file) {
  Slice graph;
  size_t graphs;
  *file = (OnnxFile){.bytes = bytes};
  TRY(mn_proto_list(bytes, MODEL_GRAPH, &graph, 1, &graphs));
  if (graphs != 1)
    return UNSOUND("the file is cut off or damaged: it has %zu graphs; " AGAIN, graphs);
  TRY(find_bytes(bytes, MODEL_PRODUCER, &file->producer));
  TRY(read_operator_set(file));
  return read_graph(arena, graph, file);
}

Status mn_onnx_property(const OnnxFile *file, const char *key, Slice *value) {
  ProtoField field;
  *value = (Slice){0};
  for (Slice rest = file->bytes, found; rest.size;) {
    TRY(mn_proto_next(&rest, &field));
    if (field.number != MODEL_METADATA)
      continue;
    TRY(find_bytes(field.bytes, ENTRY_KEY, &found));
    if (slice_is(found, key))
      return find_bytes(field.bytes, ENTRY_VALUE, value);
  }
  return MINNOW_OK;
}
