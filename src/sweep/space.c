/* Reads which names a sweep varies, and refuses those that it cannot. */
#include "sweep/space.h"

#include "prepare/settings.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static const char *objection_of_a_sweep(OptionId option) {
  minnow_option_group group = minnow_option_at(option)->group;
  if (option == OPTION_LOSS)
    return "one loss cannot be ranked against another";
  if (option == OPTION_PRESET)
    return "it decides the defaults of all members";
  if (option == OPTION_TARGET_SCALE)
    return "a loss on logarithms cannot be ranked against one on the targets";
  if (option == OPTION_VALIDATION || option == OPTION_FOLDS || option == OPTION_FOLD ||
      option == OPTION_SPLIT_SEED)
    return "all candidates are ranked on the same rows";
  if (option == OPTION_SHAPE || group == MINNOW_GROUP_DATA || group == MINNOW_GROUP_TEST)
    return "all members share one reading of the data";
  if (group == MINNOW_GROUP_DEVICE)
    return option == OPTION_PRECISION ? NULL : "one device trains the whole sweep";
  if (option == OPTION_EVAL_EVERY || (group != MINNOW_GROUP_NET && group != MINNOW_GROUP_TRAINING))
    return "it does not bear on how a net learns";
  return NULL;
}

const Axis *mn_space_axis(const Space *space, OptionId option) {
  for (size_t i = 0; i < space->axis_count; i++)
    if (space->axes[i].option == option)
      return &space->axes[i];
  return NULL;
}

Placeholder mn_next_placeholder(const char *text) {
  const char *start = strchr(text, '{'), *end = start ? strchr(start, '}') : NULL;
  if (!end)
    return (Placeholder){0};
  Placeholder placeholder = {
      .start = start, .end = end + 1, .name = start + 1 + strspn(start + 1, BLANKS)};
  while (end > placeholder.name && strchr(BLANKS, end[-1]))
    end--;
  placeholder.length = (size_t)(end - placeholder.name);
  return placeholder;
}

const Axis *mn_placeholder_axis(const Space *space, Placeholder placeholder) {
  for (const Axis *axis = space->axes; axis < space->axes + space->axis_count; axis++)
    if (!strncmp(axis->name, placeholder.name, placeholder.length) &&
        !axis->name[placeholder.length])
      return axis;
  return NULL;
}

/* The option that a name stands for, or OPTION_COUNT. */
static OptionId option_named(const char *name) {
  Phrase spelt = mn_excerpt(name);
  for (char *at = spelt.text; (at = strchr(at, '_'));)
    *at = '-';
  return mn_option_find(spelt.text);
}

static Status split_list(Space *space, const minnow_options *options, OptionId list) {
  char *text, *rest;
  if (!mn_option_given(options, list))
    return MINNOW_OK;
  TRY(mn_format(&text, "%s", mn_option_text(options, list)));
  Status status = MINNOW_OK;
  for (char *entry = strtok_r(text, ";", &rest); !status && entry;
       entry = strtok_r(NULL, ";", &rest))
    if (entry[strspn(entry, BLANKS)]) {
      Axis *axis = &space->axes[space->axis_count++];
      axis->stride = list == OPTION_GRID;
      if (!(status = mn_axis_split(axis, entry, list)))
        axis->option = option_named(axis->name);
    }
  free(text);
  return status;
}

static size_t most_entries(const minnow_options *options, OptionId list) {
  size_t count = 0;
  for (const char *at = mn_option_text(options, list); at; at = strchr(at + 1, ';'))
    count++;
  return count;
}

/* Adds the names of the placeholders in all the layers that the sweep has. */
static Status gather_placeholders(const Space *space, NameSet *placeholders) {
  const Axis *axis = mn_space_axis(space, OPTION_LAYERS);
  char *const *texts = axis ? axis->values.names : &space->base.given[OPTION_LAYERS];
  for (size_t i = 0; i < (axis ? axis->values.count : !!*texts); i++)
    for (Placeholder placeholder = mn_next_placeholder(texts[i]); placeholder.start;
         placeholder = mn_next_placeholder(placeholder.end))
      TRY(mn_name_set_add(placeholders, placeholder.name, placeholder.length, &(int32_t){0}));
  return MINNOW_OK;
}

