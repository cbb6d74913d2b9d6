/* Where the plain loops run: the host, or a device with memory of its own. */
#ifndef MN_PLAIN_MACHINE_H
#define MN_PLAIN_MACHINE_H

#include "backend/plain/pass.h"

/* Every call waits until it is done. Only these calls may touch what `allocate` returns. */
typedef struct {
  void *(*allocate)(size_t size); /* NULL if there is no room */
  void (*release)(void *memory);
  void (*fill)(void *to, int byte, size_t size);
  void (*copy)(void *to, const void *from, size_t size); /* within the machine */
  void (*write)(void *to, const void *from, size_t size);
  void (*read)(void *to, const void *from, size_t size);
  void (*run)(const Op *op, const Op *there, const Pass *pass); /* run_op of loops.h */
  size_t pass_rows;                                             /* the most to evaluate at a time */
} Machine;

#endif
