// The matmul of a convolution's kernels, and the block that does it: warpgroups of workers, and a
// loader warp that fills a ring of slots. The left operand is a halo tile, from which ldmatrix
// takes any pixels, so im2col is only a matter of addresses. The right one is read where it lies.
//
// In float32 six of the parts' nine products are added, the small ones first. Tensor cores round
// toward zero, so they add only a few chunks, and the running sums are kept outside them.
#pragma once

#include "backend/cuda/planes/planes.cuh"
#include "backend/cuda/ring.cuh"
#include "backend/cuda/wgmma.cuh"

constexpr Gemm GEMM = SHAPE.gemm;
constexpr Tiling TILING = SHAPE.tiling;
constexpr int WORKER_WARPS = 4 * TILING.warpgroups, TALL = TILING.tall, WIDE = TILING.wide;
constexpr int DEEP = TILING.deep, CHUNKS = TILING.chunks, TAPS = taps_in(GEMM);
constexpr unsigned PLANE_BYTES = halo_plane_bytes(TILING), SLOT_BYTES = slot_bytes(TILING, PARTS);
constexpr unsigned RIGHT_START = DEEP * PARTS * PLANE_BYTES;

// ---- The block ----

__shared__ unsigned long full_barriers[MOST_RING_SLOTS], empty_barriers[MOST_RING_SLOTS];
struct SlotBarriers {
  static constexpr bool BY_WARP = true;
  FORMULA const unsigned long &full(unsigned slot) {
    return full_barriers[slot];
  }
  FORMULA const unsigned long &empty(unsigned slot) {
    return empty_barriers[slot];
  }
};
typedef Ring<SlotBarriers, TILING.slots, SLOT_BYTES> Slots;

// Sets the block up, and calls load() in the loader and work() in the workers. It takes COPIES to
// fill a slot.
template <int COPIES, class Load, class Work> FORMULA void run_block(Load load, Work work) {
  if (THREAD < TILING.slots) {
    set_up_barrier(full_barriers[THREAD], divide_up(COPIES, 32) * FILLERS);
    set_up_barrier(empty_barriers[THREAD], WORKER_WARPS);
    fence_copies();
  }
  constexpr int PLANES = DEEP * PARTS;
  deal<TILING.slots * PLANES * 8, threads_in_block(TILING)>(THREAD, [&](int i) {
    ((Halves *)(shared + i / 8 / PLANES * SLOT_BYTES + i / 8 % PLANES * PLANE_BYTES))[i % 8] = {};
  });
  __syncthreads();
  wait_for_previous_kernel();
  if (__shfl_sync(~0u, WARP, 0) >= WORKER_WARPS) {
    if constexpr (TILING.registers > 0)
      asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" : : "n"((int)LOADER_REGISTERS));
    if (WARP == WORKER_WARPS)
      load();
  } else {
    if constexpr (TILING.registers > 0)
      asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" : : "n"(TILING.registers));
    work();
  }
}

// The copy of plane number `plane` of a slot's halo tile, whose octets start at `first_octet`.
FORMULA Copy halo_copy(Planes image, PixelRange halo, int first_octet, int plane) {
  const bool there = first_octet + plane / PARTS < octets_in(GEMM.channels);
  return {(const char *)image.at(first_octet, plane, halo.first), plane * PLANE_BYTES + LINE_BYTES,
          there ? (min(halo.end, image.pitch) - halo.first) * OCTET_BYTES : 0};
}

// Where a slot's first plane has the pixel that is `bytes` into the halo tile, or else zeros, which
// are in the same banks. Starting from the slot keeps the compiler from working out every address
// ahead of the loop, for which there are not the registers.
FORMULA unsigned pixel_or_zeros(unsigned slot, bool there, unsigned bytes) {
  const unsigned pixel = slot + LINE_BYTES + bytes;
  return there ? pixel : slot | pixel % LINE_BYTES;
}

// ---- Chunks ----

// In an update the terms are pixels, so both operands are transposed.
constexpr bool TRANSPOSED = PASS == UPDATE;
constexpr unsigned SPAN_BYTES = 16 * CHUNKS * OCTET_BYTES; // of a plane of an update's deltas
constexpr unsigned ALONG = TRANSPOSED ? LINE_BYTES : WIDE * OCTET_BYTES;
constexpr unsigned ACROSS = TRANSPOSED ? PARTS * SPAN_BYTES : LINE_BYTES;
constexpr unsigned PART_STRIDE = TRANSPOSED ? SPAN_BYTES : right_part_bytes(TILING);

// Begins to add a chunk to TILES of a warp's tiles of sums, or with no `adds` to replace them.
#ifdef __CUDA_ARCH_FEAT_SM90_ALL

#define SUMS_128                                                                                   \
  SUMS_64 ",%32,%33,%34,%35,%36,%37,%38,%39,%40,%41,%42,%43,%44,%45,%46,%47"                       \
          ",%48,%49,%50,%51,%52,%53,%54,%55,%56,%57,%58,%59,%60,%61,%62,%63"
#define SIXTEEN_SUMS(i) FOUR_SUMS(i), FOUR_SUMS(i + 4), FOUR_SUMS(i + 8), FOUR_SUMS(i + 12)
#define WGMMA(COLUMNS, ADDS, LEFT, RIGHT, TRANSPOSE, ...)                                          \
  if constexpr (WIDE == COLUMNS)                                                                   \
  asm volatile("{.reg .pred adds; setp.ne.b32 adds, " ADDS ", 0;"                                  \
               " wgmma.mma_async.sync.aligned.m64n" #COLUMNS "k16.f32.bf16.bf16 {" SUMS_##COLUMNS  \
               "}, {" LEFT "}, " RIGHT ", adds, 1, 1, " TRANSPOSE ";}"                             \
               : __VA_ARGS__                                                                       \
               : "r"((int)adds), "r"(left[0]), "r"(left[1]), "r"(left[2]), "r"(left[3]),           \
                 "l"(right), "n"((int)TRANSPOSED))

