/* minnow devices: what is usable, and why the rest is not. */
#include "commands/commands.h"

static void emit_device(const minnow_device *device, void *context) {
  (void)context;
  bool sized = device->usable && device->memory;
  emit(json_pack("{ss ss% ss sb so* so* so* so*}", "event", "device", "device", device->id,
                 strcspn(device->id, ":"), "device_id", device->id, "usable", device->usable,
                 "device_name", device->usable ? text_json(device->name) : NULL, "on_host",
                 device->usable ? json_boolean(device->on_host) : NULL, "detail",
                 text_json(device->detail), "memory_bytes",
                 sized ? json_integer((json_int_t)device->memory) : NULL));
}

static void print_device(const minnow_device *device, void *context) {
  (void)context;
  char memory[32] = "";
  if (device->usable && device->memory)
    snprintf(memory, sizeof memory, ", %.1f GB", (double)device->memory / 1e9);
  say(stdout, "%-8s %s%s: %s", device->id, device->usable ? device->name : "not usable", memory,
      device->detail);
}

static minnow_status devices(Job *job) {
  minnow_devices(job->json ? emit_device : print_device, NULL);
  return MINNOW_OK;
}

const Command devices_command = {
    .name = "devices",
    .summary = "List the usable devices, and why the others are not",
    .example = "minnow devices --json",
    .run = devices,
};
