/* Opens the files that are read by seeking, as model files and ONNX files are. */
#ifndef MN_READER_H
#define MN_READER_H

#include "base/base.h"

#include <stdio.h>

/* Sets *stream to `opened`, straight from the call that opened it. NULL fails with errno's text. */
Status mn_stream_take(FILE **stream, FILE *opened);
/* Refuses a folder, pipe or device as not being `kind`, such as "a model file". */
Status mn_regular_file_open(const char *path, const char *kind, FILE **stream, uint64_t *size);

#endif
