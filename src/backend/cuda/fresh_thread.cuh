// Makes the thread's number opaque to the compiler at each use. Otherwise, in a long kernel, it
// hoists every address out of the loop over steps, spills them, and loads them back in each phase.
// Include this before any other file but dialect.h.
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
