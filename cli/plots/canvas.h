/* What every kind of chart is drawn with. */
#ifndef MINNOW_CANVAS_H
#define MINNOW_CANVAS_H

#include "plots/chart.h"
#include "signals/signals.h"

/* In pixels. A character of the usual size is taken to be CHARACTER wide. */
enum { MARGIN = 24, PANEL_WIDTH = 468, PLOT_HEIGHT = 290, CHARACTER = 7 };
enum { LEGEND_TOP = 84, SWATCH = 22, HEADING = 46, FOOT = 62 };
enum { NAME_WIDTH = 40 }; /* in characters */

#define INK "#1f2328"
#define SOFT_INK "#59636e"
#define RULE "stroke=\"" SOFT_INK "\" stroke-dasharray=\"4 3\""
#define HEADING_STYLE "font-size=\"13\" font-weight=\"bold\" fill=\"" INK "\""

/* The rectangle that a panel's data are drawn in. */
typedef struct {
  FILE *stream;
  double left, right, top, bottom;
  Axis x, y;
} Plot;

enum { COLOURS = 7 };
/* The Okabe-Ito palette, whose colours all kinds of colour blindness tell apart. */
const char *colour(size_t line);
/* A panel at that corner, with no axes yet. */
Plot plot_at(FILE *stream, int left, int top);
/* From the units of the axes to pixels. */
Point place(const Plot *plot, Point point);
void draw_text(FILE *stream, double x, double y, const char *style, Label text);
/* A horizontal or vertical line, on whole pixels so that it is sharp. */
void draw_rule(FILE *stream, Point from, Point to, const char *style);
void draw_dot(FILE *stream, Point at, double radius, const char *fill, const char *edge);
/* Opens the <svg> element, and heads it. */
void draw_page(FILE *stream, int width, int height, const char *title, const char *subtitle);
/* The titles and both axes, but for the ticks of x. Moves the left edge in, past the labels. */
void draw_frame(Plot *plot, const char *title, bool percent, const char *x_title);
/* A tick of the x axis. Its label goes on `row`: 0 for the upper of two, 1 for the lower. */
void draw_tick(const Plot *plot, double x, int row, Label text);

/* chart.c */
/* Draws `line` with the colour and dashes of the chart's line of that index. */
void draw_line(const Plot *plot, const Chart *chart, size_t index, const Line *line);
/* Returns the baseline of the legend's last row. With no stream, it only measures. */
int draw_line_legend(FILE *stream, const Chart *chart, int width);

#endif
