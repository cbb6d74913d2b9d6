/* minnow: trains and runs small neural nets at the limit of the hardware.
 *
 * Rules that hold for every call:
 * - A call that can fail returns a minnow_status, and minnow_error() then says why. A handle that
 *   it was to create is set to NULL.
 * - A pointer argument may be NULL only where that is said, and in each *_free. A call that returns
 *   a status refuses any other NULL with MINNOW_BAD_USAGE; the other calls do not check.
 * - Arguments are not kept after the call, and a const pointer that it returns belongs to the
 *   handle that it came from and lasts until that is changed or freed, unless its comment differs.
 * - Structs are only ever handed out by the library, one at a time, and later releases add fields
 *   at their ends. Enums gain values too: take an unknown status for a failure, and skip an unknown
 *   event. The words of messages may change.
 * - Text is UTF-8, and arrays are row-major. A handle may be read by many threads at once, or
 *   changed by one.
 * - The library never prints, exits or installs a signal handler. */
#ifndef MINNOW_MINNOW_H
#define MINNOW_MINNOW_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#if defined(__GNUC__)
#define MINNOW_API __attribute__((visibility("default")))
#else
#define MINNOW_API
#endif

#define MINNOW_VERSION "0.2.0"
#define MINNOW_MAX_ENSEMBLE 100000 /* nets */

typedef struct minnow_options minnow_options;
typedef struct minnow_data minnow_data;
typedef struct minnow_reader minnow_reader;
typedef struct minnow_model minnow_model;
typedef struct minnow_sweep minnow_sweep;
typedef struct minnow_cursor minnow_cursor;
typedef struct minnow_member minnow_member;
typedef struct minnow_evaluation minnow_evaluation;
typedef struct minnow_predictor minnow_predictor;
typedef struct minnow_profile minnow_profile;
typedef struct minnow_timing minnow_timing;
typedef struct minnow_writer minnow_writer;

/* ---- Failures ---- */

typedef enum minnow_status {
  MINNOW_OK = 0,
  MINNOW_STOPPED = 1,       /* the observer asked to stop */
  MINNOW_BAD_USAGE = 2,     /* an option, layer or argument is wrong */
  MINNOW_BAD_DATA = 3,      /* a data or model file is missing, broken or does not fit */
  MINNOW_NO_DEVICE = 4,     /* the device asked for cannot be used */
  MINNOW_DIVERGED = 5,      /* the loss or the weights stopped being finite */
  MINNOW_NO_MEMORY = 6,     /* on the host or on the device */
  MINNOW_WRITE_FAILED = 7,  /* any earlier file of that name is untouched */
  MINNOW_DEVICE_FAILED = 8, /* the device or its compiler failed in mid-run */
} minnow_status;

/* The message of this thread's last failure. Valid until the thread's next call of the library. */
MINNOW_API const char *minnow_error(void);
/* The version of the library that is running, in the form of MINNOW_VERSION. */
MINNOW_API const char *minnow_version(void);
/* The one of `words` that `typed` is most likely a slip for, or NULL if none is close. */
MINNOW_API const char *minnow_suggest(const char *typed, const char *const *words, size_t count);

/* ---- Options ---- */

/* What an option bears on. A set of groups is their bitwise or. No group will ever take a bit
 * from 1 << 16 up, so a program may use those for options of its own. */
typedef enum minnow_option_group {
  MINNOW_GROUP_DATA = 1,        /* how a data file is read */
  MINNOW_GROUP_TEST = 2,        /* what goes with a training set: other sets, weights, groups */
  MINNOW_GROUP_NET = 4,         /* the net and its inputs: fixed once the model exists */
  MINNOW_GROUP_TRAINING = 8,    /* how the weights are trained */
  MINNOW_GROUP_DEVICE = 16,     /* where the work runs */
  MINNOW_GROUP_CHECKPOINT = 32, /* how a run is saved and taken up again */
  MINNOW_GROUP_SWEEP = 64,      /* which nets a sweep trains, and which it keeps */
  MINNOW_GROUP_BENCH = 128,     /* what minnow_bench times */
  MINNOW_GROUP_IMPORT = 256,    /* what a file for minnow_model_import does not say */
} minnow_option_group;

typedef struct minnow_option {
  const char *name;     /* as on the command line, without the dashes */
  const char *argument; /* what the value looks like; NULL for a flag, which is "true" or "false" */
  const char *initial;  /* the default; NULL if there is no fixed one */
  const char *help;
  minnow_option_group group;
} minnow_option;

/* The table of all options. NULL past its end. */
MINNOW_API const minnow_option *minnow_option_at(size_t index);

MINNOW_API minnow_status minnow_options_create(minnow_options **options);
/* A NULL value restores the default. */
MINNOW_API minnow_status minnow_options_set(minnow_options *options, const char *name,
                                            const char *value);
/* NULL if there is no such option or it is unset. Valid until that option is set again. The
 * defaults of "lr", "momentum" and "weight-decay" follow "optimizer", and several follow "preset".
 */
MINNOW_API const char *minnow_options_get(const minnow_options *options, const char *name);
MINNOW_API void minnow_options_free(minnow_options *options);

/* ---- Events ---- */

/* How well a model does on a set of rows, whatever their weights. NaN stands for a figure that does
 * not apply. */
typedef struct minnow_score {
  size_t rows;
  double loss;  /* the mean over the rows, but for those whose class the model does not know */
  double error; /* the share of rows that it gets wrong: for classes, and targets of two values */
  double rmse;  /* over all of the targets, in their own units; not for classes */
} minnow_score;

