/* The public ways to read: a set with its validation and test sets at once, or rows to predict part
 * by part. */
#include "base/profile.h"
#include "data/source.h"
#include "data/validation.h"
#include "model/file.h"

#include <stdlib.h>
#include <string.h>

struct minnow_reader {
  Source source;
  char *path;
  Guide guide;
  minnow_model *parent; /* the model that the option "init" names, if the guide is made from it */
};

/* What is wrong with the file that "init" names is for minnow_model_create to say. */
static Status load_parent(const minnow_options *options, minnow_model **parent) {
  const char *file = mn_option_init_file(options);
  Status status = file ? mn_model_load_if_ours(file, parent) : MINNOW_OK;
  return status == MINNOW_NO_MEMORY ? status : MINNOW_OK;
}

static Status check_one_stdin(const Request *request) {
  const minnow_options *options = request->options;
  const char *paths[] = {request->path, request->labels};
  int uses = 0;
  for (size_t i = 0; i < COUNT(paths); i++)
    uses += paths[i] && !strcmp(paths[i], "-");
  for (OptionId id = 0; request->purpose == MINNOW_FOR_TRAINING && id < OPTION_COUNT; id++)
    uses += minnow_option_at(id)->group == MINNOW_GROUP_TEST && mn_option_is(options, id, "-");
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
    reader->guide = mn_model_guide(model);
    request.guide = &reader->guide;
  } else if (mn_option_init_file(options)) {
    request.channels = mn_weights_channels(mn_option_init_file(options));
  }
  request.images_as_stored =
      follows_format_1(options) || (model && model->format == 1 && purpose != MINNOW_FOR_TRAINING);
  if (for_autoencoder(&request) && (request.labels || mn_option_given(options, OPTION_TARGET)))
    return FAIL(MINNOW_BAD_USAGE, "an autoencoder's rows are their own targets; leave %s",
                request.labels ? "--labels out"
                               : "--target out, and --drop any column that is no input");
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

/* The options that name a set that goes with the training set. */
typedef struct {
  const char *name;
  OptionId data, labels;
} Companion;

static const Companion TEST_SET = {"test", OPTION_TEST, OPTION_TEST_LABELS};
static const Companion VALIDATION_SET = {"validation", OPTION_VALIDATION_DATA,
                                         OPTION_VALIDATION_LABELS};

static Status check_labels_option(const minnow_options *options, const Companion *set) {
  if (mn_option_given(options, set->labels) && !mn_option_given(options, set->data))
    return FAIL(MINNOW_BAD_USAGE, "--%s needs --%s, to name the inputs that they go with",
                minnow_option_at(set->labels)->name, minnow_option_at(set->data)->name);
  return MINNOW_OK;
}

/* Reads the set that its option names, or else any that came with the training set. */
static Status read_companion(const Source *training, const minnow_data *train, const Companion *set,
                             minnow_data **data) {
  const minnow_options *options = training->request.options;
  const char *path = mn_option_text(options, set->data);
  if (!path && !training->may_hold_test)
    return MINNOW_OK;
  Guide guide = mn_training_guide(train);
  Request request = {.path = path ? path : training->request.path,
                     .purpose = MINNOW_FOR_EVALUATION,
                     .for_test = true,
                     .for_validation = set == &VALIDATION_SET,
                     .optional = !path,
                     .table_beside = training->table != NULL,
                     .labels = mn_option_text(options, set->labels),
                     .options = options,
                     .guide = &guide,
                     .images_as_stored = training->request.images_as_stored};
  Source source = {0};
  Status status = mn_source_open(&source, &request);
  if (!status)
    status = mn_source_read(&source, WHOLE, data);
  mn_source_close(&source);
  return status || !*data ? status : mn_check_alike(train, *data, set->name);
}

/* A validation set that merely lies beside the training set gives way to any other split. */
static Status read_validation(const Source *training, minnow_data *train) {
  static const OptionId splits[] = {OPTION_VALIDATION, OPTION_FOLDS, OPTION_GROUP, OPTION_TIME};
  const minnow_options *options = training->request.options;
  bool other_split = follows_format_1(options);
  for (size_t i = 0; i < COUNT(splits); i++)
    other_split |= mn_option_given(options, splits[i]);
  if (other_split && !mn_option_given(options, OPTION_VALIDATION_DATA))
    return MINNOW_OK;
  minnow_data *validation = NULL;
  Status status = read_companion(training, train, &VALIDATION_SET, &validation);
  if (!status && validation)
    status = mn_append_validation(train, validation);
  if (!status && validation && !mn_option_given(options, OPTION_VALIDATION_DATA))
    mn_note(options, "%s has a validation set of %zu row%s, which steers the training",
            mn_data_name(train), validation->rows, plural(validation->rows));
  minnow_data_free(validation);
  return status;
}

static Status read_whole(const char *path, minnow_purpose purpose, const minnow_model *model,
                         const minnow_options *options, minnow_data **data) {
  if ((unsigned)purpose > MINNOW_FOR_PREDICTION)
    return FAIL(MINNOW_BAD_USAGE, "%d is not a minnow_purpose", (int)purpose);
  bool training = purpose == MINNOW_FOR_TRAINING;
  if (training) {
    TRY(check_labels_option(options, &TEST_SET));
    TRY(check_labels_option(options, &VALIDATION_SET));
  }
  minnow_reader reader = {0};
  Status status = open_reader(&reader, path, purpose, model, options);
  if (!status)
    status = mn_source_read(&reader.source, WHOLE, data);
  if (!status && training)
    status = mn_source_read_keys(&reader.source, *data);
  if (!status && training)
    status = read_companion(&reader.source, *data, &TEST_SET, &(*data)->test);
  if (!status && training)
    status = read_validation(&reader.source, *data);
  close_reader(&reader);
  return mn_data_or_none(status, data);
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
