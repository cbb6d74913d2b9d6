/* Puts what the parts of the check have to say into events. */
#include "check/check.h"

#include "model/neutral.h"

#include <stdio.h>
#include <string.h>

/* A cure may hold a rate to type, so its decimal point must not follow the locale. */
static Status tell(const Check *check, minnow_event event, const char *format, va_list arguments) {
  char message[MESSAGE_SIZE];
  Neutral neutral = neutral_begin();
  if (!neutral.own)
    return FAIL(MINNOW_NO_MEMORY, "out of memory");
  vsnprintf(message, sizeof message, format, arguments);
  neutral_end(neutral);
  event.message = message;
  return mn_emit(check->options, &event);
}

Status mn_found(Check *check, const char *kind, const char *format, ...) {
  minnow_event event = {.kind = MINNOW_EVENT_FINDING, .topic = check->topic, .finding = kind};
  check->faults++;
  va_list arguments;
  va_start(arguments, format);
  Status status = tell(check, event, format, arguments);
  va_end(arguments);
  return status;
}

Status mn_passed(const Check *check, const char *format, ...) {
  minnow_event event = {.kind = MINNOW_EVENT_PASSED, .topic = check->topic};
  va_list arguments;
  va_start(arguments, format);
  Status status = tell(check, event, format, arguments);
  va_end(arguments);
  return status;
}

Status mn_undecided(const Check *check, const char *format, ...) {
  minnow_event event = {.kind = MINNOW_EVENT_UNDECIDED, .topic = check->topic};
  va_list arguments;
  va_start(arguments, format);
  Status status = tell(check, event, format, arguments);
  va_end(arguments);
  return status;
}

Status mn_report_gap(const Check *check, const Tensor *tensor, double gap) {
  return mn_emit(check->options, &(minnow_event){.kind = MINNOW_EVENT_GRADIENT,
                                                 .topic = check->topic,
                                                 .tensor = tensor->name,
                                                 .gap = gap});
}

Status mn_report_progress(const Check *check) {
  return mn_emit(check->options,
                 &(minnow_event){.kind = MINNOW_EVENT_PROGRESS, .fraction = check->progress});
}

static void append(Cure *cure, const char *text) {
  size_t length = strlen(cure->text);
  bool blank = *text && *text != '"' && cure->text[length - 1] != '"';
  snprintf(cure->text + length, sizeof cure->text - length, "%s%s", blank ? " " : "", text);
}

Cure mn_cure_layers(const Check *check, size_t index, size_t removed, const char *added) {
  Cure cure = {"--layers \""};
  for (size_t i = 0; i < check->net->layer_count; i++) {
    if (i == index)
      append(&cure, added);
    if (i < index || i >= index + removed)
      append(&cure, check->net->layers[i].text);
  }
  append(&cure, "\"");
  if (strlen(cure.text) + 1 == sizeof cure.text)
    return (Cure){"edit --layers"};
  return cure;
}

const char *mn_cure_afresh(const Check *check) {
  return check->loaded ? " --init auto" : "";
}
