/* What the host and the GPU kernels both know. All of a population's buffers lie in one block of
 * device memory and a dataset in another, so kernels take two pointers and some offsets. */
#ifndef MN_LAUNCH_H
#define MN_LAUNCH_H

#include "formulas/pace.h"

#ifdef __OPENCL_C_VERSION__ /* Not every device has doubles, and the walk only passes it by. */
typedef struct {
  long unread[4];
} Stopping;
#else
#include "formulas/stopping.h"
#endif

typedef unsigned long Offset; /* in bytes */

enum {
  /* All groups of the walk have GROUP_SIZE threads: the largest power of two from the first of
   * these to the second that the device has the threads and the local memory for. */
  SMALLEST_GROUP = 64,
  LARGEST_GROUP = 256,
  GATHER_SPAN = 256,   /* inputs of a row that are gathered together, */
  GATHER_LANES = 64,   /* and the threads that do it */
  ENDING_LANES = 16,   /* threads that share a row of the last value */
  NARROW_OUTPUTS = 16, /* the most of a last layer that is one kernel with its loss */
  LOADS = 8,           /* numbers of one side of a dense product that a thread loads at a time */
  PIECES_EACH = 8,     /* of a sum, that a thread adds where there are threads enough */
};

/* How many threads share the pieces of one sum. */
FORMULA int piece_lanes(int pieces) {
  int lanes = 1;
  while (lanes < 32 && lanes * PIECES_EACH < pieces)
    lanes *= 2;
  return lanes;
}

/* The kernels of walk.cl, in the order that the host numbers them. The products come first, with
 * one for each side of its square tile; a tile of 64 needs the largest group, and one of 128 tensor
 * cores. */
enum { PRODUCT_TILES = 4 };
#define PRODUCT_KERNELS(X, name) X(name##_16) X(name##_32) X(name##_64) X(name##_128)
#define WALK_KERNELS(X)                                                                            \
  PRODUCT_KERNELS(X, dense)                                                                        \
  PRODUCT_KERNELS(X, dense_back)                                                                   \
  PRODUCT_KERNELS(X, dense_update)                                                                 \
  X(gather)                                                                                        \
  X(weigh)                                                                                         \
  X(turn)                                                                                          \
  X(turn_back)                                                                                     \
  X(pool)                                                                                          \
  X(pool_back) X(dense_finish) X(conv_learn) X(loss_back) X(last_layer) X(score) X(output) X(keep)

/* A layer's three products. */
enum { FORWARD, BACK, UPDATE, PRODUCTS };

/* For cuda/tensor_product.cuh. */
enum {
  SMALLEST_TENSOR_TILE = 32,
  TENSOR_CHUNK = 4096,                         /* numbers of one side that are loaded at a time, */
  TENSOR_CHUNK_ROOM = TENSOR_CHUNK / 4 * 5,    /* and with their padding */
  TENSOR_BYTES = 2 * 2 * TENSOR_CHUNK_ROOM * 4 /* for both sides of two chunks */
};

/* A convolution's kernels are compiled for its shape. */
enum { NOT_POOLED, MAX_POOLED, MEAN_POOLED };
enum { IN_CHUNKS, FROM_WINNERS, FROM_FRAME }; /* by conv.cl, winners.cl and cuda/frames.cuh */
typedef struct {
  Window window;
  int pooling; /* how the pool that is joined to it works */
  Window pool; /* with no pooling, 1 by 1 */
  int activation, pool_activation;
  int product, method;
  int tall, wide; /* a group's tile of sums */
  int slices;     /* of its threads, which share out the terms */
  int pitch;      /* floats from line to line of the finished sums */
  int deep;       /* IN_CHUNKS: how many terms it loads at a time */
} Conv;

/* How a kernel that works FROM_FRAME lays out its part of an image. */
enum { FRAME_THREADS = 512 };
typedef struct {
  int down, across;           /* the places that the window takes in all of the image, */
  int band;                   /* and the rows of those in a part */
  int step_y, step_x;         /* of the window over the frame */
  int height, width;          /* of the frame */
  int deep;                   /* numbers at each of its places */
  int folded;                 /* each place has all that a row of the window reads */
  int patch_tall, patch_wide; /* a warp's tiles of 16 by 8 sums */
} Frame;

/* The sums that a thread of conv.cl has. Where the group's cover the tile several times, its
 * threads form slices. They all end in local memory, and no kernel needs more of that. */
enum { CONV_SUMS_EACH = 8 * 4 };

/* For winners.cl. */
enum {
  TEAM_LANES = 32,  /* threads that go the same way; it is fastest if they are a warp */
  MOST_PATCH = 64,  /* places that a pool's window reaches through the convolution */
  MOST_WINNERS = 9, /* taps of a pool's window */
};

/* A buffer of which each member has its own. */
typedef struct {
  Offset start, stride;
} Buffer;

/* A Member of backend.h. An offset of 0 stands for its NULL. */
typedef struct {
  unsigned long seed;
  Optimizer optimizer;
  Stopping stopping;
  Offset rows, shifts, gains; /* the last two are padded with zeros to a multiple of 4 */
  Offset target_shifts, target_gains;
  float gain, middle, miss_gain;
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
  Pace pace;
} Taken;

/* One operation of the walk. A convolution with a joined pool makes the pool's value. */
typedef struct {
  Buffer in, in_deltas, out, out_deltas;
  Buffer choices; /* a max-pool's winning taps; for a joined mean, the convolution's gates */
  Buffer state, members, taken;
  Buffer active;   /* flags of the members that take part; all do if its stride is 0 */
  Buffer sources;  /* the batch's row numbers */
  Buffer partials; /* [pieces][most][outputs] of a dense layer, or [pieces][fan_in + 1][units] of a
                      convolution's gradient */
  Offset cursor;
  GpuRows data;
  long weights, bias; /* among the parameters; -1 for none */
  long parameter_count;
  int inputs, outputs, units, fan_in, turned, pieces;
  Finish finish, pool_finish;
  Window window;
  int gated, average, loss, rule;
  int aside; /* nothing later in the step needs it, so it may run beside what follows */
  unsigned first_member;
  unsigned groups;      /* for each member */
  int take;             /* a TAKE_ value */
  unsigned first, most; /* the rows to take; `first` is the cursor's business in a step */
} Launch;

#endif
