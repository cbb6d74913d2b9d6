/* Picks the reader for a path, refuses the options that it would ignore, and numbers the parts. */
#include "data/source.h"

#include "base/host.h"
#include "data/content.h"
#include "data/folder.h"
#include "data/idx.h"
#include "data/npy.h"

#include <stdlib.h>
#include <string.h>

/* ---- Options that do not apply ---- */

static Status forbid(const Source *source, OptionId id, const char *goes_with, const char *what) {
  const Request *request = &source->request;
  const minnow_option *option = minnow_option_at(id);
  const char *value = mn_option_text(request->options, id);
  if (!value || (option->initial && !strcmp(value, option->initial)))
    return MINNOW_OK;
  return FAIL(MINNOW_BAD_USAGE, "--%s goes with %s, but %s is %s; leave it out", option->name,
              goes_with, mn_stream_name(request->path), what);
}

static Status forbid_table_options(const Source *source, const char *what) {
  static const OptionId ids[] = {OPTION_TARGET,  OPTION_DROP,     OPTION_TEXT_COLUMNS,
                                 OPTION_KEEP,    OPTION_HEADER,   OPTION_SEPARATOR,
                                 OPTION_DECIMAL, OPTION_ENCODING, OPTION_NUMBERS,
                                 OPTION_MISSING, OPTION_DATES};
  for (size_t i = 0; i < COUNT(ids) && !source->request.table_beside; i++)
    TRY(forbid(source, ids[i], "a table", what));
  return MINNOW_OK;
}

