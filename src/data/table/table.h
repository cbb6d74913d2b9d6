/* Reads a text table into rows. */
#ifndef MN_TABLE_H
#define MN_TABLE_H

#include "data/data.h"
#include "data/guide.h"
#include "data/stream.h"

typedef struct Table Table;

/* All of it outlives the table. */
typedef struct {
  Stream *file; /* at its first byte */
  minnow_purpose purpose;
  const minnow_options *options; /* may be NULL */
  const Guide *guide;            /* may be NULL */
  const char *weights;           /* the column of --sample-weight, or NULL */
} TableRequest;

/* Close *table even after a failure. */
Status mn_table_open(const TableRequest *request, Table **table);
/* Reads the next rows into `data`, which has only its files, and is to be freed even after a
 * failure. It gets no rows at the end. With a guide and for prediction they are at most
 * `most_rows`, and some megabytes; else, or if that is SIZE_MAX, they are all that there are. */
Status mn_table_read(Table *table, size_t most_rows, minnow_data *data);
void mn_table_close(Table *table);

#endif
