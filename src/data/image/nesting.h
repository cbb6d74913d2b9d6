/* Whether a subfolder whose images all lie deeper down is a class. */
#ifndef MN_NESTING_H
#define MN_NESTING_H

#include "data/image/listing.h"

/* Fails if the classes seem to be the folders below the listing's. `in_split` says that the
 * listing's lie in a folder such as train/, which leaves no doubt unless there is only one. */
Status mn_check_nesting(const Listing *listing, const Request *request, bool in_split);

#endif
