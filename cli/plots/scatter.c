/* Draws a scatter plot in panels. Dots above the axis, and failures, line up along the top. */
#include "plots/canvas.h"

#include <math.h>

enum { CELL = 4, MOST_BARS = 300, MANY_DOTS = 2000 }; /* one dot is drawn to a square of CELL */
enum { LEGEND_ROW = 20, FAILURE_RISE = 7, MOST_SHIFT = 16 };

typedef enum { PLAIN, BEST, ABOVE, FAILURE, MARK_COUNT } Mark;

static Mark mark_of(const Scatter *scatter, Dot dot) {
  return isnan(dot.y) ? FAILURE : dot.y > scatter->y.high * (1 + 1e-9) ? ABOVE : PLAIN;
}

static void draw_mark(FILE *stream, Mark mark, Point at, double radius) {
  if (mark == PLAIN)
    fprintf(stream, "<circle cx=\"%.1f\" cy=\"%.1f\" r=\"%g\"/>\n", at.x, at.y, radius);
  else if (mark == BEST)
    draw_dot(stream, at, 6.5, "none", colour(1));
  else if (mark == ABOVE)
    fprintf(stream, "<path class=\"above\" d=\"M%.1f %.1fm0 -3l4 7h-8z\"/>\n", at.x, at.y);
  else
    fprintf(stream,
            "<path class=\"failure\" d=\"M%.1f %.1fm-3 -3l6 6m0 -6l-6 6\" stroke=\"" INK "\"/>\n",
            at.x, at.y);
}

static void begin_marks(FILE *stream) {
  fprintf(stream, "<g fill=\"%s\" fill-opacity=\"0.65\">\n", colour(0));
}

/* The least distance from one tick to the next, in pixels. */
static double tick_gap(const Plot *plot) {
  double gap = plot->right - plot->left;
  for (size_t i = 1; i < plot->x.count; i++)
    gap = fmin(gap, place(plot, (Point){plot->x.ticks[i], 1}).x -
                        place(plot, (Point){plot->x.ticks[i - 1], 1}).x);
  return gap;
}

/* A label goes on the first of two rows that has room for it. */
static void draw_ticks(const Plot *plot, const ScatterPanel *panel) {
  double ends[2] = {0}, width = plot->right - plot->left;
  int most = (int)fmin(2 * width / (double)plot->x.count, width / 2) / CHARACTER;
  for (size_t i = 0; i < plot->x.count; i++) {
    Label text = panel->names[0] ? label(panel->names[i], most) : axis_label(&plot->x, i, 1);
    double x = place(plot, (Point){plot->x.ticks[i], 1}).x, half = text.width * CHARACTER / 2.0;
    int row = x - half < ends[0];
    if (x < plot->left || x > plot->right || x - half < ends[row])
      continue;
    draw_tick(plot, plot->x.ticks[i], row, text);
    ends[row] = x + half;
  }
}

static double height_of(const Plot *plot, double y) {
  return place(plot, (Point){1, fmax(fmin(y, plot->y.high), plot->y.low)}).y;
}

static void draw_dots(const Plot *plot, const Scatter *scatter, size_t panel) {
  bool taken[PANEL_WIDTH / CELL + 1][(PLOT_HEIGHT + FAILURE_RISE) / CELL + 1] = {0};
  /* Dots that share a tick are set a little apart, by steps of the golden ratio. */
  bool crowded = scatter->panels[panel].names[0] && scatter->dot_count > plot->x.count;
  double shift = crowded ? fmin(MOST_SHIFT, tick_gap(plot) / 3) : 0;
  double radius = scatter->dot_count > MANY_DOTS ? 2.2 : 3.2, rim = plot->top - FAILURE_RISE;
  size_t bars = 0;
  Point best = {NAN, NAN};
  for (size_t i = 0; i < scatter->dot_count && !signal_received(); i++) {
    Dot dot = scatter->dot(scatter->context, panel, i);
    Mark mark = mark_of(scatter, dot);
    Point at = {place(plot, (Point){dot.x, 1}).x + shift * remainder(1.236068 * (double)i, 2),
                mark == FAILURE ? rim : height_of(plot, dot.y)};
    at.x = fmax(fmin(at.x, plot->right), plot->left);
    best = i == scatter->best ? at : best;
    bool *cell = &taken[(int)(at.x - plot->left) / CELL][(int)(at.y - rim) / CELL];
    if (*cell && scatter->dot_count > MOST_BARS)
      continue;
    *cell = true;
    if (mark == PLAIN && dot.spread > 0 && bars++ < MOST_BARS)
      fprintf(
          plot->stream,
          "<path class=\"spread\" d=\"M%.1f %.1fV%.1f\" stroke=\"%s\" stroke-opacity=\"0.35\"/>\n",
          at.x, height_of(plot, dot.y - dot.spread), height_of(plot, dot.y + dot.spread),
          colour(0));
    draw_mark(plot->stream, mark, at, radius);
  }
  if (!isnan(best.x))
    draw_mark(plot->stream, BEST, best, 0);
}

/* Returns the baseline of the legend's last row. With no stream, it only measures. */
static int draw_legend(FILE *stream, const Scatter *scatter, const size_t *counts, int width) {
  const Label names[MARK_COUNT] = {label_of("%s", scatter->dot_name),
                                   label_of("%s", scatter->best_name),
                                   label_of("Above the axis: %zu", counts[ABOVE]),
                                   label_of("%s: %zu", scatter->failure_name, counts[FAILURE])};
  int x = MARGIN, y = LEGEND_TOP;
  for (Mark mark = PLAIN; mark < MARK_COUNT; mark++) {
    int size = SWATCH + CHARACTER * names[mark].width;
    if (!counts[mark])
      continue;
    if (x + size > width - MARGIN)
      x = MARGIN, y += LEGEND_ROW;
    if (stream) {
      begin_marks(stream);
      draw_mark(stream, mark, (Point){x + 7, y - 4}, 3.2);
      fputs("</g>\n", stream);
      draw_text(stream, x + SWATCH - 2, y, "fill=\"" INK "\"", names[mark]);
    }
    x += size + 8;
  }
  return y;
}

void scatter_write(FILE *stream, const Scatter *scatter) {
  size_t counts[MARK_COUNT] = {[BEST] = scatter->best < scatter->dot_count};
  for (size_t i = 0; i < scatter->dot_count; i++)
    counts[mark_of(scatter, scatter->dot(scatter->context, 0, i))]++;
  int panels = (int)scatter->panel_count, across = panels < 3 ? panels : panels == 4 ? 2 : 3;
  int width = MARGIN + PANEL_WIDTH * across, row_height = HEADING + PLOT_HEIGHT + FOOT;
  int top = draw_legend(NULL, scatter, counts, width);
  draw_page(stream, width, top + row_height * ((panels + across - 1) / across), scatter->title,
            scatter->subtitle);
  draw_legend(stream, scatter, counts, width);
  for (int i = 0; i < panels; i++) {
    const ScatterPanel *panel = &scatter->panels[i];
    Plot plot = plot_at(stream, MARGIN + PANEL_WIDTH * (i % across),
                        top + HEADING + row_height * (i / across));
    plot.x = panel->x;
    plot.y = scatter->y;
    fputs("<g class=\"panel\">\n", stream);
    draw_frame(&plot, scatter->y_title, false, panel->x_title);
    draw_ticks(&plot, panel);
    begin_marks(stream);
    draw_dots(&plot, scatter, (size_t)i);
    fputs("</g>\n</g>\n", stream);
  }
  fputs("</svg>\n", stream);
}
