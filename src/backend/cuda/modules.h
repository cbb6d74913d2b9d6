/* Compiles and loads just the kernels that a population uses, each when it is first wanted. */
#ifndef MN_MODULES_H
#define MN_MODULES_H

#include "backend/cuda/card.h"
#include "backend/gpu/convs.h"

/* The kernels to load. Any field may be empty. */
typedef struct {
  Program *program, *pass;
  const OpList *lists[2];
  bool keep, average;
} Wanted;

/* Call both in the card's context. */
Status mn_card_load(Card *card, Wanted wanted);
void mn_card_unload(Card *card);

/* One of the walk's kernels, as a module. */
typedef struct {
  Phrase name;
  size_t threads, shared_bytes;
  char text[2 * CONV_SOURCE_SIZE];
} Source;

Source mn_graph_kernel_source(const Job *job, GpuGroup group, size_t kernel);

#endif
