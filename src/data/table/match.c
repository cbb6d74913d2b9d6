/* Finds the columns of a model, or of a training set, in another table. */
#include "data/table/state.h"

#include <stdio.h>
#include <stdlib.h>

/* ---- By name ---- */

/* Sets *places, for free() even after a failure, to where each field is among the table's names. */
static Status match_fields(const Table *table, const Field *fields, size_t count,
                           int32_t **places) {
  Names wanted = {.count = count};
  TRY(ALLOCATE(*places, count));
  TRY(ALLOCATE(wanted.names, count));
  for (size_t i = 0; i < count; i++)
    wanted.names[i] = (char *)(fields[i].about.name ? fields[i].about.name : "");
  Status status = mn_names_match(&table->names.list, &wanted, *places);
  free(wanted.names);
  return status;
}

static Status strike_out(const Table *table, const Field *fields, size_t count,
                         const char **names) {
  int32_t *places = NULL;
  Status status = match_fields(table, fields, count, &places);
  for (size_t i = 0; !status && i < count; i++)
    if (places[i] >= 0)
      names[places[i]] = NULL;
  free(places);
  return status;
}

/* Only a column that the model has no other use for can be a misspelling. */
static Status suggest(const Table *table, const char *name, Phrase *hint) {
  const Schema *schema = table->schema;
  const Names *all = &table->names.list;
  const char **unused;
  TRY(ALLOCATE(unused, all->count));
  for (size_t i = 0; i < all->count; i++)
    unused[i] = all->names[i];
  Status status = strike_out(table, schema->inputs, schema->input_count, unused);
  if (!status)
    status = strike_out(table, schema->targets, schema->target_count, unused);
  size_t count = 0;
  for (size_t i = 0; i < all->count; i++)
    if (unused[i])
      unused[count++] = unused[i];
  *hint = mn_did_you_mean(name, unused, count);
  free(unused);
  return status;
}

static Status refuse_name(const Table *table, const Field *field, int32_t place, bool target) {
  Phrase wanted = mn_column_text(&field->about), hint = {""};
  if (place == NAME_AMBIGUOUS)
    return BAD(table->file, " has several columns like %s; spell one of them exactly so",
               wanted.text);
  if (field->about.name)
    TRY(suggest(table, field->about.name, &hint));
  return BAD(table->file, " lacks %s, which is %s of the model%s", wanted.text,
             target ? "a target" : "an input",
             *hint.text ? hint.text
             : target   ? "; add it, or name another with --target"
                        : "; add it, with empty cells if its values are not known");
}

static Status find_named(Table *table, const Field *fields, size_t count, Selection *selection) {
  int32_t *places = NULL;
  Status status = match_fields(table, fields, count, &places);
  for (size_t i = 0; !status && i < count; i++) {
    size_t column = places[i] >= 0 ? table->named[places[i]] : fields[i].about.position - 1;
    bool found = fields[i].about.name ? places[i] >= 0
                                      : column < table->width && !table->columns[column].about.name;
    status = found ? mn_selection_add(selection, column)
                   : refuse_name(table, &fields[i], places[i], selection == &table->targets);
  }
  free(places);
  return status;
}

/* Of two names that differ only in case, a table may have just one, which both then find. */
static Status check_claims(const Table *table) {
  const Schema *schema = table->schema;
  size_t *claims; /* [width]: 1 + the input that has the column */
  TRY(ALLOCATE(claims, table->width));
  Status status = MINNOW_OK;
  for (size_t i = 0; !status && i < table->inputs.count; i++) {
    size_t *claim = &claims[table->inputs.at[i]];
    const char *name = column_at(table, &table->inputs, i)->about.name;
    if (*claim) {
      const Field *field = &schema->inputs[i];
      bool exact = name && field->about.name && !strcmp(name, field->about.name);
      status = BAD(table->file, " lacks %s, which is an input of the model; add it",
                   NAME_OF(exact ? &schema->inputs[*claim - 1] : field));
    }
    *claim = i + 1;
  }
  free(claims);
  return status;
}

/* ---- By position ---- */

typedef enum { ALL_COLUMNS, NO_TARGETS, ONLY_INPUTS, NO_LAYOUT } Layout;

static Layout layout_of(const Table *table, size_t count, bool other_target) {
  const Schema *schema = table->schema;
  if (count == schema->columns)
    return ALL_COLUMNS;
  if (!table->targetless && !other_target)
    return NO_LAYOUT;
  return count == schema->columns - schema->target_count ? NO_TARGETS
         : count == schema->input_count                  ? ONLY_INPUTS
                                                         : NO_LAYOUT;
}

