/* What eval --plot shows: ROC and calibration curves, or predicted against true targets; and below
 * them the most important columns. */
#include "output/names.h"
#include "plots/canvas.h"
#include "plots/plots.h"

#include <math.h>
#include <stdlib.h>

enum { MOST_CLASSES = 10, MOST_TARGETS = 6, MOST_ACROSS = 3, MOST_COLUMNS = 20 };
enum { BINS = 10, FEWEST_IN_BIN = 5 };
enum { CELL = 3, BAR_ROW = 20, BAR = 12, FIGURE_WIDTH = 10 * CHARACTER }; /* in pixels */
enum { ROW_HEIGHT = HEADING + PLOT_HEIGHT + FOOT };

typedef struct {
  const minnow_pair *at;
  size_t count;
} Pairs;

static Pairs pairs_of(const EvaluationPlot *report, size_t index) {
  Pairs pairs;
  pairs.at = minnow_evaluation_pairs(report->evaluation, index, &pairs.count);
  return pairs;
}

/* A panel whose axes are alike, with the diagonal on which they agree. */
static Plot draw_square(Plot plot, Axis axis, const char *title, const char *x_title) {
  plot.x = plot.y = axis;
  draw_frame(&plot, title, false, x_title);
  double end = 0; /* of the last label on the upper row */
  for (size_t i = 0; i < axis.count; i++) {
    Label text = axis_label(&axis, i, 1);
    double x = place(&plot, (Point){axis.ticks[i], 1}).x, half = text.width * CHARACTER / 2.0;
    draw_tick(&plot, axis.ticks[i], x - half < end, text);
    end = x - half < end ? end : x + half;
  }
  fprintf(plot.stream, "<path d=\"M%.1f %.1fL%.1f %.1f\" " RULE "/>\n", plot.left, plot.bottom,
          plot.right, plot.top);
  return plot;
}

/* ---- Classes ---- */

/* Takes room for a point more than there are pairs. It is empty without rows of both kinds. */
static Line trace_roc(Pairs pairs, Point *points) {
  Point passed = points[0] = (Point){0, 0};
  size_t count = 1;
  for (size_t i = 0; i < pairs.count; i++) {
    passed = (Point){passed.x + 1 - pairs.at[i].truth, passed.y + pairs.at[i].truth};
    if (i + 1 == pairs.count || pairs.at[i + 1].prediction != pairs.at[i].prediction)
      points[count++] = passed;
  }
  for (size_t i = 0; i < count; i++)
    points[i] = (Point){points[i].x / passed.x, points[i].y / passed.y};
  return (Line){points, passed.x > 0 && passed.y > 0 ? count : 0};
}

/* The mean truth against the mean probability, in each tenth of that which has enough rows. */
static Line trace_calibration(Pairs pairs, Point points[BINS]) {
  Point sums[BINS] = {0};
  double rows[BINS] = {0};
  for (const minnow_pair *pair = pairs.at; pair < pairs.at + pairs.count; pair++) {
    double probability = fmin(fmax(pair->prediction, 0), 1);
    int bin = (int)fmin(probability * BINS, BINS - 1);
    sums[bin] = (Point){sums[bin].x + probability, sums[bin].y + pair->truth};
    rows[bin]++;
  }
  size_t count = 0;
  for (int bin = 0; bin < BINS; bin++)
    if (rows[bin] >= FEWEST_IN_BIN)
      points[count++] = (Point){sums[bin].x / rows[bin], sums[bin].y / rows[bin]};
  return (Line){points, count};
}

/* The legend's chart has a line for each class from `first` on. */
static minnow_status draw_classes(FILE *stream, const EvaluationPlot *report, const Chart *legend,
                                  size_t first, int top) {
  Point *points = calloc(pairs_of(report, 0).count + BINS, sizeof *points);
  if (!points)
    return out_of_memory();
  Axis axis = axis_across(0, 1, false);
  fputs("<g stroke-linecap=\"round\" stroke-linejoin=\"round\">\n", stream);
  Plot roc = draw_square(plot_at(stream, MARGIN, top), axis, "ROC: true positive rate",
                         "False positive rate");
  Plot calibration =
      draw_square(plot_at(stream, MARGIN + PANEL_WIDTH, top), axis,
                  "Calibration: share that are of the class", "Predicted probability");
  for (size_t i = 0; i < legend->line_count; i++) {
    Line line = trace_roc(pairs_of(report, first + i), points);
    draw_line(&roc, legend, i, &line);
    line = trace_calibration(pairs_of(report, first + i), points);
    draw_line(&calibration, legend, i, &line);
  }
  fputs("</g>\n", stream);
  free(points);
  return MINNOW_OK;
}

/* ---- Targets ---- */

