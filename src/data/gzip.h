/* Inflates a gzip file of any number of members, and accounts for every byte of it. */
#ifndef MN_GZIP_H
#define MN_GZIP_H

#include "data/stream.h"

bool mn_is_gzip(const Stream *file);
/* Sets file->gzip, and takes the head for the first compressed bytes. */
Status mn_gzip_open(Stream *file);
/* As mn_stream_read_some. */
Status mn_gzip_read(Stream *file, uint8_t *bytes, size_t size, size_t *got);
/* For a file that has been taken back to its first byte. */
void mn_gzip_restart(struct Gzip *gzip);
void mn_gzip_free(struct Gzip *gzip);

#endif
