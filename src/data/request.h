/* Which set of rows is to be read, and what for. */
#ifndef MN_REQUEST_H
#define MN_REQUEST_H

#include "data/guide.h"

typedef enum { SPLIT_TRAIN, SPLIT_TEST, SPLIT_VALIDATION, SPLIT_COUNT } Split;
enum { INPUTS, LABELS, WEIGHTS }; /* the roles of files, in the order of minnow_data's */

typedef struct {
  const char *path;
  minnow_purpose purpose;
  bool for_test;                 /* it is the test set of a training set */
  bool for_validation;           /* or its validation set, whatever `for_test` says */
  bool optional;                 /* and is looked for, unasked, where that came from */
  bool table_beside;             /* the other of those two sets is a table, or may be */
  const char *labels, *weights;  /* as their options give them, or NULL */
  const minnow_options *options; /* may be NULL */
  const Guide *guide;            /* may be NULL */
  size_t channels;       /* that bare weights read; 0 if there are none, or they do not say */
  bool images_as_stored; /* with EXIF and transparency ignored, as a model of format 1 saw them */
} Request;

/* The options to read with: those given, or else the model's. Each may be NULL. */
static inline const minnow_options *options_for(const minnow_model *model,
                                                const minnow_options *given) {
  return given || !model ? given : outer_options(model);
}

/* Which part of a folder or an archive is meant. */
static inline Split request_split(const Request *request) {
  if (request->for_validation)
    return SPLIT_VALIDATION;
  return request->purpose == MINNOW_FOR_TRAINING ? SPLIT_TRAIN : SPLIT_TEST;
}

/* What messages call that part: "training", as in "no training folder". */
static inline const char *split_name(const Request *request) {
  static const char *const names[SPLIT_COUNT] = {
      [SPLIT_TRAIN] = "training", [SPLIT_TEST] = "test", [SPLIT_VALIDATION] = "validation"};
  return names[request_split(request)];
}

/* Whether the rows are the test set or the validation set of a training set. */
static inline bool follows_training_set(const Request *request) {
  return request->for_test || request->for_validation;
}

static inline bool for_autoencoder(const Request *request) {
  return mn_option_flag(request->options, OPTION_AUTOENCODER) ||
         (request->guide && request->guide->autoencoder);
}

static inline bool needs_labels(const Request *request) {
  return request->purpose != MINNOW_FOR_PREDICTION && !for_autoencoder(request);
}

/* Whether to read labels that come with the inputs. To predict, they name bare weights' classes. */
static inline bool wants_labels(const Request *request) {
  return needs_labels(request) || (!request->guide && !for_autoencoder(request));
}

static inline const char *labels_option(const Request *request) {
  if (request->for_validation)
    return "--validation-labels";
  return request->for_test ? "--test-labels" : "--labels";
}

#endif