static size_t count_before(const Field *fields, size_t count, size_t position) {
  size_t before = 0;
  for (size_t i = 0; i < count; i++)
    before += fields[i].about.position < position;
  return before;
}

/* Fills the inputs from the `open` columns, which are laid out so. Inputs are in their table's
 * order. */
static Status lay_out(Table *table, const Selection *open, Layout layout) {
  const Schema *schema = table->schema;
  table->inputs.count = 0;
  for (size_t i = 0; i < schema->input_count; i++) {
    size_t position = schema->inputs[i].about.position, place = position - 1;
    if (layout == NO_TARGETS)
      place -= count_before(schema->targets, schema->target_count, position);
    place = layout == ONLY_INPUTS ? i : place;
    if (place >= open->count)
      return BAD(table->file, " lacks %s, which is an input of the model",
                 NAME_OF(&schema->inputs[i]));
    TRY(mn_selection_add(&table->inputs, open->at[place]));
  }
  return MINNOW_OK;
}

/* The first input that is also in `selection`, or NULL. */
static Column *shared_input(Table *table, const Selection *selection) {
  Column *found = NULL;
  for (size_t i = 0; i < selection->count; i++)
    column_at(table, selection, i)->role = ROLE_LEFT_OUT;
  for (size_t i = table->inputs.count; i-- > 0;)
    found = column_at(table, &table->inputs, i)->role ? column_at(table, &table->inputs, i) : found;
  for (size_t i = 0; i < selection->count; i++)
    column_at(table, selection, i)->role = ROLE_FREE;
  return found;
}

/* The first `width` columns, but for those in `closed`. */
static Status open_columns(Table *table, size_t width, const Selection *closed, Selection *open) {
  open->count = 0;
  for (size_t i = 0; i < closed->count; i++)
    column_at(table, closed, i)->role = ROLE_LEFT_OUT;
  for (size_t i = 0; i < width; i++) {
    if (!table->columns[i].role)
      TRY(mn_selection_add(open, i));
    table->columns[i].role = ROLE_FREE;
  }
  return MINNOW_OK;
}

/* Empty columns at the end may be cells that are missing, if the model has such columns. */
static void take_spare_columns(Table *table) {
  size_t all = table->width + table->spare;
  if (table->header || !table->spare)
    return;
  if (layout_of(table, all, false) != NO_LAYOUT) {
    if (layout_of(table, table->width, false) != NO_LAYOUT)
      NOTE(table, ": every line ends in a separator, which is taken to start an empty cell");
    table->width = all;
    table->spare = 0;
  }
}

static Status refuse_width(const Table *table) {
  const Schema *schema = table->schema;
  char others[96] = "";
  if (table->predicting)
    snprintf(others, sizeof others, ", or %zu without the target, or just the %zu input%s",
             schema->columns - schema->target_count, schema->input_count,
             plural(schema->input_count));
  return BAD(table->file,
             " has %zu column%s, but %s has no header, so they must be the training table's %zu%s; "
             "leave any others out with --drop",
             table->width, plural(table->width), table->header ? "the training table" : "it",
             schema->columns, others);
}

/* The `open` columns are as many as the inputs and targets. Dropping the targets says they are. */
static void note_other_layout(const Table *table, const Selection *open) {
  const Schema *schema = table->schema;
  size_t position = schema->targets->about.position;
  size_t place = count_before(schema->inputs, schema->input_count, position) +
                 count_before(schema->targets, schema->target_count, position);
  NOTE(table,
       ": its %zu columns are taken for the training table's without the target; if they are the "
       "model's inputs with the target, use --drop %zu%s",
       open->count, open->at[place] + 1, schema->target_count > 1 ? " with the other targets" : "");
}

/* A kept column that is laid out as an input may be an extra one, if the rest fit a layout too. */
static Status check_kept(Table *table, const Selection *dropped, Selection *closed,
                         Selection *open) {
  const Column *kept = shared_input(table, &table->kept);
  if (!kept)
    return MINNOW_OK;
  for (size_t i = 0; i < table->kept.count; i++)
    TRY(mn_selection_add(closed, table->kept.at[i]));
  TRY(open_columns(table, table->width, closed, open));
  Layout other = layout_of(table, open->count, false);
  if (other == NO_LAYOUT)
    return MINNOW_OK;
  TRY(lay_out(table, open, other));
  if (shared_input(table, dropped))
    return MINNOW_OK;
  return MISUSED(table,
                 ": by position, %s of --keep may or may not be an input; if it is not, name it "
                 "in --drop too, and if it is, --drop the columns that are not",
                 NAME_OF(kept));
}

