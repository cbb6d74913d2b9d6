/* Lists a folder, and finds the IDX files of a data set there by their names. */
#ifndef MN_FOLDER_H
#define MN_FOLDER_H

#include "data/request.h"

bool mn_is_folder(const char *path);

/* Fills the zeroed `paths` with those of the entries that are not hidden, in bytewise order.
 * Release it even after a failure. */
Status mn_folder_list(const char *folder, Names *paths);

/* Sets *any if there are IDX files at all. Then sets files[0] to the images that are asked for and
 * files[1] to their labels, or leaves NULL. Both are for free(), even after a failure. */
Status mn_folder_find(const Request *request, char *files[2], bool *any);

#endif
