/* Each kernel is a module of its own, so that nets share those that they have in common through
 * the cache, and the rest are compiled side by side. */
#include "backend/cuda/modules.h"

#include "backend/gpu/muon_launch.h"
#include "base/profile.h"

#include <stdio.h>
#include <stdlib.h>

#define ENTRY "#include \"backend/cuda/entry.cuh\"\nENTRY"

Source mn_graph_kernel_source(const Job *job, GpuGroup group, size_t kernel) {
  Source source = {.threads = LARGEST_GROUP};
  char *text = source.text;
  if (kernel >= KERNEL_COUNT) {
    Op op = mn_conv_numbered(job->graph, kernel - KERNEL_COUNT);
    source.name = mn_conv_name(&op);
    source.shared_bytes = mn_conv_kernel(job, group, &op, text);
    source.threads = source.shared_bytes ? HALO_THREADS : LARGEST_GROUP;
    sprintf(strchr(text, '\0'), ENTRY "(%s, %zu, %d, %s)\n", source.name.text, source.threads,
            source.shared_bytes ? 1 : 2, source.name.text);
    return source;
  }
  const char *name = mn_gpu_kernel_name(kernel);
  size_t matmul = kernel / MATMUL_TILES, tile = (size_t)16 << kernel % MATMUL_TILES;
  snprintf(source.name.text, sizeof source.name.text, "%s", name);
  const size_t stage = kernel - KERNEL_muon_gram;
  if (stage < MUON_STAGES && stage != MUON_REDUCE && group.tensor_memory) {
    source.shared_bytes = TENSOR_BYTES;
    sprintf(text,
            "#include \"backend/cuda/muon.cuh\"\n" ENTRY "(%s, GROUP_SIZE, 2, tensor_muon<%zu>)\n",
            name, stage);
    return source;
  }
  if (matmul >= MATMULS || !on_tensor_cores(group, tile)) {
    sprintf(text, GRAPH_SOURCE ENTRY "(%s, GROUP_SIZE, 2, %s)\n", name, name);
    return source;
  }
  source.shared_bytes = TENSOR_BYTES;
  sprintf(text,
          "#include \"backend/cuda/tensor_matmul.cuh\"\n" ENTRY
          "(%s, GROUP_SIZE, %d, tensor_matmul<%zu, %zu>)\n",
          name, tile > 64 ? 1 : 2, matmul, tile);
  return source;
}

static Status load(const void *cubin, const char *name, size_t threads, size_t shared_bytes,
                   Loaded *kernel) {
  kernel->threads = (unsigned)threads;
  kernel->shared_bytes = (unsigned)shared_bytes;
  TRY(CUDA(cuModuleLoadData, &kernel->module, cubin));
  TRY(CUDA(cuModuleGetFunction, &kernel->function, kernel->module, name));
  return CUDA(cuFuncSetAttribute, kernel->function, CU_FUNCTION_MAX_DYNAMIC_SHARED,
              (int)shared_bytes);
}

/* What to compile, slowest first: the programs, and then the walk's kernels from the last. */
typedef struct {
  Program *programs[2];
  size_t program_count, count;
  bool missing[ALL_KERNELS];
  Source *sources;
  const char **texts;
  void **cubins;
} Batch;

static Status load_batch(Card *card, Batch *batch) {
  TRY(ALLOCATE(batch->sources, batch->count));
  TRY(ALLOCATE(batch->texts, batch->count));
  TRY(ALLOCATE(batch->cubins, batch->count));
  size_t at = 0;
  for (; at < batch->program_count; at++)
    batch->texts[at] = batch->programs[at]->resident.source;
  for (size_t kernel = ALL_KERNELS; kernel--;)
    if (batch->missing[kernel]) {
      batch->sources[at] = mn_graph_kernel_source(card->gpu.base.job, card->device.group, kernel);
      batch->texts[at] = batch->sources[at].text;
      at++;
    }
  TRY(TIMED(NULL, PHASE_COMPILING,
            mn_compile_all(&card->compiler, batch->count, batch->texts, batch->cubins)));
  for (size_t kernel = 0; kernel < ALL_KERNELS; kernel++)
    if (batch->missing[kernel]) {
      const Source *source = &batch->sources[--at];
      TRY(load(batch->cubins[at], source->name.text, source->threads, source->shared_bytes,
               &card->kernels[kernel]));
    }
  while (at--) {
    const Resident *resident = &batch->programs[at]->resident;
    TRY(load(batch->cubins[at], resident->name, resident->threads, resident->shared_bytes,
             &batch->programs[at]->kernel));
  }
  return MINNOW_OK;
}

static Status load_wanted(Card *card, Wanted wanted) {
  Batch batch = {.missing = {[KERNEL_keep] = wanted.keep, [KERNEL_average] = wanted.average}};
  Program *const programs[] = {wanted.program, wanted.pass};
  for (size_t i = 0; i < COUNT(programs); i++) {
    if (programs[i] && programs[i]->misfit)
      return FAIL(MINNOW_BAD_USAGE, "the plan cannot take rows of that type: %s",
                  programs[i]->misfit);
    if (programs[i] && !programs[i]->kernel.function)
      batch.programs[batch.program_count++] = programs[i];
  }
  for (size_t i = 0; i < COUNT(wanted.lists); i++)
    if (wanted.lists[i])
      mn_gpu_mark_kernels(card->gpu.base.job, card->device.group, wanted.lists[i], batch.missing);
  batch.count = batch.program_count;
  for (size_t kernel = 0; kernel < ALL_KERNELS; kernel++)
    batch.count += batch.missing[kernel] = batch.missing[kernel] && !card->kernels[kernel].function;
  Status status = batch.count ? load_batch(card, &batch) : MINNOW_OK;
  for (size_t i = 0; batch.cubins && i < batch.count; i++)
    free(batch.cubins[i]);
  free(batch.sources);
  free((void *)batch.texts);
  free((void *)batch.cubins);
  return status;
}

static void unload(const Loaded *kernel) {
  if (kernel->module)
    mn_driver.cuModuleUnload(kernel->module);
}

/* Addresses that are worked out before the first step save a tenth of its time, unless they spill:
 * a grid barrier empties the L1 cache. Only the compiler can tell, so such a kernel is compiled
 * again. */
Status mn_card_load(Card *card, Wanted wanted) {
  const int harmless = 64; /* bytes of local memory, most of which sinf has */
  Program *fresh = wanted.program && !wanted.program->kernel.function ? wanted.program : NULL;
  TRY(load_wanted(card, wanted));
  int local_bytes = 0;
  if (fresh)
    TRY(CUDA(cuFuncGetAttribute, &local_bytes, CU_FUNCTION_LOCAL_BYTES, fresh->kernel.function));
  if (local_bytes <= harmless || !mn_resident_stop_hoisting(&fresh->resident))
    return MINNOW_OK;
  unload(&fresh->kernel);
  fresh->kernel = (Loaded){0};
  return load_wanted(card, (Wanted){.program = fresh});
}

void mn_card_unload(Card *card) {
  for (size_t i = 0; i < ALL_KERNELS; i++)
    unload(&card->kernels[i]);
  for (size_t i = 0; i < COUNT(card->programs); i++) {
    unload(&card->programs[i].kernel);
    unload(&card->passes[i].kernel);
  }
}
