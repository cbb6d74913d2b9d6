// The messages among a cluster's blocks. A block stores quads straight into the others' shared
// memory, and waits on an mbarrier that counts the bytes that reach its own.
#pragma once

#include "backend/cuda/replicas/net.cuh"
#include "backend/cuda/ring.cuh"

// An mbarrier for each message from 1 on, and then for each value's weights.
constexpr int BARRIERS_AT = SHAPE_barriers_at, MESSAGES = SHAPE_messages;
constexpr int OUTBOX_AT = SHAPE_outbox_at; // partial sums, before they are sent

FORMULA unsigned long &mbarrier(int number) {
  return ((unsigned long *)shared_floats(BARRIERS_AT))[number];
}

// Each thread arrives at the cluster's barrier after its last read of a pass's messages, and the
// next pass's first message waits there. The arrival is relaxed, since it publishes no stores.
FORMULA void release_messages() {
  if constexpr (CLUSTER > 1)
    asm volatile("barrier.cluster.arrive.relaxed;" : : : "memory");
}

FORMULA void wait_for_release() {
  if constexpr (CLUSTER > 1)
    asm volatile("barrier.cluster.wait;" : : : "memory");
}

// Call it once shared memory is ready for the others' stores.
FORMULA void open_cluster() {
  if constexpr (CLUSTER > 1)
    asm volatile("fence.mbarrier_init.release.cluster; barrier.cluster.arrive;" : : : "memory");
}

// Each of the first SENDERS blocks sends QUADS quads to each of the first RECEIVERS: source(rank,
// i) goes to target(i) there. A receiver returns when all of its own have come.
template <int MESSAGE, int SENDERS, int RECEIVERS, int QUADS, class Source, class Target>
FORMULA void all_to_all(unsigned turn, Source source, Target target) {
  if constexpr (MESSAGE == 1)
    wait_for_release();
  deal<RECEIVERS * QUADS, THREADS, 1>(THREAD, [&](unsigned i) {
    if (RANK >= SENDERS)
      return;
    const unsigned rank = (i / QUADS + RANK) % RECEIVERS;
    const Quad quad = *(const Quad *)source(rank, i % QUADS);
    asm volatile("{.reg .u32 to, barrier;"
                 " mapa.shared::cluster.u32 to, %0, %2; mapa.shared::cluster.u32 barrier, %1, %2;"
                 " st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.f32"
                 " [to], {%3,%4,%5,%6}, [barrier];}"
                 :
                 : "r"((unsigned)__cvta_generic_to_shared(target(i % QUADS))),
                   "r"(address_of_barrier(mbarrier(MESSAGE))), "r"(rank), "f"(quad.at[0]),
                   "f"(quad.at[1]), "f"(quad.at[2]), "f"(quad.at[3])
                 : "memory");
  });
  if (RANK >= RECEIVERS)
    return;
  if (THREAD == THREADS - 1)
    expect_bytes(address_of_barrier(mbarrier(MESSAGE)), SENDERS * QUADS * sizeof(Quad));
  wait_for_phase(mbarrier(MESSAGE), turn % 2);
}

template <int VALUE>
constexpr int OWN_QUADS = rows_of(VALUES[VALUE]) * places_of(VALUES[VALUE]) * VALUES[VALUE].quads;

// All-gather: a layer's workers get all slices of a value, or of its deltas.
template <int VALUE, int LAYER, int MESSAGE>
FORMULA void gather(unsigned turn, Strides from, Strides to) {
  all_to_all<MESSAGE, VALUES[VALUE].owners, workers_of(VALUES + LAYER), OWN_QUADS<VALUE>>(
      turn, [&](unsigned, unsigned i) { return spot_of<VALUE>(4 * i).in(from); },
      [&](unsigned i) { return spot_of<VALUE>(4 * i).in(to) + first_channel<VALUE>(); });
}

// Where a block leaves its partial sum for any channel of a value: [owner][row][y][x][channel].
template <int VALUE> FORMULA float *outbox(Spot spot) {
  constexpr Replicated V = VALUES[VALUE];
  const unsigned slice = V.sliced ? (unsigned)spot.channel / (4 * V.quads) : 0, row = spot.row;
  const int line =
      V.split_by_rows ? row % CLUSTER * rows_of(V) + row / CLUSTER : slice * ROWS + row;
  return shared_floats(OUTBOX_AT) +
         (int)((((line * V.height + spot.y) * V.width + spot.x) - slice) * 4 * V.quads +
               spot.channel);
}

// Adds up the outboxes of a layer's workers in a fixed order: a reduce-scatter, or for a whole
// value an all-reduce. Calls emit(spot, a vector of totals).
template <int VALUE, int LAYER, int MESSAGE, class Emit>
FORMULA void reduce(unsigned turn, Emit emit) {
  constexpr int FLOATS = 4 * OWN_QUADS<VALUE>, WIDE = FLOATS <= THREADS ? 1 : 4;
  constexpr int SENDERS = workers_of(VALUES + LAYER), RECEIVERS = VALUES[VALUE].owners;
  float *inbox = shared_floats(VALUES[LAYER].inbox);
  __syncthreads();
  all_to_all<MESSAGE, SENDERS, RECEIVERS, FLOATS / 4>(
      turn,
      [](unsigned rank, unsigned i) {
        return shared_floats(OUTBOX_AT) +
               ((VALUES[VALUE].sliced || VALUES[VALUE].split_by_rows) * rank * FLOATS + 4 * i);
      },
      [&](unsigned i) { return inbox + RANK * FLOATS + 4 * i; });
  if (RANK >= RECEIVERS)
    return;
  deal<FLOATS / WIDE, THREADS, 1>(THREAD, [&](unsigned i) {
    const Floats<WIDE> *parts = (const Floats<WIDE> *)inbox + i;
    Floats<WIDE> sums[2] = {parts[0]};
#pragma unroll
    for (int rank = 1; rank < SENDERS; rank++) {
      const Floats<WIDE> part = parts[rank * FLOATS / WIDE];
#pragma unroll
      for (int k = 0; k < WIDE; k++)
        sums[rank % 2].at[k] += part.at[k];
    }
#pragma unroll
    for (int k = 0; k < WIDE; k++)
      sums[0].at[k] += sums[1].at[k];
    emit(spot_of<VALUE>(WIDE * i), sums[0]);
  });
}
