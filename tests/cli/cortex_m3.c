/* Firmware for QEMU's mps2-an385, a Cortex-M3. It calls PREDICT on each row of the host's file
 * "rows", and writes the outputs to "outputs". Then "cost" gets the most bytes of stack and the
 * most ticks of the 25 MHz clock that one call took. */
#include "net.h"

#include <stddef.h>
#include <stdint.h>

enum { OPEN = 1, WRITE = 5, READ = 6, EXIT = 0x18, FINISHED = 0x20026 }; /* Arm's semihosting */
enum { FOR_READING = 1, FOR_WRITING = 5, PAINTED_WORDS = 16384, PAINT = 0x5ca1ab1e };
#define SYSTICK ((volatile uint32_t *)0xe000e010) /* control, reload and the falling count */

static int host(int operation, uintptr_t argument) {
  register int result __asm__("r0") = operation;
  register uintptr_t block __asm__("r1") = argument;
  __asm__ volatile("bkpt 0xab" : "+r"(result) : "r"(block) : "memory");
  return result;
}

#define HOST(operation, a, b, c) host(operation, (uintptr_t)(uintptr_t[]){a, b, c})
#define OPEN_FILE(name, mode) HOST(OPEN, (uintptr_t)name, mode, sizeof name - 1)

/* There is no C library here. Only a float net's softmax calls expf, and its costs alone count. */
void *memcpy(void *to, const void *from, size_t size) {
  for (size_t i = 0; i < size; i++)
    ((volatile char *)to)[i] = ((const char *)from)[i];
  return to;
}
void *memset(void *to, int byte, size_t size) {
  for (size_t i = 0; i < size; i++)
    ((volatile char *)to)[i] = (char)byte;
  return to;
}
float expf(float x) {
  x = x < -30 ? 0 : 1 + x / 1024;
  for (int i = 0; i < 10; i++)
    x *= x;
  return x;
}

void reset(void) {
  static IN in[NET_INPUTS];
  static OUT out[NET_OUTPUTS];
  uint32_t cost[2] = {0};
  const int rows = OPEN_FILE("rows", FOR_READING), outputs = OPEN_FILE("outputs", FOR_WRITING);
  SYSTICK[1] = 0xffffff;
  SYSTICK[0] = 5;
  while (!HOST(READ, rows, (uintptr_t)in, sizeof in)) {
    volatile uint32_t *top;
    __asm__ volatile("mov %0, sp" : "=r"(top));
    for (int i = 1; i <= PAINTED_WORDS; i++)
      top[-i] = PAINT;
    const uint32_t before = SYSTICK[2];
    PREDICT(in, out);
    const uint32_t ticks = (before - SYSTICK[2]) & 0xffffff;
    uint32_t words = PAINTED_WORDS;
    while (*(top - words) == PAINT)
      words--;
    cost[0] = 4 * words > cost[0] ? 4 * words : cost[0];
    cost[1] = ticks > cost[1] ? ticks : cost[1];
    HOST(WRITE, outputs, (uintptr_t)out, sizeof out);
  }
  const int costs = OPEN_FILE("cost", FOR_WRITING);
  HOST(WRITE, costs, (uintptr_t)cost, sizeof cost);
  host(EXIT, FINISHED);
}

__attribute__((section(".vectors"))) void *const vectors[] = {(void *)0x20100000, (void *)reset};
