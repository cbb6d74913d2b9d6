/* Reads the option "augment". */
#include "model/augment.h"

#include <stdlib.h>
#include <string.h>

#define SEPARATORS " \t,"

/* Steps over `name(NUMBER)`, if that comes next and *number is still 0. */
static bool take_sized(const char **text, const char *name, int *number) {
  const char *open = *text + strlen(name);
  if (*number || !starts_with(*text, name) || *open != '(' || open[1] < '1' || open[1] > '9')
    return false;
  char *end;
  const unsigned long read = strtoul(open + 1, &end, 10);
  if (*end != ')' || read > MAX_FEATURES)
    return false;
  *number = (int)read;
  *text = end + 1;
  return true;
}

static Status parse(const char *text, Augment *augment) {
  *augment = (Augment){0};
  if (!text || !strcmp(text, "none"))
    return MINNOW_OK;
  for (const char *at = text; *(at += strspn(at, SEPARATORS)) || !augments(*augment);)
    if (!augment->flip && starts_with(at, "flip") && strchr(SEPARATORS, at[strlen("flip")]))
      augment->flip = 1, at += strlen("flip");
    else if (!take_sized(&at, "shift", &augment->shift) &&
             !take_sized(&at, "cutout", &augment->cutout))
      return FAIL(MINNOW_BAD_USAGE,
                  "--augment takes flip, shift(PIXELS) and cutout(SIDE), each at most once, as in "
                  "\"flip shift(2) cutout(8)\"; or none. It cannot take \"%s\"",
                  mn_excerpt(at).text);
  return MINNOW_OK;
}

Status mn_augment_of(const minnow_model *model, Augment *augment) {
  const Net *net = &model->net;
  TRY(parse(mn_option_text(&model->options, OPTION_AUGMENT), augment));
  if (!augments(*augment))
    return MINNOW_OK;
  if (model->schema.input_count && model->schema.input_count != net->features)
    return FAIL(MINNOW_BAD_USAGE, "--augment is for images and sequences, which have no text "
                                  "columns; leave it out, or --drop them");
  if (!net->input.height)
    return FAIL(MINNOW_BAD_USAGE,
                "--augment is for images and sequences, but a row is %zu plain "
                "numbers; leave it out, or say how they form one with --shape",
                net->features);
  if (!model->classes.count && shape_places(output_shape(net)) > 1 &&
      (augment->flip || augment->shift))
    return FAIL(MINNOW_BAD_USAGE, "the targets are images too, and --augment would not flip or "
                                  "shift those; leave it out, or give only cutout");
  if (max_size((size_t)augment->shift, (size_t)augment->cutout) >=
      max_size(net->input.height, net->input.width))
    return FAIL(MINNOW_BAD_USAGE,
                "--augment \"%s\" would leave nothing of an image of %s; give smaller numbers",
                mn_option_text(&model->options, OPTION_AUGMENT), mn_shape_text(net->input).text);
  return MINNOW_OK;
}