/* The first placeholder that no axis fills, or NULL. */
static const char *unfilled_placeholder(const Space *space, const Names *placeholders) {
  for (size_t i = 0; i < placeholders->count; i++)
    if (!mn_placeholder_axis(space, (Placeholder){.name = placeholders->names[i],
                                                  .length = strlen(placeholders->names[i])}))
      return placeholders->names[i];
  return NULL;
}

static Status unknown_name(const Space *space, const Axis *axis, const Names *placeholders) {
  const char *names[OPTION_COUNT];
  size_t count = 0;
  for (OptionId option = 0; option < OPTION_COUNT; option++)
    if (!space->objection_to(option))
      names[count++] = minnow_option_at(option)->name;
  Phrase hint =
      mn_did_you_mean(axis->name, (const char *const *)placeholders->names, placeholders->count);
  if (!*hint.text)
    hint = mn_did_you_mean(starts_with(axis->name, "learning") ? "lr" : axis->name, names, count);
  mn_set_error("that is no option to vary, and --layers has no {%s}%s", mn_excerpt(axis->name).text,
               hint.text);
  const char *unfilled = unfilled_placeholder(space, placeholders);
  if (*hint.text)
    return MINNOW_BAD_USAGE;
  if (unfilled)
    return FAIL(MINNOW_BAD_USAGE, "%s, while its {%s} has no values; use one name for both",
                minnow_error(), mn_excerpt(unfilled).text);
  return FAIL(MINNOW_BAD_USAGE, "%s; mark its place in the net, as in --layers \"%s\"",
              minnow_error(),
              starts_with(axis->name, "drop") ? "dense(64) relu dropout({dropout}) dense"
                                              : "dense({width}) relu dense");
}

/* Settles whether the name is an option or a placeholder. */
static Status check_name(Space *space, Axis *axis, const NameSet *placeholders) {
  const char *objection = axis->option == IN_LAYERS ? NULL : space->objection_to(axis->option);
  if (mn_name_set_find(placeholders, axis->name, strlen(axis->name)) != NAME_UNKNOWN) {
    if (axis->option != IN_LAYERS && !objection)
      return FAIL(MINNOW_BAD_USAGE, "that is both an option and a {NAME} in --layers; call the "
                                    "second something else");
    axis->option = IN_LAYERS;
  } else if (axis->option == IN_LAYERS) {
    return unknown_name(space, axis, &placeholders->list);
  } else if (objection) {
    return FAIL(MINNOW_BAD_USAGE, "it cannot be swept, since %s; run the command for each value",
                objection);
  } else if (mn_option_given(&space->base, axis->option)) {
    return FAIL(MINNOW_BAD_USAGE, "--%s is given as well; leave one of them out",
                minnow_option_at(axis->option)->name);
  } else {
    memcpy(axis->name, minnow_option_at(axis->option)->name, strlen(axis->name) + 1); /* _ is - */
  }
  for (const Axis *other = space->axes; other < axis; other++)
    if (!strcmp(other->name, axis->name))
      return FAIL(MINNOW_BAD_USAGE, "it is swept twice; give all its values in one place");
  return MINNOW_OK;
}

static Status check_axes(Space *space, NameSet *placeholders) {
  TRY(gather_placeholders(space, placeholders));
  for (Axis *axis = space->axes; axis < space->axes + space->axis_count; axis++) {
    Status status = check_name(space, axis, placeholders);
    if (!status)
      status = axis->stride ? mn_axis_check_grid(axis)
                            : mn_axis_read_range(axis, mn_option_count(&space->base, OPTION_SEED));
    if (status)
      return mn_blame(status, "--%s %s", axis->stride ? "grid" : "range",
                      mn_excerpt(axis->name).text);
  }
  const char *name = unfilled_placeholder(space, &placeholders->list);
  if (name)
    return FAIL(MINNOW_BAD_USAGE, "--layers has {%s}, but no values for it; add --grid %s=A,B",
                mn_excerpt(name).text, mn_excerpt(name).text);
  return MINNOW_OK;
}

