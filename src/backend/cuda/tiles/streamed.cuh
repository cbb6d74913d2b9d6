// STAGE_ROWS under the plan `streamed`: a block takes 16, 32 or 64 rows through every layer,
// forward and backward, while all the weights stream past. So no block waits for another until the
// update, and even a small batch is shared among many.
//
// The weights are the left operand, a tile for each warpgroup, and the rows stay in shared memory
// as the right one. Values and deltas are therefore transposed: a tile's rows are units. They are
// left like that for STAGE_GRADIENT, where each block has filled its own columns of a tile.
#pragma once

#include "backend/cuda/tiles/matmul.cuh"

constexpr unsigned ROWS = CHUNK * ROW_CHUNKS, NARROW_BYTES = strip_bytes(ROWS, PARTS);
// In shared memory, after the ring. A layer reads one of the two buffers and writes the other.
constexpr unsigned BUFFERS_AT = SHAPE_own_at, BUFFER_BYTES = SHAPE_own_bytes;
struct LastValue {
  unsigned sources[ROWS];
  float values[ROWS][OUTPUTS | 1], deltas[ROWS][OUTPUTS | 1];
};
#define LAST_VALUE (*(LastValue *)(shared + BUFFERS_AT + 2 * BUFFER_BYTES))
static_assert(BUFFERS_AT + 2 * BUFFER_BYTES + sizeof(LastValue) <= SHARED_BYTES,
              "as streamed.c has it");

// Calls work(the first row) for each of the task's groups of rows. They fill the batch's last tile.
template <class Work> FORMULA void for_each_group(const Task &task, Work work) {
  const unsigned end = tiles_in(task.rows()) * SIDE;
#pragma unroll 1
  for (unsigned first = task.index * ROWS; first < end; first += task.stage.tasks * ROWS)
    work(first);
}

FORMULA void load_weights(const Task &task, WeightRing &ring) {
  const auto load_layer = [&](unsigned number, bool backward) {
    const unsigned results = tiles_of(number - backward), terms = tiles_of(number - !backward);
    const unsigned strip = strip_of(layers[number - 1]);
    const char *weights = task.own(task.launch.prepared) + layers[number].packed_at;
#pragma unroll 1
    for (unsigned mine = LANE; mine - LANE < results; mine += WARPGROUPS) {
      Copy copy = {weights + mine * (backward ? TILE_BYTES : strip), LANE * TILE_BYTES,
                   LANE < WARPGROUPS && mine < results ? TILE_BYTES : 0};
#pragma unroll 1
      for (unsigned term = 0; term < terms; term++, copy.from += backward ? strip : TILE_BYTES)
        ring.fill(copy);
    }
  };
  for_each_group(task, [&](unsigned) {
    task.await();
    fence_copies();
#pragma unroll 1
    for (unsigned turn = 1; turn < 2 * LAYERS; turn++)
      load_layer(turn > LAYERS ? 2 * LAYERS + 1 - turn : turn, turn > LAYERS);
  });
}

struct StreamedPass {
  const Task &task;
  WeightRing &ring;
  unsigned first; // row, in the batch
  unsigned in = BUFFERS_AT, out = BUFFERS_AT + BUFFER_BYTES;

  // Calls work(a number's index in a fragment, its row among the block's, its unit).
  template <class Work>
  static __device__ __forceinline__ void for_each_number(unsigned tile, Work work) {
    for_each_quad<ROW_CHUNKS>([&](int chunk, int half) {
      unrolled<4>([&](int i) {
        work(Fragment::index(chunk, half, i), my_column(chunk) + i, tile * SIDE + my_unit(half));
      });
    });
  }
  // Calls work(tile) for the warpgroup's tiles of a value, or for one past its end.
  template <class Work> __device__ __forceinline__ void make(unsigned value, Work work) {
    const unsigned count = tiles_of(value);
#pragma unroll 1
    for (unsigned tile = MY_WARPGROUP; tile - MY_WARPGROUP < count; tile += WARPGROUPS)
      work(tile, tile < count);
    workers_barrier();
    const unsigned made = out;
    out = in, in = made;
  }

  __device__ __forceinline__ void keep(Offset matrix, unsigned value, unsigned tile,
                                       const Packed &packed) const {
    store_tile(shared + out + tile * NARROW_BYTES, packed, ROW_CHUNKS);
    publish_tiles(); // before the store to global memory, which this fence would wait for
    store_tile(task.scratch() + matrix + first / SIDE * (Offset)strip_of(layers[value]) +
                   tile * TILE_BYTES,
               packed, ROW_CHUNKS, first % SIDE / CHUNK);
  }
  __device__ __forceinline__ char *derivatives_of(unsigned value, unsigned tile) const {
    return task.scratch() + layers[value].derivatives_at +
           (task.index * tiles_of(value) + tile) * Derivatives<ROW_CHUNKS>::BYTES;
  }

