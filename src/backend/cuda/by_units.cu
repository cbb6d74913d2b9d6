// The resident plan for a dense net that fits in the shared memory of the whole card, which its
// weights never leave.
//
// Each block owns a few units of every hidden layer (of the inputs, if there is none), with both
// the weights into them and the weights out of them. A weight between two hidden layers so has two
// copies, which get the same update in the same order and stay equal. Only activations and deltas
// cross between blocks:
//
// - Between hidden layers, all blocks write their columns of a value or delta to global memory, and
//   wait at a grid barrier before reading the whole of it. A small one is sent as tagged words.
// - Each producer, a block that owns some of the last hidden units, sends its partial sums of every
//   row's logits to the producer that has that row.
// - That one adds them up, finds the loss and sends the row's deltas to all producers.
//
// Tagged words (exchange.cuh) need no barrier. None is overwritten unread, because its writer
// cannot get to the next tile's without an answer that depends on it.
#include "backend/gpu/dialect.h"

#if !SHAPE_hoists
#include "backend/cuda/fresh_thread.cuh"
#endif

#include "backend/cuda/byte_slices.cuh"
#include "backend/cuda/exchange.cuh"
#include "backend/cuda/feed.cuh"
#include "backend/cuda/losses.cuh"

constexpr int NARROW = 32; // a layer this narrow cannot keep the lanes of a warp busy

// What this block has of a value.
template <int VALUE> struct Part {
  static constexpr int COUNT = UNITS<VALUE>, BEFORE = WIDTH<VALUE - (VALUE > 0)>;
  static constexpr int AFTER = WIDTH<VALUE + 1>; // the widths on either side
  static constexpr bool FROM_BYTES = VALUE == 1 && BYTES;
  typedef Floats<packed_units(COUNT)> Pack;

  static __device__ bool owned() {
    return BLOCK < OWNERS<VALUE>;
  }
  // A unit's number in its layer. The last owner's may run past the layer's width.
  static __device__ int number(int unit) {
    return BLOCK * COUNT + unit;
  }
  static __device__ bool exists(int unit) {
    return number(unit) < WIDTH<VALUE>;
  }
  static __device__ Own<COUNT> values() {
    return {(Pack *)(shared + VALUES_AT<VALUE>)};
  }
  static __device__ Own<COUNT> deltas() {
    return {(Pack *)(shared + DELTAS_AT<VALUE>)};
  }
  static __device__ Slice<BEFORE, COUNT> weights_in() {
    return {(Pack *)(shared + FORWARD_AT<VALUE>)};
  }
  static __device__ Slice<AFTER, COUNT> weights_out() {
    return {(Pack *)(shared + BACK_AT<VALUE>)};
  }
};

template <int VALUE> FORMULA float *biases() {
  return (float *)(shared + BIASES_AT<VALUE>);
}

// Copies parameters and their moments into shared memory, or one copy of each back out.
template <bool LOADING, int VALUE = FIRST> FORMULA void move_parameters(float *parameters) {
  const auto move = [](float &near, int distance, float &far) {
    if constexpr (LOADING)
      write_parameter(&near, distance, read_parameter(&far, PARAMETER_COUNT));
    else
      write_parameter(&far, PARAMETER_COUNT, read_parameter(&near, distance));
  };
  if constexpr (VALUE == LAYERS) {
    for (int c = THREAD; BIASED && (LOADING || BLOCK == 0) && c < OUTPUTS; c += THREADS)
      move(biases<VALUE>()[c], OUTPUTS, parameters[BIAS<VALUE> + c]);
  } else {
    typedef Part<VALUE> My;
    if constexpr (VALUE > 0) {
      for (int i = THREAD; i < My::COUNT * My::BEFORE; i += THREADS)
        if (const int unit = i / My::BEFORE, k = i % My::BEFORE; My::exists(unit))
          move(My::weights_in()(k, unit), My::weights_in().FLOATS,
               parameters[WEIGHTS<VALUE> + My::number(unit) * My::BEFORE + k]);
      for (int unit = THREAD; BIASED && unit < My::COUNT; unit += THREADS)
        if (My::exists(unit))
          move(biases<VALUE>()[unit], My::COUNT, parameters[BIAS<VALUE> + My::number(unit)]);
    }
    if constexpr (LOADING || VALUE == LAST)
      for (int i = THREAD; i < My::COUNT * My::AFTER; i += THREADS)
        if (const int unit = i % My::COUNT, k = i / My::COUNT; My::exists(unit))
          move(My::weights_out()(k, unit), My::weights_out().FLOATS,
               parameters[WEIGHTS<VALUE + 1> + k * WIDTH<VALUE> + My::number(unit)]);
    move_parameters<LOADING, VALUE + 1>(parameters);
  }
}

