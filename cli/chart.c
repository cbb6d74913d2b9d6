/* Draws a chart as SVG that needs no other file, font or script. */
#include "chart.h"

#include <math.h>
#include <string.h>

/* In pixels. A character of the usual size is taken to be CHARACTER wide. */
enum { MARGIN = 24, PANEL_WIDTH = 468, PLOT_HEIGHT = 290, CHARACTER = 7 };
enum { LEGEND_TOP = 84, LEGEND_ROW = 20, SWATCH = 22, HEADING = 46, FOOT = 62 };
enum { DOTTED_POINTS = 25, THICK_POINTS = 100, NAME_WIDTH = 40 };

#define INK "#1f2328"
#define SOFT_INK "#59636e"
#define RULE "stroke=\"" SOFT_INK "\" stroke-dasharray=\"4 3\""

/* Okabe and Ito's, which all kinds of colour blindness tell apart. */
static const char *colour(size_t line) {
  static const char *const colours[] = {"#0072b2", "#d55e00", "#009e73", "#cc79a7",
                                        "#56b4e9", "#e69f00", "#000000"};
  return colours[line % COUNT(colours)];
}

/* The rectangle that a panel's lines are drawn in. */
typedef struct {
  FILE *stream;
  double left, right, top, bottom;
  Axis x, y;
} Plot;

static Point place(const Plot *plot, Point point) {
  return (Point){plot->left + (plot->right - plot->left) * axis_share(&plot->x, point.x),
                 plot->bottom + (plot->top - plot->bottom) * axis_share(&plot->y, point.y)};
}

static void write_escaped(FILE *stream, Label text) {
  for (const char *at = text.text; *at; at++)
    if (strchr("<>&", *at))
      fputs(*at == '<' ? "&lt;" : *at == '>' ? "&gt;" : "&amp;", stream);
    else
      fputc(*at, stream);
}

static void draw_text(FILE *stream, double x, double y, const char *style, Label text) {
  fprintf(stream, "<text x=\"%.1f\" y=\"%.1f\" %s>", x, y, style);
  write_escaped(stream, text);
  fputs("</text>\n", stream);
}

/* Level or upright, and on whole pixels so that it is sharp. */
static void draw_rule(FILE *stream, Point from, Point to, const char *style) {
  fprintf(stream, "<path d=\"M%.0f.5 %.0f.5L%.0f.5 %.0f.5\" %s/>\n", floor(from.x), floor(from.y),
          floor(to.x), floor(to.y), style);
}

static void draw_dot(FILE *stream, Point at, double radius, const char *fill, const char *edge) {
  fprintf(stream,
          "<circle cx=\"%.1f\" cy=\"%.1f\" r=\"%g\" fill=\"%s\" stroke=\"%s\" "
          "stroke-width=\"1.5\"/>\n",
          at.x, at.y, radius, fill, edge);
}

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

static void draw_line(const Plot *plot, const Line *line, const char *stroke) {
  fprintf(plot->stream, "<path class=\"line\" fill=\"none\" stroke=\"%s\" stroke-width=\"%s\" d=\"",
          stroke, line->count > THICK_POINTS ? "1.3" : "2");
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
      draw_dot(plot->stream, place(plot, line->points[i]), 2.2, stroke, stroke);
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
  plot->x = axis_across(low.x, high.x, chart->whole_x);
  plot->y = axis_around(low.y, high.y);
}

