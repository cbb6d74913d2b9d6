/* minnow_bench: every point of a grid, on every device. */
#include "bench/case.h"

#include "sweep/space.h"

#include <stdlib.h>

enum { MOST_POINTS = 10000 };

typedef struct {
  Space space;
  NameSet devices;
  Status listed;      /* how adding the usable ones went */
  const char **names; /* [axis_count + 1], and after those as many values */
} Grid;

static const char *objection_to(OptionId option) {
  switch (option) {
  case OPTION_LAYERS:
  case OPTION_NO_BIAS:
  case OPTION_SHAPE:
  case OPTION_LOSS:
  case OPTION_OPTIMIZER:
  case OPTION_MOMENTUM:
  case OPTION_NESTEROV:
  case OPTION_BATCH:
  case OPTION_PRECISION:
  case OPTION_THREADS:
  case OPTION_DEVICE: /* which gets advice of its own */
    return NULL;
  case OPTION_MODE:
    return "steps and predictions make different tables";
  default:
    return "it does not bear on the time of a step";
  }
}

static Status add_device(Grid *grid, const char *id) {
  return mn_name_set_add(&grid->devices, id, strlen(id), &(int32_t){0});
}

static void add_if_usable(const minnow_device *device, void *context) {
  Grid *grid = context;
  if (device->usable && !grid->listed)
    grid->listed = add_device(grid, device->id);
  if (!device->usable)
    mn_note(&grid->space.base, "%s is left out, as it cannot be used; minnow devices says why",
            device->id);
}

static Status name_devices(Grid *grid, const char *const *devices, size_t count) {
  if (!count)
    minnow_devices(add_if_usable, grid);
  for (size_t i = 0; i < count; i++) {
    if (!strcmp(devices[i], "auto"))
      return FAIL(MINNOW_BAD_USAGE, "auto chooses for a whole job; name the devices to time, or "
                                    "leave --device out for all of them");
    TRY(mn_option_check(OPTION_DEVICE, devices[i]));
    Choice choice;
    TRY(mn_choose_device(devices[i], NULL, (DeviceRequest){0}, &choice));
    TRY(add_device(grid, mn_device_id(choice.device.backend, choice.device.index).text));
  }
  return grid->listed;
}

static Status time_everywhere(const Grid *grid, size_t number, BenchCase *bench) {
  const Space *space = &grid->space;
  const Names *devices = &grid->devices.list;
  const char **values = grid->names + space->axis_count + 1;
  for (size_t i = 0; i < space->axis_count; i++) {
    grid->names[i] = space->axes[i].name;
    values[i] = mn_axis_value(space, &space->axes[i], number, NULL);
  }
  TRY(mn_case_fill(bench));
  minnow_timing timing = {.configuration = number, .names = grid->names, .values = values};
  for (size_t i = 0; i < devices->count; i++)
    TRY(mn_case_time(bench, devices->names[i], timing,
                     (double)(number * devices->count + i) /
                         (double)(space->configurations * devices->count)));
  return MINNOW_OK;
}

/* Checks each point, and with `timed` goes on to time it. */
static Status go_through(const Grid *grid, bool timed) {
  for (size_t number = 0; number < grid->space.configurations; number++) {
    Configuration configuration;
    BenchCase bench = {0};
    mn_configure(&grid->space, number, &configuration);
    Status status = mn_configure_layers(&grid->space, number, &configuration);
    if (!status)
      status = mn_case_describe(&bench, &configuration.options);
    for (size_t i = 0; !status && !timed && i < grid->devices.list.count; i++)
      status = mn_case_plan(&bench, grid->devices.list.names[i], &(Choice){0});
    if (!status && timed)
      status = time_everywhere(grid, number, &bench);
    mn_case_release(&bench);
    free(configuration.layers);
    if (status)
      return status == MINNOW_STOPPED ? status
                                      : mn_blame_configuration(status, &grid->space, number);
  }
  return MINNOW_OK;
}

/* Refuses the options that shape a step when predictions are timed. */
static Status refuse_idle_options(const Space *space) {
  static const OptionId idle[] = {OPTION_OPTIMIZER, OPTION_MOMENTUM, OPTION_NESTEROV};
  for (size_t i = 0; mn_option_is(&space->base, OPTION_MODE, "predict") && i < COUNT(idle); i++)
    if (mn_option_given(&space->base, idle[i]) || mn_space_axis(space, idle[i]))
      return FAIL(MINNOW_BAD_USAGE, "--%s does not bear on --mode predict; leave one of them out",
                  minnow_option_at(idle[i])->name);
  return MINNOW_OK;
}

static Status run(Grid *grid, const minnow_options *options, const char *const *devices,
                  size_t count) {
  if (mn_option_given(options, OPTION_RANGE))
    return FAIL(MINNOW_BAD_USAGE, "only a sweep draws from a --range; use --grid");
  TRY(mn_space_read(&grid->space, options, MOST_POINTS));
  if (mn_space_axis(&grid->space, OPTION_DEVICE))
    return FAIL(MINNOW_BAD_USAGE, "--grid device: write --device A,B in its place");
  TRY(refuse_idle_options(&grid->space));
  TRY(ALLOCATE(grid->names, 2 * grid->space.axis_count + 2));
  TRY(name_devices(grid, devices, count));
  TRY(go_through(grid, false));
  return go_through(grid, true);
}

minnow_status minnow_bench(const minnow_options *options, const char *const *devices,
                           size_t count) {
  NEED(options);
  if (count)
    NEED(devices);
  for (size_t i = 0; i < count; i++)
    NEED(devices[i]);
  Grid grid = {.space.objection_to = objection_to};
  Status status = run(&grid, options, devices, count);
  mn_space_release(&grid.space);
  mn_name_set_release(&grid.devices);
  free((void *)grid.names);
  return status;
}