/* Beside each kind are the fields that it sets. */
typedef enum minnow_event_kind {
  MINNOW_EVENT_NOTE = 0,     /* message: something that the user should know; maybe topic, count */
  MINNOW_EVENT_START = 1,    /* device to plan, held_out, patience; message says why there */
  MINNOW_EVENT_PROGRESS = 2, /* epoch, fraction; comes several times a second */
  MINNOW_EVENT_EPOCH = 3,    /* epoch, seconds, the scores; the model holds the new weights */
  MINNOW_EVENT_PAST_EPOCH = 4, /* epoch, the scores: one from before the checkpoint resumed */
  MINNOW_EVENT_BEST = 5,       /* epoch, the scores: its weights are kept; message says why */
  MINNOW_EVENT_MEMBER = 6,     /* member: one of a sweep's has finished */
  MINNOW_EVENT_FINDING = 7,    /* topic, finding; message says what is wrong, and the cure */
  MINNOW_EVENT_PASSED = 8,     /* topic; message says what minnow_check saw */
  MINNOW_EVENT_UNDECIDED = 9,  /* topic; message says why minnow_check cannot tell */
  MINNOW_EVENT_GRADIENT = 10,  /* topic, tensor, gap */
  MINNOW_EVENT_TIMING = 11,    /* timing, and device to plan: from minnow_bench */
} minnow_event_kind;

/* It and all that it points to are valid until the observer returns. */
typedef struct minnow_event {
  minnow_event_kind kind;
  const char *message;
  const char *topic; /* "gradients", "rate"; of some notes, such as "unseen-categories" */
  size_t count; /* of "unseen-categories", the cells that it is about; of "far-rows", the rows */

  const char *device;      /* "cpu", "cuda", "opencl", "openacc", "plain" */
  const char *device_id;   /* as minnow_devices lists it: "cpu", "cuda:0" */
  const char *device_name; /* the processor or card */
  bool on_host;            /* as in minnow_device */
  const char *plan;        /* the code path in use */
  size_t held_out;         /* how many of the rows are for validation */
  int64_t patience;        /* in epochs; 0 if it will not stop early */

  int64_t epoch;   /* counted from 0 over the life of the model */
  double fraction; /* done, 0 to 1: of the call, or of the epoch if its end is open */
  double seconds;  /* of this epoch's steps, without evaluation */
  /* NULL for a set that the run lacks, and after an epoch that is not evaluated. */
  const minnow_score *train, *validation, *test;
  const minnow_member *member;

  const char *finding; /* the fault's stable name: "dead-relus", "rate-too-high" */
  const char *tensor;  /* "0.weight" */
  double gap;          /* the worst between its gradient and finite differences, relative */

  const minnow_timing *timing;

  size_t trained_on; /* of MINNOW_EVENT_START: the rows that take steps; 0 without training */
  /* With `plan`: "bfloat16" if any matmul really rounds its operands, else "float32". */
  const char *precision;
} minnow_event;

/* Runs on the calling thread. Returns 0 to go on. Anything else, after any event but a note, ends
 * the call with MINNOW_STOPPED. It may read or save a model in training, but not change it. */
typedef int (*minnow_observer)(const minnow_event *event, void *context);

/* `observer` may be NULL, for none. `context`, here and elsewhere, is only passed on, and may be
 * NULL. */
MINNOW_API void minnow_options_observe(minnow_options *options, minnow_observer observer,
                                       void *context);

/* ---- Data ---- */

typedef enum minnow_element {
  MINNOW_FLOAT32 = 0,
  MINNOW_UINT8 = 1, /* "scale" = "auto" divides pixels by 255, and standardises small codes */
  MINNOW_FLOAT64 = 2,
} minnow_element;

typedef enum minnow_purpose {
  MINNOW_FOR_TRAINING = 0,   /* needs labels or targets; a folder gives its training pair */
  MINNOW_FOR_EVALUATION = 1, /* the same, but a folder gives its test pair */
  MINNOW_FOR_PREDICTION = 2, /* the test pair too, but needs only inputs */
} minnow_purpose;

/* A column of a table, or of the one that a model was made from. */
typedef struct minnow_column {
  const char *name; /* NULL if the table had no header, or the header no name for it */
  size_t position;  /* in that table, counted from 1 */
  bool categorical; /* it holds categories, or as a target classes */
} minnow_column;

/* Reads a table, array, image or folder; "-" is the standard input. `model` is the one that the
 * rows are for, or NULL if it is yet to be made: a table's columns are matched to the model's, and
 * images are brought to its shape. NULL `options` stand for the model's own, or the defaults. */
MINNOW_API minnow_status minnow_data_read(const char *path, minnow_purpose purpose,
                                          const minnow_model *model, const minnow_options *options,
                                          minnow_data **data);
/* Borrows inputs[rows][features], which must be finite, outlive the handle and stay unchanged.
 * Those of MINNOW_FLOAT64 are copied. */
MINNOW_API minnow_status minnow_data_wrap(const void *inputs, minnow_element element, size_t rows,
                                          size_t features, minnow_data **data);
/* A table of that many input columns, as if from a file. They start as numbers with no name, all of
 * them missing. To be given to a model, it needs that one's minnow_model_input names and kinds. */
MINNOW_API minnow_status minnow_data_create_table(size_t rows, size_t columns, minnow_data **data);
/* Copies cells[rows] into that table's `column`, counted from 0. NaN is a missing cell, and `name`
 * may be NULL. For numbers `categories` is NULL; for text it has `count` distinct strings, and a
 * cell is the index of one. */
