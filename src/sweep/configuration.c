/* From a configuration's number to its values, and to the options that they make. */
#include "sweep/space.h"

#include "model/neutral.h"
#include "prepare/settings.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static double between(const Axis *axis, double high, Key bits) {
  double fraction = (double)(bits >> 11) * 0x1p-53;
  return axis->logarithmic ? exp(log(axis->low) * (1 - fraction) + log(high) * fraction)
                           : axis->low * (1 - fraction) + high * fraction;
}

/* Draws a whole number from a range that includes both its ends. */
static const char *draw_whole(const Axis *axis, Key bits, Phrase *room) {
  uint64_t low, high;
  mn_parse_count(axis->values.names[0], &low);
  mn_parse_count(axis->values.names[1], &high);
  uint64_t drawn = axis->logarithmic ? (uint64_t)between(axis, axis->high + 1, bits)
                                     : low + bits % (max_size(high, low) - low + 1);
  snprintf(room->text, sizeof room->text, "%" PRIu64, min_size(max_size(drawn, low), high));
  return room->text;
}

/* Draws a real number, rounded to so few digits that the value shown is the value used. */
static const char *draw_real(const Axis *axis, Key bits, Phrase *room) {
  Neutral neutral = neutral_begin();
  snprintf(room->text, sizeof room->text, "%.4g", between(axis, axis->high, bits));
  double rounded = strtod(room->text, NULL);
  neutral_end(neutral);
  return rounded < axis->low    ? axis->values.names[0]
         : rounded > axis->high ? axis->values.names[1]
                                : room->text;
}

const char *mn_axis_value(const Space *space, const Axis *axis, size_t configuration,
                          Phrase *room) {
  if (axis->stride)
    return axis->values.names[configuration / axis->stride % axis->values.count];
  Key bits = random_bits(axis->key, configuration / space->grid_size);
  if (axis->listed)
    return axis->values.names[bits % axis->values.count];
  return axis->whole ? draw_whole(axis, bits, room) : draw_real(axis, bits, room);
}

void mn_configure(const Space *space, size_t number, Configuration *configuration) {
  minnow_options *options = &configuration->options;
  *options = space->base;
  configuration->layers = NULL;
  for (const Axis *axis = space->axes; axis < space->axes + space->axis_count; axis++)
    if (axis->option != IN_LAYERS) {
      Phrase *room = &configuration->rooms[axis->option];
      options->given[axis->option] =
          (char *)mn_axis_setting(axis, mn_axis_value(space, axis, number, room), room);
    }
  for (OptionId id = 0; id < OPTION_COUNT; id++)
    if (space->spared[id] && !mn_optimizer_takes(mn_option_text(options, OPTION_OPTIMIZER), id))
      options->given[id] = NULL;
}

Status mn_configure_layers(const Space *space, size_t number, Configuration *configuration) {
  char **layers = &configuration->options.given[OPTION_LAYERS];
  size_t done = 0;
  for (Placeholder placeholder;
       *layers && (placeholder = mn_next_placeholder(*layers + done)).start;) {
    Phrase room;
    const char *value =
        mn_axis_value(space, mn_placeholder_axis(space, placeholder), number, &room);
    char *filled;
    done = (size_t)(placeholder.start - *layers) + strlen(value);
    TRY(mn_format(&filled, "%.*s%s%s", (int)(placeholder.start - *layers), *layers, value,
                  placeholder.end));
    free(configuration->layers);
    *layers = configuration->layers = filled;
  }
  return MINNOW_OK;
}

void mn_configure_count(Configuration *configuration, OptionId option, uint64_t count) {
  char *text = configuration->options.given[option] = configuration->rooms[option].text;
  snprintf(text, sizeof(Phrase), "%" PRIu64, count);
}

Status mn_blame_configuration(Status status, const Space *space, size_t number) {
  char values[MESSAGE_SIZE / 2] = "";
  for (const Axis *axis = space->axes; axis < space->axes + space->axis_count; axis++) {
    Phrase room;
    size_t length = strlen(values);
    snprintf(values + length, sizeof values - length, "%s%s=%s", length ? ", " : "",
             mn_excerpt(axis->name).text,
             mn_excerpt(mn_axis_value(space, axis, number, &room)).text);
    if (status == MINNOW_BAD_USAGE && axis->option == IN_LAYERS && axis->whole && axis->low == 0 &&
        axis->high == 1)
      mn_set_error("%s; 0:1 draws only whole numbers, so for fractions write %s=0:1.0",
                   minnow_error(), mn_excerpt(axis->name).text);
  }
  return *values ? mn_blame(status, "with %s", values) : status;
}
