/* minnow bench: times any net on any device, with no data. */
#include "commands/commands.h"
#include "files/files.h"
#include "plots/plots.h"

#include <math.h>
#include <stdlib.h>

enum { MOST_DEVICES = 64 };

typedef struct {
  Job *job;
  size_t points;        /* of the grid, whose tables are begun */
  double first_seconds; /* in the last of those */
  Timings timings;      /* under --plot */
  minnow_status kept;   /* how adding to them went */
} Bench;

static json_t *value_json(const char *text) {
  double number = parse_number(text);
  if (!strcmp(text, "true") || !strcmp(text, "false"))
    return json_boolean(*text == 't');
  return isnan(number)                                       ? text_json(text)
         : number == floor(number) && fabs(number) <= 0x1p53 ? json_integer((json_int_t)number)
                                                             : json_real(number);
}

static json_t *timing_json(const minnow_event *event) {
  const minnow_timing *timing = event->timing;
  json_t *options = json_object();
  for (size_t i = 0; timing->names[i]; i++)
    options = with_key(options, timing->names[i], value_json(timing->values[i]));
  return json_pack(
      "{ss ss ss so sb ss ss ss so ss ss* ss* sI sI sI sI sI so so so so* so so so}", "event",
      "timing", "device", event->device, "device_id", event->device_id, "device_name",
      text_json(event->device_name), "on_host", event->on_host, "plan", event->plan, "precision",
      event->precision, "mode", timing->mode, "options", options, "layers", timing->layers, "loss",
      timing->loss, "optimizer", timing->optimizer, "features", (json_int_t)timing->features,
      "parameters", (json_int_t)timing->parameters, "batch", (json_int_t)timing->batch, "steps",
      (json_int_t)timing->steps, "runs", (json_int_t)timing->runs, "seconds",
      real_json(timing->seconds, SCORE_DIGITS), "fastest_seconds",
      real_json(timing->fastest_seconds, SCORE_DIGITS), "slowest_seconds",
      real_json(timing->slowest_seconds, SCORE_DIGITS), "round_trip_seconds",
      isnan(timing->round_trip_seconds) ? NULL
                                        : real_json(timing->round_trip_seconds, SCORE_DIGITS),
      "setup_seconds", real_json(timing->setup_seconds, SCORE_DIGITS), "estimated_seconds",
      real_json(timing->estimated_seconds, SCORE_DIGITS), "flop_count",
      json_integer((json_int_t)timing->flop_count));
}

/* Each point of the grid has a table of its own, with a row for each device. */
static void print_heading(const minnow_timing *timing) {
  Label point = point_label(timing->names, timing->values, "layers");
  if (timing->configuration)
    say(stdout, "%s", "");
  say(stdout, "%s%s%s: %zu input%s, %zu parameter%s, batch %zu", point.text,
      point.width ? ": " : "", timing->layers, timing->features, plural(timing->features),
      timing->parameters, plural(timing->parameters), timing->batch);
  bool trains = isnan(timing->round_trip_seconds);
  say(stdout, "  %-9s %-15s %13s %7s%s %9s %9s  %-9s  %s", "Device", "Plan",
      trains ? "Step (us)" : "Predict (us)", "Spread", trains ? "" : " With transfers", "GFLOP/s",
      "Speed-up", "Precision", "On");
}

static void print_row(Bench *bench, const minnow_event *event) {
  const minnow_timing *timing = event->timing;
  if (timing->configuration == bench->points) {
    bench->points++;
    bench->first_seconds = timing->seconds;
    print_heading(timing);
  }
  say(stdout, "  %-9s %-15s %13.2f %6.0f%%%s %9.2f %8.3gx  %-9s  %s", event->device_id, event->plan,
      1e6 * timing->seconds,
      100 * (timing->slowest_seconds - timing->fastest_seconds) / timing->seconds,
      isnan(timing->round_trip_seconds)
          ? ""
          : label_of(" %14.2f", 1e6 * timing->round_trip_seconds).text,
      1e-9 * timing->flop_count / timing->seconds, bench->first_seconds / timing->seconds,
      event->precision, event->device_name);
}

static void report(Bench *bench, const minnow_event *event) {
  if (bench->job->json)
    emit(timing_json(event));
  else
    print_row(bench, event);
  if (bench->job->plot_path)
    bench->kept = timings_add(&bench->timings, event);
}

static int observe(const minnow_event *event, void *context) {
  Bench *bench = context;
  if (event->kind == MINNOW_EVENT_TIMING)
    report(bench, event);
  else if (event->kind == MINNOW_EVENT_PROGRESS)
    progress_draw("timing", event->fraction);
  else
    job_observe(event, bench->job);
  return bench->kept != MINNOW_OK;
}

static minnow_status time_all(Bench *bench, char *list) {
  const char *devices[MOST_DEVICES];
  size_t count = 0;
  for (char *rest, *id = strtok_r(list, ", ", &rest); id; id = strtok_r(NULL, ", ", &rest)) {
    if (count == MOST_DEVICES)
      return fail(MINNOW_BAD_USAGE, "--device takes up to %d devices", MOST_DEVICES);
    devices[count++] = id;
  }
  if (bench->job->devices && !count)
    return fail(MINNOW_BAD_USAGE, "--device needs a value: --device A,B,...");
  minnow_status status = minnow_bench(bench->job->options, devices, count);
  TRY(bench->kept ? bench->kept : reported(status));
  signals_defer();
  return save_file(bench->job->plot_path, draw_timings, &bench->timings);
}

static minnow_status run_bench(Job *job) {
  TRY(check_outputs(job));
  Bench bench = {job, .timings.layers = minnow_options_get(job->options, "layers")};
  char *list = strdup(job->devices ? job->devices : "");
  minnow_options_observe(job->options, observe, &bench);
  minnow_status status = list ? time_all(&bench, list) : out_of_memory();
  timings_release(&bench.timings);
  free(list);
  if (!status)
    job_done(job);
  return status;
}

const Command bench_command = {
    .name = "bench",
    .summary = "Time any net on any device, with no data",
    .example = "minnow bench --layers \"dense(64) tanh dense(4)\" --shape 32 --batch 256",
    .more_examples =
        "  minnow bench --layers \"dense({width}) relu dense(10)\" --mode predict \\\n"
        "      --grid width=16,256,4096 --device cpu,cuda --plot widths.svg\n"
        "\nThe spread is from the fastest run to the slowest, and the speed-up is over the\n"
        "first device.\n",
    .groups = GROUP_BENCH | MINNOW_GROUP_BENCH,
    .borrows = (const char *const[]){"no-bias", "optimizer", "momentum", "nesterov", "precision",
                                     "threads", NULL},
    .run = run_bench,
};