MINNOW_API minnow_status minnow_data_set_column(minnow_data *data, size_t column, const char *name,
                                                const double *cells, const char *const *categories,
                                                size_t count);
/* Says that a text column which has been set holds categories, so that minnow_data_interpret makes
 * no numbers of it, however they are spelled. */
MINNOW_API minnow_status minnow_data_keep_categories(minnow_data *data, size_t column);
/* Copies one class label for each row, in place of any targets. Labels may be any integers. */
MINNOW_API minnow_status minnow_data_set_labels(minnow_data *data, const int32_t *labels);
/* The same, but a label is an index into classes[count]. A model gets all of those, even one that
 * no row has, and sorts them: see minnow_model_class. */
MINNOW_API minnow_status minnow_data_set_classes(minnow_data *data, const int32_t *labels,
                                                 const char *const *classes, size_t count);
/* Copies targets[rows][columns], the finite numbers to regress on, in place of any labels. */
MINNOW_API minnow_status minnow_data_set_targets(minnow_data *data, const void *targets,
                                                 minnow_element element, size_t columns);
/* Looks among one target's values[count] for one that seems to mark a missing cell, as is done for
 * a table, and returns how often it comes, or 0. NaN is passed over. `only_digits` finds just the
 * likes of -9999, as suits classes. `sentinel` may be NULL. */
MINNOW_API size_t minnow_find_sentinel(const double *values, size_t count, bool only_digits,
                                       double *sentinel);
/* Once a created table has labels or targets: names them as its last columns, so that a model finds
 * them in a file. A name may be NULL. */
MINNOW_API minnow_status minnow_data_name_targets(minnow_data *data, const char *const *names,
                                                  size_t count);
/* Copies each row's weight in the training loss: finite, not negative and not all zero. A row of
 * weight 0 has no say in the preprocessing or the split either. NULL weighs the rows alike again.
 */
MINNOW_API minnow_status minnow_data_set_row_weights(minnow_data *data, const float *weights);
/* Copies each row's group, which is any integer: no split or fold parts a group. NULL ends that. */
MINNOW_API minnow_status minnow_data_set_groups(minnow_data *data, const int64_t *groups);
/* Copies each row's time, in any unit: the rows that are held out are then later than all that are
 * trained on. NULL ends that. */
MINNOW_API minnow_status minnow_data_set_times(minnow_data *data, const double *times);
/* Appends copies of the rows of `validation`, to be held out in place of any of the data's own. Do
 * this last. A created table has the columns of minnow_data_input, and is interpreted by them. */
MINNOW_API minnow_status minnow_data_set_validation(minnow_data *data,
                                                    const minnow_data *validation);
/* Makes a new table of a created one, by the rules and the options that a file's columns get: ids
 * and summary rows are left out, dates are read, text such as "12%" becomes numbers, and the
 * spellings of a category merge. Labels, targets, weights, groups and times go with their rows. For
 * a `model`, `table` starts with the columns of minnow_model_input, where numbers may be text.
 * `model` and `options` may be NULL, as for minnow_data_read. */
MINNOW_API minnow_status minnow_data_interpret(const minnow_data *table, const minnow_model *model,
                                               const minnow_options *options, minnow_data **data);
/* An input column of a table. NULL past the last, and at once for other data. */
MINNOW_API const minnow_column *minnow_data_input(const minnow_data *data, size_t index);
/* With those of any validation set, which come last. */
MINNOW_API size_t minnow_data_rows(const minnow_data *data);
MINNOW_API size_t minnow_data_validation_rows(const minnow_data *data);
/* The numbers in a row; of a table, its input columns. */
MINNOW_API size_t minnow_data_features(const minnow_data *data);
/* The test set that was read with a training set, from its folder or the option "test"; or NULL. */
MINNOW_API const minnow_data *minnow_data_test(const minnow_data *data);
/* The files that were read: the inputs, then any labels and weights. NULL past the last. */
MINNOW_API const char *minnow_data_file(const minnow_data *data, size_t index);
/* Where its labels or targets were read from, in words: `column "species"`. Else NULL. */
MINNOW_API const char *minnow_data_target_source(const minnow_data *data);
/* The text that goes with each row of data for prediction: a table's "keep" columns, or an image's
 * "file". Both are NULL past the last. */
MINNOW_API const char *minnow_data_kept_name(const minnow_data *data, size_t column);
MINNOW_API const char *minnow_data_kept(const minnow_data *data, size_t row, size_t column);
MINNOW_API void minnow_data_free(minnow_data *data);

/* Reads for prediction as minnow_data_read does, but a part at a time, so that a file need not fit
 * in memory. `model` and `options` must outlive the reader. */
MINNOW_API minnow_status minnow_reader_open(const char *path, const minnow_model *model,
                                            const minnow_options *options, minnow_reader **reader);
/* Sets *data to the next rows, some tens of megabytes of them, which the caller frees; or to NULL
 * at the end. A Fortran-order array comes whole, and so does a table that is read for no model.
 * After a failure the reader gives no more. */
MINNOW_API minnow_status minnow_reader_next(minnow_reader *reader, minnow_data **data);
/* How many rows there are in all; 0 for a table, which does not say. */
MINNOW_API size_t minnow_reader_rows(const minnow_reader *reader);
MINNOW_API void minnow_reader_free(minnow_reader *reader);

/* ---- Models ---- */

typedef struct minnow_layer {
  const char *text; /* "dense(400)" */
  size_t inputs, outputs, parameters;
  size_t rank;     /* of one row's outputs: 3 for an image, else 1 */
  size_t shape[3]; /* [channels, height, width] or [outputs] */
} minnow_layer;

