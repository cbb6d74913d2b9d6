/* A folder of CIFAR-10's binary files. */
#ifndef MN_CIFAR_H
#define MN_CIFAR_H

#include "data/data.h"
#include "data/request.h"

typedef struct {
  bool found;  /* the folder is of this kind, whether or not it has the set that was asked for */
  Names paths; /* of that set's files */
  char *names; /* the path of the file that names the classes, or NULL */
  size_t rows;
} Cifar;

/* Looks in the request's folder and one level down. `cifar` starts zeroed, and is to be released
 * even after a failure. */
Status mn_cifar_find(Cifar *cifar, const Request *request);
/* Fills the inputs and the classes of all rows. */
Status mn_cifar_read(const Cifar *cifar, minnow_data *data);
void mn_cifar_release(Cifar *cifar);

#endif
