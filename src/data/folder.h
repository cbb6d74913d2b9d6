/* Finds the IDX files of a data set in a folder, by their names. */
#ifndef MN_FOLDER_H
#define MN_FOLDER_H

#include "data/request.h"

bool mn_is_folder(const char *path);

/* Sets files[0] to the images that are asked for and files[1] to their labels, or leaves NULL where
 * there are none. Both are for free(), even after a failure. */
Status mn_folder_find(const Request *request, char *files[2]);

#endif