typedef struct minnow_tensor {
  const char *name; /* "0.weight", as in a PyTorch nn.Sequential of the same layers */
  size_t rank;
  size_t shape[4]; /* weights are [outputs, inputs], or [filters, channels, rows, columns] */
  size_t count;    /* the product of the shape */
} minnow_tensor;

/* An untrained model that fits `data`: its inputs, task, classes and scaling come from there. It
 * keeps a copy of `options` (NULL for the defaults), with their observer. */
MINNOW_API minnow_status minnow_model_create(const minnow_options *options, const minnow_data *data,
                                             minnow_model **model);
MINNOW_API minnow_status minnow_model_load(const char *path, minnow_model **model);
/* The same, from the bytes of a model file. They are not kept. */
MINNOW_API minnow_status minnow_model_load_bytes(const void *bytes, size_t size,
                                                 minnow_model **model);
/* A model of the net in an ONNX file; or with the option "layers", of the bare weights in a
 * safetensors file. `options` may be NULL, and the model keeps a copy. "loss" and those of
 * MINNOW_GROUP_IMPORT add what the file does not say, as "shape" and "no-bias" do for bare weights.
 * What minnow's layers cannot express is MINNOW_BAD_DATA, by name. */
MINNOW_API minnow_status minnow_model_import(const char *path, const minnow_options *options,
                                             minnow_model **model);
/* It replaces any file, as the next call does: minnow_output_check says beforehand if it should. */
MINNOW_API minnow_status minnow_model_save(const minnow_model *model, const char *path);
/* Saves the last call of minnow_train as far as it got, for the option "resume". The file opens as
 * a model too. The option "checkpoint" does this unasked. From MINNOW_EVENT_START on, any thread
 * may call it while the model trains, and gets the run as it was a second or a step ago. */
MINNOW_API minnow_status minnow_model_save_checkpoint(const minnow_model *model, const char *path);
/* Writes the model with its preprocessing, as ONNX if `path` ends in .onnx, or as C99 if it ends in
 * .c, with a header beside it. Unless the model has the option "overwrite", C replaces only the
 * files of an earlier export. */
MINNOW_API minnow_status minnow_model_export(const minnow_model *model, const char *path);

/* What one prediction of an export takes, as C on a chip of 32 bits; and what int8 has changed. */
typedef struct minnow_export_report {
  size_t flash_bytes, ram_bytes, multiply_adds;
  size_t rows;      /* that it was calibrated on, which the rest describe; 0 in float32 */
  double agreement; /* the fraction that get the float model's class; NaN if that does not apply */
  double rms_difference, max_difference; /* from the float model's outputs, in their units */
} minnow_export_report;

/* As minnow_model_export, with a report for minnow_export_report_free. Unless `calibration` is NULL
 * the nets are quantised to int8 on up to 2,000 of its rows, which need no labels: ONNX then has
 * int8 weights, and C gains NAME_predict_int8. */
MINNOW_API minnow_status minnow_export(const minnow_model *model, const minnow_data *calibration,
                                       const char *path, minnow_export_report **report);
MINNOW_API void minnow_export_report_free(minnow_export_report *report);

/* An ensemble of copies of `models`, up to MINNOW_MAX_ENSEMBLE in all; an ensemble among them gives
 * its members, and one net alone is simply copied, without its optimiser's state. They must have
 * the same input columns and the same classes or targets. The first one's observer, and its options
 * about data files and the device, become the ensemble's.
 *
 * An ensemble is a model to every call, with these differences:
 * - Its outputs are the mean of its members', added up in their order. Each member scales a row
 *   and fills its missing cells in its own way. Beside members with two outputs for two classes, a
 *   lone output p counts as 1 - p and p.
 * - minnow_evaluate scores that mean. The "loss" is the members', or if theirs differ cross-entropy
 *   for classes and mse for targets. mse is on the scale of the first member's targets.
 * - Its one layer is "ensemble(8)", for eight members. Its parameters are all of theirs, and so are
 *   its tensors, under names such as "members.3.0.weight". Its training options mean nothing.
 * - Its categories, and so its features, are all that any member knows; rare ones share an input
 *   only where every member pools the same. minnow_model_encode leaves NaN for a missing cell, and
 *   its predictor takes NaN for one, by which the derivatives are 0.
 * - minnow_train, minnow_check, minnow_predict_layer, minnow_model_save_checkpoint and the option
 *   "init" refuse it with MINNOW_BAD_USAGE. To train a member further, combine it alone. */
MINNOW_API minnow_status minnow_model_combine(const minnow_model *const *models, size_t count,
                                              minnow_model **ensemble);
/* The nets of an ensemble, each a model that predicts with the ensemble's device and observer. NULL
 * past the last, and at once for a model that is one net. */
MINNOW_API const minnow_model *minnow_model_member(const minnow_model *model, size_t index);
MINNOW_API void minnow_model_free(minnow_model *model);

/* The model's own options, which steer minnow_train, minnow_evaluate, minnow_predict and the
 * reading of files for it. They are freed with it. Those of MINNOW_GROUP_NET cannot be set. A
 * model evaluates and predicts in float32, unless "precision" has been set here since it was made,
 * loaded or last trained. */
MINNOW_API minnow_options *minnow_model_options(minnow_model *model);
/* The JSON text that the model file holds as its metadata, with all of an ensemble's columns in
 * full, and the "format" of any file that it was loaded from. Valid until the model changes or this
 * is called again. */
MINNOW_API minnow_status minnow_model_metadata(minnow_model *model, const char **json);

