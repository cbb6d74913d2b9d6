/* Each kernel is a module of its own, so that nets share those that they have in common through
 * the cache, and the rest are compiled side by side. */
#include "backend/cuda/modules.h"

#include "backend/gpu/dense.h"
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
    const HaloTiling tiling = mn_conv_tiling(job, group, &op);
    mn_conv_kernel(&op, &tiling, text);
    source.shared_bytes = tiling.bytes;
    if (tiling.conv.method == FROM_HALO)
      source.threads = (size_t)tiling.halo.threads;
    sprintf(strchr(text, '\0'), ENTRY "(%s, %zu, %zu, %s)\n", source.name.text, source.threads,
            HALO_THREADS / source.threads, source.name.text);
    return source;
  }
  const char *name = mn_gpu_kernel_name(kernel);
  size_t matmul = kernel / MATMUL_TILES, tile = tile_of(kernel);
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
          "(%s, GROUP_SIZE, 2, tensor_matmul<%zu, %zu>)\n",
          name, matmul, tile);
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

/* A kernel to compile and load. */
typedef struct {
  Phrase name;
  size_t threads, shared_bytes;
  Loaded *loaded;
  size_t text; /* the index of its source in Batch.texts */
} Module;

/* What to compile, slowest first. Modules with the same source share a text. */
typedef struct {
  Module *modules;
  char **texts;
  void **cubins;
  size_t count, text_count;
} Batch;

static Status add_module(Batch *batch, Module module, const char *source) {
  while (module.text < batch->text_count && strcmp(batch->texts[module.text], source) != 0)
    module.text++;
  batch->modules[batch->count++] = module;
  return module.text < batch->text_count
             ? MINNOW_OK
             : mn_format(&batch->texts[batch->text_count++], "%s", source);
}

static Status add_program(Batch *batch, Program *program) {
  if (program->misfit)
    return FAIL(MINNOW_BAD_USAGE, "the plan cannot take rows of that type: %s", program->misfit);
  const Resident *resident = &program->resident;
  Module module = {.threads = resident->threads,
                   .shared_bytes = resident->shared_bytes,
                   .loaded = &program->kernel};
  snprintf(module.name.text, sizeof module.name.text, "%s", resident->name);
  return program->kernel.function ? MINNOW_OK : add_module(batch, module, resident->source);
}

static Status add_trunks(Batch *batch, Card *card) {
  for (size_t i = 0; i < trunk_kernel_count(&card->trunks); i++) {
    const Trunk *trunk;
    const TrunkKernel *kernel = mn_planes_kernel(&card->trunks, i, &trunk);
    const Module module = {.name = mn_trunk_kernel_name(&kernel->shape),
                           .threads = mn_trunk_threads(&kernel->shape),
                           .shared_bytes = mn_trunk_shared_bytes(&kernel->shape),
                           .loaded = &card->trunk_kernels[i]};
    if (module.loaded->function)
      continue;
    char *source;
    TRY(mn_trunk_source(trunk, kernel, &source));
    const Status status = add_module(batch, module, source);
    free(source);
    TRY(status);
  }
  return MINNOW_OK;
}

static Status add_walk(Batch *batch, Card *card, Wanted wanted) {
  const Job *job = card->gpu.base.job;
  bool used[ALL_KERNELS] = {[KERNEL_keep] = wanted.keep, [KERNEL_average] = wanted.average};
  for (size_t i = 0; i < COUNT(wanted.lists); i++)
    if (wanted.lists[i])
      mn_gpu_mark_kernels(job, card->device.group, card->gpu.layout.trunk, wanted.lists[i], used);
  for (size_t kernel = ALL_KERNELS; kernel--;)
    if (used[kernel] && !card->kernels[kernel].function) {
      const Source source = mn_graph_kernel_source(job, card->device.group, kernel);
      const Module module = {.name = source.name,
                             .threads = source.threads,
                             .shared_bytes = source.shared_bytes,
                             .loaded = &card->kernels[kernel]};
      TRY(add_module(batch, module, source.text));
    }
  return MINNOW_OK;
}

static Status load_batch(Card *card, Wanted wanted, Batch *batch) {
  Program *const programs[] = {wanted.program, wanted.pass};
  const size_t most = COUNT(programs) + trunk_kernel_count(&card->trunks) + KERNEL_COUNT +
                      MATMULS * card->gpu.base.job->graph->values;
  TRY(ALLOCATE(batch->modules, most));
  TRY(ALLOCATE(batch->texts, most));
  TRY(ALLOCATE(batch->cubins, most));
  for (size_t i = 0; i < COUNT(programs); i++)
    if (programs[i])
      TRY(add_program(batch, programs[i]));
  TRY(add_trunks(batch, card));
  TRY(add_walk(batch, card, wanted));
  if (batch->count)
    TRY(TIMED(NULL, PHASE_COMPILING,
              mn_compile(&card->compiler, batch->text_count, (const char *const *)batch->texts,
                         batch->cubins)));
  for (const Module *module = batch->modules; module < batch->modules + batch->count; module++)
    TRY(load(batch->cubins[module->text], module->name.text, module->threads, module->shared_bytes,
             module->loaded));
  return MINNOW_OK;
}

static Status load_wanted(Card *card, Wanted wanted) {
  Batch batch = {0};
  const Status status = load_batch(card, wanted, &batch);
  for (size_t i = 0; i < batch.text_count; i++) {
    free(batch.texts[i]);
    free(batch.cubins[i]);
  }
  free(batch.modules);
  free((void *)batch.texts);
  free((void *)batch.cubins);
  return status;
}

static void unload(const Loaded *kernel) {
  if (kernel->module)
    mn_driver.cuModuleUnload(kernel->module);
}

/* Hoisting addresses out of the loop over steps saves a tenth of a step, unless they spill, since a
 * grid barrier empties the L1 cache. Only the compiler can tell, so a kernel that spills is
 * compiled again without hoisting. */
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
  for (size_t i = 0; card->trunk_kernels && i < trunk_kernel_count(&card->trunks); i++)
    unload(&card->trunk_kernels[i]);
  for (size_t i = 0; i < COUNT(card->programs); i++) {
    unload(&card->programs[i].kernel);
    unload(&card->passes[i].kernel);
  }
}
