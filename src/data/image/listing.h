/* Which files in a folder are the images that are asked for, and what their classes are. */
#ifndef MN_LISTING_H
#define MN_LISTING_H

#include "data/data.h"
#include "data/request.h"

typedef struct {
  Names paths;     /* in order; none for an optional set that is not there */
  size_t name_at;  /* where a path leaves the folder that was named */
  size_t class_at; /* where the subfolder starts that is its class */
  bool classed;    /* every image has a class, and the request wants them */
} Listing;

/* `listing` starts zeroed. Release its paths even after a failure. */
Status mn_listing_make(Listing *listing, const Request *request);
/* Gives `data` the labels and classes of all images. */
Status mn_listing_label(const Listing *listing, minnow_data *data);

#endif