MINNOW_API size_t minnow_model_features(const minnow_model *model);
MINNOW_API size_t minnow_model_outputs(const minnow_model *model);
MINNOW_API size_t minnow_model_parameters(const minnow_model *model);
/* Whether its loss is one of the cross-entropies. Else it does regression. */
MINNOW_API bool minnow_model_gives_probabilities(const minnow_model *model);
/* Whether it was made with the option "autoencoder". Its outputs are then its features. */
MINNOW_API bool minnow_model_is_autoencoder(const minnow_model *model);
/* The levels of the loss "quantile(...)", rising; NULL past the last, and at once for other losses.
 * The outputs are then [target][level], and never fall from one level to the next. */
MINNOW_API const double *minnow_model_quantile(const minnow_model *model, size_t index);
/* Each of these three is NULL past the last. A class is spelled as in the training data, and a
 * model of targets has none. */
MINNOW_API const char *minnow_model_class(const minnow_model *model, size_t index);
MINNOW_API const minnow_layer *minnow_model_layer(const minnow_model *model, size_t index);
MINNOW_API const minnow_tensor *minnow_model_tensor(const minnow_model *model, size_t index);
/* These three too, and at once for a model that was not made from a table. It has a feature
 * for each column of numbers and for each category, and one more where rare ones are pooled. A
 * column of dates is not categorical, and has three: the month from 1, the weekday from 0 for
 * Monday, and the hour. Its cells in a created table are seconds from the start of 1970. */
MINNOW_API const minnow_column *minnow_model_input(const minnow_model *model, size_t index);
MINNOW_API const minnow_column *minnow_model_target(const minnow_model *model, size_t index);
MINNOW_API const char *minnow_model_category(const minnow_model *model, size_t input, size_t index);
MINNOW_API bool minnow_model_input_is_date(const minnow_model *model, size_t index);
/* How many columns that table had, with the targets and those that were left out; or 0. */
MINNOW_API size_t minnow_model_columns(const minnow_model *model);
/* Fills inputs[rows][minnow_model_features] with rows of `data`, from row `first` on, as
 * minnow_predictor_run takes them: not scaled, but with categories one-hot. A missing cell is
 * filled in, or is NaN if the net is told of it, as under "indicators". As float32 they lose the
 * last digits of a large offset, which minnow_predict keeps. */
MINNOW_API minnow_status minnow_model_encode(const minnow_model *model, const minnow_data *data,
                                             size_t first, size_t rows, float *inputs);
/* `count` must be the tensor's count. */
MINNOW_API minnow_status minnow_model_get_weights(const minnow_model *model, const char *tensor,
                                                  float *values, size_t count);
MINNOW_API minnow_status minnow_model_set_weights(minnow_model *model, const char *tensor,
                                                  const float *values, size_t count);

/* ---- Training, evaluation and prediction on the model's "device" ---- */

/* Trains for "epochs" epochs and keeps the last weights. With "patience", or without "epochs", it
 * stops when the validation loss stops falling and keeps the best. Call it again, with the same or
 * other data, to go on. `test` may be NULL; it is only reported. After MINNOW_STOPPED the model
 * holds the weights reached so far, and after any other failure those last seen to be sound. The
 * optimiser's moments go with them until a call with another optimiser. A "schedule" spans one
 * call. If only the last "checkpoint" fails, the status is MINNOW_WRITE_FAILED, and the model is as
 * it would have been: finished, or stopped if the observer asked for that. */
MINNOW_API minnow_status minnow_train(minnow_model *model, const minnow_data *data,
                                      const minnow_data *test);

/* For training an epoch a call: sets *rate to "lr" as "schedule" and "warmup" have it in one of the
 * "epochs", counted from 0, if each were a single step. Any later epoch gets the last one's. */
MINNOW_API minnow_status minnow_scheduled_rate(const minnow_options *options, uint64_t epoch,
                                               double *rate);

/* Looks for reasons why minnow_train would not learn from `data`, by short experiments on copies of
 * the model. Each fault reaches the observer as a MINNOW_EVENT_FINDING, and is counted in *faults;
 * finding one is no failure of the call. */
MINNOW_API minnow_status minnow_check(const minnow_model *model, const minnow_data *data,
                                      size_t *faults);

typedef struct minnow_fit {
  double rmse; /* in the targets' own units */
  double r2;   /* the share of their variance that is explained; NaN if they are constant */
  double mae, max_error;         /* the mean and the largest absolute error */
  double auc, average_precision; /* of the higher level, if all targets take two; else NaN */
} minnow_fit;

/* With more classes than this, none has an AUC, an average precision or pairs. */
enum { MINNOW_MOST_RANKED = 100 };

/* A figure is NaN where it would be zero over zero. */
typedef struct minnow_class_score {
  size_t rows, predicted; /* that are of the class, and that were taken for it */
  double precision, recall, f1;
  double auc, average_precision; /* against all other classes */
} minnow_class_score;

/* Over all classes or targets. One that does not apply is NaN. */
typedef struct minnow_figures {
  double baseline_loss; /* of the best prediction that is the same for all of these rows */
  /* Of the later of two classes, or else the mean over the classes or targets that have one. */
  double auc, average_precision;
  double mae, max_error;
} minnow_figures;

/* One row's prediction beside its target; or its probability of a class beside 1 or 0. */
typedef struct minnow_pair {
  double prediction, truth;
} minnow_pair;

MINNOW_API minnow_status minnow_evaluate(const minnow_model *model, const minnow_data *data,
                                         minnow_evaluation **evaluation);
