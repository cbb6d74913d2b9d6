/* minnow check: prints what was checked, and then each fault with its cure. */
#include "commands/commands.h"
#include "files/files.h"

enum { LINE_WIDTH = 80, GAP_DIGITS = 3 };

typedef struct {
  Job *job;
  json_t *findings; /* the messages that wait for the end of the plain report */
  bool in_doubt;    /* a part could not tell */
  bool lost;        /* a finding was dropped, for want of memory */
} Report;

static void emit_result(const minnow_event *event) {
  if (event->kind == MINNOW_EVENT_GRADIENT)
    emit(json_pack("{ss ss so}", "event", "gradient", "tensor", event->tensor, "gap",
                   real_json(event->gap, GAP_DIGITS)));
  else if (event->kind == MINNOW_EVENT_FINDING)
    emit(json_pack("{ss ss so ss}", "event", "finding", "kind", event->finding, "message",
                   text_json(event->message), "topic", event->topic));
  else
    emit(json_pack("{ss ss so}", "event",
                   event->kind == MINNOW_EVENT_PASSED ? "passed" : "undecided", "topic",
                   event->topic, "message", text_json(event->message)));
}

static void print_result(Report *report, const minnow_event *event) {
  if (event->kind == MINNOW_EVENT_GRADIENT) {
    say(stdout, "       %-10s %s: worst relative gap %.1e", "gradients", event->tensor, event->gap);
  } else if (event->kind == MINNOW_EVENT_FINDING) {
    say(stdout, "FAULT  %-10s %s", event->topic, event->finding);
    report->lost |= json_array_append_new(report->findings, text_json(event->message)) != 0;
  } else {
    report->in_doubt |= event->kind == MINNOW_EVENT_UNDECIDED;
    say(stdout, "%-6s %-10s %s", event->kind == MINNOW_EVENT_PASSED ? "ok" : "-", event->topic,
        event->message);
  }
}

static int observe_check(const minnow_event *event, void *context) {
  Report *report = context;
  bool result = event->topic && event->kind != MINNOW_EVENT_NOTE;
  if (result && report->job->json)
    emit_result(event);
  else if (result)
    print_result(report, event);
  return job_observe(event, report->job);
}

/* The length of the next word. An option and its value are one, so that they can be copied. */
static size_t word_length(const char *text) {
  size_t length = strcspn(text, " ");
  if (strncmp(text, "--", 2) || !text[length])
    return length;
  if (text[++length] == '"')
    length += 1 + strcspn(text + length + 1, "\"");
  return length + strcspn(text + length, " ");
}

static void print_paragraph(const char *text) {
  putchar('\n');
  while (*text) {
    size_t length = word_length(text);
    while (text[length] && length + 1 + word_length(text + length + 1) <= LINE_WIDTH)
      length += 1 + word_length(text + length + 1);
    say(stdout, "%.*s", (int)length, text);
    text += length + (text[length] == ' ');
  }
}

static minnow_status examine(Job *job, Report *report) {
  size_t faults;
  minnow_options_observe(job->options, observe_check, report);
  TRY(job_read_for_training(job));
  CALL(minnow_model_create(job->options, job->data, &job->model));
  CALL(minnow_check(job->model, job->data, &faults));
  if (report->lost)
    return out_of_memory();
  for (size_t i = 0; i < json_array_size(report->findings); i++)
    print_paragraph(json_string_value(json_array_get(report->findings, i)));
  if (!faults && !job->json)
    print_paragraph(
        report->in_doubt
            ? "No cause found, but the net is not cleared: see the lines marked with a dash."
            : "No fault found.");
  job->found_fault = faults > 0;
  job_done(job);
  return MINNOW_OK;
}

static minnow_status check(Job *job) {
  Report report = {job, .findings = json_array()};
  minnow_status status = examine(job, &report);
  json_decref(report.findings);
  return status;
}

const Command check_command = {
    .name = "check",
    .summary = "Check gradients, and say why a net will not learn",
    .example = "minnow check sales.csv --target price --optimizer sgd --lr 50",
    .takes_data = true,
    .groups = GROUP_PROFILE | MINNOW_GROUP_DATA | MINNOW_GROUP_TEST | MINNOW_GROUP_NET |
              MINNOW_GROUP_TRAINING | MINNOW_GROUP_DEVICE,
    .without = (const char *const[]){"test", "test-labels", "eval-every", "min-gain", "keep", NULL},
    .run = check,
};
