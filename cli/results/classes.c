/* Lays out each class's metrics and the confusion matrix, as text and as JSON. */
#include "output/names.h"
#include "results/results.h"

#include <math.h>

/* The most classes whose confusion matrix is given. */
enum { TEXT_CLASSES = 30, JSON_CLASSES = 1000 };
/* A matrix that names would make wider than this has its columns numbered, but for short names. */
enum { LINE_WIDTH = 100, SHORT_NAME = 5 };

size_t unknown_rows(const minnow_evaluation *evaluation) {
  size_t rows = minnow_evaluation_score(evaluation)->rows;
  const minnow_class_score *class;
  for (size_t i = 0; (class = minnow_evaluation_class(evaluation, i)); i++)
    rows -= class->rows;
  return rows;
}

static json_t *confusion_json(const minnow_evaluation *evaluation, size_t classes) {
  json_t *matrix = json_array();
  for (size_t actual = 0; actual < classes; actual++) {
    json_t *row = json_array();
    for (size_t predicted = 0; predicted < classes; predicted++)
      row = with_item(row, json_integer((json_int_t)minnow_evaluation_confusion(evaluation, actual,
                                                                                predicted)));
    matrix = with_item(matrix, row);
  }
  return matrix;
}

json_t *with_classes(json_t *event, const minnow_model *model,
                     const minnow_evaluation *evaluation) {
  size_t classes = class_count(model);
  json_t *names = json_array(), *precision = json_array(), *recall = json_array();
  json_t *f1 = json_array(), *support = json_array();
  json_t *auc = json_array(), *average_precision = json_array();
  for (size_t i = 0; i < classes; i++) {
    const minnow_class_score *class = minnow_evaluation_class(evaluation, i);
    names = with_item(names, text_json(minnow_model_class(model, i)));
    precision = with_item(precision, real_json(class->precision, SCORE_DIGITS));
    recall = with_item(recall, real_json(class->recall, SCORE_DIGITS));
    f1 = with_item(f1, real_json(class->f1, SCORE_DIGITS));
    auc = with_item(auc, real_json(class->auc, SCORE_DIGITS));
    average_precision =
        with_item(average_precision, real_json(class->average_precision, SCORE_DIGITS));
    support = with_item(support, json_integer((json_int_t) class->rows));
  }
  const minnow_figures *figures = minnow_evaluation_figures(evaluation);
  if (!isnan(figures->auc))
    event = with_key(with_key(event, "auc", real_json(figures->auc, SCORE_DIGITS)),
                     "average_precision", real_json(figures->average_precision, SCORE_DIGITS));
  event = with_key(event, "unknown_rows", json_integer((json_int_t)unknown_rows(evaluation)));
  event = with_key(event, "classes", names);
  event = with_key(event, "precision_by_class", precision);
  event = with_key(event, "recall_by_class", recall);
  event = with_key(event, "f1_by_class", f1);
  event = with_key(event, "auc_by_class", auc);
  event = with_key(event, "average_precision_by_class", average_precision);
  event = with_key(event, "support_by_class", support);
  return classes > JSON_CLASSES ? event
                                : with_key(event, "confusion", confusion_json(evaluation, classes));
}

/* Fills `listed` with all of the classes, or if they are too many with those of the lowest F1 that
 * have rows. Returns their number. */
static size_t choose_listed(const minnow_evaluation *evaluation, size_t classes,
                            size_t listed[TEXT_CLASSES + 1]) {
  bool all = classes <= TEXT_CLASSES;
  size_t count = 0;
  for (size_t i = 0; i < classes; i++) {
    const minnow_class_score *class = minnow_evaluation_class(evaluation, i);
    if (!all && !class->rows)
      continue;
    size_t at = count;
    for (; !all && at && minnow_evaluation_class(evaluation, listed[at - 1])->f1 > class->f1; at--)
      listed[at] = listed[at - 1];
    listed[at] = i;
    count += count < TEXT_CLASSES;
  }
  return count;
}

static void print_share(double share, int width) {
  if (isnan(share))
    printf(" %*s |", width, "-");
  else
    printf(" %*.5f |", width, share);
}

