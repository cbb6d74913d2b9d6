// The three matmuls of gpu/muon.cl on tensor cores, in place of gpu/muon_matmul.cl.
#pragma once

#include "backend/cuda/tensor_matmul.cuh"
#include "backend/gpu/muon.cl"

// LIKE is the dense layer's matmul whose operands are laid out in the same way.
template <int STAGE, int LIKE> FORMULA void muon_tile(PARAMETERS, const MuonTask &task) {
  typedef TensorMatmul<LIKE, MUON_SIDE> Matmul;
  static_assert(MUON_SPLIT_UNIT % Matmul::DEEP == 0, "a split is whole chunks");
  const Matmul matmul = {{task.down, task.height, task.depth, task.top},
                         {task.across, task.width, task.depth, task.left},
                         false};
  matmul.find_sums(task.first, task.end);
  matmul.for_each_sum(
      [&](long line, int column) { return muon_fetch(ARGUMENTS, STAGE, task, line, column); },
      [&](long line, int column, float sum, float fetched) {
        muon_epilogue(ARGUMENTS, STAGE, task, line, column, sum, fetched);
      });
}

template <int STAGE> FORMULA void tensor_muon(PARAMETERS) {
  if (!BATCH_INFO->rows)
    return;
  const MuonTask task = muon_task(ARGUMENTS, STAGE);
  if constexpr (STAGE != MUON_GRAM)
    muon_tile<STAGE, BACKWARD>(ARGUMENTS, task);
  else if (task.tall)
    muon_tile<STAGE, UPDATE>(ARGUMENTS, task);
  else
    muon_tile<STAGE, FORWARD>(ARGUMENTS, task);
}
