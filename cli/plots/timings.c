/* The picture of minnow bench: lines against a name of the grid that has numbers, or else bars. */
#include "plots/chart.h"
#include "plots/plots.h"

#include <math.h>
#include <stdlib.h>

enum { PANELS = 2 }; /* for a prediction; a step has only the first */

struct Timing {
  char device[48];
  char **values;               /* of the grid, up to a NULL */
  double microseconds[PANELS]; /* without the transfers, and with them or NaN */
};

Label point_label(const char *const *names, const char *const *values, const char *without) {
  Label all = label("", 0);
  for (size_t i = 0; names[i]; i++)
    if (!without || strcmp(names[i], without) != 0)
      all = label_of("%s%s%s=%s", all.text, all.width ? " " : "", names[i], values[i]);
  return all;
}

/* Copies words into one allocation, for free(), with a NULL after the last. */
static char **copy_words(const char *const *words, size_t count) {
  size_t bytes = (count + 1) * sizeof(char *);
  for (size_t i = 0; i < count; i++)
    bytes += strlen(words[i]) + 1;
  char **copy = (char **)calloc(1, bytes);
  for (size_t i = 0; copy && i < count; i++) {
    copy[i] = i ? strchr(copy[i - 1], '\0') + 1 : (char *)(copy + count + 1);
    memcpy(copy[i], words[i], strlen(words[i]));
  }
  return copy;
}

static void take_titles(Timings *timings, const minnow_timing *first) {
  const char *net = is_among("layers", first->names) ? "minnow bench" : first->layers;
  timings->title = label_of("%s", timings->layers ? timings->layers : net);
  timings->subtitle =
      label_of("%sthe median of %zu run%s",
               is_among("batch", first->names) ? "" : label_of("batch %zu, ", first->batch).text,
               first->runs, plural(first->runs));
}

minnow_status timings_add(Timings *timings, const minnow_event *event) {
  const minnow_timing *timing = event->timing;
  size_t names = 0;
  while (timing->names[names])
    names++;
  if (!timings->count) {
    take_titles(timings, timing);
    timings->names = copy_words(timing->names, names);
  }
  Timing *all = reallocarray(timings->all, timings->count + 1, sizeof *all);
  if (!all)
    return out_of_memory();
  timings->all = all;
  timings->devices += !timing->configuration;
  Timing *added = &all[timings->count++];
  *added = (Timing){.values = copy_words(timing->values, names),
                    .microseconds = {1e6 * timing->seconds, 1e6 * timing->round_trip_seconds}};
  bool stands_in = event->on_host && !strncmp(event->device, "open", strlen("open"));
  snprintf(added->device, sizeof added->device, "%s%s", event->device_id,
           stands_in ? " (host)" : "");
  return timings->names && added->values ? MINNOW_OK : out_of_memory();
}

void timings_release(Timings *timings) {
  for (size_t i = 0; i < timings->count; i++)
    free((void *)timings->all[i].values);
  free(timings->all);
  free((void *)timings->names);
}

typedef struct {
  const Timings *timings;
  size_t x; /* the place of the name that runs across, or of the NULL after them all */
  bool whole_x;
  char **names; /* of the lines so far */
  size_t line_count;
  size_t *line_of; /* [timings] */
  Line *lines;     /* [PANELS][timings] */
  Point *points;   /* the same */
} Drawing;

/* The first name whose values are all numbers, and differ. */
static void choose_x(Drawing *drawing) {
  const Timings *timings = drawing->timings;
  for (; timings->names[drawing->x]; drawing->x++) {
    bool numbers = true, differ = false;
    drawing->whole_x = true;
    for (size_t i = 0; i < timings->count; i++) {
      double number = parse_number(timings->all[i].values[drawing->x]);
      numbers &= !isnan(number);
      differ |= number != parse_number(timings->all->values[drawing->x]);
      drawing->whole_x &= number == floor(number);
    }
    if (numbers && differ)
      return;
  }
}

/* A line for each device and each value of the other names. False if memory runs out. */
static bool name_lines(Drawing *drawing) {
  const Timings *timings = drawing->timings;
  for (size_t i = 0; i < timings->count; i++) {
    Label point =
        point_label((const char *const *)timings->names,
                    (const char *const *)timings->all[i].values, timings->names[drawing->x]);
    Label name = label_of("%s%s%s", timings->all[i].device, point.width ? ", " : "", point.text);
    size_t line = 0;
    while (line < drawing->line_count && strcmp(drawing->names[line], name.text) != 0)
      line++;
    drawing->line_of[i] = line;
    if (line == drawing->line_count && !(drawing->names[drawing->line_count++] = strdup(name.text)))
      return false;
  }
  return true;
}

static int by_x(const void *one, const void *other) {
  double a = ((const Point *)one)->x, b = ((const Point *)other)->x;
  return (a > b) - (a < b);
}

static const Line *trace_lines(const Drawing *drawing, size_t panel) {
  const Timings *timings = drawing->timings;
  Line *lines = drawing->lines + panel * timings->count;
  Point *points = drawing->points + panel * timings->count;
  for (size_t line = 0; line < drawing->line_count; line++) {
    size_t count = 0;
    for (size_t i = 0; i < timings->count; i++) {
      const char *x = timings->all[i].values[drawing->x];
      if (drawing->line_of[i] == line)
        points[count++] = (Point){x ? parse_number(x) : 0, timings->all[i].microseconds[panel]};
    }
    qsort(points, count, sizeof *points, by_x);
    lines[line] = (Line){points, count};
    points += count;
  }
  return lines;
}

static void draw(FILE *stream, const Drawing *drawing) {
  const Timings *timings = drawing->timings;
  bool predicts = !isnan(timings->all->microseconds[1]);
  const Panel panels[PANELS] = {
      {predicts ? "Microseconds for a prediction" : "Microseconds for a step",
       .lines = trace_lines(drawing, 0)},
      {"With the transfers", .lines = trace_lines(drawing, 1)}};
  Chart chart = {.title = timings->title.text,
                 .subtitle = timings->subtitle.text,
                 .x_title = timings->names[drawing->x],
                 .whole_x = drawing->whole_x,
                 .spread_x = true,
                 .names = (const char *const *)drawing->names,
                 .line_count = drawing->line_count,
                 .period = timings->devices,
                 .panels = panels,
                 .panel_count = 1 + predicts};
  (chart.x_title ? chart_write : bars_write)(stream, &chart);
}

minnow_status draw_timings(FILE *stream, const void *context) {
  const Timings *timings = context;
  Drawing drawing = {timings, .names = (char **)calloc(timings->count, sizeof(char *)),
                     .line_of = calloc(timings->count, sizeof(size_t)),
                     .lines = calloc(PANELS * timings->count, sizeof(Line)),
                     .points = calloc(PANELS * timings->count, sizeof(Point))};
  choose_x(&drawing);
  bool room =
      drawing.names && drawing.line_of && drawing.lines && drawing.points && name_lines(&drawing);
  if (room)
    draw(stream, &drawing);
  for (size_t i = 0; drawing.names && i < drawing.line_count; i++)
    free(drawing.names[i]);
  free((void *)drawing.names);
  free(drawing.line_of);
  free(drawing.lines);
  free(drawing.points);
  return room ? MINNOW_OK : out_of_memory();
}
