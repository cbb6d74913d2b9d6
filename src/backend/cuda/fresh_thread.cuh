// Makes the compiler take the thread's number for a new one at each use. Otherwise, in a long
// kernel, it works out every address before the first step, runs out of registers, and fetches them
// back from memory in each phase. Include this before any other file but dialect.h.
#pragma once

#include "backend/gpu/dialect.h"

FORMULA unsigned fresh_thread_number() {
  unsigned number = THREAD_NUMBER;
  asm volatile("" : "+r"(number));
  __builtin_assume(number < SHAPE_threads);
  return number;
}
#undef THREAD_NUMBER
#define THREAD_NUMBER fresh_thread_number()