MINNOW_API const minnow_score *minnow_evaluation_score(const minnow_evaluation *evaluation);
/* How many rows of class `actual` were taken for class `predicted`; 0 past the last class. */
MINNOW_API size_t minnow_evaluation_confusion(const minnow_evaluation *evaluation, size_t actual,
                                              size_t predicted);
/* NULL past the last class. */
MINNOW_API const minnow_class_score *minnow_evaluation_class(const minnow_evaluation *evaluation,
                                                             size_t index);
/* NULL past the last target, and for classes. Of quantiles, it is that of the level nearest 0.5. */
MINNOW_API const minnow_fit *minnow_evaluation_fit(const minnow_evaluation *evaluation,
                                                   size_t target);
/* For quantiles, the share of the rows whose target is at or below that output; else NaN. */
MINNOW_API double minnow_evaluation_coverage(const minnow_evaluation *evaluation, size_t output);
/* The mean r2 of the targets that have one, or NaN. */
MINNOW_API double minnow_evaluation_r2(const minnow_evaluation *evaluation);
MINNOW_API const minnow_figures *minnow_evaluation_figures(const minnow_evaluation *evaluation);
/* The pairs of one of the first ten targets, in the order of the rows; or of one of the first ten
 * classes, by falling probability and without rows of unknown classes. Else NULL. */
MINNOW_API const minnow_pair *minnow_evaluation_pairs(const minnow_evaluation *evaluation,
                                                      size_t index, size_t *count);
MINNOW_API void minnow_evaluation_free(minnow_evaluation *evaluation);

/* Permutation importance. Fills rises[minnow_data_features] with the mean rise in the loss when
 * that column is shuffled among the rows. The shuffles are the same on every call. */
MINNOW_API minnow_status minnow_importance(const minnow_model *model, const minnow_data *data,
                                           double *rises);

/* Fills outputs[rows][minnow_model_outputs] for `rows` rows of `data`, from row `first` on. They
 * are targets in their own units, or probabilities; a lone one is that of the later of two classes.
 */
MINNOW_API minnow_status minnow_predict(const minnow_model *model, const minnow_data *data,
                                        size_t first, size_t rows, float *outputs);
/* The same in double precision, which keeps the last digits of a target with a large offset. */
MINNOW_API minnow_status minnow_predict_double(const minnow_model *model, const minnow_data *data,
                                               size_t first, size_t rows, double *outputs);
/* As minnow_predict_double, for an ensemble. Also fills spreads[rows][minnow_model_outputs] with
 * the standard deviation of its nets' predictions. */
MINNOW_API minnow_status minnow_predict_spread(const minnow_model *model, const minnow_data *data,
                                               size_t first, size_t rows, double *outputs,
                                               float *spreads);
/* Fills derivatives[rows][minnow_model_outputs][minnow_data_features] with d output / d input, both
 * in the data's own units. That by a table's text, date or missing cell is 0. It runs on the
 * calling thread, whatever the "device". */
MINNOW_API minnow_status minnow_predict_derivatives(const minnow_model *model,
                                                    const minnow_data *data, size_t first,
                                                    size_t rows, float *derivatives);
/* For an autoencoder, fills errors[rows] with the mean squared gap between a row's cells and their
 * reconstruction, on the scale that the net learnt them on. Missing cells do not count, and a row
 * with no others gets NaN. Unless it is NULL, worst[rows] takes the input column with the largest
 * gap, counted from 0. */
MINNOW_API minnow_status minnow_predict_errors(const minnow_model *model, const minnow_data *data,
                                               size_t first, size_t rows, double *errors,
                                               size_t *worst);
/* MINNOW_FLOAT64 if the model has such a target, and MINNOW_FLOAT32 if that loses nothing. */
MINNOW_API minnow_element minnow_model_output_element(const minnow_model *model);
/* As minnow_predict, with the outputs of the layer of that index: [rows][its shape], before any
 * target scaling is undone. */
MINNOW_API minnow_status minnow_predict_layer(const minnow_model *model, const minnow_data *data,
                                              size_t layer, size_t first, size_t rows,
                                              float *outputs);
/* The index of the class that one row of outputs stands for. */
MINNOW_API size_t minnow_model_decide(const minnow_model *model, const float *outputs);
/* Of two classes, has minnow_model_decide and minnow_evaluate take that of `index` wherever its
 * probability is at least `threshold`. NaN goes back to the likelier class. It is not saved. */
MINNOW_API minnow_status minnow_model_set_threshold(minnow_model *model, size_t index,
                                                    double threshold);

/* ---- Sweeps: many nets at once ---- */

/* One fold of a candidate. */
struct minnow_member {
  size_t id; /* candidate * folds + fold */
  size_t candidate, fold;
  uint64_t seed;
  const char *const *values; /* one for each minnow_sweep_name */
  bool diverged;
  bool resumed;       /* it was finished in the checkpoint that the sweep went on from */
  int64_t epochs;     /* that it trained for */
  int64_t kept_epoch; /* whose weights it keeps, counted from 0 */
  const minnow_score *train, *validation, *test; /* of those; NULL for a set that it lacks */
  double measure; /* of those too: what minnow_sweep_info names so. NaN if it diverged */
};

/* One configuration and seed. */
typedef struct minnow_candidate {
  size_t id; /* configuration * seeds + the seed's number */
  size_t configuration;
  uint64_t seed;
  const char *const *values;
  size_t members; /* how many of its folds were trained: all, or one under "only" */
  bool diverged;  /* on any of them */
  /* Of their measures. Both are NaN if it diverged, and the spread, a sample's standard deviation,
   * for a single fold too. */
  double mean, spread;
  const minnow_score *train, *validation, *test; /* the means over those folds */
  bool in_model;                                 /* minnow_sweep_model takes its members */
} minnow_candidate;

