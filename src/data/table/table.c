/* Refuses tables. */
#include "data/table/table.h"

Status mn_table_open(const TableRequest *request, Table **table) {
  *table = NULL;
  return BAD(request->file, " is a table, which this build does not read");
}

Status mn_table_read(Table *table, size_t most_rows, minnow_data *data) {
  (void)table, (void)most_rows;
  return FAIL(MINNOW_BAD_DATA, "%s was not opened", mn_data_name(data));
}

void mn_table_close(Table *table) {
  (void)table;
}
