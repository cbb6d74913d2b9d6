/* Reads a text table into rows. */
#ifndef MN_TABLE_H
#define MN_TABLE_H

#include "data/data.h"
#include "data/request.h"
#include "data/stream.h"

typedef struct Table Table;

/* `file` is at its first byte. It and `request` outlive *table, which is to be closed even after a
 * failure. */
Status mn_table_open(const Request *request, Stream *file, Table **table);
/* The same for a table that a program has filled. `name` has only the path that messages show. */
Status mn_table_open_frame(const Request *request, const minnow_data *frame, Stream *name,
                           Table **table);
/* Reads the next rows into `data`, which has only its files, and is to be freed even after a
 * failure. It gets no rows at the end. With a guide and for prediction they are at most
 * `most_rows`, and some megabytes; else, or if that is SIZE_MAX, they are all that there are. */
Status mn_table_read(Table *table, size_t most_rows, minnow_data *data);
void mn_table_close(Table *table);

#endif
