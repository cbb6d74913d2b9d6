/* What the host and the GPU kernels both know. All of a population's buffers lie in one block of
 * device memory and a dataset in another, so kernels take two pointers and some offsets. */
#ifndef MN_LAUNCH_H
#define MN_LAUNCH_H

#include "math/augment.h"
#include "math/step.h"

#ifdef __OPENCL_C_VERSION__ /* Not every device has doubles, and the walk only passes it by. */
typedef struct {
  long unread[4];
} EarlyStopping;
#else
#include "math/early_stopping.h"
#endif

typedef unsigned long Offset; /* in bytes */

enum { LINE_BYTES = 128 };            /* of a card's caches and shared memory */
enum { USUAL_MULTIPROCESSORS = 132 }; /* of the large card that grids are balanced for */

enum {
  /* All groups of the walk have GROUP_SIZE threads: the largest power of two from the first of
   * these to the second that the device has the threads and the local memory for. */
  SMALLEST_GROUP = 64,
  LARGEST_GROUP = 256,
  GATHER_SPAN = 256,   /* inputs of a row that are gathered together, */
  GATHER_LANES = 64,   /* and the threads that do it */
  LOSS_LANES = 16,     /* threads that share a row of the last value */
  NARROW_OUTPUTS = 16, /* the most of a last layer that is one kernel with its loss */
  LOADS = 8,           /* numbers of one operand of a matmul that a thread loads at a time */
  SPLITS_EACH = 8,     /* split-K partial sums that a thread adds, given enough threads */
};

/* How many threads share the split-K partial sums of one result. */
FORMULA int split_lanes(int splits) {
  int lanes = 1;
  while (lanes < 32 && lanes * SPLITS_EACH < splits)
    lanes *= 2;
  return lanes;
}

/* The kernels of kernels.cl, in the order that the host numbers them. The matmuls come first, with
 * a kernel for each size of square tile; a tile of 64 needs the largest group. */
enum { MATMUL_TILES = 3 };
#define MATMUL_KERNELS(X, name) X(name##_16) X(name##_32) X(name##_64)
/* clang-format off */
#define GRAPH_KERNELS(X)                                                                           \
  MATMUL_KERNELS(X, dense) MATMUL_KERNELS(X, dense_backward) MATMUL_KERNELS(X, dense_update)       \
  X(gather) X(embed) X(clear_gradient) X(embedding_gradient)                                       \
  X(batchnorm_moments) X(batchnorm_merge) X(batchnorm)                                             \
  X(batchnorm_gradient) X(batchnorm_means) X(batchnorm_backward)                                   \
  X(average) X(weigh) X(transpose) X(transpose_backward) X(augment) X(pool) X(pool_backward)       \
  X(rowwise) X(rowwise_input_gradient) X(affine_gradient) X(dense_reduce_splits)                   \
  X(apply_gradient) X(loss_backward) X(last_layer) X(score) X(output) X(keep)                      \
  X(muon_gram) X(muon_reduce) X(muon_polynomial) X(muon_product)
/* clang-format on */

/* A layer's three matmuls. */
enum { FORWARD, BACKWARD, UPDATE, MATMULS };

/* For cuda/tensor_matmul.cuh. */
enum {
  SMALLEST_TENSOR_TILE = 32,
  TENSOR_CHUNK = 4096,                         /* of one operand, loaded at a time, */
  TENSOR_CHUNK_ROOM = TENSOR_CHUNK / 4 * 5,    /* and with their padding */
  TENSOR_BYTES = 2 * 2 * TENSOR_CHUNK_ROOM * 4 /* for two chunks of both operands */
};

/* A convolution's kernels are compiled for its shape. */
enum { NOT_POOLED, MAX_POOLED, MEAN_POOLED };
enum { IM2COL, FROM_ARGMAX, FROM_HALO }; /* by conv.cl, argmax.cl and cuda/halo.cuh */
typedef struct {
  Window window;
  int pooling; /* of the fused pool */
  Window pool; /* with no pooling, 1 by 1 */
  int activation, pool_activation;
  int matmul, method;
  int tall, wide; /* a group's tile of sums */
  int slices;     /* of its threads, which share out the terms */
  int pitch;      /* floats from line to line of the finished sums */
  int deep;       /* IM2COL: how many terms it loads at a time */
} Conv;