static Status check_draws_and_seeds(const Space *space, const minnow_options *options) {
  bool ranges = space->axis_count && !space->axes[space->axis_count - 1].stride;
  uint64_t seeds = mn_option_count(options, OPTION_SEEDS);
  if (ranges != mn_option_given(options, OPTION_RANDOM))
    return FAIL(MINNOW_BAD_USAGE, ranges ? "--range needs --random N, to say how many to draw"
                                         : "--random needs a --range NAME=LOW:HIGH to draw from");
  if (seeds > 1 && mn_space_axis(space, OPTION_SEED))
    return FAIL(MINNOW_BAD_USAGE, "--seeds does not go with a swept seed; leave one of them out");
  if (seeds - 1 > INT64_MAX - mn_option_count(options, OPTION_SEED))
    return FAIL(MINNOW_BAD_USAGE, "--seeds goes past the greatest seed, %" PRId64 "; lower --seed",
                INT64_MAX);
  if (mn_option_given(options, OPTION_FOLD))
    return FAIL(MINNOW_BAD_USAGE,
                "a sweep trains all of its --folds; leave --fold out, or pick one "
                "member with --only ID");
  return MINNOW_OK;
}

static Status count_members(Space *space, const minnow_options *options, size_t most) {
  size_t draws = max_size(mn_option_count(options, OPTION_RANDOM), 1);
  space->seeds = mn_option_count(options, OPTION_SEEDS);
  space->folds = max_size(mn_option_count(options, OPTION_FOLDS), 1);
  double configurations = (double)draws;
  space->grid_size = 1;
  for (Axis *axis = space->axes + space->axis_count; axis > space->axes;)
    if ((--axis)->stride) {
      axis->stride = space->grid_size;
      space->grid_size *= axis->values.count; /* if this wraps, the sweep is refused */
      configurations *= (double)axis->values.count;
    }
  if (configurations * (double)space->seeds * (double)space->folds > (double)most)
    return FAIL(MINNOW_BAD_USAGE,
                "%.0f configuration%s x %zu seed%s x %zu fold%s are past the limit of %zu members "
                "in a sweep; try fewer",
                configurations, plural(configurations > 1 ? 2 : 1), space->seeds,
                plural(space->seeds), space->folds, plural(space->folds), most);
  space->configurations = draws * space->grid_size;
  return MINNOW_OK;
}

/* Leaves an option such as "momentum" out for the optimisers that do not take it, so that one sweep
 * can compare them. */
static void spare_options(Space *space) {
  const Axis *optimizers = mn_space_axis(space, OPTION_OPTIMIZER);
  for (OptionId id = 0; optimizers && id < OPTION_COUNT; id++) {
    size_t takers = 0;
    for (size_t i = 0; i < optimizers->values.count; i++)
      takers += mn_optimizer_takes(optimizers->values.names[i], id);
    space->spared[id] = takers && takers < optimizers->values.count &&
                        (mn_space_axis(space, id) || !mn_option_at_default(&space->base, id));
    if (space->spared[id])
      mn_note(&space->base, "%s is for %s, so the other optimisers train without it",
              minnow_option_at(id)->name, mn_optimizers_taking(id));
  }
}

Status mn_space_read(Space *space, const minnow_options *options, size_t most) {
  if (!space->objection_to)
    space->objection_to = objection_of_a_sweep;
  TRY(mn_options_copy(&space->base, options));
  for (OptionId option = 0; option < OPTION_COUNT; option++)
    if (minnow_option_at(option)->group & (MINNOW_GROUP_SWEEP | MINNOW_GROUP_CHECKPOINT))
      mn_option_forget(&space->base, option);
  TRY(ALLOCATE(space->axes,
               most_entries(options, OPTION_GRID) + most_entries(options, OPTION_RANGE)));
  TRY(split_list(space, options, OPTION_GRID));
  TRY(split_list(space, options, OPTION_RANGE));
  NameSet placeholders = {0};
  Status status = check_axes(space, &placeholders);
  mn_name_set_release(&placeholders);
  TRY(status);
  TRY(check_draws_and_seeds(space, options));
  TRY(count_members(space, options, most));
  spare_options(space);
  return MINNOW_OK;
}

void mn_space_release(Space *space) {
  for (size_t i = 0; i < space->axis_count; i++) {
    free(space->axes[i].name);
    mn_names_release(&space->axes[i].values);
  }
  free(space->axes);
  mn_options_release(&space->base);
}
