/* Traces an ONNX graph: runs its nodes in order on symbolic values. What does not depend on the
 * input is worked out (constants.c). The rest is a view of some step's result, so transposes and
 * reshapes cost no layer, and each other node adds a step or completes a pattern of several. */
#ifndef MN_IMPORT_TRACE_H
#define MN_IMPORT_TRACE_H

#include "import/onnx_file.h"
#include "import/steps.h"
#include "model/producer.h"

#include <math.h>

/* How the input's numbers lie, in minnow's terms. */
typedef struct {
  Shape shape;
  bool channels_last;
} InputLayout;

/* A step's result as the graph sees it. */
typedef struct {
  const Step *step;
  Axes axes;                /* of a row, so without the batch */
  size_t interleaved;       /* 0, or the number of channels, which then vary fastest */
  size_t pads[2][MAX_RANK]; /* zeros before and after each axis, which a convolution is to take */
  bool split;               /* each row has become several, or the batch has lost its axis */
  bool whole;               /* it is an input of integers that has not been cast */
} View;

typedef enum { VALUE_UNREAD, VALUE_CONSTANT, VALUE_VIEW, VALUE_LABEL } ValueKind;

/* In a constant, NaN is the size of a free batch, and infinity a size worked out from that. */
typedef struct {
  ValueKind kind;
  Slice tensor; /* of an initializer that is yet to be decoded */
  Constant constant;
  View view; /* of a label: the outputs that decide it */
} Value;

/* The constants of the nodes by which minnow's exports encode an array's row. */
typedef struct {
  const double *origins; /* [features], or NULL */
  const double *columns, *matches, *shifts, *factors, *lows, *highs, *softness; /* [count] */
  size_t count;                                                                 /* 0 for none */
} RowEncoding;

typedef struct {
  Arena *arena;
  const OnnxFile *file;
  NameSet names;
  Value *values; /* by the index of the name */
  size_t batch;  /* 0 if it is free */
  Axes row;      /* of the input, as it is declared */
  InputLayout input;
  bool restart; /* a node has corrected `input` */

  RowEncoding encoding;
  View output;
  bool labelled;    /* the graph gives a class too */
  Constant classes; /* their names, if it has any */
  bool widened;     /* a convolution has gained zero weights, to stand for uneven padding */
} Trace;

/* One node, with its operands. */
typedef struct {
  Trace *trace;
  const OnnxNode *node;
  Phrase origin;
  const Value *in[MAX_OPERANDS]; /* NULL for one that is left out */
  Constant *attributes;
  Value *out;
} Call;

typedef Status Operation(Call *call);

/* ---- trace.c ---- */

/* Fills `trace`, all of which lies in the arena. */
Status mn_trace(Arena *arena, const OnnxFile *file, Trace *trace);
Status mn_value_define(Trace *trace, Slice name, Value **value);
Status mn_value_find(Trace *trace, Slice name, const Value **value);
/* Each is NULL, or gives `otherwise`, if the node has no such attribute of that kind. */
const Constant *mn_attribute(const Call *call, const char *name);
double mn_number(const Call *call, const char *name, double otherwise);
Slice mn_word(const Call *call, const char *name, const char *otherwise);
/* Numbers that older operator sets have as an attribute, and newer ones as operand `index`. */
const Constant *mn_numbers(const Call *call, const char *name, size_t index);
/* Makes the result a copy of `view` that shows a new step after `before`. */
Status mn_add_step(Call *call, const View *view, const Step *before, Step step);

static inline bool is_minnows(const OnnxFile *file) {
  return slice_is(file->producer, PRODUCER);
}
static inline bool is_operation(const Call *call, const char *name) {
  return slice_is(call->node->operation, name);
}
static inline const Constant *constant_of(const Value *value) {
  return value && value->kind == VALUE_CONSTANT && value->constant.numbers ? &value->constant
                                                                           : NULL;
}
static inline const View *view_of(const Value *value) {
  return value && value->kind == VALUE_VIEW ? &value->view : NULL;
}
static inline size_t count_of(const Constant *constant) {
  return constant ? axes_count(&constant->axes) : 0;
}
/* NaN unless it is one number. */
static inline double scalar_of(const Value *value) {
  return count_of(constant_of(value)) == 1 ? *value->constant.numbers : NAN;
}
/* Held within 2^40 of 0, which is past any size. */
static inline int64_t integer_of(double number) {
  return (int64_t)fmax(fmin(number, 0x1p40), -0x1p40);
}
/* Equal but for float32's rounding. */
static inline bool is_about(double number, double wanted) {
  return fabs(number - wanted) <= 2e-7 * fabs(wanted);
}

