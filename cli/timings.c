/* The picture of minnow bench: lines against a name of the grid that has numbers, or else bars. */
#include "bench.h"

#include <stdlib.h>
#include <string.h>

#define MICROSECONDS 1e6

/* The first name whose values are all numbers, and differ. NULL if there is none. */
static const char *find_x(const json_t *timings) {
  const char *name;
  json_t *first, *timing;
  json_object_foreach(json_object_get(json_array_get(timings, 0), "options"), name, first) {
    bool numbers = true, differ = false;
    size_t i;
    json_array_foreach(timings, i, timing) {
      const json_t *value = json_object_get(json_object_get(timing, "options"), name);
      numbers &= json_is_number(value);
      differ |= !json_equal(value, first);
    }
    if (numbers && differ)
      return name;
  }
  return NULL;
}

/* A processor that stands in for a GPU says so here too. */
static Label series_label(const json_t *timing, const char *x_name) {
  Label point = point_label(timing, x_name);
  bool host = json_is_true(json_object_get(timing, "on_host")) &&
              !strncmp(text_at(timing, "device"), "open", strlen("open"));
  return label_of("%s%s%s%s", text_at(timing, "device_id"), host ? " (host)" : "",
                  point.width ? ", " : "", point.text);
}

/* Each point has them all, in one order. */
static size_t count_devices(const json_t *timings) {
  const char *first = text_at(json_array_get(timings, 0), "device_id");
  size_t count = 1;
  while (count < json_array_size(timings) &&
         strcmp(text_at(json_array_get(timings, count), "device_id"), first) != 0)
    count++;
  return count;
}

static int by_x(const void *one, const void *other) {
  double a = ((const Point *)one)->x, b = ((const Point *)other)->x;
  return (a > b) - (a < b);
}

/* Each array has room for a line, or a point in each panel, for every timing. */
typedef struct {
  const json_t *timings;
  const char *title, *x_name;
  json_t *series; /* an object: for each line's name, a list of its timings */
  const char **names;
  Line *lines;
  Point *points;
} Drawing;

static bool sort_into_series(const Drawing *drawing) {
  json_t *timing;
  size_t i;
  json_array_foreach(drawing->timings, i, timing) {
    Label name = series_label(timing, drawing->x_name);
    if (!json_object_get(drawing->series, name.text))
      json_object_set_new_nocheck(drawing->series, name.text, json_array());
    if (json_array_append(json_object_get(drawing->series, name.text), timing))
      return false;
  }
  return true;
}

static void fill_panel(const Drawing *drawing, const char *key, Line *lines, Point *points) {
  const char *name, **names = drawing->names;
  json_t *list, *timing;
  json_object_foreach(drawing->series, name, list) {
    size_t i;
    json_array_foreach(list, i, timing) {
      const json_t *options = json_object_get(timing, "options");
      points[i] = (Point){drawing->x_name ? number_at(options, drawing->x_name) : 0,
                          MICROSECONDS * number_at(timing, key)};
    }
    qsort(points, i, sizeof *points, by_x);
    *names++ = name;
    *lines++ = (Line){points, i};
    points += i;
  }
}

static void draw(FILE *stream, const Drawing *drawing) {
  const json_t *first = json_array_get(drawing->timings, 0);
  size_t count = json_array_size(drawing->timings);
  bool predicts = json_object_get(first, "round_trip_seconds");
  const Panel panels[] = {{predicts ? "Microseconds for a prediction" : "Microseconds for a step",
                           .lines = drawing->lines},
                          {"With the transfers", .lines = drawing->lines + count}};
  fill_panel(drawing, "seconds", drawing->lines, drawing->points);
  fill_panel(drawing, "round_trip_seconds", drawing->lines + count, drawing->points + count);
  bool batches = json_object_get(json_object_get(first, "options"), "batch");
  size_t runs = (size_t)number_at(first, "runs");
  Label subtitle = label_of("%sthe median of %zu run%s",
                            batches ? "" : label_of("batch %.0f, ", number_at(first, "batch")).text,
                            runs, plural(runs));
  Chart chart = {drawing->title,
                 subtitle.text,
                 drawing->x_name,
                 .whole_x = drawing->x_name &&
                            json_is_integer(json_object_get(json_object_get(first, "options"),
                                                            drawing->x_name)),
                 .spread_x = true,
                 .names = drawing->names,
                 .line_count = json_object_size(drawing->series),
                 .round = count_devices(drawing->timings),
                 .panels = panels,
                 .panel_count = 1 + predicts};
  (drawing->x_name ? chart_write : bars_write)(stream, &chart);
}

minnow_status draw_timings(FILE *stream, const void *context) {
  const Bench *bench = context;
  const json_t *timings = bench->timings;
  const char *layers = minnow_options_get(bench->job->options, "layers");
  const char *shared = json_object_get(json_object_get(bench->first, "options"), "layers")
                           ? "minnow bench"
                           : text_at(bench->first, "layers");
  size_t count = json_array_size(timings);
  Drawing drawing = {timings,
                     layers ? layers : shared,
                     find_x(timings),
                     json_object(),
                     calloc(count, sizeof(char *)),
                     calloc(2 * count, sizeof(Line)),
                     calloc(2 * count, sizeof(Point))};
  bool room = drawing.series && drawing.names && drawing.lines && drawing.points &&
              sort_into_series(&drawing);
  if (room)
    draw(stream, &drawing);
  json_decref(drawing.series);
  free((void *)drawing.names);
  free(drawing.lines);
  free(drawing.points);
  return room ? MINNOW_OK : out_of_memory();
}
