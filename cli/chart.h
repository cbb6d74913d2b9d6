/* Line charts as SVG. Nothing here knows what the numbers mean. */
#ifndef MINNOW_CHART_H
#define MINNOW_CHART_H

#include "cli.h"

typedef struct {
  double x, y;
} Point;

/* In order of x. A y that is not finite leaves a gap. */
typedef struct {
  const Point *points;
  size_t count;
} Line;

typedef struct {
  const char *title;
  const Line *lines; /* [the chart's line_count] */
  bool percent;      /* y is a share */
} Panel;

/* Panels side by side, with one legend and one kind of x. */
typedef struct {
  const char *title, *subtitle, *x_title;
  bool whole_x;
  const char *const *names; /* [line_count]; a NULL one is left out, with its colour */
  size_t line_count;
  const Panel *panels;
  size_t panel_count;
  const char *mark; /* the legend of a rule at mark_x, or NULL */
  double mark_x;
} Chart;

/* chart.c */
/* The size of the picture does not grow with the number of points. */
void chart_write(FILE *stream, const Chart *chart);

/* axis.c */
enum { MOST_TICKS = 12 };
typedef struct {
  double low, high;
  bool logarithmic;
  size_t count;
  double ticks[MOST_TICKS];
} Axis;
/* Both take low > high for no values at all. The first runs from low to high. */
Axis axis_across(double low, double high, bool whole);
/* This one runs from tick to tick, and is logarithmic if the values span orders of magnitude. */
Axis axis_around(double low, double high);
/* Where `value` lies, from 0 at the low end to 1 at the high one. */
double axis_share(const Axis *axis, double value);
/* Tick `index` times `factor`, with the digits that set it apart from its neighbours. */
Label axis_label(const Axis *axis, size_t index, double factor);

#endif
