/* A population on an NVIDIA card: its memory, kernels and CUDA graphs. */
#ifndef MN_CARD_H
#define MN_CARD_H

#include "backend/cuda/compiler.h"
#include "backend/cuda/driver.h"
#include "backend/cuda/planes/launch.h"
#include "backend/cuda/resident.h"
#include "backend/gpu/gpu.h"

typedef struct {
  void *executable;
  size_t steps;
} CudaGraph;

/* A kernel on the card, as a module of its own. */
typedef struct {
  void *module, *function;
  unsigned threads, shared_bytes;
} Loaded;

/* A resident kernel, which is compiled and loaded when it is first needed. */
typedef struct {
  Resident resident;
  const char *misfit;
  Loaded kernel;
} Program;

typedef struct {
  Gpu gpu;
  Device device;
  Compiler compiler;
  void *stream, *side_stream, *event;
  void *stopwatch[2]; /* events before and after a kernel, once one has been timed */
  bool forked;        /* its step uses the side stream */
  DevicePointer memory;
  Loaded kernels[ALL_KERNELS]; /* the walk's that have been needed */
  const OpList *loaded_list;   /* the last pass's list, whose kernels are all loaded */
  Trunks trunks;               /* under the plan `planes`, */
  Loaded *trunk_kernels;       /* and their kernels */
  CudaGraph graphs[2];         /* of many steps, and of one */
  /* For the training rows; and under a population plan, to evaluate rows of the other element. */
  Program programs[2];
  int clusters;          /* of programs[0] that the card holds; 0 until the first launch */
  Program passes[2];     /* that score and predict floats and bytes, unless they have a misfit */
  bool is_padded;        /* a plan of tiles/ has the members' state, */
  size_t settled_arrays; /* and layout.state is up to date in only so many arrays */
  bool is_packed;        /* `passes` have the weights as they now are */
} Card;

/* Whether its plan is a population plan, which has no use for the walk. */
static inline bool has_teams(const Card *card) {
  return card->programs->resident.members_each;
}

static inline Program *pass_for(Card *card, const Dataset *data) {
  return &card->passes[data->element == MINNOW_UINT8];
}

/* What a job needs of the layout if `steps` trains it, which is zeroed for the walk or for no
 * training. Also fits `pass` to floats. */
GpuNeeds mn_card_needs(const Device *device, const Job *job, const Resident *steps, Program *pass);
/* `fit` is that of a resident plan, or NULL to train by the walk, with or without `planes`. */
Status mn_card_create(const Device *device, const Compiler *compiler, const Job *job, Fit *fit,
                      bool planes, Population **population);
void mn_card_destroy(Population *population);
/* Runs the members one after another, under a plan that gives each the whole card. */
Status mn_card_run_resident(Card *card, uint64_t epoch, size_t first, size_t count);

#endif