// The forward pass, backward pass and update of one tile of rows.
struct Tile {
  unsigned number;
  char *exchange;
  const Feed &feed;
  GridBarrier &barrier;
  WeightUpdate update;

  // A whole value or delta. Tiles alternate between two buffers, since a slow block may still be
  // reading the last one's.
  template <int VALUE, int TAGGED_AT> __device__ Matrix<WIDTH<VALUE>> whole(int offset) const {
    if constexpr (TAGGED_AT)
      return {(Quad *)(shared + TAGGED_AT)};
    return {(Quad *)(exchange + offset) + number % 2 * TILE * divide_up(WIDTH<VALUE>, 4)};
  }
  template <int VALUE> __device__ auto all_values() const {
    if constexpr (VALUE == 0)
      return feed.staged(number);
    else
      return whole<VALUE, TAGGED_VALUES_AT<VALUE>>(ALL_VALUES_AT<VALUE>);
  }
  template <int VALUE> __device__ auto all_deltas() const {
    return whole<VALUE, TAGGED_DELTAS_AT<VALUE>>(ALL_DELTAS_AT<VALUE>);
  }

  // Sends a number of a value or a delta, and returns it as the others will get it.
  template <int VALUE, int TAGGED_AT>
  __device__ float send(int offset, unsigned row, unsigned unit, float sent) const {
    if constexpr (!TAGGED_AT)
      return whole<VALUE, 0>(offset)(row, unit) = sent;
    send_tagged((TaggedWord *)(exchange + offset) + row * 4 * divide_up(WIDTH<VALUE>, 4) + unit,
                tagged_word_of(sent, number));
    return number_in(tagged_word_of(sent, number));
  }
  template <int VALUE, int TAGGED_AT> __device__ void receive(int offset, bool wanted) const {
    constexpr int QUADS = TILE * divide_up(WIDTH<VALUE>, 4);
    if constexpr (!TAGGED_AT)
      barrier.wait();
    else if (wanted)
      receive_tagged<QUADS, WIDTH<VALUE>>(
          number, QUADS, [&](unsigned i) { return (TaggedQuad *)(exchange + offset) + i; },
          (Quad *)(shared + TAGGED_AT));
  }

  template <int VALUE> __device__ Activated epilogue(int row, int unit, float sum) const {
    return unit_epilogue<VALUE>(update.params, number % TILES * TILE + row, unit, sum);
  }

  // With no hidden layer, a block's own values are its scaled inputs.
  __device__ void scale_own_inputs() const {
    constexpr int QUADS = UNITS<0> / 4;
    const Staged staged = feed.staged(number);
    deal<TILE * QUADS, THREADS>(THREAD, [&](unsigned i) {
      const int row = i / QUADS, quad = i % QUADS;
      if ((BLOCK * QUADS + quad) * 4 >= WIDTH<0>)
        return;
      Quad inputs = staged.quad(row, quad, BLOCK * QUADS);
      for (float &input : inputs.at)
        input = staged.scale_sum(input);
      ((Quad *)(shared + VALUES_AT<0>))[quad * TILE + row] = inputs;
    });
  }

