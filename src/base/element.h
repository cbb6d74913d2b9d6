/* Raw inputs, whichever minnow_element they are. */
#ifndef MN_ELEMENT_H
#define MN_ELEMENT_H

#include <minnow/minnow.h>

static inline size_t element_size(minnow_element element) {
  return element == MINNOW_UINT8 ? 1 : sizeof(float);
}

/* Always inlined, as all must be that an OpenACC loop calls. */
static inline __attribute__((always_inline)) float
element_at(const void *inputs, minnow_element element, size_t index) {
  return element == MINNOW_UINT8 ? (float)((const uint8_t *)inputs)[index]
                                 : ((const float *)inputs)[index];
}

#endif
