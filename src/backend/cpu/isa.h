/* The instruction sets that the kernels were compiled for. */
#ifndef MN_ISA_H
#define MN_ISA_H

#include "backend/cpu/lanes/pack.h"
#include "backend/cpu/pass.h"

typedef struct {
  const char *name, *dense_plan, *sparse_plan, *lanes_plan;
  const Kernels *kernels;
  const LaneKernels *lane_kernels;
  bool (*present)(void);
} Isa;

/* Every instruction set, the best first; ended by one with no name. */
extern const Isa mn_isas[];

/* Whether the set's kernels can run in bfloat16 on this processor, and whether that is faster. */
bool mn_isa_has_bfloat16(const Isa *isa);
bool mn_isa_gains_by_bfloat16(const Isa *isa);

/* The set that MINNOW_ISA names, or else the best that this processor has. */
Status mn_isa_choose(const Isa **isa);

#endif
