/* The three matmuls of muon.cl, over the tiles of matmul.cl. Part of kernels.cl. */
#include "backend/gpu/muon.cl"

FORMULA void muon_matmul(PARAMETERS, const int stage, LOCAL float *chunks) {
  if (!BATCH_INFO->rows)
    return;
  const MuonTask task = muon_task(ARGUMENTS, stage);
  const Operand down = {task.down, task.height, task.depth, stage == MUON_GRAM && task.tall, false};
  const Operand across = {task.across, task.width, task.depth, stage != MUON_GRAM || task.tall,
                          false};
  find_sums(down, across, MUON_SIDE, task.top, task.left, task.first, task.end, 1, chunks);
#pragma unroll 1
  for (int at = THREAD; at < MUON_SIDE * MUON_SIDE; at += GROUP_SIZE) {
    const long line = task.top + at / MUON_SIDE, column = task.left + at % MUON_SIDE;
    if (line < task.height && column < task.width)
      muon_epilogue(ARGUMENTS, stage, task, line, column, sum_of_slices(MUON_SIDE, chunks, at),
                    muon_fetch(ARGUMENTS, stage, task, line, column));
  }
  REJOIN();
}

#define MUON_MATMUL(name, stage)                                                                   \
  KERNEL void name(PARAMETERS) {                                                                   \
    LOCAL_ARRAY float chunks[2 * CHUNK / MUON_SIDE * (MUON_SIDE + 4)];                             \
    muon_matmul(ARGUMENTS, stage, chunks);                                                         \
  }
MUON_MATMUL(muon_gram, MUON_GRAM)
MUON_MATMUL(muon_polynomial, MUON_POLYNOMIAL)
MUON_MATMUL(muon_product, MUON_PRODUCT)
