/* What the host and the GPU kernels both know. All of a population's buffers lie in one block of
 * device memory and a dataset in another, so kernels take two pointers and some offsets. */
#ifndef MN_LAUNCH_H
#define MN_LAUNCH_H

typedef unsigned long Offset; /* in bytes */

enum {
  GROUP_SIZE = 256,  /* threads in every group of the walk */
  GATHER_LANES = 64, /* threads that share a row as it is gathered */
  SOFTMAX_LANES = 16 /* and in its softmax */
};

/* The walk's kernels, in the order that the host numbers them. A product has one for each side of
 * its square tile. */
#define PRODUCT_KERNELS(X, name) X(name##_16) X(name##_32) X(name##_64)
#define WALK_KERNELS(X)                                                                            \
  PRODUCT_KERNELS(X, dense)                                                                        \
  PRODUCT_KERNELS(X, dense_back)                                                                   \
  PRODUCT_KERNELS(X, dense_update)                                                                 \
  X(gather) X(activation) X(activation_back) X(loss_back) X(score) X(output)

/* A buffer of which each member has its own. */
typedef struct {
  Offset start, stride;
} Buffer;

/* A Member of backend.h. An offset of 0 stands for its NULL. */
typedef struct {
  unsigned long seed;
  Offset rows, shifts, gains; /* the last two are padded with zeros to a multiple of 4 */
  float rate, gain;
  unsigned training, held_out;
} GpuMember;

/* A Dataset: its rows from offset 0, each padded with zeros to a multiple of 16 bytes. */
typedef struct {
  Offset pitch, labels; /* 0 for no labels */
  unsigned rows;
  int bytes; /* the elements are 8-bit */
} GpuRows;

/* Where training is. It is kept on the device so that one recorded step can be any step. */
typedef struct {
  unsigned long epoch, step;
} Cursor;

enum { TAKE_ALL, TAKE_TRAINING, TAKE_HELD_OUT, TAKE_STEP, TAKE_SHUFFLED_STEP };

/* One operation of the walk. */
typedef struct {
  Buffer in, out, with; /* see each kernel */
  Buffer parameters, members, active, labels;
  Buffer taken; /* how many rows the member has in this pass */
  Offset cursor;
  GpuRows data;
  long weights, bias; /* among the parameters; -1 for none */
  int inputs, outputs, activation;
  unsigned groups;      /* for each member */
  int take;             /* a TAKE_ value */
  unsigned first, most; /* the rows to take; `first` is the cursor's business in a step */
} Launch;

#endif