template <int TILES>
FORMULA void begin_chunk(float (*tiles)[WIDE / 2], const Halves *lefts, Descriptor right,
                         bool adds) {
  unrolled<TILES>([&](int tile) {
    float *sums = tiles[tile];
    const unsigned *left = lefts[tile].pairs;
    WGMMA(32, "%16", "%17,%18,%19,%20", "%21", "%22", SIXTEEN_SUMS(0));
    WGMMA(64, "%32", "%33,%34,%35,%36", "%37", "%38", SIXTEEN_SUMS(0), SIXTEEN_SUMS(16));
    WGMMA(128, "%64", "%65,%66,%67,%68", "%69", "%70", SIXTEEN_SUMS(0), SIXTEEN_SUMS(16),
          SIXTEEN_SUMS(32), SIXTEEN_SUMS(48));
  });
}

#else

template <int TILES>
FORMULA void begin_chunk(float (*tiles)[WIDE / 2], const Halves *lefts, Descriptor right,
                         bool adds) {
  unrolled<WIDE / 16>([&](int j) {
    const Halves squares = load_squares<TRANSPOSED>((Halves *)shared + right + 2 * j * ACROSS / 16);
    unrolled<2 * TILES>([&](int i) {
      float *sums = tiles[i / 2] + 8 * j + i % 2 * 4;
      unrolled<4>([&](int k) { sums[k] = adds ? sums[k] : 0; });
      add_bfloats(sums, lefts[i / 2].pairs, squares.pairs[i % 2 * 2], squares.pairs[i % 2 * 2 + 1]);
    });
  });
}

#endif

// A warp's sums. A lane has rows LANE / 4 and 8 more of each tile: at[tile][4 j + 2 half + k] is in
// column 8 j + 2 (LANE % 4) + k.
struct WarpSums {
  float at[TALL][WIDE / 2];
};

// As `unrolled`, but each call is a loop of one round, out of which the compiler can move no work.
// It would otherwise put off adding each product's sums, and run out of registers for them.
template <int COUNT, class Work> FORMULA void in_turn(Work work) {
  unrolled<COUNT>([&](int i) INLINED {
    unsigned round = 0;
#pragma unroll 1
    do
      work(i);
    while (++round < gridDim.z);
  });
}

// Adds the product of the next slot, and releases it. address_of(slot, chunk, tile) is where
// the first part is of the row that this lane points ldmatrix to.
template <class AddressOf>
FORMULA void add_slot(WarpSums &sums, Slots &slots, AddressOf address_of) {
  constexpr int MOST = PARTS > 1 ? 4 : TALL * WIDE > 128 ? 2 : divide_up(6, TALL);
  constexpr int GROUPS = divide_up(CHUNKS, MOST);
  const unsigned slot = __shfl_sync(~0u, slots.wait(), 0);
  const Descriptor start = describe_operand(slot + RIGHT_START, ALONG, ACROSS);
  const auto left = [&](int chunk, int tile, int part) {
    return load_squares<TRANSPOSED>(shared + address_of(slot, chunk, tile) + part * PLANE_BYTES);
  };
  const auto right = [&](int chunk, int part) {
    return start + (CHUNK_OCTETS * chunk * ALONG + part * PART_STRIDE) / 16;
  };
  const auto pin_sums = [&] {
    unrolled<(PARTS == 1 ? TALL : 0)>([&](int tile) { pin<WIDE / 2>(sums.at[tile]); });
  };
  pin_sums();
  for_each_constant<GROUPS>([&](auto group) INLINED {
    constexpr int FIRST = group * CHUNKS / GROUPS, COUNT = (group + 1) * CHUNKS / GROUPS - FIRST;
    if constexpr (PARTS == 1) {
      Halves lefts[COUNT][TALL];
      unrolled<COUNT * TALL>(
          [&](int i) { lefts[i / TALL][i % TALL] = left(FIRST + i / TALL, i % TALL, 0); });
      begin_chunks();
      unrolled<COUNT>(
          [&](int i) { begin_chunk<TALL>(sums.at, lefts[i], right(FIRST + i, 0), true); });
      end_chunks();
      wait_for_chunks<group + 1 < GROUPS>();
    } else {
      in_turn<TALL>([&](int tile) INLINED {
        Halves lefts[PARTS][COUNT];
        unrolled<PARTS * COUNT>(
            [&](int i) { lefts[i % PARTS][i / PARTS] = left(FIRST + i / PARTS, tile, i % PARTS); });
        float few[1][WIDE / 2] = {}; // see wgmma.cuh
        const auto add = [&](int left_part, int right_part, bool adds) {
          unrolled<COUNT>([&](int i) {
            begin_chunk<1>(few, &lefts[left_part][i], right(FIRST + i, right_part), adds || i);
          });
        };
        begin_chunks();
        add(2, 0, false), add(0, 2, true), add(1, 1, true);
        add(1, 0, true), add(0, 1, true), add(0, 0, true);
        end_chunks();
        wait_for_chunks();
        pin<WIDE / 2>(few[0]);
        unrolled<WIDE / 2>(
            [&](int i) { sums.at[tile][i] = fmaf(few[0][i], UNBIAS<COUNT>, sums.at[tile][i]); });
      });
    }
  });
  pin_sums();
  slots.release();
}
