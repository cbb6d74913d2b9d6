/* minnow eval: a model's loss, error and confusion matrix on labelled rows. */
#include "cli.h"

#include <string.h>

/* The most classes whose confusion matrix is given. */
enum { TEXT_CLASSES = 30, JSON_CLASSES = 1000 };

static json_t *classes_json(const minnow_model *model) {
  json_t *names = json_array();
  for (size_t i = 0; minnow_model_class(model, i); i++)
    json_array_append_new(names, text_json(minnow_model_class(model, i)));
  return names;
}

static json_t *confusion_json(const minnow_evaluation *evaluation, size_t classes) {
  json_t *matrix = json_array();
  for (size_t actual = 0; actual < classes; actual++) {
    json_t *row = json_array();
    for (size_t predicted = 0; predicted < classes; predicted++)
      json_array_append_new(row, json_integer((json_int_t)minnow_evaluation_confusion(
                                     evaluation, actual, predicted)));
    json_array_append_new(matrix, row);
  }
  return matrix;
}

static void emit_evaluation(const minnow_model *model, const minnow_evaluation *evaluation) {
  const minnow_score *score = minnow_evaluation_score(evaluation);
  size_t classes = class_count(model);
  bool matrix = classes <= JSON_CLASSES;
  emit(json_pack("{ss sI so so so* so*}", "event", "eval", "rows", (json_int_t)score->rows, "loss",
                 real_json(score->loss, SCORE_DIGITS), "error",
                 real_json(score->error, SCORE_DIGITS), "classes",
                 matrix ? classes_json(model) : NULL, "confusion",
                 matrix ? confusion_json(evaluation, classes) : NULL));
}

static void print_class(const minnow_model *model, size_t index, int width) {
  const char *name = minnow_model_class(model, index);
  printf("%*s", width - (int)strlen(name), "");
  put_text(stdout, name);
}

static void print_confusion(const minnow_model *model, const minnow_evaluation *evaluation) {
  size_t classes = class_count(model);
  int width = snprintf(NULL, 0, " %zu", minnow_evaluation_score(evaluation)->rows);
  for (size_t i = 0; i < classes; i++)
    if ((int)strlen(minnow_model_class(model, i)) >= width)
      width = (int)strlen(minnow_model_class(model, i)) + 1;
  printf("\nConfusion (a row for each true class, a column for each predicted one):\n%*s", width,
         "");
  for (size_t predicted = 0; predicted < classes; predicted++)
    print_class(model, predicted, width);
  for (size_t actual = 0; actual < classes; actual++) {
    putchar('\n');
    print_class(model, actual, width);
    for (size_t predicted = 0; predicted < classes; predicted++)
      printf("%*zu", width, minnow_evaluation_confusion(evaluation, actual, predicted));
  }
  putchar('\n');
}

static void print_evaluation(const minnow_model *model, const minnow_evaluation *evaluation) {
  const minnow_score *score = minnow_evaluation_score(evaluation);
  say(stdout, "Rows:  %zu", score->rows);
  say(stdout, "Loss:  %.5f", score->loss);
  say(stdout, "Error: %.5f", score->error);
  if (class_count(model) <= TEXT_CLASSES)
    print_confusion(model, evaluation);
  else
    say(stderr, "Note:   the confusion matrix is printed for up to %d classes, or %d with --json",
        TEXT_CLASSES, JSON_CLASSES);
}

static minnow_status eval(Job *job) {
  minnow_evaluation *evaluation;
  TRY(job_load(job, MINNOW_FOR_EVALUATION));
  CALL(minnow_evaluate(job->model, job->data, &evaluation));
  (job->json ? emit_evaluation : print_evaluation)(job->model, evaluation);
  minnow_evaluation_free(evaluation);
  job_done(job);
  return MINNOW_OK;
}

const Command eval_command = {
    .name = "eval",
    .summary = "Measure a model's loss, error and confusion matrix",
    .example = "minnow eval digits.safetensors mnist",
    .takes_model = true,
    .takes_data = true,
    .groups = MINNOW_GROUP_DATA | MINNOW_GROUP_DEVICE | GROUP_BARE,
    .run = eval,
};
