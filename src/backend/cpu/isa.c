/* Picks the kernels for the processor at hand. */
#include "backend/cpu/isa.h"

#include "base/host.h"

#include <stdio.h>
#include <string.h>

extern const Kernels mn_kernels_avx512, mn_kernels_avx2, mn_kernels_baseline;
extern const LaneKernels mn_lanes_avx512, mn_lanes_avx2, mn_lanes_baseline;

static bool always(void) {
  return true;
}

#if defined(__x86_64__)
static bool has_avx2(void) {
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
}

static bool has_avx512(void) {
  return has_avx2() && __builtin_cpu_supports("avx512f");
}
#endif

#define ISA(name, build, present)                                                                  \
  {                                                                                                \
    name, name "-dense", name "-sparse", name "-lanes", &mn_kernels_##build, &mn_lanes_##build,    \
        present                                                                                    \
  }

const Isa mn_isas[] = {
#if defined(__x86_64__)
    ISA("avx512", avx512, has_avx512),
    ISA("avx2", avx2, has_avx2),
#endif
#if defined(__aarch64__)
    ISA("neon", baseline, always), /* every 64-bit Arm has it */
#else
    ISA("baseline", baseline, always),
#endif
    {0},
};

bool mn_isa_has_bfloat16(const Isa *isa) {
#if defined(__x86_64__)
  return isa->kernels == &mn_kernels_avx512 && __builtin_cpu_supports("avx512bw") &&
         __builtin_cpu_supports("avx512bf16");
#else
  (void)isa;
  return false;
#endif
}

/* AMD's cores issue vdpbf16ps as often as a fused multiply-add, which has half the products.
 * Intel's issue it too seldom to gain. */
bool mn_isa_gains_by_bfloat16(const Isa *isa) {
#if defined(__x86_64__)
  return mn_isa_has_bfloat16(isa) && __builtin_cpu_is("amd");
#else
  return mn_isa_has_bfloat16(isa);
#endif
}

Status mn_isa_choose(const Isa **isa) {
  const char *asked = mn_environment("MINNOW_ISA");
  char present[64] = "";
  for (*isa = mn_isas; (*isa)->name; ++*isa) {
    if (!(*isa)->present())
      continue;
    if (!asked || !strcmp(asked, (*isa)->name))
      return MINNOW_OK;
    size_t length = strlen(present);
    snprintf(present + length, sizeof present - length, "%s%s", length ? ", " : "", (*isa)->name);
  }
  return FAIL(MINNOW_NO_DEVICE, "MINNOW_ISA is \"%s\", but this processor has only: %s", asked,
              present);
}
