/* What the host and the kernels of the plan `planes` both know. The plan takes a net's *trunk*, its
 * layers on images from the first on, through tensor cores. The walk does the rest of the step.
 *
 * The trunk's values and deltas are kept as planes, [octet][part][pixel][8] of bfloat16. An octet
 * is eight neighbouring channels, and pixels are counted through the whole batch. In float32 a
 * number is three parts whose sum is exact, and in bfloat16 it is rounded to one. So any run of
 * pixels is one copy, and eight of them are a square that a tensor core can read either way. */
#ifndef MN_PLANES_FORMAT_H
#define MN_PLANES_FORMAT_H

#include "backend/gpu/launch.h"

enum { OCTET = 8, OCTET_BYTES = 16 };
enum { CHUNK_OCTETS = 2 };         /* that one instruction sums over */
enum { COLUMN_GROUP = 4 * OCTET }; /* of sums, of which each lane has an octet */
enum { POINTWISE_THREADS = 32 * OCTET, POINTWISE_BLOCKS = 3 /* on a multiprocessor */ };
enum { MOST_RING_SLOTS = 4, LOADER_REGISTERS = 32 };

/* A stage is an operation with what is fused into it: a convolution's max-pool of 2 by 2, a skip
 * connection, and then an epilogue. It makes one value from that of the stage before. The first
 * reads the gathered rows. The exit follows the last, and only hands it the walk's deltas. */
enum { STAGE_INPUT, STAGE_CONV, STAGE_POOL, STAGE_BATCHNORM, STAGE_COPY, STAGE_EXIT };
typedef struct {
  int kind;
  int channels, places; /* of its value */
  Window window;
  int augments, averages, pooled, biased, by_batch, adds;
  int activation, drops;
  int trained;  /* the backward pass reaches it */
  int joined;   /* a skip connection reads its value too */
  int measured; /* a batchnorm needs the moments of its value */
  int is_last;  /* its value and derivatives are the walk's: floats, in NHWC */
} StageShape;

PROPERTY int octets_in(int channels) {
  return (channels + OCTET - 1) / OCTET;
}

/* Whether a stage stores its activation derivatives. Otherwise they are 1, or follow from its
 * value. */
PROPERTY int stores_derivatives(StageShape stage) {
  return stage.trained &&
         (stage.is_last || stage.drops ||
          (stage.activation != ACTIVATION_IDENTITY && stage.activation != ACTIVATION_RELU));
}

/* Whether a pass that makes a stage's value or deltas adds up two sums for each channel. */
PROPERTY int sums_channels(StageShape stage, int pass) {
  return pass == FORWARD ? stage.measured
                         : stage.trained && (stage.kind == STAGE_BATCHNORM || stage.biased);
}

/* The lanes that share a window of a pool that is a stage of its own. */
PROPERTY int pool_sharers(Window window) {
  return window.size_y * window.size_x >= 16 ? 8 : 1;
}

/* The pixels that a thread of pointwise.cu has in flight. */
PROPERTY int pixels_in_flight(StageShape stage, int parts) {
  return parts > 1 || stage.kind == STAGE_POOL ? 1 : 2;
}

/* How the lines of an implicit GEMM read an image along one axis. Tap t of position p reads
 * (p * stride - pad + t) / spread, if that is a whole number within the image. */
typedef struct {
  int size, positions, taps, stride, spread, pad;
} Axis;

/* Under a fused pool a GEMM's unit is a window of 2 by 2 positions, and otherwise one position. */
typedef struct {
  Axis y, x;
  int side; /* of a unit */
  int channels, filters;
} Gemm;

PROPERTY int taps_in(Gemm gemm) {
  return gemm.y.taps * gemm.x.taps;
}
PROPERTY int units_across(Gemm gemm) {
  return gemm.x.positions / gemm.side;
}
PROPERTY int units_in_image(Gemm gemm) {
  return gemm.y.positions / gemm.side * units_across(gemm);
}

/* The first coordinate that is not before position * stride - pad + tap, once that is spread. */
PROPERTY int coordinate_from(Axis axis, int position, int tap) {
  const int at = position * axis.stride - axis.pad + tap;
  return axis.spread == 1 ? at : at > 0 ? (at + axis.spread - 1) / axis.spread : at / axis.spread;
}

