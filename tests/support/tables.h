/* Reads a table from a string, and shows what came of it as one line of text. */
#ifndef MN_TESTS_TABLES_H
#define MN_TESTS_TABLES_H

#include "support/reading.h"

#include <math.h>

static minnow_model *model; /* what tables are read for, if it is set */
static minnow_purpose purpose;

/* `settings` is like "target=a drop=b,c", with _ for a space. */
static inline void set_options(minnow_options *options, const char *settings, bool set) {
  char name[32], value[64];
  for (int used; settings && sscanf(settings, " %31[^=]=%63s%n", name, value, &used) == 2;
       settings += used) {
    for (char *at = value; (at = strchr(at, '_'));)
      *at = ' ';
    assert_ok(minnow_options_set(options, name, set ? value : NULL));
  }
}

/* Reads the file "t". */
static inline Status read_again(const char *settings) {
  minnow_options *own = NULL;
  assert_ok(minnow_options_create(&own));
  minnow_options *options = model ? minnow_model_options(model) : own;
  set_options(options, settings, true);
  Status status = read_with("t", purpose, model, options);
  set_options(options, settings, false);
  minnow_options_free(own);
  return status;
}

static inline Status read_table(const char *text, const char *settings) {
  write_text("t", text);
  return read_again(settings);
}

static inline void show_fields(FILE *out, const Field *fields, size_t count) {
  for (size_t i = 0; i < count; i++)
    if (fields[i].about.name)
      fprintf(out, "%s%s", i ? " " : "", fields[i].about.name);
    else
      fprintf(out, "%s#%zu", i ? " " : "", fields[i].about.position);
}

/* "a b > y | 1.5 <red> > <cat> | ? <blue> > <dog>": text is in brackets, and ? is missing. */
static inline const char *shown(void) {
  static char text[1 << 16];
  FILE *out = fmemopen(text, sizeof text, "w");
  bool truth = data->labels || data->targets;
  show_fields(out, data->schema.inputs, data->features);
  fputs(truth ? " > " : "", out);
  show_fields(out, data->schema.targets, truth ? data->schema.target_count : 0);
  for (size_t row = 0; row < data->rows; row++) {
    fputs(" |", out);
    for (size_t i = 0; i < data->features; i++) {
      double cell = data->cells[row * data->features + i];
      if (isnan(cell))
        fputs(" ?", out);
      else if (data->schema.inputs[i].about.categorical)
        fprintf(out, " <%s>", data->schema.inputs[i].categories.names[(size_t)cell]);
      else
        fprintf(out, " %.15g", cell);
    }
    fputs(truth ? " >" : "", out);
    if (data->labels)
      fprintf(out, " <%s>", data->classes.names[data->labels[row]]);
    for (size_t i = 0; data->targets && i < data->target_count; i++)
      fprintf(out, " %g", data->targets[row * data->target_count + i]);
    for (size_t i = 0; minnow_data_kept(data, row, i); i++)
      fprintf(out, " %s=%s", minnow_data_kept_name(data, i), minnow_data_kept(data, row, i));
  }
  fclose(out);
  return text;
}

/* `note` is part of one, or NULL if there must be none. */
typedef struct {
  const char *text, *settings, *shown, *note;
} Reading;

typedef struct {
  const char *text, *settings;
  Status status;
  const char *words;
} Refusal;

static inline void check_readings(const Reading *cases, size_t count) {
  size_t failures = 0;
  for (const Reading *one = cases; one < cases + count; one++) {
    const char *got = read_table(one->text, one->settings) ? minnow_error() : shown();
    if (strcmp(got, one->shown) || (one->note ? !strstr(notes, one->note) : *notes))
      failures++,
          print_error("%s\nwanted: %s\ngot: %s\nnotes: %s\n", one->text, one->shown, got, notes);
  }
  assert_int_equal(failures, 0);
}

static inline void check_refusals(const Refusal *cases, size_t count) {
  size_t failures = 0;
  for (const Refusal *one = cases; one < cases + count; one++) {
    Status status = read_table(one->text, one->settings);
    if (status != one->status || !strstr(minnow_error(), one->words))
      failures++, print_error("%s\nwanted %d: %s\ngot %d: %s\n", one->text, one->status, one->words,
                              status, status ? minnow_error() : shown());
  }
  assert_int_equal(failures, 0);
}

/* Writes "t": `head`, then `rows` lines that `format` makes of their number, then `tail`. */
static inline void write_rows(const char *head, size_t rows, const char *format, const char *tail) {
  FILE *file = fopen("t", "w");
  fputs(head, file);
  for (size_t row = 0; row < rows; row++)
    fprintf(file, format, row, row % 3, row % 2);
  fputs(tail, file);
  assert_int_equal(fclose(file), 0);
}

static inline int leave_tables(void **state) {
  minnow_data_free(data);
  minnow_model_free(model);
  data = NULL, model = NULL, purpose = MINNOW_FOR_TRAINING;
  return leave_scratch(state);
}

#define table_test(test) cmocka_unit_test_setup_teardown(test, enter_scratch, leave_tables)

#endif
