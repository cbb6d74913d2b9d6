/* What a sweep's --plot shows: the measure against each swept name, or by seed or by fold. */
#include "commands/sweep/sweep.h"
#include "plots/plots.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>

enum { MOST_PANELS = 12, MOST_SEEDS = 30, NET_WIDTH = 60 };
static const double DECADE = 10;
static const double LOG_RATIO = 4; /* the least span of a logarithmic x */

typedef enum { BY_NUMBER, BY_WORD, BY_SEED, BY_RANK, BY_FOLD } Across;

typedef struct {
  const Sweep *sweep;
  Members members; /* of the best candidate */
  Across across[MOST_PANELS];
  ScatterPanel panels[MOST_PANELS];
  SweptValues values[MOST_PANELS];
} Scores;

/* A word's position on a categorical axis. Past the limit, the last is for all the rest. */
static size_t word_place(const SweptValues *values, const char *text) {
  size_t index = value_index(values, text);
  return index < MOST_TICKS ? index : MOST_TICKS - 1;
}

static Dot dot_at(const void *context, size_t panel, size_t index) {
  const Scores *scores = context;
  const Sweep *sweep = scores->sweep;
  Across across = scores->across[panel];
  if (across == BY_FOLD) {
    const minnow_member *member =
        minnow_cursor_member(sweep->cursor, scores->members.first + index);
    return (Dot){(double)member->fold, member->measure, NAN};
  }
  const minnow_candidate *candidate = minnow_cursor_candidate(sweep->cursor, index);
  double x = across == BY_NUMBER ? parse_number(candidate->values[panel])
             : across == BY_WORD
                 ? (double)word_place(&scores->values[panel], candidate->values[panel])
             : across == BY_SEED ? (double)candidate->seed
                                 : (double)index + 1;
  return (Dot){x, candidate->mean, candidate->spread};
}

/* Whether the values above 0 lie more evenly along a logarithmic axis. */
static bool suits_log_axis(const SweptValues *values) {
  double low = values->least_positive, high = values->high;
  return high >= LOG_RATIO * low && fabs((values->mean_log - log(low)) / log(high / low) - 0.5) <
                                        fabs((values->mean - low) / (high - low) - 0.5);
}

/* Sorts swept values: numbers in rising order, and then words. */
static int compare_values(const void *one, const void *other) {
  double first = parse_number(one), second = parse_number(other);
  if (isnan(first) || isnan(second))
    return isnan(first) && isnan(second) ? strcmp(one, other) : isnan(first) ? 1 : -1;
  return (first > second) - (first < second);
}

static void lay_out_name(Scores *scores, size_t name) {
  SweptValues *values = &scores->values[name];
  ScatterPanel *panel = &scores->panels[name];
  summarise_values(scores->sweep, name, values);
  if (signal_received())
    return;
  bool few = values->count <= MOST_TICKS, logarithmic = values->numeric && suits_log_axis(values);
  bool words = !values->numeric || (few && logarithmic && values->low <= 0);
  size_t count = few ? values->count : MOST_TICKS;
  scores->across[name] = words ? BY_WORD : BY_NUMBER;
  panel->x_title = minnow_sweep_name(scores->sweep->handle, name);
  panel->x =
      words ? (Axis){.low = -0.5, .high = (double)count - 0.5}
            : axis_beyond(values->low, values->high, logarithmic && values->low > 0, values->whole);
  if (!words && (!few || (values->count == scores->sweep->candidates && count > 6)))
    return;
  qsort(values->texts, count - !few, sizeof *values->texts, compare_values);
  panel->x.count = count;
  for (size_t i = 0; i < count; i++) {
    panel->x.ticks[i] = words ? (double)i : parse_number(values->texts[i]);
    panel->names[i] = few || i + 1 < count ? values->texts[i] : "others";
  }
}

static void lay_out_repeats(Scores *scores, size_t dots) {
  Across across = scores->sweep->candidates == 1 ? BY_FOLD : dots <= MOST_SEEDS ? BY_SEED : BY_RANK;
  double low = INFINITY, high = -INFINITY;
  scores->across[0] = across;
  for (size_t i = 0; i < dots; i++) {
    double x = dot_at(scores, 0, i).x;
    low = fmin(low, x), high = fmax(high, x);
  }
  scores->panels[0] =
      (ScatterPanel){.x_title = across == BY_FOLD   ? "Fold"
                                : across == BY_SEED ? "Seed"
                                                    : "Seeds, from the best to the worst",
                     .x = axis_beyond(low, high, false, true)};
}