  template <int VALUE> __device__ void forward() const {
    typedef Part<VALUE> My;
    const auto store_epilogue = [&](int row, int unit, float sum) {
      if (!My::exists(unit))
        return;
      const Activated activated =
          epilogue<VALUE>(row, My::number(unit), BIASED ? sum + biases<VALUE>()[unit] : sum);
      My::deltas()(row, unit) = activated.derivative;
      My::values()(row, unit) =
          VALUE == LAST ? activated.value
                        : send<VALUE, TAGGED_VALUES_AT<VALUE>>(ALL_VALUES_AT<VALUE>, row,
                                                               My::number(unit), activated.value);
    };
    if (My::owned()) {
      if constexpr (My::FROM_BYTES)
        multiply_bytes(feed.buffer(number), feed.run.args.member.scale, My::weights_in(),
                       store_epilogue);
      else
        multiply(all_values<VALUE - 1>(), My::weights_in(), store_epilogue);
    }
    if constexpr (VALUE < LAST) {
      if constexpr (!TAGGED_VALUES_AT<VALUE>)
        barrier.arrive();
      receive<VALUE, TAGGED_VALUES_AT<VALUE>>(ALL_VALUES_AT<VALUE>, Part<VALUE + 1>::owned());
      forward<VALUE + 1>();
    }
  }

  // Quads of a row's logits, and of all their partial sums.
  static constexpr int LOGITS = divide_up(OUTPUTS, 4), PARTS = PRODUCERS * LOGITS;

  __device__ void send_partial_logits() const {
    typedef Part<LAST> My;
    constexpr int ROWS = My::COUNT > 4 ? 2 : 1; // that share a thread's loads of weights
    deal<TILE / ROWS * LOGITS, THREADS, 2>(THREAD, [&](unsigned i) {
      const unsigned first = i / LOGITS * ROWS, quad = i % LOGITS;
      float sums[ROWS][4] = {};
#pragma unroll 4
      for (int group = 0; group < Own<My::COUNT>::GROUPS; group++)
        unrolled<4 * ROWS>([&](int k) {
          const My::Pack values = My::values().pack(first + k / 4, group);
          const My::Pack weights = My::weights_out().pack(quad, k % 4, group);
          for (int unit = 0; unit < packed_units(My::COUNT); unit++)
            sums[k / 4][k % 4] = fmaf(values.at[unit], weights.at[unit], sums[k / 4][k % 4]);
        });
      unrolled<ROWS>([&](int r) {
        TaggedQuad tagged_words;
        unrolled<4>([&](int c) { tagged_words.at[c] = tagged_word_of(sums[r][c], number); });
        send_tagged((TaggedQuad *)(exchange + PARTIALS_AT) + (first + r) * PARTS + BLOCK * LOGITS +
                        quad,
                    tagged_words);
      });
    });
  }

  __device__ void collect_partial_logits() const {
    receive_tagged<OWN_ROWS * PARTS, 4>(
        number, divide_up(TILE - BLOCK, PRODUCERS) * PARTS,
        [&](unsigned i) {
          return (TaggedQuad *)(exchange + PARTIALS_AT) + own_row(i / PARTS) * PARTS + i % PARTS;
        },
        (Quad *)(shared + GATHERED_AT));
  }

