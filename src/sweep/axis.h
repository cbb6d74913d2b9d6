/* One entry of --grid or --range. */
#ifndef MN_AXIS_H
#define MN_AXIS_H

#include "sweep/space.h"

#define BLANKS " \t\r\n"

/* Fills a zeroed axis from NAME=VALUES, which it cuts up. Release it even after a failure. */
Status mn_axis_split(Axis *axis, char *entry, OptionId list);
/* Both check its values, once its `option` is known. The second also reads them. */
Status mn_axis_check_grid(const Axis *axis);
Status mn_axis_read_range(Axis *axis, uint64_t seed);
/* One of its values as its option takes it: for bench, a shape may be just a number of inputs. */
const char *mn_axis_setting(const Axis *axis, const char *value, Phrase *room);

#endif
