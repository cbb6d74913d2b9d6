/* What --plot shows: each set's loss, and its error or RMSE, by epoch. */
#include "plots/chart.h"
#include "plots/plots.h"

#include <inttypes.h>
#include <stdlib.h>

enum { PANELS = 2, FILE_WIDTH = 60, NET_WIDTH = 80 };

static Line trace(const History *history, int set, int metric, Point *points) {
  size_t count = history->has_set[set] ? history->count : 0;
  for (size_t i = 0; i < count; i++)
    points[i] = (Point){(double)history->epochs[i].epoch, history->epochs[i].metrics[set][metric]};
  return (Line){points, count};
}

Label data_title(const Job *job, const char *what) {
  return label_of("%s %s", what,
                  strcmp(job->data_path, "-") ? label(job->data_path, FILE_WIDTH).text : "stdin");
}

static void draw(FILE *stream, const Job *job, Chart chart) {
  const minnow_options *options = minnow_model_options(job->model);
  char subtitle[2 * LABEL_SIZE], best[48];
  Label title = data_title(job, "Training on");
  snprintf(subtitle, sizeof subtitle, "%s; %s at a rate of %s, in batches of %s",
           label(minnow_options_get(options, "layers"), NET_WIDTH).text,
           minnow_options_get(options, "optimizer"), minnow_options_get(options, "lr"),
           minnow_options_get(options, "batch"));
  snprintf(best, sizeof best, "Best epoch: %" PRId64, job->best_epoch);
  chart.title = title.text;
  chart.subtitle = subtitle;
  chart.mark = job->kept_best && job->best_epoch >= 0 ? best : NULL;
  chart.mark_x = (double)job->best_epoch;
  chart_write(stream, &chart);
}

minnow_status write_curves(FILE *stream, const History *history, const Job *job) {
  Point *points = calloc(history->count * PANELS * SET_COUNT + 1, sizeof *points);
  if (!points)
    return out_of_memory();
  bool error = history->has_metric[METRIC_ERROR];
  const int metrics[PANELS] = {METRIC_LOSS, second_metric(history)};
  const char *names[SET_COUNT];
  Line lines[PANELS][SET_COUNT];
  for (int set = 0; set < SET_COUNT; set++) {
    names[set] = history->has_set[set] ? set_titles[set] : NULL;
    for (int panel = 0; panel < PANELS; panel++)
      lines[panel][set] =
          trace(history, set, metrics[panel], points + (panel * SET_COUNT + set) * history->count);
  }
  char loss[48];
  snprintf(loss, sizeof loss, "Loss, %s",
           minnow_options_get(minnow_model_options(job->model), "loss"));
  const Panel panels[PANELS] = {{loss, lines[0], false},
                                {error ? "Error" : "RMSE", lines[1], error}};
  draw(stream, job,
       (Chart){.x_title = "Epoch",
               .whole_x = true,
               .names = names,
               .line_count = SET_COUNT,
               .panels = panels,
               .panel_count = PANELS});
  free(points);
  return MINNOW_OK;
}
