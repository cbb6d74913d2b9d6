/* minnow eval: a model's scores, in all and for each class or target. */
#include "commands/commands.h"
#include "files/files.h"
#include "output/names.h"
#include "plots/plots.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

/* The most targets that get a line each. */
enum { TEXT_TARGETS = 30 };

static json_t *with_coverage(json_t *event, const minnow_model *model,
                             const minnow_evaluation *evaluation) {
  size_t each = outputs_per_target(model);
  json_t *levels = json_array(), *coverage = json_array();
  for (size_t level = 0; level < each; level++)
    levels = with_item(levels, real_json(*minnow_model_quantile(model, level), DBL_DIG));
  for (size_t first = 0; first < minnow_model_outputs(model); first += each) {
    json_t *shares = json_array();
    for (size_t o = first; o < first + each; o++)
      shares =
          with_item(shares, real_json(minnow_evaluation_coverage(evaluation, o), SCORE_DIGITS));
    coverage = with_item(coverage, shares);
  }
  return with_key(with_key(event, "quantiles", levels), "coverage_by_target", coverage);
}

static json_t *with_rankings(json_t *event, const minnow_evaluation *evaluation) {
  const minnow_figures *figures = minnow_evaluation_figures(evaluation);
  json_t *auc = json_array(), *precision = json_array();
  const minnow_fit *fit;
  for (size_t i = 0; (fit = minnow_evaluation_fit(evaluation, i)); i++) {
    auc = with_item(auc, real_json(fit->auc, SCORE_DIGITS));
    precision = with_item(precision, real_json(fit->average_precision, SCORE_DIGITS));
  }
  event = with_key(event, "auc", real_json(figures->auc, SCORE_DIGITS));
  event = with_key(event, "average_precision", real_json(figures->average_precision, SCORE_DIGITS));
  return with_key(with_key(event, "auc_by_target", auc), "average_precision_by_target", precision);
}

static json_t *with_fits(json_t *event, const minnow_model *model,
                         const minnow_evaluation *evaluation) {
  json_t *rmse = json_array(), *r2 = json_array(), *mae = json_array(), *largest = json_array();
  const minnow_fit *fit;
  for (size_t i = 0; (fit = minnow_evaluation_fit(evaluation, i)); i++) {
    rmse = with_item(rmse, real_json(fit->rmse, SCORE_DIGITS));
    r2 = with_item(r2, real_json(fit->r2, SCORE_DIGITS));
    mae = with_item(mae, real_json(fit->mae, SCORE_DIGITS));
    largest = with_item(largest, real_json(fit->max_error, SCORE_DIGITS));
  }
  const minnow_figures *figures = minnow_evaluation_figures(evaluation);
  event = with_key(event, "mae", real_json(figures->mae, SCORE_DIGITS));
  event = with_key(event, "max_error", real_json(figures->max_error, SCORE_DIGITS));
  event = with_key(event, "r2", real_json(minnow_evaluation_r2(evaluation), SCORE_DIGITS));
  if (!isnan(figures->auc))
    event = with_rankings(event, evaluation);
  json_t *names = target_names_json(model);
  if (names)
    event = with_key(event, "targets", names);
  if (minnow_model_quantile(model, 0))
    event = with_coverage(event, model, evaluation);
  event = with_key(with_key(event, "mae_by_target", mae), "max_error_by_target", largest);
  return with_key(with_key(event, "rmse_by_target", rmse), "r2_by_target", r2);
}

static void emit_evaluation(const Job *job, const minnow_evaluation *evaluation) {
  const minnow_model *model = job->model;
  const minnow_score *score = minnow_evaluation_score(evaluation);
  json_t *event = json_pack("{ss sI so so* so*}", "event", "eval", "rows", (json_int_t)score->rows,
                            "loss", real_json(score->loss, SCORE_DIGITS), "error",
                            metric_json(score->error), "rmse", metric_json(score->rmse));
  event = with_key(event, "baseline_loss",
                   real_json(minnow_evaluation_figures(evaluation)->baseline_loss, SCORE_DIGITS));
  if (job->threshold)
    event = with_key(with_key(event, "threshold", real_json(job->least_probability, DBL_DIG)),
                     "threshold_class", text_json(minnow_model_class(model, job->threshold_class)));
  emit((minnow_model_class(model, 0) ? with_classes : with_fits)(event, model, evaluation));
}

static void print_targets(const minnow_model *model, const minnow_evaluation *evaluation,
                          size_t targets) {
  int width = widest(model, targets, target_label, sizeof "Target" - 1);
  const bool ranked = !isnan(minnow_evaluation_figures(evaluation)->auc);
  printf("\n| %-*s |        RMSE |        R2 |%s\n", width, "Target", ranked ? "     AUC |" : "");
  for (size_t i = 0; i < targets; i++) {
    const minnow_fit *fit = minnow_evaluation_fit(evaluation, i);
    Label name = target_label(model, i, width);
    printf("| %s%*s | %11.6g | ", name.text, width - name.width, "", fit->rmse);
    if (isnan(fit->r2))
      printf(" constant |");
    else
      printf(fit->r2 > -100 ? "%9.5f |" : "%9.3g |", fit->r2);
    if (ranked && isnan(fit->auc))
      printf("       - |");
    else if (ranked)
      printf(" %.5f |", fit->auc);
    putchar('\n');
  }
}