  // Adds a row's partial logits in one warp, whose lanes take the outputs, and where those are few,
  // the producers too. Calls emit(output, its epilogue).
  template <class Emit> __device__ void add_up_logits(unsigned mine, Emit emit) const {
    constexpr int ABREAST = LOGITS > 4 ? 32 : LOGITS > 2 ? 16 : 4 * LOGITS, SHARERS = 32 / ABREAST;
    deal<divide_up(OUTPUTS, ABREAST) * ABREAST, ABREAST, 1>(LANE % ABREAST, [&](unsigned c) {
      const float *parts =
          (float *)(shared + GATHERED_AT) + 4 * mine * PARTS + min(c, OUTPUTS - 1u);
      float sums[4] = {};
      unrolled<divide_up(PRODUCERS, SHARERS)>([&](int i) {
        if (const int producer = i * SHARERS + LANE / ABREAST; producer < PRODUCERS)
          sums[i % 4] += parts[4 * LOGITS * producer];
      });
      float sum = (sums[0] + sums[1]) + (sums[2] + sums[3]);
      for (int distance = ABREAST; distance < 32; distance *= 2)
        sum += from_lane_across(sum, distance);
      if (LANE < ABREAST && c < OUTPUTS)
        emit(c, epilogue<LAYERS>(own_row(mine), c, BIASED ? sum + biases<LAYERS>()[c] : sum));
    });
  }

  __device__ void send_loss_deltas() const {
    deal<OWN_ROWS, WARPS, 1>(WARP, [&](unsigned mine) {
      const unsigned row = own_row(mine);
      if (row >= TILE)
        return;
      const float *targets = feed.targets(number) + mine * OUTPUTS;
      const int label = feed.labels(number)[row];
      const float weight = feed.run.loss_weight(number / TILES, feed.weights(number)[row]);
      const auto send_delta = [&](int output, float delta) {
        send<LAYERS, TAGGED_DELTAS_AT<LAYERS>>(ALL_DELTAS_AT<LAYERS>, row, output, delta);
      };
      if constexpr (OUTPUTS <= 32) {
        Activated own = {};
        const LaneRow target = {takes_labels(LOSS) ? 0 : targets[min(LANE, OUTPUTS - 1)]};
        add_up_logits(mine, [&](int, Activated logit) { own = logit; });
        LastRow<32, LaneRow>(LaneRow{own.value})
            .find_deltas(feed.run, label, target, weight,
                         [&](int o, float delta) { send_delta(o, delta * own.derivative); });
      } else {
        float *logits = (float *)(shared + LOGITS_AT) + mine * OUTPUTS,
              *derivatives = logits + OWN_ROWS * OUTPUTS;
        add_up_logits(mine, [&](int o, Activated logit) {
          logits[o] = logit.value;
          derivatives[o] = logit.derivative;
        });
        __syncwarp();
        LastRow<32>(logits).find_deltas(feed.run, label, targets, weight, [&](int o, float delta) {
          send_delta(o, delta * derivatives[o]);
        });
      }
    });
  }

  template <int VALUE> __device__ void find_deltas() const {
    typedef Part<VALUE> My;
    const auto chain_derivative = [&](int row, int unit, float sum) {
      if (!My::exists(unit))
        return;
      float delta = My::deltas()(row, unit) * sum;
      if constexpr (VALUE > 1)
        delta = send<VALUE, TAGGED_DELTAS_AT<VALUE>>(ALL_DELTAS_AT<VALUE>, row, My::number(unit),
                                                     delta);
      My::deltas()(row, unit) = delta;
      if constexpr (My::FROM_BYTES)
        split_delta(row, unit, delta);
    };
    if constexpr (My::AFTER > NARROW) {
      multiply(all_deltas<VALUE + 1>(), My::weights_out(), chain_derivative);
    } else {
      deal<TILE * My::COUNT, THREADS, 1>(THREAD, [&](unsigned i) {
        const int row = i / My::COUNT, unit = i % My::COUNT;
        float sum = 0;
#pragma unroll
        for (int quad = 0; quad < divide_up(My::AFTER, 4); quad++) {
          const Quad deltas = all_deltas<VALUE + 1>().quad(row, quad);
#pragma unroll
          for (int k = quad * 4; k < quad * 4 + 4 && k < My::AFTER; k++)
            sum = fmaf(deltas.at[k % 4], My::weights_out()(k, unit), sum);
        }
        chain_derivative(row, unit, sum);
      });
    }
  }

