/* Puts what the parts of the check have to say into events. */
#include "check/check.h"

#include "model/neutral.h"

#include <stdio.h>

/* Emits a formatted message. A cure may hold a rate to type, so its decimal point must not follow
 * the locale. */
Status mn_report(const Check *check, minnow_event_kind kind, const char *finding,
                 const char *format, ...) {
  char message[MESSAGE_SIZE];
  Neutral neutral = neutral_begin();
  if (!neutral.own)
    return FAIL(MINNOW_NO_MEMORY, "out of memory");
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);
  neutral_end(neutral);
  return mn_emit(
      check->options,
      &(minnow_event){.kind = kind, .message = message, .topic = check->topic, .finding = finding});
}

Status mn_report_progress(const Check *check) {
  return mn_emit(check->options,
                 &(minnow_event){.kind = MINNOW_EVENT_PROGRESS, .fraction = check->progress});
}

/* Appends a layer, or a bracket or quote, with a blank wherever the syntax of --layers has one. */
static void append(Cure *cure, const char *text) {
  size_t length = strlen(cure->text);
  bool blank = *text && !strchr("\")", *text) && !strchr("\"(", cure->text[length - 1]);
  snprintf(cure->text + length, sizeof cure->text - length, "%s%s", blank ? " " : "", text);
}

Cure mn_cure_layers(const Check *check, const Layer *first, size_t removed, const char *added) {
  const Net *net = check->net;
  size_t index = (size_t)(first - net->layers);
  Cure cure = {.text = "--layers \""};
  while (!*added && index && net->layers[index - 1].kind == LAYER_FORK &&
         net->layers[index - 1].partner == index + removed)
    index--, removed += 2;
  for (size_t i = 0; i < net->layer_count; i++) {
    if (i == index)
      append(&cure, added);
    if (i < index || i >= index + removed)
      append(&cure, net->layers[i].text);
  }
  append(&cure, "\"");
  return strlen(cure.text) + 1 == sizeof cure.text ? (Cure){.text = "edit --layers"} : cure;
}

const char *mn_cure_afresh(const Check *check) {
  return check->loaded ? " --init auto" : "";
}