static void print_coverage(const minnow_model *model, const minnow_evaluation *evaluation,
                           size_t targets) {
  size_t each = outputs_per_target(model);
  int width = widest(model, targets, target_label, sizeof "Target" - 1);
  printf("\n| %-*s | Quantile | At or below |\n", width, "Target");
  for (size_t o = 0; o < targets * each; o++) {
    Label name = target_label(model, o / each, width);
    printf("| %s%*s | %8g | %11.5f |\n", name.text, width - name.width, "",
           *minnow_model_quantile(model, o % each), minnow_evaluation_coverage(evaluation, o));
  }
}

static void print_fits(const minnow_model *model, const minnow_evaluation *evaluation) {
  size_t targets = target_count(model);
  const minnow_figures *figures = minnow_evaluation_figures(evaluation);
  if (!isnan(figures->auc)) {
    say(stdout, "AUC:   %.5f", figures->auc);
    say(stdout, "Average precision: %.5f%s", figures->average_precision,
        targets > 1 ? ", as a mean over the targets" : "");
  }
  say(stdout, "RMSE:  %.6g%s", minnow_evaluation_score(evaluation)->rmse,
      outputs_per_target(model) > 1 ? ", of the level nearest 0.5" : "");
  if (isnan(minnow_evaluation_r2(evaluation)))
    say(stdout, "R2:    none, since the targets are constant");
  else
    say(stdout, "R2:    %.5f", minnow_evaluation_r2(evaluation));
  say(stdout, "MAE:   %.6g", figures->mae);
  say(stdout, "Largest error: %.6g", figures->max_error);
  if (targets > TEXT_TARGETS)
    say(stderr, "Note:   up to %d targets get a line each; --json lists them all", TEXT_TARGETS);
  else if (targets > 1 || target_name(model, 0))
    print_targets(model, evaluation, targets);
  if (targets <= TEXT_TARGETS && minnow_model_quantile(model, 0))
    print_coverage(model, evaluation, targets);
}

static Label loss_label(double loss) {
  return label_of(needs_exponent(loss, METRIC_LOSS) ? "%.4e" : "%.5f", loss);
}

static void print_evaluation(const Job *job, const minnow_evaluation *evaluation) {
  const minnow_model *model = job->model;
  const minnow_score *score = minnow_evaluation_score(evaluation);
  bool classes = minnow_model_class(model, 0);
  if (classes && unknown_rows(evaluation))
    say(stdout, "Rows:  %zu, with %zu of a class that the model does not know, counted as wrong",
        score->rows, unknown_rows(evaluation));
  else
    say(stdout, "Rows:  %zu", score->rows);
  if (!isnan(score->loss))
    say(stdout, "Loss:  %s", loss_label(score->loss).text);
  if (!isnan(score->error))
    say(stdout, "Error: %.5f", score->error);
  if (job->threshold)
    say(stdout, "Threshold: \"%s\" where its probability is at least %g",
        class_label(model, job->threshold_class, NAME_COLUMN).text, job->least_probability);
  if (!isnan(score->loss))
    say(stdout, "Loss of the best constant guess: %s",
        loss_label(minnow_evaluation_figures(evaluation)->baseline_loss).text);
  (classes ? print_classes : print_fits)(model, evaluation);
}

static minnow_status report(Job *job, const minnow_evaluation *evaluation,
                            const Importances *importances) {
  (job->json ? emit_evaluation : print_evaluation)(job, evaluation);
  if (job->importance)
    (job->json ? emit_importances : print_importances)(job->model, importances);
  flush_results();
  signals_defer();
  return save_file(job->plot_path, draw_evaluation,
                   &(EvaluationPlot){job, evaluation, importances});
}

static minnow_status eval(Job *job) {
  minnow_evaluation *evaluation = NULL;
  Importances importances = {0};
  TRY(check_outputs(job));
  TRY(job_load(job, MINNOW_FOR_EVALUATION));
  TRY(check_outputs(job));
  if (job->plot_path && class_count(job->model) > MINNOW_MOST_RANKED)
    return fail(
        MINNOW_BAD_USAGE,
        "--plot draws the curves of a model of up to %d classes, but %s has %zu; leave it out",
        MINNOW_MOST_RANKED, job->model_path, class_count(job->model));
  minnow_status status = job->importance ? find_importances(job, &importances) : MINNOW_OK;
  if (!status)
    status = reported(minnow_evaluate(job->model, job->data, &evaluation));
  if (!status)
    status = report(job, evaluation, &importances);
  free(importances.columns);
  minnow_evaluation_free(evaluation);
  TRY(status);
  job_done(job);
  return MINNOW_OK;
}

const Command eval_command = {
    .name = "eval",
    .summary = "Score a model, in all and for each class or target",
    .example = "minnow eval model last-month.csv",
    .more_examples = "  minnow eval model last-month.csv --importance --plot report.svg\n",
    .takes_model = true,
    .takes_data = true,
    .groups =
        GROUP_PROFILE | MINNOW_GROUP_DATA | MINNOW_GROUP_DEVICE | GROUP_BARE | GROUP_EVALUATION,
    .without = (const char *const[]){"keep", NULL},
    .run = eval,
};
