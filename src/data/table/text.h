/* A window on a file's text, as UTF-8 with no zero byte in it. */
#ifndef MN_TABLE_TEXT_H
#define MN_TABLE_TEXT_H

#include "data/stream.h"

#include <iconv.h>

/* A place in the whole text, and its line, counted from 1. */
typedef struct {
  size_t offset, line;
} Place;

enum { TEXT_SLACK = 16 }; /* zeros after the window, so that it can be read a word at a time */

typedef struct {
  Stream *file;
  char *bytes; /* [size + TEXT_SLACK] */
  size_t size, room;
  size_t checked; /* the bytes after this many are the start of a character */
  Place first;    /* of bytes[0] */
  bool ended;
  bool seekable;        /* its offsets are those of a file on disk */
  const char *encoding; /* NULL for UTF-8, which needs none of the following */
  iconv_t converter;
  char *raw; /* [waiting]: read, but not yet converted */
  size_t waiting;
} Text;

/* `text` starts zeroed, and is to be closed even after a failure. */
Status mn_text_open(Text *text, Stream *file, const char *encoding);
/* Widens the window by `least` bytes or more, or to the end of the file. It may move. */
Status mn_text_more(Text *text, size_t least);
/* Makes the window start at `place`. Only a regular file can go back before the window. */
Status mn_text_move(Text *text, Place place);
Status mn_text_changed(const Text *text);
void mn_text_close(Text *text);

/* Makes *array, which has *room elements of `size` bytes, hold at least `count`. */
Status mn_reserve(void *array, size_t *room, size_t count, size_t size);
#define RESERVE(array, room, count) mn_reserve(&(array), &(room), count, sizeof *(array))

/* `place` is in the window. */
static inline const char *text_at(const Text *text, Place place) {
  return text->bytes + (place.offset - text->first.offset);
}

static inline size_t text_after(const Text *text, Place place) {
  return text->first.offset + text->size - place.offset;
}

/* Whether the byte ends a line: LF, or a CR with no LF after it. */
static inline bool ends_line(const char *at) {
  return *at == '\n' || (*at == '\r' && at[1] != '\n');
}

#endif