/* How a kernel that works FROM_HALO lays out its halo tile, which holds a part of an image. */
enum { HALO_THREADS = 512 }; /* in all of the blocks that share a multiprocessor */
typedef struct {
  int down, across;           /* the places that the window takes in all of the image, */
  int band;                   /* and the rows of those in a part */
  int step_y, step_x;         /* of the window over the halo tile */
  int height, width;          /* of the halo tile */
  int deep;                   /* numbers at each of its places */
  int folded;                 /* each place has all that a row of the window reads */
  int patch_tall, patch_wide; /* a warp's tiles of 16 by 8 sums */
  int threads;                /* in a block */
} Halo;

/* The sums that a thread of conv.cl has. Where the group's cover the tile several times, its
 * threads form slices. They all end in local memory, and no kernel needs more of that. */
enum { CONV_SUMS_EACH = 8 * 4 };

/* For argmax.cl. */
enum {
  TEAM_LANES = 32,    /* threads that never diverge; it is fastest if they are a warp */
  MOST_PATCH = 64,    /* places that a pool's window reaches through the convolution */
  MOST_POOL_TAPS = 9, /* taps of a pool's window */
};

/* A buffer of which each member has its own. */
typedef struct {
  Offset start, stride;
} Buffer;

/* A Member of backend.h. An offset of 0 stands for its NULL. */
typedef struct {
  unsigned long seed;
  Hyperparameters hyperparameters;
  EarlyStopping stopping;
  Offset rows, shifts, scales; /* the last two are padded with zeros to a multiple of 4 */
  Offset rules, target_shifts, target_scales, loss_arguments;
  float scale, middle, error_scale, label_smoothing;
  unsigned training, held_out;
} GpuMember;

/* A Dataset: its rows from offset 0, each padded with zeros to a multiple of 16 bytes. */
typedef struct {
  Offset pitch;
  Offset labels, targets, weights; /* 0 for none */
  unsigned rows;
  int bytes; /* the elements are 8-bit */
} GpuRows;

/* Where training is. It is kept on the device so that one recorded step can be any step. */
typedef struct {
  unsigned long epoch, step;
} Cursor;

enum { TAKE_ALL, TAKE_TRAINING, TAKE_HELD_OUT, TAKE_STEP, TAKE_SHUFFLED_STEP };

/* A member's batch in the pass at hand. */
typedef struct {
  int rows;
  float weight; /* of them all */
  StepParams params;
} BatchInfo;

/* The arguments of one operation's launch. A convolution with a fused pool makes the pool's
 * value. */
typedef struct {
  Buffer in, in_deltas, out, out_deltas;
  Buffer other;   /* a row-wise operation's second operand: its value, or backward its delta */
  Buffer choices; /* a max-pool's argmax taps; under a fused mean, activation derivatives; a
                     batchnorm's statistics */
  Buffer state, members, batch_info;
  Buffer active;   /* flags of the members that take part; all do if its stride is 0 */
  Buffer sources;  /* the batch's row numbers */
  Buffer partials; /* split-K: [splits][most][outputs], or gradients [splits][fan_in + 1][units] */
  Offset cursor;
  GpuRows data;
  long weights, bias; /* among the parameters; -1 for none */
  long parameter_count;
  int inputs, outputs, units, fan_in, transposed, splits;
  Epilogue epilogue, pool_epilogue;
  Window window;
  Augment augment;
  float momentum; /* of a batchnorm */
  int optimizer;  /* of the layer's weights: see optimizer_for */
  int keeps_derivatives, by_batch, average, loss, log_targets, formula, segment;
  int by_unit; /* a gradient's partials are [splits][units][fan_in], each with the biases after */
  int on_side_stream; /* nothing later in the step needs it, so it may overlap what follows */
  int joins_streams;  /* it waits for what is on the side stream too */
  unsigned first_member;
  unsigned groups;      /* for each member */
  int take;             /* a TAKE_ value */
  unsigned first, most; /* the rows to take; in a step the cursor stands in for `first` */
} Launch;

#endif