/* ---- constants.c ---- */

Operation mn_fold_constant, mn_fold_cast, mn_fold_arithmetic, mn_fold_reshape, mn_fold_transpose,
    mn_fold_gather, mn_fold_slice, mn_fold_concat, mn_fold_fill, mn_fold_expand, mn_fold_shape;
/* Makes the result zeroed numbers. */
Status mn_new_constant(Call *call, Axes axes, bool whole);
/* Fills numbers[the count of `axes`] from a constant that broadcasts to them. */
Status mn_broadcast(const Constant *from, const Axes *axes, double *numbers);
/* Checks an axis, which counts from the end if it is negative. */
Status mn_axis(double number, size_t rank, size_t *axis);
/* What Squeeze, Unsqueeze and Flatten make of `axes`. */
Status mn_regroup(const Call *call, Axes *axes);
/* Fills order[rank] with the axis that each one of a Transpose's result comes from. */
Status mn_permutation(const Call *call, size_t rank, size_t *order);

/* ---- views.c ---- */

Operation mn_trace_same, mn_trace_cast, mn_trace_reshape, mn_trace_gather, mn_trace_transpose,
    mn_trace_pad;
/* Where number `index` of a row of the view lies in its step's result. */
size_t mn_place_of(const View *view, size_t index);
bool mn_is_padded(const View *view);
bool mn_same_layout(const View *one, const View *other);
/* Whether the axes in the bit set `mask` are just the channels of an image, or just its places. */
bool mn_spans_channels(const View *view, unsigned mask);
bool mn_spans_places(const View *view, unsigned mask);
/* Fails unless the first operand is channels and then one or two axes of places. *transposed says
 * that it shows a sequence as a column. */
Status mn_need_image(Call *call, bool *transposed);
/* The numbers of a constant that broadcasts over the view, by the groups of an Affine. */
Status mn_by_group(Call *call, const View *view, const Constant *constant, size_t *groups,
                   double **numbers);

/* ---- linear.c, elementwise.c, norms.c, outputs.c ---- */

Operation mn_trace_matmul, mn_trace_conv, mn_trace_pool, mn_trace_global_pool, mn_trace_reduce;

Operation mn_trace_arithmetic, mn_trace_activation, mn_trace_clip, mn_trace_dropout,
    mn_trace_scaler, mn_trace_part, mn_trace_is_nan, mn_trace_where;
/* Makes the result `view`, times `scales` and plus `shifts`. Either may be NULL. */
Status mn_add_affine(Call *call, View view, const Constant *scales, const Constant *shifts);
/* Makes the result that many times itself. */
Status mn_scale_result(Call *call, double factor);

Operation mn_trace_batchnorm, mn_trace_layernorm;
/* The mean over the axes of `mask`, as a part of a layernorm. */
Status mn_trace_mean(Call *call, unsigned mask);
/* Sets *found if `one` and `other`, under the node's arithmetic, are a part of a layernorm. */
Status mn_match_layernorm(Call *call, const View *one, const View *other, bool *found);

Operation mn_trace_softmax, mn_trace_label, mn_trace_class_names, mn_trace_both, mn_trace_sort;

/* ---- encoding.c ---- */

/* How many of the graph's first nodes are an encoding of minnow's; 0 if it has none. */
size_t mn_encoding_nodes(const OnnxFile *file);
/* Reads those `count` nodes, and makes their result the first step. */
Status mn_trace_encoding(Trace *trace, Slice input, size_t count);
/* Whether it has the wider clip that only an autoencoder gets. */
bool mn_encoding_is_autoencoders(const RowEncoding *encoding);
/* The model's scaling, and the "encoding" of its metadata, for that many features. */
Status mn_encoding_describe(Arena *arena, const RowEncoding *encoding, size_t features,
                            Affine *scaling, json_t **json);
/* Fails unless the model's rules are those of the graph. */
Status mn_encoding_verify(const RowEncoding *encoding, const minnow_model *model);

#endif