  // The weights into and out of a value's units are updated while its deltas cross to other blocks.
  template <int VALUE> __device__ void backward() const {
    typedef Part<VALUE> My;
    if constexpr (VALUE > 0) {
      if (My::owned())
        find_deltas<VALUE>();
      VALUE > 1 && !TAGGED_DELTAS_AT<VALUE> ? barrier.arrive() : __syncthreads();
    }
    if (My::owned()) {
      int busy = 0;
      if constexpr (VALUE > 0) {
        if constexpr (My::FROM_BYTES)
          update_from_bytes(feed.buffer(number), feed.run.args.member.scale, My::weights_in(),
                            update);
        else
          apply_update(all_values<VALUE - 1>(), My::deltas(), My::weights_in(), update, 0);
        update_biases<My::COUNT>(My::deltas(), biases<VALUE>(), update);
        busy = divide_up(My::BEFORE, 32) * Own<My::COUNT>::GROUPS % WARPS;
      }
      if constexpr (VALUE == LAST && OUTPUTS <= NARROW)
        update_narrow(all_deltas<LAYERS>(), My::values(), My::weights_out(), update);
      else
        apply_update(all_deltas<VALUE + 1>(), My::values(), My::weights_out(), update, busy);
      if constexpr (VALUE == LAST)
        update_biases<OUTPUTS>(all_deltas<LAYERS>(), biases<LAYERS>(), update);
    }
    if constexpr (VALUE > 1) {
      receive<VALUE, TAGGED_DELTAS_AT<VALUE>>(ALL_DELTAS_AT<VALUE>, Part<VALUE - 1>::owned());
      backward<VALUE - 1>();
    }
  }
};

extern "C" __global__ __launch_bounds__(THREADS, 1) void KERNEL_NAME(char *memory, const char *data,
                                                                     const ResidentRun launch) {
  const Run run{memory, data, launch};
  char *exchange = memory + launch.exchange;
  __builtin_assume(THREAD < THREADS && BLOCK < BLOCKS);
  const Feed feed{run};
  GridBarrier barrier{(unsigned *)exchange, 0};
  const bool fed = Part<FIRST>::owned(), producer = Part<LAST>::owned();
  const auto begin_copies = [&](unsigned tile) {
    if (fed && feed.exists(tile))
      feed.copy_rows(tile);
    if (feed.exists(tile) && (producer || WEIGHTED))
      feed.copy_targets(tile);
  };

  for (int i = THREAD; i < SHARED_BYTES / 4; i += THREADS)
    ((float *)shared)[i] = 0; // all padding stays zero
  __syncthreads();
  move_parameters<true>(run.state());
  feed.look_up(0);
  feed.look_up(1);
  __syncthreads();
  begin_copies(0);

  float weight = 0;
  for (unsigned number = 0; number < launch.count * TILES; number++) {
    if (number % (CACHED_STEPS * TILES) == 0)
      feed.find_step_params(number / TILES);
    finish_copies();
    __syncthreads();
    if constexpr (WEIGHTED) {
      float sum = 0;
      deal<TILE, 32>(LANE, [&](int row) { sum += feed.weights(number)[row]; });
      weight = (number % TILES ? weight : 0) + warp_sum(sum);
    }
    const Tile tile{number,
                    exchange,
                    feed,
                    barrier,
                    {feed.params(number / TILES), number % TILES == TILES - 1, weight}};
    if constexpr (LAST)
      tile.forward<FIRST>();
    else
      tile.scale_own_inputs();
    __syncthreads();
    if (producer)
      tile.send_partial_logits();
    feed.look_up(number + 2);
    if (producer) {
      tile.collect_partial_logits();
      tile.send_loss_deltas();
    }
    begin_copies(number + 1); // while the deltas travel
    if (producer) {
      tile.receive<LAYERS, TAGGED_DELTAS_AT<LAYERS>>(ALL_DELTAS_AT<LAYERS>, true);
    }
    tile.backward<LAST>();
  }
  __syncthreads();
  move_parameters<false>(run.state());
}