static void print_scores(const minnow_model *model, const minnow_evaluation *evaluation) {
  size_t classes = class_count(model), listed[TEXT_CLASSES + 1];
  size_t count = choose_listed(evaluation, classes, listed);
  int width = widest(model, classes, class_label, sizeof "Class" - 1);
  if (classes > TEXT_CLASSES)
    printf("\nThe %zu of the %zu classes with the lowest F1 (--json lists them all):", count,
           classes);
  printf("\n| %-*s | Precision |  Recall |      F1 |  Support |\n", width, "Class");
  for (size_t i = 0; i < count; i++) {
    const minnow_class_score *class = minnow_evaluation_class(evaluation, listed[i]);
    Label name = class_label(model, listed[i], width);
    printf("| %s%*s |", name.text, width - name.width, "");
    print_share(class->precision, 9);
    print_share(class->recall, 7);
    print_share(class->f1, 7);
    printf(" %8zu |\n", class->rows);
  }
}

static Label number_label(const void *model, size_t index, int width) {
  (void)model;
  char text[32];
  snprintf(text, sizeof text, "#%zu", index + 1);
  return label(text, width);
}

/* Sets the width of each column, with the blanks before it, and returns their sum. */
static int measure(const minnow_model *model, const minnow_evaluation *evaluation, size_t classes,
                   Namer *heading, int *widths) {
  int sum = 0, digits = 0;
  for (size_t cell = 0; cell < classes * classes; cell++) {
    size_t rows = minnow_evaluation_confusion(evaluation, cell / classes, cell % classes);
    digits = (int)fmax(digits, snprintf(NULL, 0, "%zu", rows));
  }
  for (size_t i = 0; i < classes; i++)
    sum += widths[i] = 2 + (int)fmax(digits, heading(model, i, NAME_COLUMN).width);
  return sum;
}

static void print_confusion(const minnow_model *model, const minnow_evaluation *evaluation,
                            size_t classes) {
  int names = widest(model, classes, class_label, 0), widths[TEXT_CLASSES];
  bool numbered = names + measure(model, evaluation, classes, class_label, widths) > LINE_WIDTH &&
                  names > SHORT_NAME;
  Namer *heading = numbered ? number_label : class_label;
  int numbers = numbered ? widest(model, classes, number_label, 0) + 1 : 0;
  measure(model, evaluation, classes, heading, widths);
  printf("\nConfusion (a row for each true class, a column for each predicted one):\n%*s",
         numbers + names, "");
  for (size_t predicted = 0; predicted < classes; predicted++) {
    Label name = heading(model, predicted, NAME_COLUMN);
    printf("%*s%s", widths[predicted] - name.width, "", name.text);
  }
  for (size_t actual = 0; actual < classes; actual++) {
    Label name = class_label(model, actual, names);
    printf("\n%-*s%s%*s", numbers, numbered ? number_label(model, actual, numbers).text : "",
           name.text, names - name.width, "");
    for (size_t predicted = 0; predicted < classes; predicted++)
      printf("%*zu", widths[predicted], minnow_evaluation_confusion(evaluation, actual, predicted));
  }
  putchar('\n');
}

void print_classes(const minnow_model *model, const minnow_evaluation *evaluation) {
  size_t classes = class_count(model);
  const minnow_figures *figures = minnow_evaluation_figures(evaluation);
  if (!isnan(figures->auc)) {
    say(stdout, "AUC:   %.5f", figures->auc);
    if (classes == 2)
      say(stdout, "Average precision: %.5f of \"%s\", and %.5f of \"%s\"",
          figures->average_precision, class_label(model, 1, NAME_COLUMN).text,
          minnow_evaluation_class(evaluation, 0)->average_precision,
          class_label(model, 0, NAME_COLUMN).text);
    else
      say(stdout, "Average precision: %.5f, as a mean over the classes",
          figures->average_precision);
  }
  print_scores(model, evaluation);
  if (classes <= TEXT_CLASSES)
    print_confusion(model, evaluation, classes);
  else
    say(stderr, "Note:   the confusion matrix is printed for up to %d classes, or %d with --json",
        TEXT_CLASSES, JSON_CLASSES);
}
