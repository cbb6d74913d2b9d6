/* What the host and the kernel of the plans `fused`, `streamed` and `tiled` both know: the tile in
 * which every matmul operand is kept, and the tables that describe a net and its step. */
#ifndef MN_TILES_FORMAT_H
#define MN_TILES_FORMAT_H

#include "backend/cuda/resident_launch.h"

/* A tile is 64 by 64 numbers, rounded or split to 16 bits once, by whoever makes them. It has one
 * part of bfloat16, or for float32 a high and a low part of scaled float16. After its header it is
 * [column / 8][part][row / 8][8][8], in global and in shared memory alike. So a tensor core can
 * read it as it is or transposed, one copy moves it, and a narrow tile is just shorter.
 *
 * A matrix is its tiles, row after row. A chunk is 16 rows or columns, which one instruction sums.
 */
enum { SIDE = 64, CHUNK = 16, CHUNKS = SIDE / CHUNK, PATCH = CHUNK * CHUNK };
enum { WARPGROUP = 128 }; /* threads that make a tile together */

typedef struct {
  /* Of the first tile in a row of weights, its units' biases. Of a value that is only predicted
   * from, each row's own `unscale`, so that no row's bits depend on another's. */
  float lines[SIDE];
  /* What the float16 parts are to be multiplied by. The first holds for the whole tile, unless
   * several blocks have made a few chunks of its columns each. */
  float unscales[CHUNKS];
  float padding[28];
} TileHeader;

#ifdef __CUDACC__
typedef unsigned Count;
#else
typedef size_t Count; /* so that a table is a list for mn_resident_define */
#endif

/* The bytes of a row of tiles, for a multiple of CHUNK columns. */
PROPERTY Count strip_bytes(Count columns, Count parts) {
  return (columns + SIDE - 1) / SIDE * (Count)sizeof(TileHeader) + columns * SIDE * 2 * parts;
}

/* A dense layer and the value that it makes; number 0 has only the inputs. Offsets are into the
 * member's scratch memory.
 *
 * During a run the parameters and their moments are padded, in the order that a warp's registers
 * have them: [unit / 16][input / 16] patches of 16 by 16, and then the biases. */
typedef struct {
  Count width, columns; /* its units, and how many its tiles hold */
  Count weights, bias;  /* among the member's own parameters */
  Count like;           /* the first layer with the same activation, and with dropout or without */
  Count dropout, mask;  /* of its Epilogue */
  Count floats;         /* in the padded parameters */
  Count splits;         /* partial gradients that are stored for it; 0 if it is updated directly */
  Count stash_at;     /* fused: where a warpgroup keeps the value, if the next layer is `on_chip` */
  Count on_chip;      /* fused: a warpgroup keeps its gradient in registers */
  Offset state_at;    /* [state arrays][floats], in what is prepared for the member */
  Offset partials_at; /* [splits][floats] */
  Offset packed_at;   /* the weights as tiles, there too */
  Offset values_at, deltas_at, derivatives_at;
} TiledLayer;

typedef enum {
  STAGE_PACK,    /* makes a layer's tiles of weights */
  STAGE_ROWS,    /* gathers rows, and under `fused` or `streamed` takes them forward and backward */
  STAGE_APPLY,   /* the split-K sum of a layer's partial gradients, and the optimiser */
  STAGE_FORWARD, /* the rest are one matmul each: a hidden layer, */
  STAGE_LOSS,    /* the last layer with its loss, scores or outputs, */
  STAGE_BACKWARD, /* the deltas before a layer, */
  STAGE_GRADIENT  /* and its gradient, which goes to the optimiser or to a partial sum */
} StageKind;

/* A stage has the same tasks for each member. A block takes a task whole. */
typedef struct {
  Count kind, layer, tasks;
  Count across; /* tasks side by side in a matrix; for STAGE_APPLY, warps that share a sum */
  Count after;  /* how many of the member's tasks, in a run of one step, must be done first */
  Count ahead;  /* it works for the next step */
} Stage;

enum { MOST_TILED_MEMBERS = 256 }; /* in one launch */
enum { LOADED_QUADS = 18 };        /* of partial sums, that a thread has in flight */
enum { COUNTER_BYTES = 128 };      /* each member's count of finished tasks has a line to itself */
enum { RINGS = 2, MOST_SLOTS = 12, MOST_WARPGROUPS = 4 };

/* A run of steps, or a pass that scores or predicts, for some members. */
typedef struct {
  GpuRows data;
  Buffer members, state, prepared, scratch;
  Buffer out;      /* a pass's RowMetrics or outputs */
  Offset counters; /* zeroed before the launch */
  unsigned long epoch;
  unsigned member_count;
  unsigned first, count; /* steps or rows */
  int take;              /* a TAKE_ value */
  int scores;
  /* Unless this is 0, the launch only prepares. To train, it copies so many arrays of the state to
   * their padded form, or back if it `restores`. For a pass, it packs the weights. */
  int prepares, restores;
  /* Blocks and members are dealt to so many partitions, each of which starts `stagger` cycles after
   * the last. */
  unsigned partitions, stagger;
  unsigned char numbers[MOST_TILED_MEMBERS]; /* of the member_count members that take part */
} TiledRun;

/* A block's static shared memory. */
typedef struct {
  unsigned long full[RINGS * MOST_SLOTS], empty[RINGS * MOST_SLOTS]; /* the rings' barriers */
  ResidentRun run;                                                   /* of the member in hand */
  StepParams step_params[CACHED_STEPS];
  unsigned rows[MOST_TILED_MEMBERS];     /* that each member takes from */
  unsigned largest[MOST_WARPGROUPS * 4]; /* of each warp's part of a tile */
} TiledState;

#endif