typedef struct minnow_sweep_info {
  size_t configurations, seeds, folds; /* each at least 1 */
  size_t members;                      /* to train: the product of those, or 1 under "only" */
  size_t shapes;                       /* how many groups they are trained in */
  const char *measure;                 /* that ranks candidates, lowest first: "validation loss" */
  const minnow_model *first_model;     /* untrained, to say what the task and the inputs are */
  size_t finished, diverged;           /* members so far */
  double train_seconds;                /* in which some member here was taking steps */
  /* Under "search": how many candidates were dropped early. Their members count as finished, and
   * they are not ranked. */
  size_t dropped;
  /* Once a search has ended: its model's score on held-out rows that had no say in any choice. Each
   * row is predicted by one fold's members alone, so the whole model tends to do better. Else NULL.
   */
  const minnow_score *estimate;
} minnow_sweep_info;

/* Checks the options, of which it keeps a copy with their observer, and fits each fold's
 * preprocessing. `test` may be NULL. Both sets must outlive the sweep and stay unchanged. */
MINNOW_API minnow_status minnow_sweep_create(const minnow_options *options, const minnow_data *data,
                                             const minnow_data *test, minnow_sweep **sweep);
/* Fails if minnow_sweep_model or the saving of its model could pass a limit, whichever candidates
 * win. Call it before minnow_sweep_run. */
MINNOW_API minnow_status minnow_sweep_check_model(const minnow_sweep *sweep);
/* Trains the members that are not yet finished. The observer gets MINNOW_EVENT_START, progress, and
 * every member in an order that threads, waves and ranks do not change. A member that diverges is
 * no failure, but MINNOW_DIVERGED says that every candidate has one. After MINNOW_STOPPED the
 * finished members are kept, and it can be called again. */
MINNOW_API minnow_status minnow_sweep_run(minnow_sweep *sweep);
/* Saves the finished members, for the option "resume". The option "checkpoint" does this unasked.
 * Any thread may call it while the sweep runs. */
MINNOW_API minnow_status minnow_sweep_save_checkpoint(minnow_sweep *sweep, const char *path);
MINNOW_API void minnow_sweep_free(minnow_sweep *sweep);

/* Lasts as long as the sweep, and follows it as it runs. */
MINNOW_API const minnow_sweep_info *minnow_sweep_describe(const minnow_sweep *sweep);
/* What is swept: "lr". NULL past the last. */
MINNOW_API const char *minnow_sweep_name(const minnow_sweep *sweep, size_t index);
/* The "top" best of those that did not diverge, with all their folds: an ensemble, unless that is
 * one net. */
MINNOW_API minnow_status minnow_sweep_model(minnow_sweep *sweep, minnow_model **model);

/* A sweep may have millions of results, so it keeps them packed, and a cursor unpacks them. It has
 * room for one member, one epoch and one candidate, each valid until it is asked for the next of
 * that kind. To hold two of a kind, or to read on two threads, make two cursors. The sweep must
 * outlive them, and while it runs only its observer may use them. */
MINNOW_API minnow_status minnow_cursor_create(minnow_sweep *sweep, minnow_cursor **cursor);
/* NULL for an unfinished member, and past the last. */
MINNOW_API const minnow_member *minnow_cursor_member(minnow_cursor *cursor, size_t id);
/* Under the option "curves", or after resuming from a checkpoint made under it, a member's scored
 * epochs, as MINNOW_EVENT_EPOCH with no seconds. Its figures are NaN once it has diverged. NULL
 * past the last. */
MINNOW_API const minnow_event *minnow_cursor_epoch(minnow_cursor *cursor, size_t id, size_t index);
/* The finished candidates, from the best at 0. Among equals the lower id comes first, and those
 * that diverged come last. NULL past the last. */
MINNOW_API const minnow_candidate *minnow_cursor_candidate(minnow_cursor *cursor, size_t index);
MINNOW_API void minnow_cursor_free(minnow_cursor *cursor);

/* How processes that share a sweep reach each other. Both are called on the thread that called
 * minnow_sweep_run, return 0 unless they fail, and keep one sender's messages in order. Sending
 * must not wait for the receiver, and `bytes` are gone once it returns. */
typedef int (*minnow_sender)(size_t to_rank, const void *bytes, size_t size, void *context);
/* Does not wait: sets *bytes to NULL if nothing has come, and else to a message that stays valid
 * until the next call. */
typedef int (*minnow_receiver)(size_t *from_rank, const void **bytes, size_t *size, void *context);

/* Makes this process number `rank` of `ranks`, and number `place` of the `places` that share its
 * machine's cards and memory. All make the same sweep and run it. Each takes members as it becomes
 * free; only rank 0 has results, tells of members, and reads or writes a checkpoint. */
MINNOW_API minnow_status minnow_sweep_share(minnow_sweep *sweep, size_t rank, size_t ranks,
                                            size_t place, size_t places, minnow_sender send,
                                            minnow_receiver receive, void *context);

/* ---- Prediction inside a program: on the calling thread, with no allocation ---- */

/* Takes the weights as they are now. The model must outlive it. Give each thread its own. */
MINNOW_API minnow_status minnow_predictor_create(const minnow_model *model,
                                                 minnow_predictor **predictor);
/* inputs[rows][features] are in the units of the training data: 0 to 255 for pixels. */
MINNOW_API minnow_status minnow_predictor_run(minnow_predictor *predictor, const float *inputs,
                                              size_t rows, float *outputs);
