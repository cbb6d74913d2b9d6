/* What libminnow-openacc.so offers. It is loaded on demand, and alone links to OpenACC. */
#ifndef MN_OPENACC_MODULE_H
#define MN_OPENACC_MODULE_H

#include "backend/plain/machine.h"

/* What the runtime says of the device that it is on. */
typedef struct {
  const char *name;
  size_t memory;
  bool offloaded; /* a loop was seen to run there, not on the host */
} Accelerator;

typedef struct {
  const char *version; /* MINNOW_VERSION; only if that is the library's may the rest be read */
  const char *compiler;
  int (*count_cards)(void);
  /* From now on the machine is that card, or the host if it is -1. */
  Accelerator (*choose)(int card);
  Machine machine;
} Module;

#define MODULE_SYMBOL minnow_openacc_module

#endif
