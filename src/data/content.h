/* Tells what a file holds by its first bytes. */
#ifndef MN_CONTENT_H
#define MN_CONTENT_H

#include "data/stream.h"

typedef enum {
  CONTENT_IDX,
  CONTENT_NPY,
  CONTENT_ZIP,
  CONTENT_PNG,
  CONTENT_JPEG,
  CONTENT_TEXT,
  /* What minnow does not read: */
  CONTENT_OTHER_IMAGE,
  CONTENT_OTHER,
  CONTENT_UNKNOWN, /* its first line holds zero bytes, as text does only in a wide encoding */
} ContentKind;

typedef struct {
  ContentKind kind;
  const char *what; /* to follow "it is" */
  const char *cure; /* NULL for what minnow reads */
} Content;

Content mn_content(const Stream *file);
/* Whether `text` starts with the lower-case `opening`, in either case and any locale. */
bool mn_opens_with(const char *text, const char *opening);

#endif