/* Moves the plot's left edge in, past the labels. */
static void draw_axes(Plot *plot, double factor) {
  FILE *stream = plot->stream;
  int widest = 3;
  for (size_t i = 0; i < plot->y.count; i++)
    widest = (int)fmax(widest, axis_label(&plot->y, i, factor).width);
  plot->left += (CHARACTER + 0.5) * widest + 8;
  for (size_t i = 0; i < plot->y.count; i++) {
    double y = place(plot, (Point){0, plot->y.ticks[i]}).y;
    draw_rule(stream, (Point){plot->left, y}, (Point){plot->right, y}, "stroke=\"#e4e7eb\"");
    draw_text(stream, plot->left - 8, y + 4, "class=\"y\" text-anchor=\"end\"",
              axis_label(&plot->y, i, factor));
  }
  const char *edge = "stroke=\"#8c959f\"";
  draw_rule(stream, (Point){plot->left, plot->bottom}, (Point){plot->right, plot->bottom}, edge);
  for (size_t i = 0; i < plot->x.count; i++) {
    double x = place(plot, (Point){plot->x.ticks[i], 1}).x;
    draw_rule(stream, (Point){x, plot->bottom}, (Point){x, plot->bottom + 4}, edge);
    draw_text(stream, x, plot->bottom + 19, "class=\"x\" text-anchor=\"middle\"",
              axis_label(&plot->x, i, 1));
  }
}

static void draw_panel(FILE *stream, const Chart *chart, const Panel *panel, int left, int top) {
  Plot plot = {stream, left, left + PANEL_WIDTH - 1.5 * MARGIN, top, .bottom = top + PLOT_HEIGHT};
  choose_axes(&plot, chart, panel);
  char title[2 * LABEL_SIZE];
  snprintf(title, sizeof title, "%s%s%s", label(panel->title, NAME_WIDTH).text,
           panel->percent ? ", %" : "", plot.y.logarithmic ? " (log scale)" : "");
  draw_text(stream, left, top - 16, "font-size=\"13\" font-weight=\"bold\" fill=\"" INK "\"",
            label(title, PANEL_WIDTH / CHARACTER));
  draw_axes(&plot, panel->percent ? 100 : 1);
  double middle = (plot.left + plot.right) / 2;
  const char *centred = "text-anchor=\"middle\"";
  draw_text(stream, middle, plot.bottom + 40, centred, label(chart->x_title, NAME_WIDTH));
  if (!plot.y.count)
    draw_text(stream, middle, (top + plot.bottom) / 2, centred, label("No figures", NAME_WIDTH));
  if (chart->mark) {
    double x = place(&plot, (Point){chart->mark_x, 1}).x;
    draw_rule(stream, (Point){x, plot.top}, (Point){x, plot.bottom}, RULE);
  }
  for (size_t i = 0; i < chart->line_count; i++)
    if (panel->lines[i].count)
      draw_line(&plot, &panel->lines[i], colour(i));
  for (size_t i = 0; chart->mark && i < chart->line_count; i++)
    ring_marked_point(&plot, &panel->lines[i], chart->mark_x, colour(i));
}

/* Returns the baseline of its last row. With no stream, it only measures. */
static int draw_legend(FILE *stream, const Chart *chart, int width) {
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
      char style[64];
      snprintf(style, sizeof style, "stroke=\"%s\" stroke-width=\"3\"", colour(i));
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
  int top = draw_legend(NULL, chart, width) + HEADING, height = top + PLOT_HEIGHT + FOOT;
  int characters = (width - 2 * MARGIN) / CHARACTER;
  Label title = label(chart->title, characters * 2 / 3);
  fprintf(stream,
          "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" "
          "viewBox=\"0 0 %d %d\" role=\"img\" font-family=\"Helvetica, Arial, sans-serif\" "
          "font-size=\"12\" fill=\"" SOFT_INK "\">\n<title>",
          width, height, width, height);
  write_escaped(stream, title);
  fprintf(stream, "</title>\n<rect width=\"%d\" height=\"%d\" fill=\"#fff\"/>\n", width, height);
  draw_text(stream, MARGIN, 34, "font-size=\"17\" font-weight=\"bold\" fill=\"" INK "\"", title);
  draw_text(stream, MARGIN, 55, "", label(chart->subtitle, characters));
  draw_legend(stream, chart, width);
  for (size_t i = 0; i < chart->panel_count; i++) {
    fputs("<g stroke-linecap=\"round\" stroke-linejoin=\"round\">\n", stream);
    draw_panel(stream, chart, &chart->panels[i], MARGIN + PANEL_WIDTH * (int)i, top);
    fputs("</g>\n", stream);
  }
  fputs("</svg>\n", stream);
}
