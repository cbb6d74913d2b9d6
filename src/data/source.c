/* Picks the reader for a path, refuses the options that it would ignore, and numbers the parts. */
#include "data/source.h"

#include "data/content.h"
#include "data/folder.h"
#include "data/idx.h"
#include "data/npy.h"

#include <stdlib.h>
#include <string.h>

/* ---- Options that do not apply ---- */

/* The options of a training set serve its test set too, as far as they apply there. */
static Status forbid(const Source *source, OptionId id, const char *goes_with, const char *what) {
  const Request *request = &source->request;
  const minnow_option *option = minnow_option_at(id);
  const char *value = mn_option_text(request->options, id);
  if (request->for_test || !value || (option->initial && !strcmp(value, option->initial)))
    return MINNOW_OK;
  return FAIL(MINNOW_BAD_USAGE, "--%s goes with %s, but %s is %s; leave it out", option->name,
              goes_with, mn_stream_name(request->path), what);
}

static Status forbid_table_options(const Source *source, const char *what) {
  static const OptionId ids[] = {OPTION_TARGET,  OPTION_DROP,    OPTION_TEXT_COLUMNS,
                                 OPTION_KEEP,    OPTION_HEADER,  OPTION_SEPARATOR,
                                 OPTION_DECIMAL, OPTION_ENCODING};
  for (size_t i = 0; i < COUNT(ids); i++)
    TRY(forbid(source, ids[i], "a table", what));
  return MINNOW_OK;
}

static Status forbid_labels(const Source *source, const char *what, const char *cure) {
  const Request *request = &source->request;
  if (!request->labels)
    return MINNOW_OK;
  return FAIL(MINNOW_BAD_USAGE, "%s goes with a single array, but %s is %s; %s",
              labels_option(request), mn_stream_name(request->path), what, cure);
}

/* ---- Opening ---- */

static Status describe(Array *array) {
  Content content = mn_content(&array->file);
  if (content.kind != CONTENT_IDX && content.kind != CONTENT_NPY)
    return BAD(&array->file, " is %s; %s", content.what,
               content.cure ? content.cure : "save it as one array in a .npy file");
  TRY(content.kind == CONTENT_IDX ? mn_idx_describe(array) : mn_npy_describe(array));
  return mn_array_measure(array);
}

static Status open_arrays(Source *source) {
  const Request *request = &source->request;
  char **files = source->files;
  if (request->labels)
    TRY(mn_format(&files[1], "%s", request->labels));
  if (request->weights)
    TRY(mn_format(&files[2], "%s", request->weights));
  for (size_t i = 0; i < COUNT(source->arrays); i++) {
    if (files[i] && !source->arrays[i].file.handle)
      TRY(mn_stream_open(&source->arrays[i].file, files[i]));
    if (files[i])
      TRY(describe(&source->arrays[i]));
  }
  if (!files[1] && needs_labels(request))
    return FAIL(MINNOW_BAD_USAGE, "%s needs labels: give %s FILE%s", source->arrays[0].file.path,
                labels_option(request),
                source->arrays[0].no_targets ? ", or name the folder of both" : "");
  source->rows = source->arrays[0].rows;
  return MINNOW_OK;
}

static Status open_table(Source *source) {
  const Request *request = &source->request;
  TRY(forbid_labels(source, "a table", "name its column with --target"));
  TRY(forbid(source, OPTION_CHANNELS_LAST, "a 4-D array", "a table"));
  source->table_request = (TableRequest){&source->file, request->purpose, request->options,
                                         request->guide, request->weights};
  return mn_table_open(&source->table_request, &source->table);
}

static Status open_folder(Source *source) {
  TRY(forbid_table_options(source, "a folder"));
  TRY(forbid_labels(source, "a folder", "leave it out, or name the file of images"));
  source->may_hold_test = true;
  TRY(mn_folder_find(&source->request, source->files));
  return source->files[0] ? open_arrays(source) : MINNOW_OK;
}

Status mn_source_open(Source *source, const Request *request) {
  source->request = *request;
  if (strcmp(request->path, "-") && mn_is_folder(request->path))
    return open_folder(source);
  TRY(mn_format(&source->files[0], "%s", request->path));
  TRY(mn_stream_open(&source->file, request->path));
  Content content = mn_content(&source->file);
  bool encoded = !mn_option_is(request->options, OPTION_ENCODING, "UTF-8");
  if (content.kind == CONTENT_TEXT || (content.kind == CONTENT_UNKNOWN && encoded))
    return open_table(source);
  if (content.cure)
    return BAD(&source->file, " is %s; %s", content.what, content.cure);
  TRY(forbid_table_options(source, content.what));
  source->arrays[0].file = source->file;
  source->file = (Stream){0};
  return open_arrays(source);
}

void mn_source_close(Source *source) {
  if (source->table)
    mn_table_close(source->table);
  mn_stream_close(&source->file);
  for (size_t i = 0; i < COUNT(source->files); i++) {
    mn_stream_close(&source->arrays[i].file);
    free(source->files[i]);
  }
}

/* ---- Reading ---- */

static Status read_table(Source *source, size_t bytes, minnow_data *data) {
  const Guide *guide = source->request.guide;
  size_t kept_bytes = 64; /* a guess, for an id */
  size_t row_bytes = guide ? shape_size(guide->input) * sizeof *data->cells + kept_bytes : 1;
  TRY(mn_table_read(source->table, bytes == WHOLE ? WHOLE : divide_up(bytes, row_bytes), data));
  return data->rows || source->done ? MINNOW_OK : BAD(&source->file, " has no rows");
}

static Status read_part(Source *source, size_t bytes, minnow_data *data) {
  for (size_t i = 0; i < COUNT(source->files); i++)
    if (source->files[i])
      TRY(mn_format(&data->files[i], "%s", mn_stream_name(source->files[i])));
  if (source->table)
    return read_table(source, bytes, data);
  Array *arrays = source->arrays;
  return mn_data_from_arrays(&arrays[0], source->files[1] ? &arrays[1] : NULL,
                             source->files[2] ? &arrays[2] : NULL, source->request.options, data);
}

Status mn_source_read(Source *source, size_t bytes, minnow_data **data) {
  *data = NULL;
  if (source->failure)
    return FAIL(source->failure, "%s cannot be read on after a failure; open it again",
                mn_stream_name(source->request.path));
  if (!source->table && source->done == source->rows)
    return MINNOW_OK;
  minnow_data *part;
  TRY(ALLOCATE(part, 1));
  source->failure = read_part(source, bytes, part);
  if (source->failure || !part->rows) {
    minnow_data_free(part);
    return source->failure;
  }
  if (!source->done)
    source->first_part = part->rows;
  part->first_row = source->done;
  part->expected_rows = source->table ? source->first_part : source->rows;
  source->done += part->rows;
  *data = part;
  return MINNOW_OK;
}