/* The measure beyond which a candidate would flatten the differences among the better ones. */
static double outlier_fence(const Sweep *sweep) {
  if (sweep->undiverged < 2 || mean_at(sweep, 0) < 0) /* negative losses have no useful ratio */
    return INFINITY;
  double best = mean_at(sweep, 0), median = mean_at(sweep, (sweep->undiverged - 1) / 2);
  if (median >= DECADE * best) /* the axis is logarithmic anyway, with room for any usual loss */
    return fmax(DECADE, 100 * median);
  double quartile = mean_at(sweep, (sweep->undiverged - 1) * 3 / 4);
  double typical = fmin(quartile + 3 * (quartile - best), 100 * median);
  return fmax(typical, sweep->undiverged < 8 ? DECADE * median : 1.5 * median);
}

/* Finds the y range of the error bars, but below a dot no more than `share` of its height. */
static void span_bars(const Scores *scores, size_t dots, double share, double *low, double *high) {
  double most = outlier_fence(scores->sweep);
  *low = INFINITY, *high = -INFINITY;
  for (size_t i = 0; i < dots; i++) {
    Dot dot = dot_at(scores, 0, i);
    double reach = isnan(dot.spread) ? 0 : dot.spread;
    if (dot.y != 0 && dot.y <= most && isfinite(dot.y))
      *low = fmin(*low, dot.y - fmin(reach, share * fabs(dot.y))),
      *high = fmax(*high, dot.y + reach);
  }
}

static Axis measure_axis(const Scores *scores, size_t dots) {
  double low, high;
  span_bars(scores, dots, 0.5, &low, &high); /* a bar that nears 0 is no reason for a logarithm */
  if (low < 0)
    return axis_around(low, high);
  bool logarithmic = high > DECADE * low;
  bool zeros = scores->sweep->undiverged && mean_at(scores->sweep, 0) == 0;
  span_bars(scores, dots, logarithmic ? 1 - 1 / DECADE : 1, &low, &high);
  if (!logarithmic && (zeros || high > DECADE * low)) /* else zeros lie on the axis's foot */
    return axis_around(0, fmax(high, 0));
  return axis_around(low, high);
}

minnow_status draw_scores(FILE *stream, const void *context) {
  const Sweep *sweep = context;
  const minnow_sweep_info *info = sweep->info;
  Scores *scores = calloc(1, sizeof *scores);
  if (!scores)
    return out_of_memory();
  scores->sweep = sweep;
  scores->members = members_of(sweep, minnow_cursor_candidate(sweep->cursor, 0));
  bool by_fold = !sweep->names && sweep->candidates == 1;
  size_t panels = sweep->names < MOST_PANELS ? sweep->names : MOST_PANELS;
  size_t dots = by_fold ? scores->members.count : sweep->candidates;
  for (size_t i = 0; i < panels; i++)
    lay_out_name(scores, i);
  if (!panels)
    lay_out_repeats(scores, dots);
  Label title = data_title(sweep->job, "Sweep on"), measure = label_of("%s", info->measure);
  Label subtitle = label_of("%zu candidate%s of %s", sweep->candidates, plural(sweep->candidates),
                            label(setting(sweep->job, "layers"), NET_WIDTH).text);
  Label spread = label_of("Mean and spread of %zu folds", scores->members.count);
  measure.text[0] = (char)toupper(measure.text[0]);
  if (!signal_received())
    scatter_write(stream, &(Scatter){
                              .title = title.text,
                              .subtitle = subtitle.text,
                              .y_title = measure.text,
                              .dot_name = by_fold                     ? "Member"
                                          : scores->members.count > 1 ? spread.text
                                                                      : "Candidate",
                              .best_name = "Best",
                              .failure_name = "Diverged",
                              .y = measure_axis(scores, dots),
                              .panels = scores->panels,
                              .panel_count = panels ? panels : 1,
                              .dot_count = dots,
                              .best = by_fold || !sweep->undiverged ? dots : 0,
                              .dot = dot_at,
                              .context = scores,
                          });
  free(scores);
  return signal_received() ? MINNOW_STOPPED : MINNOW_OK;
}
