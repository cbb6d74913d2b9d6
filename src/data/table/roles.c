/* Says what each column is for: an input, a target, the weight, the group, or nothing. */
#include "data/table/state.h"

#include <stdlib.h>

static Status select_option(Table *table, OptionId id, bool lenient, Selection *selection) {
  return mn_table_select(table, minnow_option_at(id)->name, mn_option_text(table->options, id),
                         lenient, selection);
}

static const char *const role_words[] = {[ROLE_LEFT_OUT] = "left out",
                                         [ROLE_INPUT] = "an input",
                                         [ROLE_TARGET] = "a target",
                                         [ROLE_WEIGHT] = "the weight",
                                         [ROLE_GROUP] = "the group"};

static Status give_role(Table *table, const Selection *selection, Role role) {
  for (size_t i = 0; i < selection->count; i++) {
    Column *column = column_at(table, selection, i);
    if (column->role == role && role != ROLE_LEFT_OUT)
      return MISUSED(table, ": %s is named twice as %s", NAME_OF(column), role_words[role]);
    if (column->role && column->role != role)
      return MISUSED(table, ": %s cannot be both %s and %s", NAME_OF(column),
                     role_words[column->role], role_words[role]);
    column->role = role;
  }
  return MINNOW_OK;
}

static void leave_out_if_free(Table *table, const Selection *selection) {
  for (size_t i = 0; i < selection->count; i++)
    if (!column_at(table, selection, i)->role)
      column_at(table, selection, i)->role = ROLE_LEFT_OUT;
}

/* pandas and R write the rows' own names first, under no name. */
static void leave_out_index(Table *table) {
  Column *first = table->columns;
  if (!table->header || first->about.name || first->role || first->named || table->width == 1)
    return;
  first->role = ROLE_LEFT_OUT;
  NOTE(table,
       ": column 1 has no name, so it is taken for an index and left out; --numbers 1 keeps it");
}

/* How many of the last free columns are targets, when --target names none. */
static Status count_default_targets(const Table *table, size_t free_columns, size_t *count) {
  const Guide *guide = table->guide;
  size_t usual = guide && guide->autoencoder ? 0 : guide ? max_size(guide->targets, 1) : 1;
  *count =
      table->targetless || table->frame || table->targets.count ? 0 : min_size(usual, free_columns);
  if (!guide || guide->any_size || table->frame)
    return MINNOW_OK;
  size_t inputs = shape_size(guide->input);
  if (!table->targets.count && free_columns == inputs + usual)
    *count = usual;
  if (free_columns == inputs + *count)
    return MINNOW_OK;
  return BAD(table->file,
             " has %zu column%s to use, but the model takes %zu input%s, %s %zu target%s after "
             "them; leave any others out with --drop",
             free_columns, plural(free_columns), inputs, plural(inputs),
             table->predicting ? "with or without" : "and needs", usual, plural(usual));
}

static bool is_named_as_target(const Column *column) {
  Cell name = cell_of(column->about.name ? column->about.name : "");
  return is_spelled(name, "label") || is_spelled(name, "target") || is_spelled(name, "class") ||
         is_spelled(name, "y");
}

/* Says so where a header may have meant another: a model of arrays has no names to go by. */
static void note_default_target(const Table *table) {
  const Column *taken = column_at(table, &table->targets, 0), *rival = NULL;
  for (size_t i = 0; !rival && i < table->inputs.count; i++)
    if (is_named_as_target(column_at(table, &table->inputs, i)))
      rival = column_at(table, &table->inputs, i);
  if (rival || (table->guide && table->header))
    NOTE(table, ": %s %s, being last; if %s is meant, name it with --target", NAME_OF(taken),
         table->targets.count > 1 ? "and those after it are taken for the targets"
                                  : "is taken for the target",
         rival ? NAME_OF(rival) : "another");
}

/* Moves a time that is the last free column to before the `count` default targets. */
static void keep_time_from_targets(Table *table, size_t count) {
  size_t *last = table->inputs.at + table->inputs.count - 1;
  if (!table->time.count || *last != *table->time.at)
    return;
  memmove(last - count + 1, last - count, count * sizeof *last);
  *(last - count) = *table->time.at;
}

