/* Writes the source of a trunk's kernels: a few constants, and the file to include. */
#include "backend/cuda/planes/trunk.h"

#include "backend/cuda/resident.h"

#include <stdio.h>

Phrase mn_trunk_kernel_name(const KernelShape *shape) {
  static const char *const kinds[] = {
      [STAGE_INPUT] = "input",         [STAGE_CONV] = "conv", [STAGE_POOL] = "pool",
      [STAGE_BATCHNORM] = "batchnorm", [STAGE_COPY] = "copy", [STAGE_EXIT] = "exit"};
  static const char *const passes[] = {"", "_backward", "_update"};
  Phrase name;
  snprintf(name.text, sizeof name.text, "planes_%s%s", kinds[shape->own.kind], passes[shape->pass]);
  return name;
}

Status mn_trunk_source(const Trunk *trunk, const TrunkKernel *kernel, char **source) {
  enum { TEXT = 256, FOR_EACH_BYTE = 3 }; /* characters */
  const KernelShape *shape = &kernel->shape;
  const size_t packings = kernel->stage ? 0 : trunk->packing_count * sizeof(Packing);
  TRY(ALLOCATE(*source, TEXT + FOR_EACH_BYTE * (sizeof *shape + packings)));
  char *end = mn_define_fields(*source, "KERNEL_SHAPE", shape, sizeof *shape);
  if (packings) {
    end = mn_define_fields(end, "PACKINGS", trunk->packings, packings);
    end += sprintf(end, "#define PACKING_BLOCKS %zu\n", trunk->packing_blocks);
  }
  sprintf(end, "#define KERNEL_NAME %s\n#include \"backend/cuda/planes/%s.cu\"\n",
          mn_trunk_kernel_name(shape).text,
          shape->own.kind != STAGE_CONV ? "pointwise"
          : shape->pass == UPDATE       ? "update"
                                        : "conv");
  return MINNOW_OK;
}