/* What serves a training set serves its test set as far as it applies there. */
static Status forbid_channels_last(const Source *source, const char *what) {
  return source->request.for_test
             ? MINNOW_OK
             : forbid(source, OPTION_CHANNELS_LAST, "a 3-D or 4-D array", what);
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

static Status open_array(Source *source, size_t role) {
  Array *array = &source->arrays[role];
  char *path = source->files[role];
  if (!array->file.path)
    TRY(mn_names_member(path) ? mn_archive_open_named(&source->archives[role], path, &array->file)
                              : mn_stream_open(&array->file, path));
  return describe(array);
}

static Status open_weights(Source *source) {
  if (!source->request.weights)
    return MINNOW_OK;
  TRY(mn_format(&source->files[WEIGHTS], "%s", source->request.weights));
  Status status = open_array(source, WEIGHTS);
  return status == MINNOW_BAD_DATA
             ? mn_blame(status, "--sample-weight names an array here, as %s is not a table",
                        mn_stream_name(source->request.path))
             : status;
}

static Status open_arrays(Source *source) {
  const Request *request = &source->request;
  Array *inputs = &source->arrays[INPUTS];
  if (request->labels)
    TRY(mn_format(&source->files[LABELS], "%s", request->labels));
  TRY(open_array(source, INPUTS));
  if (source->files[LABELS])
    TRY(open_array(source, LABELS));
  else if (needs_labels(request))
    return FAIL(MINNOW_BAD_USAGE, "%s needs labels: give %s FILE%s", inputs->file.path,
                labels_option(request), inputs->no_targets ? ", or name the folder of both" : "");
  TRY(mn_pair_arrays(inputs, source->files[LABELS] ? &source->arrays[LABELS] : NULL, request));
  source->rows = inputs->rows;
  return open_weights(source);
}

static Status open_archive(Source *source) {
  Stream *members[] = {&source->arrays[INPUTS].file, &source->arrays[LABELS].file};
  TRY(mn_archive_open(source->archives, &source->file, &source->request, members));
  if (!members[INPUTS]->path)
    return MINNOW_OK;
  TRY(forbid_table_options(source, "a .npz archive"));
  if (members[LABELS]->path) {
    TRY(forbid_labels(source, "an archive with its own labels", "leave it out"));
    TRY(mn_format(&source->files[LABELS], "%s", source->request.path));
  }
  source->may_hold_test = true;
  return open_arrays(source);
}

/* `file` is NULL for a folder. */
static Status open_images(Source *source, Stream *file, const char *what) {
  TRY(forbid_channels_last(source, what));
  TRY(mn_image_set_open(&source->images, &source->request, file));
  source->rows = source->images.listing.paths.count;
  if (source->images.listing.classed)
    TRY(mn_format(&source->files[LABELS], "%s", source->request.path));
  return open_weights(source);
}

static Status open_table(Source *source) {
  TRY(forbid_labels(source, "a table", "name its column with --target"));
  TRY(forbid_channels_last(source, "a table"));
  return mn_table_open(&source->request, &source->file, &source->table);
}

static Status open_folder(Source *source) {
  TRY(forbid_table_options(source, "a folder"));
  TRY(forbid_labels(source, "a folder", "leave it out, or name the file of images"));
  source->may_hold_test = true;
  bool idx;
  TRY(mn_folder_find(&source->request, source->files, &idx));
  if (idx)
    return source->files[INPUTS] ? open_arrays(source) : MINNOW_OK;
  TRY(mn_format(&source->files[INPUTS], "%s", source->request.path));
  TRY(mn_cifar_find(&source->cifar, &source->request));
  if (!source->cifar.found)
    return open_images(source, NULL, "a folder of images");
  TRY(forbid_channels_last(source, "a folder of CIFAR-10's files"));
  TRY(mn_format(&source->files[LABELS], "%s", source->request.path));
  source->rows = source->cifar.rows;
  return open_weights(source);
}

Status mn_source_open(Source *source, const Request *request) {
  source->request = *request;
  if (strcmp(request->path, "-") && mn_is_folder(request->path))
    return open_folder(source);
  TRY(mn_format(&source->files[INPUTS], "%s", request->path));
  if (mn_names_member(request->path)) {
    TRY(forbid_table_options(source, "an array"));
    return open_arrays(source);
  }
  TRY(mn_stream_open(&source->file, request->path));
  Content content = mn_content(&source->file);
  bool encoded = !mn_option_is(request->options, OPTION_ENCODING, "UTF-8");
  if (content.kind == CONTENT_TEXT || (content.kind == CONTENT_UNKNOWN && encoded))
    return open_table(source);
  if (content.cure)
    return BAD(&source->file, " is %s; %s", content.what, content.cure);
  if (content.kind == CONTENT_ZIP)
    return open_archive(source);
  TRY(forbid_table_options(source, content.what));
  if (content.kind == CONTENT_PNG || content.kind == CONTENT_JPEG) {
    TRY(forbid_labels(source, content.what, "leave it out"));
    return open_images(source, &source->file, content.what);
  }
  source->arrays[INPUTS].file = source->file;
  source->file = (Stream){0};
  return open_arrays(source);
}

void mn_source_close(Source *source) {
  mn_table_close(source->table);
  mn_image_set_close(&source->images);
  mn_cifar_release(&source->cifar);
  mn_stream_close(&source->file);
  for (size_t i = COUNT(source->files); i-- > 0;) { /* the labels may lie in the inputs' archive */
    mn_stream_close(&source->arrays[i].file);
    mn_archive_close(&source->archives[i]);
    free(source->files[i]);
  }
  minnow_data_free(source->truth);
}

/* ---- Reading ---- */

static size_t rows_in(size_t bytes, size_t row_bytes) {
  const size_t overhead = 64; /* a guess at a row's kept text and outputs */
  return bytes == WHOLE ? WHOLE : divide_up(bytes, row_bytes + overhead);
}

static Status read_table(Source *source, size_t bytes, minnow_data *data) {
  const Guide *guide = source->request.guide;
  size_t row_bytes = guide ? shape_size(guide->input) * sizeof *data->cells : 0;
  TRY(mn_table_read(source->table, rows_in(bytes, row_bytes), data));
  return data->rows || source->done ? MINNOW_OK : BAD(&source->file, " has no rows");
}

/* `beside` is the memory that a part's inputs will need. */
static Status read_truth(Source *source, double beside) {
  Array *labels = &source->arrays[LABELS], *weights = &source->arrays[WEIGHTS];
  const char *name = mn_stream_name(source->files[INPUTS]);
  size_t row_bytes = (labels->rows ? mn_label_bytes(labels) : 0) +
                     (weights->rows ? 2 * sizeof(float) : 0); /* as read, and as kept */
  TRY(mn_host_fits(beside + (double)row_bytes * (double)source->rows, name));
  TRY(ALLOCATE(source->truth, 1));
  source->truth->rows = source->rows;
  if (labels->rows)
    TRY(mn_read_labels(labels, source->request.options, source->truth));
  if (source->images.listing.classed)
    TRY(mn_listing_label(&source->images.listing, source->truth));
  return weights->rows ? mn_read_weights(weights, name, source->truth) : MINNOW_OK;
}

/* Gives a part its rows of the truth, and the classes of all rows. */
static Status share_truth(minnow_data *truth, size_t first, minnow_data *data) {
  if (data->rows == truth->rows) {
    data->labels = truth->labels, data->classes = truth->classes, data->weights = truth->weights;
    data->targets = truth->targets, data->target_count = truth->target_count;
    data->target_residuals = truth->target_residuals, data->target_pixels = truth->target_pixels;
    *truth = (minnow_data){0};
  } else if (truth->targets) {
    size_t columns = truth->target_count;
    TRY(minnow_data_set_targets(data, truth->targets + first * columns, MINNOW_FLOAT32, columns));
    data->target_pixels = truth->target_pixels;
  } else if (truth->labels) {
    TRY(ALLOCATE(data->labels, data->rows));
    memcpy(data->labels, truth->labels + first, data->rows * sizeof *data->labels);
    TRY(mn_names_copy(&data->classes, &truth->classes));
  }
  return MINNOW_OK;
}

static Status read_part(Source *source, size_t bytes, minnow_data *data) {
  for (size_t i = 0; i < COUNT(source->files); i++)
    if (source->files[i])
      TRY(mn_format(&data->files[i], "%s", mn_stream_name(source->files[i])));
  if (source->table)
    return read_table(source, bytes, data);
  Array *inputs = &source->arrays[INPUTS];
  ImageSet *images = &source->images;
  size_t row_bytes = inputs->rows ? inputs->columns * element_size(array_element(inputs))
                                  : shape_size(images->shape) * element_size(images->element);
  size_t most = rows_in(inputs->column_major || source->cifar.found ? WHOLE : bytes,
                        array_may_round(inputs) ? 2 * row_bytes : row_bytes);
  data->rows = min_size(source->rows - source->done, most);
  if (!source->done)
    TRY(read_truth(source, (double)row_bytes * (double)data->rows));
  TRY(share_truth(source->truth, source->done, data));
  if (source->cifar.found)
    return mn_cifar_read(&source->cifar, data);
  if (source->arrays[LABELS].file.member)
    TRY(mn_format(&data->truth_name, "%s", source->arrays[LABELS].file.path));
  if ((data->from_folders = images->listing.classed))
    TRY(mn_format(&data->truth_name, "the names of the subfolders"));
  return inputs->rows ? mn_read_inputs(inputs, data)
                      : mn_image_set_read(images, source->done, data);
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

/* ---- Groups and times ---- */

static Status read_keys(Source *side, OptionId id, minnow_data *data) {
  const char *name = minnow_option_at(id)->name;
  Array *array = &side->arrays[INPUTS];
  TRY(mn_format(&side->files[INPUTS], "%s", mn_option_text(side->request.options, id)));
  Status status = open_array(side, INPUTS);
  if (status)
    return mn_blame(status, "--%s names an array here%s, as %s is not a table", name,
                    id == OPTION_TIME ? ", or is rows" : "", mn_data_name(data));
  if (array->rows != data->rows || array->columns != 1)
    return BAD(&array->file,
               " has %zu rows of %zu values; --%s needs one for each of the %zu rows of %s",
               array->rows, array->columns, name, data->rows, mn_data_name(data));
  return (id == OPTION_TIME ? mn_read_times : mn_read_groups)(array, data);
}

Status mn_source_read_keys(const Source *source, minnow_data *data) {
  static const OptionId ids[] = {OPTION_GROUP, OPTION_TIME};
  const minnow_options *options = source->request.options;
  for (const OptionId *id = ids; !source->table && id < ids + COUNT(ids); id++) {
    if (!mn_option_given(options, *id) ||
        (*id == OPTION_TIME && mn_option_is(options, *id, "rows")))
      continue;
    Source side = {.request.options = options};
    Status status = read_keys(&side, *id, data);
    mn_source_close(&side);
    TRY(status);
  }
  return MINNOW_OK;
}