/* The first pixel of the line from which a tap of a unit's row `down` on reads. */
PROPERTY unsigned line_read(Gemm gemm, unsigned unit, int down, int tap) {
  const unsigned each = (unsigned)units_in_image(gemm);
  const int line =
      coordinate_from(gemm.y, (int)(unit % each) / units_across(gemm) * gemm.side + down, tap);
  const int within = line < 0 ? 0 : line < gemm.y.size ? line : gemm.y.size;
  return (unit / each * (unsigned)gemm.y.size + (unsigned)within) * (unsigned)gemm.x.size;
}

/* The halo tile of some units: the whole lines of pixels that they read. */
typedef struct {
  unsigned first, end;
} PixelRange;
PROPERTY PixelRange halo_of(Gemm gemm, unsigned first_unit, unsigned units) {
  const PixelRange halo = {line_read(gemm, first_unit, 0, 0),
                           line_read(gemm, first_unit + units - 1, gemm.side - 1, gemm.y.taps)};
  return halo;
}

/* A block's share of a GEMM. Each worker warp has `tall` tiles of 16 lines by `wide` sums. A slot
 * of its ring has `deep` octets of a halo tile, and then the other operand. */
typedef struct {
  int warpgroups, tall, wide;
  int deep, halo; /* and the most pixels of that */
  int chunks;     /* of terms in a slot */
  int slots;
  int registers; /* that a worker takes from the loader's warpgroup; 0 if it needs none */
} Tiling;

PROPERTY int lines_in_block(Tiling tiling) {
  return 64 * tiling.warpgroups * tiling.tall;
}
PROPERTY int threads_in_block(Tiling tiling) {
  return 128 * tiling.warpgroups + (tiling.registers ? 128 : 32);
}
/* Each plane of a halo tile follows a line of zeros, which stands for the padding. */
PROPERTY int halo_plane_bytes(Tiling tiling) {
  return LINE_BYTES + (tiling.halo + 7) / 8 * 8 * OCTET_BYTES;
}
PROPERTY int right_part_bytes(Tiling tiling) {
  return tiling.chunks * CHUNK_OCTETS * tiling.wide * OCTET_BYTES;
}
PROPERTY int slot_bytes(Tiling tiling, int parts) {
  return parts * (tiling.deep * halo_plane_bytes(tiling) + right_part_bytes(tiling));
}

/* All that a kernel is compiled for. Every field is an int. */
typedef struct {
  int parts, pass; /* FORWARD, BACKWARD or UPDATE */
  StageShape own, before;
  Gemm gemm;
  Tiling tiling;
} KernelShape;

/* One convolution's weights as the right operand of a pass:
 * [filters / wide][channels / 8 / deep][part][chunks * 2][wide][8]. Octet number j of a slot is for
 * tap j / deep. The columns of a group are in the order that leaves each lane an octet of sums. */
typedef struct {
  int first_block; /* of those that pack it */
  int from, to;    /* among the parameters, and in octets among the packed weights */
  int pass, taps, channels, filters, wide, deep, chunks;
} Packing;

typedef struct {
  Buffer value, derivatives; /* planes of `pitch` pixels */
  Buffer deltas;             /* and of `delta_pitch`, which is more under a fused pool */
  Buffer choices;            /* a max-pool's argmax: [octet][pixel] of 2 or 16 bits a channel */
  Buffer sums;               /* [channel][2][splits[pass]], from the blocks of the last pass */
  Buffer statistics;         /* a batchnorm's mean, scale and weight: [3][octets * 8] */
  Buffer packed[2];          /* weights for each pass; of the first stage, all of them */
  unsigned pitch, delta_pitch;
  int splits[2];
  Epilogue epilogue;
} StageMemory;

/* A kernel's argument, after its operation's Launch. */
typedef struct {
  StageMemory own, before, earlier;
  StageMemory other; /* forward, what `own` adds; backward, the stage that adds `before` */
} StageLaunch;

#endif
