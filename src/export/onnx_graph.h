/* An ONNX graph, built a node at a time. After a failure each call does nothing, and writing the
 * graph reports it. */
#ifndef MN_ONNX_GRAPH_H
#define MN_ONNX_GRAPH_H

#include "model/net.h"

/* The name of a tensor in the graph, with room for a scope and the longest name of a parameter. */
typedef struct {
  char text[sizeof(Phrase) + sizeof((Tensor *)0)->name];
} Value;

/* The element types of tensors, under ONNX's numbers. */
typedef enum {
  ONNX_FLOAT = 1,
  ONNX_INT8 = 3,
  ONNX_INT32 = 6,
  ONNX_INT64 = 7,
  ONNX_BOOL = 9,
  ONNX_DOUBLE = 11
} OnnxElement;

/* Start from zeroes, and free its bytes whatever happens. */
typedef struct {
  uint8_t *bytes;
  size_t size, room;
  Status status;
  Phrase scope; /* what the names of new values start with */
  size_t serial;
} OnnxGraph;

/* A list of `count` integers; with a count of 0, the first alone. */
typedef struct {
  const char *name;
  size_t count;
  int64_t values[4];
} Attribute;

typedef struct {
  const char *operation;
  const char *inputs[3];
  Attribute attributes[3];
  const char *real_name; /* of one more attribute, or NULL */
  float real;
  const char *output; /* NULL for a name of its own */
  bool has_indices;   /* as a second output, which nothing reads */
} Node;

Value mn_onnx_node(OnnxGraph *graph, Node node);
#define NODE(graph, operation, ...) mn_onnx_node(graph, (Node){operation, .inputs = {__VA_ARGS__}})

/* Its name is the scope and then `name`. */
Value mn_onnx_constant(OnnxGraph *graph, const char *name, OnnxElement element, size_t rank,
                       const size_t *axes, const void *values);
static inline Value mn_onnx_list(OnnxGraph *graph, const char *name, OnnxElement element,
                                 size_t count, const void *values) {
  return mn_onnx_constant(graph, name, element, 1, &count, values);
}
static inline Value mn_onnx_cast(OnnxGraph *graph, Value value, OnnxElement element) {
  return mn_onnx_node(graph, (Node){"Cast", {value.text}, .attributes = {{"to", 0, {element}}}});
}
Value mn_onnx_scalar(OnnxGraph *graph, float value);
/* Rows of one shape as another of the same size. Adds no node if both are flat, or both images. */
Value mn_onnx_reshape(OnnxGraph *graph, Value rows, Shape from, Shape to);
/* Flat rows of `width`, with each run of neighbouring numbers in rising order. */
Value mn_onnx_sort(OnnxGraph *graph, Value rows, size_t width, size_t run);
/* The graph's input or output: a batch of any number of rows. */
void mn_onnx_port(OnnxGraph *graph, bool input, const char *name, OnnxElement element, Shape row);

enum { MOST_PROPERTIES = 5 };
typedef struct {
  const char *key;
  char *text; /* NULL to leave it out */
} Property;

Status mn_onnx_write(OnnxGraph *graph, const char *path, const char *description,
                     const Property *properties, size_t count);

#endif
