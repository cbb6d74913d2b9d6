/* Turns a path and the data options into files, and hands those to their format's reader. */
#include "data/folder.h"
#include "data/idx.h"

/* One set of rows to read. */
typedef struct {
  const char *path;
  const char *labels;        /* the file that the option gave, or NULL */
  const char *labels_option; /* that option's name */
  Split split;               /* which part of a folder is meant */
  Need need;
} Request;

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

/* Leaves *data NULL if the set need not be there and is not. The caller frees it after a failure.
 * This is the one place that picks a format's reader. */
static Status read_set(const Request *request, minnow_data **data) {
  TRY(ALLOCATE(*data, 1));
  char **files = (*data)->files;
  TRY(find_files(request, files));
  if (files[0] || request->need != NEED_PAIR_IF_ANY)
    return mn_idx_read(files[0], files[1],
                       request->need == NEED_IMAGES ? NULL : request->labels_option, *data);
  minnow_data_free(*data);
  *data = NULL;
  return MINNOW_OK;
}

static Status read_training(const Request *train, const minnow_options *options,
                            minnow_data **data) {
  Request test = {mn_option_text(options, OPTION_TEST), mn_option_text(options, OPTION_TEST_LABELS),
                  "test-labels", SPLIT_TEST, NEED_PAIR};
  if (test.labels && !test.path)
    return FAIL(MINNOW_BAD_USAGE,
                "--test-labels needs --test, to name the images that they go with");
  if (!test.path && mn_is_folder(train->path)) {
    test.path = train->path;
    test.need = NEED_PAIR_IF_ANY;
  }
  TRY(read_set(train, data));
  if (test.path)
    TRY(read_set(&test, &(*data)->test));
  const minnow_data *rows = *data, *test_rows = rows->test;
  if (test_rows && test_rows->features != rows->features)
    return FAIL(MINNOW_BAD_DATA,
                "%s has %zu values in a row but %s has %zu; use a test set of the same shape",
                mn_data_name(test_rows), test_rows->features, mn_data_name(rows), rows->features);
  return MINNOW_OK;
}

minnow_status minnow_data_read(const char *path, minnow_purpose purpose,
                               const minnow_options *options, minnow_data **data) {
  *data = NULL;
  if (!path || !*path)
    return FAIL(MINNOW_BAD_USAGE, "the data to read has no name");
  if ((unsigned)purpose > MINNOW_FOR_PREDICTION)
    return FAIL(MINNOW_BAD_USAGE, "%d is not a minnow_purpose", (int)purpose);
  bool training = purpose == MINNOW_FOR_TRAINING;
  Request request = {path, mn_option_text(options, OPTION_LABELS), "labels",
                     training ? SPLIT_TRAIN : SPLIT_TEST,
                     purpose == MINNOW_FOR_PREDICTION ? NEED_IMAGES : NEED_PAIR};
  Status status = training ? read_training(&request, options, data) : read_set(&request, data);
  if (status) {
    minnow_data_free(*data);
    *data = NULL;
  }
  return status;
}
