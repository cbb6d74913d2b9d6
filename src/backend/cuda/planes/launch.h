/* The plan `planes` on a card: the walk, with the kernels of a Trunk for the net's first values. */
#ifndef MN_PLANES_LAUNCH_H
#define MN_PLANES_LAUNCH_H

#include "backend/cuda/planes/trunk.h"

/* A job has a trunk for its steps, empty if it does not train, and one for its passes. A runtime
 * is given their kernels as the numbers from ALL_KERNELS on, in that order. */
enum { STEP_TRUNK, PASS_TRUNK, TRUNKS };
typedef struct {
  Trunk of[TRUNKS];
} Trunks;

/* Sets *misfit to NULL, or to why the plan does not take the job. Release them in any case. */
Status mn_planes_fit(const Device *device, const Job *job, Trunks *trunks, const char **misfit);
void mn_planes_release(Trunks *trunks);
/* As mn_planes_fit, for the plan's figures. */
Status mn_planes_plan(const Device *device, const Job *job, Plan *plan, const char **misfit);

GpuNeeds mn_planes_needs(const Job *job, const Trunks *trunks);
/* Gives the trunks their places in layout.extra, once the population is laid out. */
void mn_planes_place(const Gpu *gpu, Trunks *trunks);

static inline size_t trunk_kernel_count(const Trunks *trunks) {
  return trunks->of[STEP_TRUNK].kernel_count + trunks->of[PASS_TRUNK].kernel_count;
}
/* The kernel of a number, counting from 0, and its trunk. */
const TrunkKernel *mn_planes_kernel(const Trunks *trunks, size_t number, const Trunk **trunk);
StageLaunch mn_planes_argument(const Gpu *gpu, const Trunks *trunks, size_t number);

/* As a GpuRuntime's launch_trunk. */
Status mn_planes_launch(Gpu *gpu, const Trunks *trunks, const OpList *list, size_t op,
                        const Dataset *data, Launch *launch, double *seconds);

#endif