/* The same, with outputs that keep the last digits of a target with a large offset. */
MINNOW_API minnow_status minnow_predictor_run_double(minnow_predictor *predictor,
                                                     const float *inputs, size_t rows,
                                                     double *outputs);
/* Runs it too, and fills derivatives[rows][outputs][features] with d output / d input, both in
 * those units. It costs a pass forward and back for each output. */
MINNOW_API minnow_status minnow_predictor_derive(minnow_predictor *predictor, const float *inputs,
                                                 size_t rows, float *outputs, float *derivatives);
MINNOW_API void minnow_predictor_free(minnow_predictor *predictor);

/* ---- Devices ---- */

typedef struct minnow_device {
  const char *id;     /* a value for the option "device": "cpu", "cuda:0" */
  bool usable;        /* if not, only id and detail are set */
  const char *name;   /* the processor or card */
  const char *detail; /* what it offers, or why it cannot be used and the cure */
  uint64_t memory;    /* bytes */
  bool on_host;       /* it is the host's processor, even if its backend is meant for GPUs */
} minnow_device;

/* Calls `visit` for each device, and once for each backend that has none. */
MINNOW_API void minnow_devices(void (*visit)(const minnow_device *device, void *context),
                               void *context);
/* Starts a card's driver and compiler, which the first call that uses it would otherwise wait for.
 * A program may call it on another thread while its data loads. A failure is left to that call. */
MINNOW_API void minnow_device_start(const char *id);

/* ---- Timing a net, with no data ---- */

/* A step is one batch, whether it is trained on or predicted. */
struct minnow_timing {
  const char *mode, *layers;                /* "train"; "dense(400) relu dense(10)" */
  const char *loss, *optimizer;             /* NULL for a prediction */
  size_t configuration;                     /* counted from 0 through the "grid" */
  const char *const *names, *const *values; /* of the grid, up to a NULL name */
  size_t features, parameters, batch, steps, runs;
  double seconds;                          /* for a step, in the median run */
  double fastest_seconds, slowest_seconds; /* and in those two */
  double round_trip_seconds; /* for a prediction from and to the host's memory; NaN in training */
  double setup_seconds;      /* before the first timed step, with any compiling */
  double estimated_seconds;  /* minnow's own guess at `seconds`, which any release may change */
  double flop_count;         /* in a step's matmuls */
};

/* Times the net of the options on random inputs with no zeros, on each of `devices`, which are
 * values for the option "device"; with NULL and a `count` of 0, on every usable one. It does so
 * for each point of the "grid", and the observer gets a MINNOW_EVENT_TIMING for each. All nets and
 * devices are checked before the first is timed. Without "layers" or "shape" it takes a 784-400-10
 * net. */
MINNOW_API minnow_status minnow_bench(const minnow_options *options, const char *const *devices,
                                      size_t count);

/* ---- Where the time goes ---- */

typedef struct minnow_cost {
  /* One of "loading", "setup", "compiling", "transfers", "training", "evaluation", "prediction"
   * and "other". */
  const char *phase;
  /* A part of the phase, in words that may change: "dense 784 to 400". NULL for all of it. */
  const char *operation;
  double seconds;
  double share;      /* a phase's of the whole time, and an operation's of its phase */
  double flop_count; /* in the matmuls of dense layers and convolutions; 0 for an operation */
} minnow_cost;

/* Its clock starts at once. */
MINNOW_API minnow_status minnow_profile_create(minnow_profile **profile);
/* Has the calls that take these options, and any model or sweep made from them, account for their
 * time in `profile`, which must outlast those calls. It changes no result. NULL ends that. */
MINNOW_API void minnow_options_profile(minnow_options *options, minnow_profile *profile);
/* Calls `visit` for each phase that has taken any time, and after it for each of its operations.
 * The phases add up to the time since the profile was created. */
MINNOW_API void minnow_profile_report(minnow_profile *profile,
                                      void (*visit)(const minnow_cost *cost, void *context),
                                      void *context);
MINNOW_API void minnow_profile_free(minnow_profile *profile);

/* ---- Files that appear whole or not at all, as models do ---- */

/* What is to be written, and what that may replace besides an empty file. */
typedef enum minnow_output {
  MINNOW_OUTPUT_OTHER = 0,      /* nothing */
  MINNOW_OUTPUT_MODEL = 1,      /* a model */
  MINNOW_OUTPUT_CHECKPOINT = 2, /* that of a finished run, or the one that "resume" names */
  MINNOW_OUTPUT_EXPORT = 3,     /* an export of that format; a .c file's header is checked too */
} minnow_output;

/* MINNOW_BAD_USAGE if `path` holds what that output may not replace, going by its contents, unless
 * `options`, which may be NULL, have "overwrite". Changes nothing. minnow_train and
 * minnow_sweep_run ask this of their "checkpoint". */
MINNOW_API minnow_status minnow_output_check(const char *path, minnow_output output,
                                             const minnow_options *options);
/* Fails if `path` could not be written, and changes nothing. */
MINNOW_API minnow_status minnow_writer_check(const char *path);
/* Writes go to a temporary file beside `path`; a device or pipe is written directly. */
MINNOW_API minnow_status minnow_writer_open(const char *path, minnow_writer **writer);
MINNOW_API minnow_status minnow_writer_write(minnow_writer *writer, const void *bytes, size_t size);
/* Flushes the file to disk and gives it its name. */
MINNOW_API minnow_status minnow_writer_commit(minnow_writer *writer);
/* Removes the temporary file unless it was committed. */
MINNOW_API void minnow_writer_free(minnow_writer *writer);

#ifdef __cplusplus
}
#endif
#endif
