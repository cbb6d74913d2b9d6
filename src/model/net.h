/* A net's layers, their shapes, and where each tensor lies in the flat array of parameters. */
#ifndef MN_NET_H
#define MN_NET_H

#include "base/base.h"
#include "math/tables.h"

typedef enum {
  LAYER_DENSE,
  LAYER_CONV,
  LAYER_MAXPOOL,
  LAYER_AVGPOOL,
  LAYER_ACTIVATION,
  LAYER_DROPOUT,
  LAYER_FLATTEN,
  LAYER_SOFTMAX, /* only last */
  LAYER_NORM,    /* a row-wise formula over each place's channels, then a scale and a shift */
  LAYER_BATCHNORM,
  LAYER_FORK,     /* opens a residual block, whose body's layers follow it */
  LAYER_RESIDUAL, /* closes the block, and describes all of it */
} LayerKind;

/* What a window slides over. A sequence is an image of one row, and a global pool's window is all
 * of its image. */
typedef enum { EXTENT_IMAGE, EXTENT_SEQUENCE, EXTENT_GLOBAL } Extent;

#define NO_TENSOR SIZE_MAX
enum { MAX_NESTING = 8, NUMBER_SIZE = sizeof "1023.body." * (MAX_NESTING + 1) };

/* Of one row: an image, or with a height and width of 0, `channels` plain numbers. */
typedef struct {
  size_t channels, height, width;
} Shape;

static inline size_t shape_places(Shape shape) {
  return max_size(shape.height * shape.width, 1);
}
static inline size_t shape_size(Shape shape) {
  return shape.channels * shape_places(shape);
}

typedef struct {
  minnow_layer about;
  LayerKind kind;
  Shape in, out;
  Epilogue epilogue; /* of an activation or a dropout; else all zero */
  Window window;     /* of a convolution or a pool */
  bool same;         /* its padding keeps the image's size */
  bool frozen;       /* it is the convolution `whiten`, which is fitted and never trained */
  float momentum;    /* of a batchnorm's running statistics */
  Extent extent;
  size_t weights, bias; /* offsets among the parameters, or NO_TENSOR */
  int formula;          /* of a norm: a ROWWISE_ value */
  size_t depth;   /* how many residual blocks are round it; a block's own two ends are outside it */
  size_t partner; /* of a fork or a residual: the index of the block's other end */
  char number[NUMBER_SIZE]; /* as PyTorch names it: "3", or "3.body.0" within a block */
  char text[112];           /* a block's ends are "residual(" and ")" */
} Layer;

/* What a tensor is for, which decides its name and its starting values. A batchnorm has a scale, a
 * bias, a running mean and a running variance, in that order; no gradient moves the last two. */
typedef enum {
  TENSOR_WEIGHTS,
  TENSOR_BIAS,
  TENSOR_SCALE,
  TENSOR_EMBEDDING,
  TENSOR_MEAN,
  TENSOR_VARIANCE
} TensorRole;

typedef struct {
  minnow_tensor shape;
  size_t offset; /* among the parameters; tensors follow each other with no gaps */
  char name[NUMBER_SIZE + 32];
  TensorRole role;
  size_t layer; /* its index; 0 for the embedding, which comes before the layers */
} Tensor;

/* A row that has been encoded (encoding.h); all zero where the layers take the features themselves.
 * The tensor "embedding.weight", [EMBEDDING_UNITS][categories], is the net's first if there is one.
 */
typedef struct {
  size_t numbers;    /* that go to the first layer as they are */
  size_t embedded;   /* and after them, categories that each stand for a column of the embedding */
  size_t categories; /* of all embedded columns together */
} Encoded;
enum { EMBEDDING_UNITS = 8 };

/* All that decides a net, beside the text of its layers. */
typedef struct {
  Shape input;
  size_t outputs; /* for a last dense that has no number; 0 if there is nothing to size it by */
  int loss;       /* a LOSS_ value; LOSS_MSE becomes LOSS_MSE_OF_SOFTMAX by itself */
  bool bias;
  Encoded encoded;
} NetSpec;

typedef struct {
  Shape input; /* of a row of features */
  Encoded encoded;
  size_t features, outputs, parameter_count;
  int loss;
  bool bias;
  Layer *layers; /* in the order that they run, with those inside residual blocks */
  size_t layer_count;
  size_t body_count; /* the layers before a last softmax or sigmoid that the loss includes */
  Tensor *tensors;
  size_t tensor_count;
  char *text; /* the layers in their standard spelling, with every size filled in */
} Net;

static inline NetSpec spec_of(const Net *net) {
  return (NetSpec){.input = net->input,
                   .outputs = net->outputs,
                   .loss = net->loss,
                   .bias = net->bias,
                   .encoded = net->encoded};
}
/* The numbers in a row once it is scaled and encoded. */
static inline size_t gathered_width(const Net *net) {
  size_t width = net->encoded.numbers + net->encoded.embedded;
  return width ? width : net->features;
}
/* What the first layer takes. */
static inline Shape first_shape(const Net *net) {
  size_t width = net->encoded.numbers + net->encoded.embedded * EMBEDDING_UNITS;
  return width ? (Shape){.channels = width} : net->input;
}

/* Fills a zeroed net. Release it even after a failure, which is MINNOW_BAD_USAGE for bad text. */
Status mn_net_parse(Net *net, const char *text, NetSpec spec);
void mn_net_release(Net *net);
/* The layer that users know by that number, as a residual block takes just one; or NULL. */
const Layer *mn_net_numbered(const Net *net, size_t number);
/* NULL if there is none of that name. */
const Tensor *mn_net_tensor(const Net *net, const char *name);
/* The last activation or softmax that nothing linear follows, or NULL if the net ends linear. */
const Layer *mn_net_last_activation(const Net *net);
/* Starting values that suit each layer's fan-in and activation. */
void mn_net_randomize(const Net *net, uint64_t seed, float *parameters);
/* Makes the weights the identity in each layer for which mn_starts_as_identity holds. */
void mn_net_pass_through(const Net *net, float *parameters);
/* Whether a layer is a convolution or a square hidden dense layer, outside any residual block. */
bool mn_starts_as_identity(const Net *net, size_t index);

/* How many of the first parameters are frozen. */
static inline size_t frozen_count(const Net *net) {
  return net->layers->frozen ? net->layers->about.parameters : 0;
}

static inline bool is_matmul(const Layer *layer) {
  return layer->kind == LAYER_DENSE || layer->kind == LAYER_CONV;
}

/* Whether more than one dense layer or convolution trains. */
static inline bool has_hidden_layer(const Net *net) {
  size_t trained = 0;
  for (size_t i = 0; i < net->layer_count; i++)
    trained += is_matmul(&net->layers[i]) && !net->layers[i].frozen;
  return trained > 1;
}

static inline bool is_running_statistic(const Tensor *tensor) {
  return tensor->role == TENSOR_MEAN || tensor->role == TENSOR_VARIANCE;
}

/* Whether a batchnorm takes away whatever that layer's bias adds. */
bool mn_bias_is_cancelled(const Net *net, const Layer *layer);
/* How many weights each unit of a dense layer, or each filter of a convolution, has. */
size_t mn_layer_fan_in(const Layer *layer);
/* "784", "32x26x26" */
Phrase mn_shape_text(Shape shape);

#endif
