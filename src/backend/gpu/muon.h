/* The host's side of muon.cl. Each call does nothing for a job that has no Muon layers. */
#ifndef MN_GPU_MUON_H
#define MN_GPU_MUON_H

#include "backend/gpu/gpu.h"
#include "backend/gpu/muon_launch.h"

/* Adds the table of matrices and the scratch. */
void mn_muon_lay_out(GpuLayout *layout, const Job *job);
/* Writes the table. */
Status mn_muon_prepare(Gpu *gpu);
void mn_muon_mark_kernels(const Job *job, bool used[ALL_KERNELS]);
/* Ends a step whose updates have all been launched, on either stream. The kernels read `rows` and
 * `params` of the step's BatchInfo. `seconds` is as for a GpuRuntime's `launch`. */
Status mn_muon_launch(Gpu *gpu, double *seconds);
/* An estimate, from the seconds of one launch and of one multiply-add. */
double mn_muon_seconds(const Job *job, double launch, double multiply_add);

#endif