/* Of dots that would hide each other only the first is drawn, which bounds the picture's size. */
static void draw_target(Plot corner, const EvaluationPlot *report, size_t target) {
  Pairs pairs = pairs_of(report, target);
  double low = INFINITY, high = -INFINITY;
  for (const minnow_pair *pair = pairs.at; pair < pairs.at + pairs.count; pair++) {
    low = fmin(low, fmin(pair->prediction, pair->truth));
    high = fmax(high, fmax(pair->prediction, pair->truth));
  }
  const minnow_model *model = report->job->model;
  bool named = target_name(model, target) || target_count(model) > 1;
  Label title = label_of("Predicted %s", named ? target_label(model, target, NAME_WIDTH).text : "");
  Plot plot = draw_square(corner, axis_beyond(low, high, false, false), title.text, "True");
  bool taken[PANEL_WIDTH / CELL + 1][PLOT_HEIGHT / CELL + 1] = {0};
  fprintf(plot.stream, "<g fill=\"%s\" fill-opacity=\"0.5\">\n", colour(0));
  for (const minnow_pair *pair = pairs.at; pair < pairs.at + pairs.count; pair++) {
    Point at = place(&plot, (Point){pair->truth, pair->prediction});
    at = (Point){fmax(fmin(at.x, plot.right), plot.left), fmax(fmin(at.y, plot.bottom), plot.top)};
    bool *cell = &taken[(int)(at.x - plot.left) / CELL][(int)(at.y - plot.top) / CELL];
    if (!*cell)
      fprintf(plot.stream, "<circle cx=\"%.1f\" cy=\"%.1f\" r=\"2.2\"/>\n", at.x, at.y);
    *cell = true;
  }
  fputs("</g>\n", plot.stream);
}

/* ---- The page ---- */

static void draw_importances(FILE *stream, const EvaluationPlot *report, size_t count, int top,
                             int width) {
  const Importance *columns = report->importances->columns;
  int left = 0;
  for (size_t i = 0; i < count; i++)
    left = (int)fmax(
        left, 2 * MARGIN +
                  CHARACTER * input_label(report->job->model, columns[i].column, NAME_WIDTH).width);
  draw_text(stream, MARGIN, top, HEADING_STYLE,
            label_of("Rise in the loss when a column is shuffled"));
  for (size_t i = 0; i < count; i++) {
    double rise = columns[i].rise, y = top + BAR_ROW * (double)(i + 1) + 4;
    double length = rise > 0 ? (width - left - FIGURE_WIDTH - MARGIN) * rise / columns->rise : 0;
    draw_text(stream, MARGIN, y, "fill=\"" INK "\"",
              input_label(report->job->model, columns[i].column, NAME_WIDTH));
    fprintf(stream,
            "<rect class=\"bar\" x=\"%d\" y=\"%.0f\" width=\"%.1f\" height=\"%d\" fill=\"%s\"/>\n",
            left, y - BAR + 2, length, BAR, colour(0));
    draw_text(stream, left + length + 6, y, "", label_of("%.3g", rise));
  }
}

static size_t at_most(size_t count, size_t most) {
  return count < most ? count : most;
}

static Label subtitle_of(const EvaluationPlot *report, size_t drawn, size_t all) {
  const minnow_score *score = minnow_evaluation_score(report->evaluation);
  bool classes = minnow_model_class(report->job->model, 0);
  const char *threshold = report->job->threshold;
  return label_of(
      "%zu rows; %s %.4g%s%s", score->rows, classes ? "error" : "RMSE",
      classes ? score->error : score->rmse,
      threshold ? label_of(" at a threshold of %s", label(threshold, NAME_WIDTH).text).text : "",
      drawn < all
          ? label_of("; %zu of the %zu %s are drawn", drawn, all, classes ? "classes" : "targets")
                .text
          : "");
}

minnow_status draw_evaluation(FILE *stream, const void *context) {
  const EvaluationPlot *report = context;
  const minnow_model *model = report->job->model;
  size_t classes = class_count(model), first = classes == 2; /* the earlier's curves mirror its */
  size_t all = classes ? classes - first : target_count(model), drawn = 0;
  while (drawn < at_most(all, classes ? MOST_CLASSES : MOST_TARGETS) &&
         pairs_of(report, first + drawn).count)
    drawn++;
  Label labels[MOST_CLASSES];
  const char *names[MOST_CLASSES];
  Chart legend = {.names = names, .line_count = classes ? drawn : 0};
  for (size_t i = 0; i < legend.line_count; i++) {
    double auc = minnow_evaluation_class(report->evaluation, first + i)->auc;
    labels[i] = label_of("%s%s", class_label(model, first + i, NAME_WIDTH / 2).text,
                         isnan(auc) ? "" : label_of(", AUC %.3f", auc).text);
    names[i] = labels[i].text;
  }
  int panels = classes ? 2 : (int)drawn, across = panels > MOST_ACROSS ? MOST_ACROSS : panels;
  int width = MARGIN + PANEL_WIDTH * across;
  int top = classes ? draw_line_legend(NULL, &legend, width) : LEGEND_TOP - MARGIN;
  int bottom = top + ROW_HEIGHT * ((panels + MOST_ACROSS - 1) / MOST_ACROSS);
  size_t bars = at_most(report->importances->count, MOST_COLUMNS);
  draw_page(stream, width, bottom + (bars ? 2 * MARGIN + BAR_ROW * (int)bars : 0),
            data_title(report->job, "Evaluation on").text, subtitle_of(report, drawn, all).text);
  draw_line_legend(stream, &legend, width);
  if (classes)
    TRY(draw_classes(stream, report, &legend, first, top + HEADING));
  for (int i = 0; !classes && i < panels; i++)
    draw_target(plot_at(stream, MARGIN + PANEL_WIDTH * (i % MOST_ACROSS),
                        top + HEADING + ROW_HEIGHT * (i / MOST_ACROSS)),
                report, (size_t)i);
  if (bars)
    draw_importances(stream, report, bars, bottom + MARGIN, width);
  fputs("</svg>\n", stream);
  return MINNOW_OK;
}
