/* Turns a path and the data options into files, and hands those to their format's reader. */
#include "data/folder.h"
#include "data/idx.h"
#include "data/npy.h"
#include "data/roles.h"

#include <string.h>

/* One set of rows to read. */
typedef struct {
  const char *path;
  const char *labels;        /* the file that the option gave, or NULL */
  const char *labels_option; /* that option's name */
  Split split;               /* which part of a folder is meant */
  Need need;
  const char *weights; /* a file, or NULL */
} Request;

/* Says what a file is instead, given the `got` bytes of its start that have been read. */
static Status refuse_format(Stream *file, const uint8_t *magic, size_t got) {
  char start[256] = "";
  memcpy(start, magic, got);
  if (!got)
    return BAD(file, " is empty; " AGAIN);
  if (got < MAGIC_SIZE && ((!magic[0] && !magic[1]) || magic[0] == 0x93))
    return mn_stream_cut_off(file);
  TRY(mn_stream_read_some(file, start + got, sizeof start - got - 1, &got));
  if (start[strspn(start, "\xEF\xBB\xBF \t\r\n")] == '<')
    return BAD(file, " is a saved web page, not data; download the file itself");
  if (!memcmp(start, "\x1F\x8B", 2))
    return BAD(file, " is gzipped twice; run gunzip on it once");
  if (!memcmp(start, "PK\3\4", 4))
    return BAD(file, " is a zip or .npz archive, and minnow reads IDX files and .npy files; unzip "
                     "it first");
  return BAD(file, " is not in a known format; minnow reads IDX files (the format of MNIST) and "
                   ".npy files, gzipped or not");
}

/* This is the one place that picks a format's reader. */
static Status open_array(Array *array, const char *path) {
  uint8_t magic[MAGIC_SIZE] = {0};
  size_t got;
  TRY(mn_stream_open(&array->file, path));
  TRY(mn_stream_read_some(&array->file, magic, sizeof magic, &got));
  if (mn_is_idx(magic))
    TRY(mn_idx_describe(array, magic));
  else if (mn_is_npy(magic))
    TRY(mn_npy_describe(array));
  else
    return refuse_format(&array->file, magic, got);
  return mn_array_measure(array);
}

static Status read_files(const Request *request, const minnow_options *options, minnow_data *data) {
  char **files = data->files;
  Array arrays[COUNT(data->files)] = {0};
  Status status = MINNOW_OK;
  for (size_t i = 0; i < COUNT(arrays) && !status; i++)
    if (files[i])
      status = open_array(&arrays[i], files[i]);
  if (!status && !files[1] && request->need != NEED_IMAGES)
    status =
        FAIL(MINNOW_BAD_USAGE, "%s needs labels: give --%s FILE%s", files[0],
             request->labels_option, arrays[0].no_targets ? ", or name the folder of both" : "");
  if (!status)
    status = mn_data_from_arrays(&arrays[0], files[1] ? &arrays[1] : NULL,
                                 files[2] ? &arrays[2] : NULL, options, data);
  for (size_t i = 0; i < COUNT(arrays); i++)
    mn_stream_close(&arrays[i].file);
  return status;
}

static Status find_files(const Request *request, char *files[2]) {
  if (!mn_is_folder(request->path)) {
    TRY(mn_format(&files[0], "%s", request->path));
    return request->labels ? mn_format(&files[1], "%s", request->labels) : MINNOW_OK;
  }
  if (request->labels)
    return FAIL(MINNOW_BAD_USAGE,
                "--%s goes with a single file, but %s is a folder, whose labels are found by "
                "name; leave it out, or name the file of images",
                request->labels_option, request->path);
  return mn_folder_find(request->path, request->split, request->need, files);
}

/* Leaves *data NULL if the set need not be there and is not. The caller frees it after a
 * failure. */
static Status read_set(const Request *request, const minnow_options *options, minnow_data **data) {
  TRY(ALLOCATE(*data, 1));
  char **files = (*data)->files;
  TRY(find_files(request, files));
  if (request->weights)
    TRY(mn_format(&files[2], "%s", request->weights));
  if (files[0])
    return read_files(request, options, *data);
  minnow_data_free(*data);
  *data = NULL;
  return MINNOW_OK;
}

static Status check_alike(const minnow_data *train, const minnow_data *test) {
  const char *train_name = mn_data_name(train), *test_name = mn_data_name(test);
  if (test->features != train->features)
    return FAIL(MINNOW_BAD_DATA,
                "%s has %zu values in a row but %s has %zu; use a test set of the same shape",
                test_name, test->features, train_name, train->features);
  if (test->shape[0] && train->shape[0] &&
      memcmp(test->shape, train->shape, sizeof test->shape) != 0)
    return FAIL(MINNOW_BAD_DATA,
                "%s has images of %zux%zux%zu but %s has %zux%zux%zu; use a test set of the same "
                "shape",
                test_name, test->shape[0], test->shape[1], test->shape[2], train_name,
                train->shape[0], train->shape[1], train->shape[2]);
  size_t train_columns = train->labels ? 1 : train->target_count;
  size_t test_columns = test->labels ? 1 : test->target_count;
  if (test_columns != train_columns)
    return FAIL(MINNOW_BAD_DATA,
                "%s has %zu targets in a row but %s has %zu; use a test set with the same targets",
                test->files[1], test_columns, train->files[1], train_columns);
  return MINNOW_OK;
}

static Status read_training(const Request *train, const minnow_options *options,
                            minnow_data **data) {
  Request test = {.path = mn_option_text(options, OPTION_TEST),
                  .labels = mn_option_text(options, OPTION_TEST_LABELS),
                  .labels_option = "test-labels",
                  .split = SPLIT_TEST,
                  .need = NEED_PAIR};
  if (test.labels && !test.path)
    return FAIL(MINNOW_BAD_USAGE,
                "--test-labels needs --test, to name the images that they go with");
  if (!test.path && mn_is_folder(train->path)) {
    test.path = train->path;
    test.need = NEED_PAIR_IF_ANY;
  }
  TRY(read_set(train, options, data));
  if (!*data || !test.path)
    return MINNOW_OK;
  TRY(read_set(&test, options, &(*data)->test));
  return (*data)->test ? check_alike(*data, (*data)->test) : MINNOW_OK;
}

minnow_status minnow_data_read(const char *path, minnow_purpose purpose,
                               const minnow_options *options, minnow_data **data) {
  *data = NULL;
  if (!path || !*path)
    return FAIL(MINNOW_BAD_USAGE, "the data to read has no name");
  if ((unsigned)purpose > MINNOW_FOR_PREDICTION)
    return FAIL(MINNOW_BAD_USAGE, "%d is not a minnow_purpose", (int)purpose);
  bool training = purpose == MINNOW_FOR_TRAINING;
  Request request = {.path = path,
                     .labels = mn_option_text(options, OPTION_LABELS),
                     .labels_option = "labels",
                     .split = training ? SPLIT_TRAIN : SPLIT_TEST,
                     .need = purpose == MINNOW_FOR_PREDICTION ? NEED_IMAGES : NEED_PAIR,
                     .weights = training ? mn_option_text(options, OPTION_SAMPLE_WEIGHT) : NULL};
  Status status = (training ? read_training : read_set)(&request, options, data);
  if (status) {
    minnow_data_free(*data);
    *data = NULL;
  }
  return status;
}