  // A tile of a layer's sums, or BACKWARDS of d loss / d its inputs, if the warpgroup is `busy`.
  template <bool BACKWARDS>
  __device__ __forceinline__ Fragment multiply(unsigned number, bool busy) {
    const unsigned mine = MY_WARPGROUP * TILE_BYTES, terms = tiles_of(number - !BACKWARDS);
    Fragment sums = {};
    if (!busy) {
#pragma unroll 1
      for (unsigned term = 0; term < terms; term++)
        ring.wait(), ring.release();
      return sums;
    }
    WeightRing behind = ring; // a slot is released once the next one's product is under way
    unsigned slot = ring.wait();
    if constexpr (BIASED && !BACKWARDS) {
      const float *biases = header_at(slot + mine).lines;
      unrolled<8 * ROW_CHUNKS>([&](int i) { sums.at[i] = biases[my_unit(i / 2 % 2)]; });
    }
#pragma unroll 1
    for (unsigned term = 0;; slot = ring.wait()) {
      add_product<ROW_CHUNKS, CHUNKS, true>(sums, left_at<BACKWARDS>(slot + mine),
                                            {in + term * NARROW_BYTES});
      ring.advance();
      if (BFLOAT16)
        wait_for_chunks<1>();
      if (term || !BFLOAT16)
        behind.release();
      if (++term == terms)
        break;
    }
    finish_products<ROW_CHUNKS>(sums);
    if (BFLOAT16)
      behind.release();
    return sums;
  }

  __device__ __forceinline__ void gather() {
    const Run run = task.run();
    if (THREAD < ROWS)
      run.prefetch_targets(LAST_VALUE.sources[THREAD] = run.source(task.step, first + THREAD));
    workers_barrier();
    make(0, [&](unsigned tile, bool busy) {
      if (!busy)
        return;
      Fragment inputs;
      for_each_number(tile, [&](int i, unsigned row, unsigned column) {
        const float input = run.input(LAST_VALUE.sources[row], min(column, WIDTH<0> - 1));
        inputs.at[i] = column < WIDTH<0>
                           ? unit_epilogue<0>(task.params(), first + row, column, input).value
                           : 0;
      });
      const Packed packed = pack<ROW_CHUNKS>(inputs);
      ring.wait(); // so the last step's update has read the tile that this overwrites
      keep(layers[0].values_at, 0, tile, packed);
    });
  }

  __device__ __forceinline__ void forward(unsigned number) {
    const TiledLayer &layer = layers[number];
    make(number, [&](unsigned tile, bool busy) {
      const Fragment sums = multiply<false>(number, busy);
      if (!busy)
        return;
      if (number == LAYERS)
        return for_each_number(tile, [&](int i, unsigned row, unsigned unit) {
          const Activated activated =
              unit_epilogue<LAYERS>(task.params(), first + row, unit, sums.at[i]);
          if (unit < OUTPUTS)
            LAST_VALUE.values[row][unit] = activated.value,
            LAST_VALUE.deltas[row][unit] = activated.derivative;
        });
      with_likeness(layer, [&](auto like) {
        Derivatives<ROW_CHUNKS> derivatives;
        keep(layer.values_at, number, tile,
             derivatives.template activate<like, true>(sums, layer, task.params(), first,
                                                       tile * SIDE));
        derivatives.store(derivatives_of(number, tile));
      });
    });
  }

  __device__ __forceinline__ void find_deltas() {
    constexpr int MOST_LANES = WORKERS / ROWS, LANES = MOST_LANES >= 16  ? 16
                                                       : MOST_LANES >= 8 ? 8
                                                       : MOST_LANES >= 4 ? 4
                                                                         : 2;
    const Run run = task.run();
    const auto weight_of = [&](unsigned row) {
      return first + row < task.rows() ? run.weight(LAST_VALUE.sources[row]) : 0;
    };
    if (const unsigned row = THREAD / LANES; row < ROWS) {
      const unsigned source = LAST_VALUE.sources[row];
      LastRow<LANES>(LAST_VALUE.values[row])
          .find_deltas(run, run.label(source), run.targets(source),
                       run.loss_weight(task.step, weight_of(row)),
                       [&](int o, float delta) { LAST_VALUE.deltas[row][o] *= delta; });
    }
    if (WEIGHTED && WARP < divide_up(ROWS, 32)) {
      const float sum = warp_sum<CHUNK>(weight_of(THREAD % ROWS));
      if (THREAD < ROWS && THREAD % CHUNK == 0)
        ((float *)(task.scratch() + WEIGHT_SUMS_AT))[(first + THREAD) / CHUNK] = sum;
    }
    workers_barrier();
    make(LAYERS, [&](unsigned tile, bool busy) {
      if (!busy)
        return;
      Fragment deltas;
      for_each_number(tile, [&](int i, unsigned row, unsigned unit) {
        deltas.at[i] = unit < OUTPUTS ? LAST_VALUE.deltas[row][unit] : 0;
      });
      keep(LAYER<LAYERS>.deltas_at, LAYERS, tile, pack<ROW_CHUNKS>(deltas));
    });
  }

  // Makes a hidden value's deltas.
  __device__ __forceinline__ void backward(unsigned value) {
    const TiledLayer &layer = layers[value];
    make(value, [&](unsigned tile, bool busy) {
      Derivatives<ROW_CHUNKS> derivatives;
      if (busy)
        derivatives.load(derivatives_of(value, tile));
      const Fragment sums = multiply<true>(value + 1, busy);
      if (busy)
        keep(layer.deltas_at, value, tile, derivatives.chain_any(sums, layer, task.params()));
    });
  }
};

FORMULA void take_rows(const Task &task, WeightRing &ring) {
  if (task.index * ROWS >= tiles_in(task.rows()) * SIDE) // the loader has not waited
    task.await_together();
  for_each_group(task, [&](unsigned first) INLINED {
    StreamedPass pass{task, ring, first};
    pass.gather();
    task.publish_params();
#pragma unroll 1
    for (unsigned number = 1; number <= LAYERS; number++)
      pass.forward(number);
    pass.find_deltas();
#pragma unroll 1
    for (unsigned value = LAYERS - 1; value; value--)
      pass.backward(value);
  });
}
