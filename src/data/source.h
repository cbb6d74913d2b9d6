/* One set of rows, in whichever format, that is open to be read whole or in parts. */
#ifndef MN_SOURCE_H
#define MN_SOURCE_H

#include "data/cifar.h"
#include "data/image/image_set.h"
#include "data/npz.h"
#include "data/roles.h"
#include "data/table/table.h"

#define WHOLE SIZE_MAX
#define PART_BYTES ((size_t)32 << 20)

typedef struct {
  Request request;
  char *files[3]; /* as in minnow_data */
  Stream file;    /* what the path names, unless that is a folder */
  bool may_hold_test;

  /* The inputs come from a table, an image set, CIFAR-10's files or else arrays[0]. */
  Table *table;
  ImageSet images;
  Cifar cifar;
  Archive archives[3]; /* that `arrays` lie in */
  Array arrays[3];     /* of `files`; those that are open have rows */
  minnow_data *truth;  /* the labels, targets and weights of all rows, unless it is a table */

  size_t rows;             /* in all; 0 for a table, and for an optional set that is not there */
  size_t done, first_part; /* the rows that have been read, and that the first part had */
  Status failure;          /* of a part, after which there are no more */
} Source;

/* `source` starts zeroed, stays in place, and is to be closed even after a failure. */
Status mn_source_open(Source *source, const Request *request);
/* Sets *data to the next rows, of about `bytes` if the format allows; or to NULL at the end. */
Status mn_source_read(Source *source, size_t bytes, minnow_data **data);
/* Gives all the rows of a training set their groups and times, unless a table has them already. */
Status mn_source_read_keys(const Source *source, minnow_data *data);
void mn_source_close(Source *source);

#endif
