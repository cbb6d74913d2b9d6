/* minnow eval: a model's scores, with its confusion of classes or its fit to each target. */
#include "cli.h"

#include <math.h>
#include <string.h>

/* The most classes whose confusion matrix is given. */
enum { TEXT_CLASSES = 30, JSON_CLASSES = 1000 };
/* The most targets that get a line each. */
enum { TEXT_TARGETS = 30 };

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

static json_t *fits_json(const minnow_evaluation *evaluation, bool r2) {
  json_t *figures = json_array();
  const minnow_fit *fit;
  for (size_t i = 0; (fit = minnow_evaluation_fit(evaluation, i)); i++)
    json_array_append_new(figures, real_json(r2 ? fit->r2 : fit->rmse, SCORE_DIGITS));
  return figures;
}

static void emit_evaluation(const minnow_model *model, const minnow_evaluation *evaluation) {
  const minnow_score *score = minnow_evaluation_score(evaluation);
  size_t classes = class_count(model);
  json_t *event = json_pack("{ss sI so so* so*}", "event", "eval", "rows", (json_int_t)score->rows,
                            "loss", real_json(score->loss, SCORE_DIGITS), "error",
                            figure_json(score->error), "rmse", figure_json(score->rmse));
  if (!classes) {
    json_object_set_new(event, "r2", real_json(minnow_evaluation_r2(evaluation), SCORE_DIGITS));
    json_object_set_new(event, "rmse_by_target", fits_json(evaluation, false));
    json_object_set_new(event, "r2_by_target", fits_json(evaluation, true));
  } else if (classes <= JSON_CLASSES) {
    json_object_set_new(event, "classes", classes_json(model));
    json_object_set_new(event, "confusion", confusion_json(evaluation, classes));
  }
  emit(event);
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

static void print_fits(const minnow_evaluation *evaluation, size_t targets) {
  say(stdout, "RMSE:  %.6g", minnow_evaluation_score(evaluation)->rmse);
  if (isnan(minnow_evaluation_r2(evaluation)))
    say(stdout, "R2:    none, since the targets are constant");
  else
    say(stdout, "R2:    %.5f", minnow_evaluation_r2(evaluation));
  if (targets > TEXT_TARGETS) {
    say(stderr, "Note:   up to %d targets get a line each; --json lists them all", TEXT_TARGETS);
  } else if (targets > 1) {
    printf("\n| Target |        RMSE |        R2 |\n");
    const minnow_fit *fit;
    for (size_t i = 0; (fit = minnow_evaluation_fit(evaluation, i)); i++)
      if (isnan(fit->r2))
        say(stdout, "| %6zu | %11.6g |  constant |", i, fit->rmse);
      else
        say(stdout, "| %6zu | %11.6g | %9.5f |", i, fit->rmse, fit->r2);
  }
}

static void print_evaluation(const minnow_model *model, const minnow_evaluation *evaluation) {
  const minnow_score *score = minnow_evaluation_score(evaluation);
  say(stdout, "Rows:  %zu", score->rows);
  say(stdout, "Loss:  %.5f", score->loss);
  if (!isnan(score->error))
    say(stdout, "Error: %.5f", score->error);
  if (!class_count(model))
    print_fits(evaluation, minnow_model_outputs(model));
  else if (class_count(model) <= TEXT_CLASSES)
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
    .summary = "Measure a model's loss, and its error or RMSE and R2",
    .example = "minnow eval digits.safetensors mnist",
    .takes_model = true,
    .takes_data = true,
    .groups = MINNOW_GROUP_DATA | MINNOW_GROUP_DEVICE | GROUP_BARE,
    .run = eval,
};