/* Tries all the columns, then those that are not dropped, then those that no option names. */
static Status find_placed(Table *table, const Selection *dropped, Selection *closed,
                          Selection *open) {
  const Schema *schema = table->schema;
  bool other_target = table->targets.count > 0;
  take_spare_columns(table);
  const Selection index = {(size_t[]){0}, table->header && !table->columns->about.name, 1};
  const Selection *steps[] = {&index,        dropped,      &table->kept,   &table->weight,
                              &table->group, &table->time, &table->targets};
  Layout layout = NO_LAYOUT;
  size_t step = 0;
  for (; layout == NO_LAYOUT && step < COUNT(steps); step++) {
    for (size_t i = 0; i < steps[step]->count; i++)
      TRY(mn_selection_add(closed, steps[step]->at[i]));
    TRY(open_columns(table, table->width, closed, open));
    if ((layout = layout_of(table, open->count, other_target)) != NO_LAYOUT)
      TRY(lay_out(table, open, layout));
    if (shared_input(table, dropped) || shared_input(table, &table->targets))
      layout = NO_LAYOUT;
  }
  if (layout == NO_LAYOUT)
    return refuse_width(table);
  Selection rest = {0};
  Status status = check_kept(table, dropped, closed, &rest);
  free(rest.at);
  TRY(status);
  TRY(lay_out(table, open, layout));
  if (layout == NO_TARGETS && open->count == schema->input_count + schema->target_count)
    note_other_layout(table, open);
  for (size_t i = 0; !table->predicting && !other_target && i < schema->target_count; i++) {
    size_t place = schema->targets[i].about.position - 1;
    TRY(place < open->count ? mn_selection_add(&table->targets, open->at[place])
                            : refuse_width(table));
  }
  return MINNOW_OK;
}

/* Whether --target says what the schema does, as it will for the test set of a training set. */
static bool names_own_targets(const Schema *schema, const char *list) {
  for (size_t i = 0; i < schema->target_count; i++) {
    const char *name = schema->targets[i].about.name;
    char *end;
    if (name && !strncasecmp(list, name, strlen(name)))
      end = (char *)list + strlen(name);
    else if (strtoull(list, &end, 10) != schema->targets[i].about.position)
      return false;
    if (*end != (i + 1 < schema->target_count ? ',' : 0))
      return false;
    list = end + 1;
  }
  return schema->target_count > 0;
}

Status mn_table_order_targets(Table *table) {
  const Schema *schema = table->schema;
  Selection *targets = &table->targets;
  if (table->predicting || !table->header || !targets->count ||
      targets->count != schema->target_count)
    return MINNOW_OK;
  int32_t *places = NULL;
  Status status = match_fields(table, schema->targets, targets->count, &places);
  const Field *misplaced = NULL;
  size_t own = 0;
  for (size_t i = 0; !status && i < targets->count; i++)
    for (size_t j = 0; places[i] >= 0 && j < targets->count; j++)
      if (targets->at[(i + j) % targets->count] == table->named[places[i]]) {
        own++;
        misplaced = j ? &schema->targets[i] : misplaced;
        break;
      }
  for (size_t i = 0; own == targets->count && i < own; i++)
    targets->at[i] = table->named[places[i]];
  free(places);
  if (misplaced && own < targets->count)
    return MISUSED(table, ": %s is target %zu of the model; give the targets in the model's order",
                   NAME_OF(misplaced), (size_t)(misplaced - schema->targets) + 1);
  return status;
}

Status mn_table_match(Table *table, const Selection *dropped) {
  const Schema *schema = table->schema;
  const char *list = mn_option_text(table->options, OPTION_TARGET);
  bool named = false;
  for (size_t i = 0; i < schema->input_count; i++)
    named |= table->header && schema->inputs[i].about.name;
  if (list && !names_own_targets(schema, list))
    TRY(mn_table_select(table, "target", list, table->predicting, &table->targets));
  if (!table->targetless && !table->targets.count && !schema->target_count)
    return MISUSED(table, ": the model names no target; name one with --target");
  if (named) {
    TRY(find_named(table, schema->inputs, schema->input_count, &table->inputs));
    TRY(check_claims(table));
    if (table->targetless || table->targets.count)
      return MINNOW_OK;
    Status status = find_named(table, schema->targets, schema->target_count, &table->targets);
    if (status != MINNOW_BAD_DATA || !list || !is_digit(*list))
      return status;
    table->targets.count = 0; /* the same place, under another name */
    return mn_table_select(table, "target", list, false, &table->targets);
  }
  Selection closed = {0}, open = {0};
  Status status = find_placed(table, dropped, &closed, &open);
  free(closed.at);
  free(open.at);
  return status;
}
