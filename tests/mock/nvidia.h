/* What the mock of NVIDIA's libraries says of its cards, which are all alike. A test may change it.
 */
#ifndef MN_TESTS_MOCK_NVIDIA_H
#define MN_TESTS_MOCK_NVIDIA_H

#include <stdbool.h>
#include <stddef.h>

typedef struct {
  int major, minor, multiprocessors, clock_khz, memory_clock_khz, memory_bus_bits, shared_bytes;
  bool integrated;
  size_t total_bytes, free_bytes;
} MockCard;

#define MOCK_H100                                                                                  \
  {                                                                                                \
    .major = 9, .multiprocessors = 132, .clock_khz = 1980000, .memory_clock_khz = 2619000,         \
    .memory_bus_bits = 5120, .shared_bytes = 232448, .total_bytes = 85000000000,                   \
    .free_bytes = 84000000000                                                                      \
  }

typedef struct {
  MockCard card;
  int context_error;     /* what making a context gives; 0 for success */
  int contexts;          /* references to them that are held */
  int busy_card;         /* the one that NVML says is working, */
  unsigned busy_samples; /* in so many more of its answers */
  int nvml_error;        /* what asking for the utilisation gives */
} MockNvidia;

extern __attribute__((visibility("default"))) MockNvidia mock_nvidia;

#endif
