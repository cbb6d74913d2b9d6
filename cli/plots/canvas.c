/* Draws the parts of a chart, as SVG that needs no other file, font or script. */
#include "plots/canvas.h"

#include <math.h>
#include <string.h>

#define EDGE "stroke=\"#8c959f\""
#define CENTRED "text-anchor=\"middle\""

const char *colour(size_t line) {
  static const char *const colours[COLOURS] = {"#0072b2", "#d55e00", "#009e73", "#cc79a7",
                                               "#56b4e9", "#e69f00", "#000000"};
  return colours[line % COLOURS];
}

Plot plot_at(FILE *stream, int left, int top) {
  return (Plot){stream, left, left + PANEL_WIDTH - 1.5 * MARGIN, top, .bottom = top + PLOT_HEIGHT};
}

Point place(const Plot *plot, Point point) {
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

void draw_text(FILE *stream, double x, double y, const char *style, Label text) {
  fprintf(stream, "<text x=\"%.1f\" y=\"%.1f\" %s>", x, y, style);
  write_escaped(stream, text);
  fputs("</text>\n", stream);
}

void draw_rule(FILE *stream, Point from, Point to, const char *style) {
  fprintf(stream, "<path d=\"M%.0f.5 %.0f.5L%.0f.5 %.0f.5\" %s/>\n", floor(from.x), floor(from.y),
          floor(to.x), floor(to.y), style);
}

void draw_dot(FILE *stream, Point at, double radius, const char *fill, const char *edge) {
  fprintf(stream,
          "<circle cx=\"%.1f\" cy=\"%.1f\" r=\"%g\" fill=\"%s\" stroke=\"%s\" "
          "stroke-width=\"1.5\"/>\n",
          at.x, at.y, radius, fill, edge);
}

void draw_page(FILE *stream, int width, int height, const char *title, const char *subtitle) {
  int characters = (width - 2 * MARGIN) / CHARACTER;
  Label heading = label(title, characters * 2 / 3);
  fprintf(stream,
          "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" "
          "viewBox=\"0 0 %d %d\" role=\"img\" font-family=\"Helvetica, Arial, sans-serif\" "
          "font-size=\"12\" fill=\"" SOFT_INK "\">\n<title>",
          width, height, width, height);
  write_escaped(stream, heading);
  fprintf(stream, "</title>\n<rect width=\"%d\" height=\"%d\" fill=\"#fff\"/>\n", width, height);
  draw_text(stream, MARGIN, 34, "font-size=\"17\" font-weight=\"bold\" fill=\"" INK "\"", heading);
  draw_text(stream, MARGIN, 55, "", label(subtitle, characters));
}

void draw_frame(Plot *plot, const char *title, bool percent, const char *x_title) {
  FILE *stream = plot->stream;
  Label heading = label_of("%s%s%s", label(title, NAME_WIDTH).text, percent ? ", %" : "",
                           plot->y.logarithmic ? " (log scale)" : "");
  draw_text(stream, plot->left, plot->top - 19, HEADING_STYLE, heading);
  double factor = percent ? 100 : 1;
  int widest = 3;
  for (size_t i = 0; i < plot->y.count; i++)
    widest = (int)fmax(widest, axis_label(&plot->y, i, factor).width);
  plot->left += (CHARACTER + 0.5) * widest + 8;
  for (size_t i = 0; i < plot->y.count; i++) {
    double y = place(plot, (Point){1, plot->y.ticks[i]}).y;
    draw_rule(stream, (Point){plot->left, y}, (Point){plot->right, y}, "stroke=\"#e4e7eb\"");
    draw_text(stream, plot->left - 8, y + 4, "class=\"y\" text-anchor=\"end\"",
              axis_label(&plot->y, i, factor));
  }
  draw_rule(stream, (Point){plot->left, plot->bottom}, (Point){plot->right, plot->bottom}, EDGE);
  double middle = (plot->left + plot->right) / 2;
  draw_text(
      stream, middle, plot->bottom + 48, CENTRED,
      label_of("%s%s", label(x_title, NAME_WIDTH).text, plot->x.logarithmic ? " (log scale)" : ""));
  if (!plot->y.count)
    draw_text(stream, middle, (plot->top + plot->bottom) / 2, CENTRED, label_of("No figures"));
}

void draw_tick(const Plot *plot, double x, int row, Label text) {
  x = place(plot, (Point){x, 1}).x;
  draw_rule(plot->stream, (Point){x, plot->bottom}, (Point){x, plot->bottom + 4 + 14 * row}, EDGE);
  draw_text(plot->stream, x, plot->bottom + 18 + 13 * row, "class=\"x\" " CENTRED, text);
}