static Status assign_freely(Table *table, const Selection *dropped) {
  if (!table->frame)
    TRY(select_option(table, OPTION_TARGET, false, &table->targets));
  if (!table->predicting)
    TRY(give_role(table, dropped, ROLE_LEFT_OUT));
  TRY(give_role(table, &table->targets, ROLE_TARGET));
  TRY(give_role(table, &table->weight, ROLE_WEIGHT));
  leave_out_if_free(table, dropped);
  if (table->group.count && column_at(table, &table->group, 0)->role != ROLE_LEFT_OUT)
    TRY(give_role(table, &table->group, ROLE_GROUP));
  leave_out_if_free(table, &table->kept);
  leave_out_index(table);
  for (size_t i = 0; i < table->width; i++)
    if (!table->columns[i].role)
      TRY(mn_selection_add(&table->inputs, i));
  size_t count, free_columns = table->inputs.count;
  TRY(count_default_targets(table, free_columns, &count));
  table->default_target = count > 0;
  if (count && table->spare && !table->header)
    NOTE(table, ": column %zu is empty, so column %zu is taken for the last", table->width + 1,
         table->width);
  if (count && free_columns > count)
    keep_time_from_targets(table, count);
  table->inputs.count -= count;
  for (size_t i = table->inputs.count; i < free_columns; i++) {
    column_at(table, &table->inputs, i)->role = ROLE_TARGET;
    TRY(mn_selection_add(&table->targets, table->inputs.at[i]));
  }
  if (!table->inputs.count)
    return BAD(
        table->file, " has no column left for an input%s",
        table->width > 1
            ? ""
            : ": it has just one; if it has more, give the right --separator and --encoding");
  if (count)
    note_default_target(table);
  return give_role(table, &table->inputs, ROLE_INPUT);
}

/* Overrules --text, which only a test set takes in silence. */
static Status fix_as_numbers(const Table *table, Column *column, const char *reason) {
  if (column->named && column->about.categorical && !table->for_test)
    return MISUSED(table, ": --text makes text of %s, but %s", NAME_OF(column), reason);
  column->fixed = true, column->about.categorical = false;
  return MINNOW_OK;
}

static void know_special_words(Column *column, const Names *known) {
  for (size_t i = 0; known && i < known->count; i++)
    if (*known->names[i] &&
        (mn_cell_is_missing(cell_of(known->names[i])) || mn_heading_of(cell_of(known->names[i]))))
      column->known = known;
}

static Status fix_input(const Table *table, Column *column, const Field *field) {
  if (field && field->about.categorical) {
    if (column->named && !column->about.categorical && !table->for_test)
      return MISUSED(table, ": --numbers makes numbers of %s, but the model takes categories there",
                     NAME_OF(column));
    column->fixed = column->about.categorical = true;
    know_special_words(column, &field->categories);
  } else if (table->guide && !(field && field->is_date)) {
    TRY(fix_as_numbers(table, column, "the model takes numbers there"));
    column->tracks_units = field && field->percent;
  } else if ((field && field->is_date) || (column->surely_text && !column->named)) {
    column->fixed = column->about.categorical = true;
  }
  column->spelled = column->about.categorical;
  return MINNOW_OK;
}

/* Whatever is not fixed here is settled by what the rows hold. */
static Status fix_kinds(Table *table) {
  const Guide *guide = table->guide;
  for (size_t i = 0; i < table->inputs.count; i++)
    TRY(fix_input(table, column_at(table, &table->inputs, i),
                  table->schema ? &table->schema->inputs[i] : NULL));
  bool values =
      guide ? !guide->classes : table->targets.count > 1 || mn_option_regresses(table->options);
  values |= table->frame != NULL;
  for (size_t i = 0; i < table->targets.count; i++) {
    Column *column = column_at(table, &table->targets, i);
    if (values)
      TRY(fix_as_numbers(table, column,
                         guide                      ? "the model predicts numbers"
                         : table->targets.count > 1 ? "several targets must be numbers"
                                                    : "regression needs numbers"));
    column->spelled = !values && (guide || !column->fixed || column->about.categorical);
    column->fixed &= !(column->spelled && !column->about.categorical);
    column->tracks_units =
        table->schema && i < table->schema->target_count && table->schema->targets[i].percent;
    know_special_words(column, guide ? guide->classes : NULL);
  }
  if (table->weight.count)
    TRY(fix_as_numbers(table, column_at(table, &table->weight, 0), "a weight is a number"));
  return MINNOW_OK;
}

