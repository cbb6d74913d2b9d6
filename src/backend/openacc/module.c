/* The plain loops once more, compiled with their directives, and the device's memory. */
#include "backend/openacc/module.h"
#include "backend/plain/loops.h"

#include <openacc.h>
#include <pthread.h>

/* The runtime ends the process where it has no memory for a launch. */
enum { SPARE_BYTES = 1 << 26 };

static int chosen;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static acc_device_t type_of(int card) {
  return card < 0 ? acc_device_host : acc_device_nvidia;
}

/* The runtime's device is the thread's own, and the program may use OpenACC for other things. */
static void enter(void) {
  pthread_mutex_lock(&lock);
  acc_set_device_num(chosen < 0 ? 0 : chosen, type_of(chosen));
}

#define ON_DEVICE(call) (enter(), (void)(call), (void)pthread_mutex_unlock(&lock))

static int count_cards(void) {
  return acc_get_num_devices(acc_device_nvidia);
}

static bool is_offloaded(void) {
  int offloaded = 0;
#pragma acc parallel num_gangs(1) copyout(offloaded)
  offloaded = acc_on_device(acc_device_not_host);
  return offloaded;
}

static Accelerator choose(int card) {
  Accelerator found = {0};
  chosen = card;
  ON_DEVICE(found.offloaded = is_offloaded());
  if (card < 0)
    return found;
  found.name = acc_get_property_string(card, acc_device_nvidia, acc_property_name);
  found.memory = acc_get_property(card, acc_device_nvidia, acc_property_memory);
  /* Never freed. GCC's runtime allocates a few bytes for each launch, which the driver has at hand
   * only while it holds some other small block. */
  ON_DEVICE(acc_malloc(1));
  return found;
}

static bool has_room(size_t size) {
  return chosen < 0 || size + SPARE_BYTES <=
                           acc_get_property(chosen, acc_device_nvidia, acc_property_free_memory);
}

static void *allocate(size_t size) {
  void *memory;
  ON_DEVICE(memory = has_room(size) ? acc_malloc(size) : NULL);
  return memory;
}

static void release(void *memory) {
  ON_DEVICE(acc_free(memory));
}

static void fill_bytes(unsigned char *to, int byte, size_t size) {
#pragma acc parallel loop GANGS gang(static : 1) worker vector deviceptr(to)
  for (size_t i = 0; i < size; i++)
    to[i] = (unsigned char)byte;
}

static void copy_bytes(unsigned char *to, const unsigned char *from, size_t size) {
#pragma acc parallel loop GANGS gang(static : 1) worker vector deviceptr(to, from)
  for (size_t i = 0; i < size; i++)
    to[i] = from[i];
}

static void fill(void *to, int byte, size_t size) {
  ON_DEVICE(fill_bytes(to, byte, size));
}

static void copy(void *to, const void *from, size_t size) {
  ON_DEVICE(copy_bytes(to, from, size));
}

static void write_to(void *to, const void *from, size_t size) {
  ON_DEVICE(acc_memcpy_to_device(to, (void *)from, size));
}

static void read_from(void *to, const void *from, size_t size) {
  ON_DEVICE(acc_memcpy_from_device(to, (void *)from, size));
}

static void run(const Op *op, const Op *there, const Pass *pass) {
  ON_DEVICE(run_op(op, there, pass));
}

MINNOW_API const Module MODULE_SYMBOL = {
    MINNOW_VERSION,
    "GCC " __VERSION__,
    count_cards,
    choose,
    {allocate, release, fill, copy, write_to, read_from, run, .pass_rows = 4096},
};
