/* Finds the columns that an option such as --target names. */
#include "data/table/state.h"

#include <stdlib.h>

Status mn_selection_add(Selection *selection, size_t column) {
  TRY(RESERVE(selection->at, selection->room, selection->count + 1));
  selection->at[selection->count++] = column;
  return MINNOW_OK;
}

/* Sets *column to the index of the one that `name` stands for, or to what mn_names_match says. */
static Status find(const Table *table, const char *option, char *name, int32_t *column) {
  uint64_t position;
  bool numbered =
      mn_parse_count(name + strspn(name, " "), &position) && position && position <= table->width;
  *column = mn_name_set_find(&table->names, name, strlen(name));
  if (*column == NAME_UNKNOWN && !numbered)
    TRY(mn_names_match(&table->names.list, &(Names){&name, 1}, column));
  if (*column >= 0) {
    *column = (int32_t)table->named[*column];
    if (numbered && position != (uint64_t)*column + 1)
      NOTE(table, ": --%s %s is taken for the column of that name, which is column %d", option,
           name, *column + 1);
  } else if (numbered) {
    *column = (int32_t)position - 1;
  }
  return MINNOW_OK;
}

static Status refuse(const Table *table, const char *option, const char *name, int32_t column) {
  const Names *names = &table->names.list;
  Phrase shown = mn_cell_text(cell_of(name));
  if (column == NAME_AMBIGUOUS)
    return MISUSED(table, " has several columns like %s; spell it exactly for --%s, or number it",
                   shown.text, option);
  if (strstr(name, ".npy") || strstr(name, ".npz"))
    return MISUSED(table,
                   " is a table, so --%s names one of its columns, and not a file such as %s; add "
                   "the values to it as a column",
                   option, shown.text);
  if (is_digit(*name) || !table->header)
    return MISUSED(table, " has no column %s for --%s; %sits columns are numbered from 1 to %zu",
                   shown.text, option, table->header ? "" : "it has no header, and ", table->width);
  Phrase hint = mn_did_you_mean(name, (const char *const *)names->names, names->count);
  return MISUSED(table, " has no column %s for --%s%s", shown.text, option,
                 *hint.text ? hint.text : "; give a name from its header, or a number from 1");
}

static size_t most_commas(const Names *names) {
  size_t most = 0;
  for (size_t i = 0; i < names->count; i++) {
    size_t commas = 0;
    for (const char *at = names->names[i]; (at = strchr(at, ',')); at++)
      commas++;
    most = max_size(most, commas);
  }
  return most;
}

/* A name may hold commas, so each is the longest run of the list's pieces that names a column. */
static Status select_from(Table *table, const char *option, char *list, bool lenient,
                          Selection *selection) {
  size_t commas = most_commas(&table->names.list);
  for (char *name = list, *end, *last = list + strlen(list); name <= last; name = end + 1) {
    end = strchrnul(name, ',');
    for (size_t i = 0; i < commas && *end; i++)
      end = strchrnul(end + 1, ',');
    int32_t column;
    for (char *shorter;; *end = end < last ? ',' : 0, end = shorter) {
      *end = 0;
      TRY(find(table, option, name, &column));
      if (column != NAME_UNKNOWN || !(shorter = strrchr(name, ',')))
        break;
    }
    if (column >= 0)
      TRY(mn_selection_add(selection, (size_t)column));
    else if (!lenient)
      return refuse(table, option, name, column);
    else if (!table->for_test)
      NOTE(table, " has no column %s, so --%s does nothing with it",
           mn_cell_text(cell_of(name)).text, option);
  }
  return MINNOW_OK;
}

Status mn_table_select(Table *table, const char *option, const char *list, bool lenient,
                       Selection *selection) {
  if (!list)
    return MINNOW_OK;
  char *copy;
  TRY(mn_format(&copy, "%s", list));
  Status status = select_from(table, option, copy, lenient, selection);
  free(copy);
  return status;
}
