/* The public ways to read: a set with its test set at once, or rows to predict part by part. */
#include "base/profile.h"
#include "data/source.h"
#include "model/file.h"

#include <stdlib.h>
#include <string.h>

struct minnow_reader {
  Source source;
  char *path;
  Guide guide;
  minnow_model *parent; /* the model that the option "init" names, if the guide is made from it */
};

static Guide model_guide(const minnow_model *model) {
  return (Guide){.schema = model->schema.input_count ? &model->schema : NULL,
                 .input = model->net.input,
                 .any_size = mn_model_takes_any_size(model),
                 .targets = model->classes.count ? 1 : model->net.outputs,
                 .classes = model->classes.count > 0};
}

static Guide training_guide(const minnow_data *train) {
  const size_t *shape = train->shape;
  return (Guide){.schema = train->cells ? &train->schema : NULL,
                 .input = {shape[0] ? shape[0] : train->features, shape[1], shape[2]},
                 .targets = train->labels ? 1 : train->target_count,
                 .classes = train->labels != NULL};
}

/* What is wrong with the file that "init" names is for minnow_model_create to say. */
static Status load_parent(const minnow_options *options, minnow_model **parent) {
  const char *file = mn_option_init_file(options);
  Status status = file ? mn_model_load_if_ours(file, parent) : MINNOW_OK;
  return status == MINNOW_NO_MEMORY ? status : MINNOW_OK;
}

static Status check_one_stdin(const Request *request) {
  const minnow_options *options = request->options;
  bool training = request->purpose == MINNOW_FOR_TRAINING;
  const char *paths[] = {request->path, request->labels, request->weights,
                         training ? mn_option_text(options, OPTION_TEST) : NULL,
                         training ? mn_option_text(options, OPTION_TEST_LABELS) : NULL};
  int uses = 0;
  for (size_t i = 0; i < COUNT(paths); i++)
    uses += paths[i] && !strcmp(paths[i], "-");
  if (uses > 1)
    return FAIL(MINNOW_BAD_USAGE, "- is the standard input, which can be read only once; name "
                                  "files for the rest");
  return MINNOW_OK;
}

/* `reader` starts zeroed, and is to be closed even after a failure. */
static Status open_reader(minnow_reader *reader, const char *path, minnow_purpose purpose,
                          const minnow_model *model, const minnow_options *options) {
  if (!path || !*path)
    return FAIL(MINNOW_BAD_USAGE, "the data to read has no name");
  TRY(mn_format(&reader->path, "%s", path));
  Request request = {.path = reader->path,
                     .purpose = purpose,
                     .labels = mn_option_text(options, OPTION_LABELS),
                     .options = options};
  if (purpose == MINNOW_FOR_TRAINING) {
    request.weights = mn_option_text(options, OPTION_SAMPLE_WEIGHT);
    request.table_beside = mn_option_text(options, OPTION_TEST) != NULL;
  }
  TRY(check_one_stdin(&request));
  if (!model) {
    TRY(load_parent(options, &reader->parent));
    model = reader->parent;
  }
  if (model) {
    reader->guide = model_guide(model);
    request.guide = &reader->guide;
  } else if (mn_option_init_file(options)) {
    request.channels = mn_weights_channels(mn_option_init_file(options));
  }
  if (request.labels && !wants_labels(&request)) {
    mn_note(
        options,
        "--labels %s is not read, as a model predicts without them; eval scores it against them",
        request.labels);
    request.labels = NULL;
  }
  return mn_source_open(&reader->source, &request);
}

static void close_reader(minnow_reader *reader) {
  mn_source_close(&reader->source);
  minnow_model_free(reader->parent);
  free(reader->path);
}

/* ---- All at once ---- */

static Status check_alike(const minnow_data *train, const minnow_data *test) {
  const char *train_name = mn_data_name(train), *test_name = mn_data_name(test);
  if (!train->cells == !test->cells && test->features != train->features)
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
                mn_truth_name(test), test_columns, mn_truth_name(train), train_columns);
  return MINNOW_OK;
}

/* Reads the set that the option "test" names, or else any that came with the training set. */
static Status read_test(const Source *training, minnow_data *train) {
  const minnow_options *options = training->request.options;
  const char *path = mn_option_text(options, OPTION_TEST);
  if (!path && !training->may_hold_test)
    return MINNOW_OK;
  Guide guide = training_guide(train);
  Request request = {.path = path ? path : training->request.path,
                     .purpose = MINNOW_FOR_EVALUATION,
                     .for_test = true,
                     .optional = !path,
                     .table_beside = training->table != NULL,
                     .labels = mn_option_text(options, OPTION_TEST_LABELS),
                     .options = options,
                     .guide = &guide};
  Source source = {0};
  Status status = mn_source_open(&source, &request);
  if (!status)
    status = mn_source_read(&source, WHOLE, &train->test);
  mn_source_close(&source);
  return status || !train->test ? status : check_alike(train, train->test);
}

static Status read_whole(const char *path, minnow_purpose purpose, const minnow_model *model,
                         const minnow_options *options, minnow_data **data) {
  if ((unsigned)purpose > MINNOW_FOR_PREDICTION)
    return FAIL(MINNOW_BAD_USAGE, "%d is not a minnow_purpose", (int)purpose);
  bool training = purpose == MINNOW_FOR_TRAINING;
  if (training && mn_option_text(options, OPTION_TEST_LABELS) &&
      !mn_option_text(options, OPTION_TEST))
    return FAIL(MINNOW_BAD_USAGE,
                "--test-labels needs --test, to name the inputs that they go with");
  minnow_reader reader = {0};
  Status status = open_reader(&reader, path, purpose, model, options);
  if (!status)
    status = mn_source_read(&reader.source, WHOLE, data);
  if (!status && training)
    status = mn_data_or_none(read_test(&reader.source, *data), data);
  close_reader(&reader);
  return status;
}

static const minnow_options *options_for(const minnow_model *model, const minnow_options *given) {
  return given || !model ? given : outer_options(model);
}

minnow_status minnow_data_read(const char *path, minnow_purpose purpose, const minnow_model *model,
                               const minnow_options *options, minnow_data **data) {
  NEED_OUT(data);
  options = options_for(model, options);
  return TIMED(profile_of(options), PHASE_LOADING, read_whole(path, purpose, model, options, data));
}

/* ---- Part by part ---- */

minnow_status minnow_reader_open(const char *path, const minnow_model *model,
                                 const minnow_options *options, minnow_reader **reader) {
  NEED_OUT(reader);
  options = options_for(model, options);
  TRY(ALLOCATE(*reader, 1));
  Status status = TIMED(profile_of(options), PHASE_LOADING,
                        open_reader(*reader, path, MINNOW_FOR_PREDICTION, model, options));
  if (status) {
    minnow_reader_free(*reader);
    *reader = NULL;
  }
  return status;
}

minnow_status minnow_reader_next(minnow_reader *reader, minnow_data **data) {
  NEED_OUT(data);
  NEED(reader);
  return TIMED(profile_of(reader->source.request.options), PHASE_LOADING,
               mn_source_read(&reader->source, PART_BYTES, data));
}

size_t minnow_reader_rows(const minnow_reader *reader) {
  return reader->source.rows;
}

void minnow_reader_free(minnow_reader *reader) {
  if (reader)
    close_reader(reader);
  free(reader);
}
