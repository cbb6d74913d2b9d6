/* Draws a line chart. */
#include "plots/canvas.h"

#include <math.h>

enum { LEGEND_ROW = 20, DOTTED_POINTS = 25, THICK_POINTS = 100 };

/* Takes the points from *next on that share a column of pixels, and sets `ends` to the lowest and
 * the highest of them, in their order. Returns how many that makes. */
static size_t take_column(const Plot *plot, const Line *line, size_t *next, Point ends[2]) {
  const Point *low = NULL, *high = NULL, *at = line->points + *next;
  double column = floor(place(plot, *at).x);
  for (; at < line->points + line->count && floor(place(plot, *at).x) == column; at++)
    if (isfinite(at->y)) {
      low = !low || at->y < low->y ? at : low;
      high = !high || at->y > high->y ? at : high;
    }
  *next = (size_t)(at - line->points);
  if (!low)
    return 0;
  ends[0] = place(plot, low < high ? *low : *high);
  ends[1] = place(plot, low < high ? *high : *low);
  return low == high ? 1 : 2;
}

typedef struct {
  const char *colour, *dashes;
} Pen;

static Pen pen_of(const Chart *chart, size_t line) {
  static const char *const dashes[] = {"", " stroke-dasharray=\"6 5\"", " stroke-dasharray=\"1 4\"",
                                       " stroke-dasharray=\"8 4 1 4\""};
  size_t period = chart->period > 1 && chart->period < COLOURS ? chart->period : COLOURS;
  return (Pen){colour(line % period), dashes[line / period % COUNT(dashes)]};
}

void draw_line(const Plot *plot, const Chart *chart, size_t index, const Line *line) {
  Pen pen = pen_of(chart, index);
  fprintf(plot->stream,
          "<path class=\"line\" fill=\"none\" stroke=\"%s\"%s stroke-width=\"%s\" d=\"", pen.colour,
          pen.dashes, line->count > THICK_POINTS ? "1.3" : "2");
  bool joined = false;
  for (size_t next = 0; next < line->count;) {
    Point ends[2];
    size_t count = take_column(plot, line, &next, ends);
    for (size_t i = 0; i < count; i++) /* h0 shows a point that stands alone */
      fprintf(plot->stream, joined || i ? "L%.1f %.1f" : "M%.1f %.1fh0", ends[i].x, ends[i].y);
    joined = count > 0;
  }
  fputs("\"/>\n", plot->stream);
  for (size_t i = 0; line->count <= DOTTED_POINTS && i < line->count; i++)
    if (isfinite(line->points[i].y))
      draw_dot(plot->stream, place(plot, line->points[i]), 2.2, pen.colour, pen.colour);
}

static void ring_marked_point(const Plot *plot, const Line *line, double x, const char *stroke) {
  for (const Point *at = line->points; at < line->points + line->count; at++)
    if (at->x == x && isfinite(at->y))
      draw_dot(plot->stream, place(plot, *at), 4, "#fff", stroke);
}

static void choose_axes(Plot *plot, const Chart *chart, const Panel *panel) {
  Point low = {INFINITY, INFINITY}, high = {-INFINITY, -INFINITY};
  for (const Line *line = panel->lines; line < panel->lines + chart->line_count; line++)
    for (const Point *at = line->points; at < line->points + line->count; at++) {
      double y = isfinite(at->y) ? at->y : NAN;
      low = (Point){fmin(low.x, at->x), fmin(low.y, y)};
      high = (Point){fmax(high.x, at->x), fmax(high.y, y)};
    }
  if (chart->mark) {
    low.x = fmin(low.x, chart->mark_x);
    high.x = fmax(high.x, chart->mark_x);
  }
  plot->x = axis_around(low.x, high.x);
  if (!chart->spread_x || !plot->x.logarithmic)
    plot->x = axis_across(low.x, high.x, chart->whole_x);
  plot->y = axis_around(low.y, high.y);
}

static void draw_panel(FILE *stream, const Chart *chart, const Panel *panel, int left, int top) {
  Plot plot = plot_at(stream, left, top);
  choose_axes(&plot, chart, panel);
  draw_frame(&plot, panel->title, panel->percent, chart->x_title);
  for (size_t i = 0; i < plot.x.count; i++)
    draw_tick(&plot, plot.x.ticks[i], 0, axis_label(&plot.x, i, 1));
  if (chart->mark) {
    double x = place(&plot, (Point){chart->mark_x, 1}).x;
    draw_rule(stream, (Point){x, plot.top}, (Point){x, plot.bottom}, RULE);
  }
  for (size_t i = 0; i < chart->line_count; i++)
    if (panel->lines[i].count)
      draw_line(&plot, chart, i, &panel->lines[i]);
  for (size_t i = 0; chart->mark && i < chart->line_count; i++)
    ring_marked_point(&plot, &panel->lines[i], chart->mark_x, pen_of(chart, i).colour);
}

int draw_line_legend(FILE *stream, const Chart *chart, int width) {
  int x = MARGIN, y = LEGEND_TOP;
  for (size_t i = 0; i <= chart->line_count; i++) {
    const char *name = i < chart->line_count ? chart->names[i] : chart->mark;
    if (!name)
      continue;
    Label text = label(name, NAME_WIDTH);
    int size = SWATCH + 8 + CHARACTER * text.width;
    if (x + size > width - MARGIN)
      x = MARGIN, y += LEGEND_ROW;
    if (stream) {
      char style[96];
      Pen pen = pen_of(chart, i);
      snprintf(style, sizeof style, "stroke=\"%s\"%s stroke-width=\"3\"", pen.colour, pen.dashes);
      draw_rule(stream, (Point){x, y - 5}, (Point){x + SWATCH, y - 5},
                i < chart->line_count ? style : RULE);
      draw_text(stream, x + SWATCH + 8, y, "fill=\"" INK "\"", text);
    }
    x += size + 18;
  }
  return y;
}

void chart_write(FILE *stream, const Chart *chart) {
  int width = MARGIN + PANEL_WIDTH * (int)chart->panel_count;
  int top = draw_line_legend(NULL, chart, width) + HEADING, height = top + PLOT_HEIGHT + FOOT;
  draw_page(stream, width, height, chart->title, chart->subtitle);
  draw_line_legend(stream, chart, width);
  for (size_t i = 0; i < chart->panel_count; i++) {
    fputs("<g stroke-linecap=\"round\" stroke-linejoin=\"round\">\n", stream);
    draw_panel(stream, chart, &chart->panels[i], MARGIN + PANEL_WIDTH * (int)i, top);
    fputs("</g>\n", stream);
  }
  fputs("</svg>\n", stream);
}