/* With a model, only columns that it has no use for can be left out. */
static Status check_dropped(const Table *table, const Selection *dropped) {
  for (size_t i = 0; !table->for_test && i < dropped->count; i++) {
    const Column *column = column_at(table, dropped, i);
    if (column->role == ROLE_INPUT || (column->role && !table->predicting))
      return MISUSED(
          table, ": %s is %s, so --drop cannot leave it out; take it off --drop", NAME_OF(column),
          column->role == ROLE_INPUT ? "an input of the model" : role_words[column->role]);
  }
  return MINNOW_OK;
}

static Status check_kept_once(const Table *table) {
  for (size_t i = 0; i < table->kept.count; i++)
    for (size_t j = 0; j < i; j++)
      if (table->kept.at[j] == table->kept.at[i])
        return MISUSED(table, ": %s is named twice in --keep",
                       NAME_OF(column_at(table, &table->kept, i)));
  return MINNOW_OK;
}

/* Of --text or --numbers. */
static Status name_kinds(Table *table, OptionId id) {
  Selection named = {0};
  bool text = id == OPTION_TEXT_COLUMNS;
  Status status = select_option(table, id, table->schema, &named);
  for (size_t i = 0; !status && i < named.count; i++) {
    Column *column = column_at(table, &named, i);
    if (column->named && column->about.categorical != text)
      status = MISUSED(table, ": %s is in both --text and --numbers", NAME_OF(column));
    column->named = column->fixed = true;
    column->about.categorical = text;
  }
  free(named.at);
  return status;
}

static Status select_one(Table *table, OptionId id, Selection *selection) {
  TRY(select_option(table, id, false, selection));
  return selection->count > 1 ? MISUSED(table, ": --%s takes one column, not %zu",
                                        minnow_option_at(id)->name, selection->count)
                              : MINNOW_OK;
}

/* A frame for a model has that one's inputs first, and its other columns are the program's. */
static Status match_frame(Table *table) {
  size_t count = table->schema->input_count;
  if (table->frame->features < count)
    return MISUSED(table,
                   " has %zu columns, not the model's %zu; give it those of minnow_model_input",
                   table->frame->features, count);
  for (size_t i = 0; i < count; i++)
    TRY(mn_selection_add(&table->inputs, i));
  return MINNOW_OK;
}

static Status assign(Table *table, bool training, Selection *dropped) {
  bool matched = table->schema; /* then the options may be those of another file */
  TRY(select_option(table, OPTION_DROP, matched, dropped));
  TRY(name_kinds(table, OPTION_TEXT_COLUMNS));
  TRY(name_kinds(table, OPTION_NUMBERS));
  if (table->predicting)
    TRY(select_option(table, OPTION_KEEP, false, &table->kept));
  TRY(check_kept_once(table));
  if (training) {
    TRY(select_one(table, OPTION_SAMPLE_WEIGHT, &table->weight));
    TRY(select_one(table, OPTION_GROUP, &table->group));
    if (!mn_option_is(table->options, OPTION_TIME, "rows"))
      TRY(select_one(table, OPTION_TIME, &table->time));
  }
  if (matched) {
    TRY(table->frame ? match_frame(table) : mn_table_match(table, dropped));
    TRY(mn_table_order_targets(table));
    TRY(give_role(table, &table->inputs, ROLE_INPUT));
    TRY(give_role(table, &table->targets, ROLE_TARGET));
    TRY(give_role(table, &table->weight, ROLE_WEIGHT));
    TRY(check_dropped(table, dropped));
  } else {
    TRY(assign_freely(table, dropped));
  }
  if (table->predicting)
    table->targets.count = 0;
  if (table->group.count)
    TRY(mn_selection_add(&table->kept, *table->group.at));
  if (table->time.count)
    TRY(mn_selection_add(&table->kept, *table->time.at));
  size_t wanted = table->guide ? table->guide->targets : 0, found = table->targets.count;
  if (!table->targetless && !table->frame && wanted && found != wanted)
    return MISUSED(table, ": the model has %zu target%s, but --target names %zu", wanted,
                   plural(wanted), found);
  return fix_kinds(table);
}

Status mn_table_assign_roles(Table *table, bool training) {
  Selection dropped = {0};
  Status status = assign(table, training, &dropped);
  free(dropped.at);
  return status;
}
