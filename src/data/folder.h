/* Finds the IDX files of a data set in a folder, by their names. */
#ifndef MN_FOLDER_H
#define MN_FOLDER_H

#include "base/base.h"

typedef enum { SPLIT_TRAIN, SPLIT_TEST, SPLIT_COUNT } Split;

typedef enum {
  NEED_PAIR,
  NEED_PAIR_IF_ANY, /* both files or neither */
  NEED_IMAGES,      /* and the labels if they are there */
} Need;

bool mn_is_folder(const char *path);

/* Sets files[0] to the images of `split` and files[1] to its labels, or leaves NULL where there are
 * none. Both are for free(), even after a failure. */
Status mn_folder_find(const char *folder, Split split, Need need, char *files[2]);

#endif
