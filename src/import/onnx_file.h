/* The parts of an ONNX file that an import needs, as slices of its bytes. The field numbers are
 * those of the specification (https://onnx.ai/onnx/repo-docs/IR.html). Messages leave it to the
 * caller to name the file. */
#ifndef MN_IMPORT_ONNX_FILE_H
#define MN_IMPORT_ONNX_FILE_H

#include "import/arena.h"
#include "import/protobuf.h"

#define MAX_ONNX_BYTES ((size_t)INT32_MAX) /* as in any protocol buffer */
enum { MAX_ONNX_PARTS = 65536, MAX_RANK = 8, MAX_OPERANDS = 16 };

typedef struct {
  size_t rank, sizes[MAX_RANK];
} Axes;

/* The product of the sizes from axis `first` up to, but without, axis `end`. */
static inline size_t axes_span(const Axes *axes, size_t first, size_t end) {
  size_t product = 1;
  for (size_t axis = first; axis < end; axis++)
    product *= axes->sizes[axis];
  return product;
}
static inline size_t axes_count(const Axes *axes) {
  return axes_span(axes, 0, axes->rank);
}

/* A tensor of any element type. It has at most MAX_PARAMETERS elements. */
typedef struct {
  Axes axes;
  double *numbers; /* NULL for strings */
  Slice *strings;
  bool whole; /* its type is one of integers */
} Constant;

typedef struct {
  Slice name, message;
} Named;

typedef struct {
  Slice operation, domain, name;
  Slice *inputs, *outputs; /* an empty name stands for an operand that is left out */
  Named *attributes;
  size_t input_count, output_count, attribute_count;
} OnnxNode;

typedef struct {
  Slice bytes, producer;
  int64_t operator_set;
  OnnxNode *nodes; /* in an order in which they can run */
  Named *initializers, *inputs, *outputs;
  size_t node_count, initializer_count, input_count, output_count;
} OnnxFile;

/* Whether the bytes start as an ONNX file's do. */
bool mn_looks_like_onnx(Slice bytes);
Status mn_onnx_parse(Arena *arena, Slice bytes, OnnxFile *file);
/* The value of a key of the file's metadata, or an empty slice. */
Status mn_onnx_property(const OnnxFile *file, const char *key, Slice *value);
/* A graph's input. A size that the file leaves open is 0. */
Status mn_onnx_port_type(Slice port, Axes *axes, bool *whole);
Status mn_onnx_tensor(Arena *arena, Slice tensor, Constant *constant);
/* An attribute of any kind that holds numbers or strings; a single one has rank 0. */
Status mn_onnx_attribute(Arena *arena, Slice attribute, Constant *constant);
/* Whether an element type, as Cast takes it, is a floating-point one. */
bool mn_onnx_is_real(int64_t element);

#endif
