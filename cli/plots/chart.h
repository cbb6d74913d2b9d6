/* Line charts, bars and scatter plots as SVG. Nothing here knows what the numbers mean. */
#ifndef MINNOW_CHART_H
#define MINNOW_CHART_H

#include "output/text.h"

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
  bool spread_x;            /* x is logarithmic if it spans orders of magnitude */
  const char *const *names; /* [line_count]; a NULL one is left out, with its colour */
  size_t line_count;
  size_t period; /* after so many lines the colours repeat, with other dashes; or 0 */
  const Panel *panels;
  size_t panel_count;
  const char *mark; /* the legend of a rule at mark_x, or NULL */
  double mark_x;
} Chart;

/* axis.c */
enum { MOST_TICKS = 12 };
typedef struct {
  double low, high;
  bool logarithmic;
  size_t count;
  double ticks[MOST_TICKS];
} Axis;
/* Each takes low > high for no values at all. This axis runs from low to high. */
Axis axis_across(double low, double high, bool whole);
/* This one runs from tick to tick, and is logarithmic if the values span orders of magnitude. */
Axis axis_around(double low, double high);
/* This one leaves room beyond both, which must be above 0 if it is logarithmic. */
Axis axis_beyond(double low, double high, bool logarithmic, bool whole);
/* Where `value` lies, from 0 at the low end to 1 at the high one. */
double axis_share(const Axis *axis, double value);
/* Tick `index` times `factor`, with the digits that set it apart from its neighbours. */
Label axis_label(const Axis *axis, size_t index, double factor);

/* chart.c */
/* The size of the picture does not grow with the number of points. */
void chart_write(FILE *stream, const Chart *chart);

/* bars.c */
/* A bar for the first point of each line, which is above 0. */
void bars_write(FILE *stream, const Chart *chart);

/* scatter.c */
typedef struct {
  double x, y;   /* a y of NaN is a failure */
  double spread; /* of y, either way; NaN if there is none */
} Dot;

typedef struct {
  const char *x_title;
  Axis x;
  const char *names[MOST_TICKS]; /* if the dots all lie on the ticks, their labels; else NULL */
} ScatterPanel;

/* The same dots in every panel, each time against another x. */
typedef struct {
  const char *title, *subtitle, *y_title;
  const char *dot_name, *best_name, *failure_name; /* for the legend */
  Axis y;
  const ScatterPanel *panels;
  size_t panel_count, dot_count;
  size_t best; /* the dot that is marked; dot_count for none */
  Dot (*dot)(const void *context, size_t panel, size_t index);
  const void *context;
} Scatter;

/* Of dots that would hide each other only the first is drawn, which bounds the picture's size. */
void scatter_write(FILE *stream, const Scatter *scatter);

#endif
