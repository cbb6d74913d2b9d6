/* The configurations of a sweep: every point of its grid, for each draw from its ranges.
 *
 * Configuration = draw * grid size + grid index, in which the last grid varies fastest. Each is
 * worked out from its number when it is wanted, so none takes any memory. */
#ifndef MN_SPACE_H
#define MN_SPACE_H

#include "math/random.h"
#include "model/options.h"

#define IN_LAYERS OPTION_COUNT

/* One name that is swept. */
typedef struct {
  char *name;
  OptionId option; /* or IN_LAYERS, for a {NAME} */
  Names values;    /* a grid's, or a range's two ends or list */
  size_t stride;   /* configurations from one of a grid's values to the next; 0 for a range */
  /* Of a range: */
  double low, high;
  bool whole, logarithmic;
  bool listed; /* it draws one of its values */
  Key key;     /* of its draws */
} Axis;

/* Start from zeroes, and release it whatever happens. */
typedef struct {
  /* Why an option cannot vary, or NULL if it can. Leave it NULL for the rules of a sweep. */
  const char *(*objection_to)(OptionId option);
  minnow_options base; /* what all members have in common; none of a sweep's or a checkpoint's */
  Axis *axes;
  size_t axis_count;
  size_t grid_size, configurations, seeds, folds;
  bool spared[OPTION_COUNT]; /* it is left out for the optimisers that do not take it */
} Space;

/* Checks each name and each value by itself, and that there are no more than `most` members. */
Status mn_space_read(Space *space, const minnow_options *options, size_t most);
void mn_space_release(Space *space);
/* The axis that sweeps an option, or NULL. */
const Axis *mn_space_axis(const Space *space, OptionId option);

/* A {NAME} in the text of some layers. */
typedef struct {
  const char *start, *end; /* with its braces; both NULL if there is none */
  const char *name;
  size_t length;
} Placeholder;

/* The first placeholder from `text` on. */
Placeholder mn_next_placeholder(const char *text);
/* The axis that fills a placeholder, or NULL. */
const Axis *mn_placeholder_axis(const Space *space, Placeholder placeholder);

/* A configuration's value on an axis: the grid's own text, or a draw written into `room`. */
const char *mn_axis_value(const Space *space, const Axis *axis, size_t configuration, Phrase *room);

/* The options of one configuration. They point into the space and the rooms, and are only read. */
typedef struct {
  minnow_options options;
  Phrase rooms[OPTION_COUNT];
  char *layers; /* for free(), once the placeholders are filled */
} Configuration;

/* The first fills in a configuration's options but for the placeholders in its layers, the second
 * fills those, and the third overrides one option with a number. */
void mn_configure(const Space *space, size_t number, Configuration *configuration);
Status mn_configure_layers(const Space *space, size_t number, Configuration *configuration);
void mn_configure_count(Configuration *configuration, OptionId option, uint64_t count);
/* Puts the configuration's values before the current message. */
Status mn_blame_configuration(Status status, const Space *space, size_t number);

/* axis.c: one entry of --grid or --range. */
#define BLANKS " \t\r\n"

/* Fills a zeroed axis from NAME=VALUES, which it cuts up. Release it even after a failure. */
Status mn_axis_split(Axis *axis, char *entry, OptionId list);
/* Both check its values, once its `option` is known. The second also reads them. */
Status mn_axis_check_grid(const Axis *axis);
Status mn_axis_read_range(Axis *axis, uint64_t seed);
/* One of its values as its option takes it: for bench, a shape may be just a number of inputs. */
const char *mn_axis_setting(const Axis *axis, const char *value, Phrase *room);

#endif
