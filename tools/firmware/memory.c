/* All that the core asks of a C library, for a compiler that has none. */
#include <stddef.h>

#if !__STDC_HOSTED__

void* memset(void* target, int value, size_t count) {
  for (volatile unsigned char* byte = target; count > 0; --count) {
    *byte++ = (unsigned char)value;
  }
  return target;
}

void* memcpy(void* target, const void* source, size_t count) {
  const unsigned char* from = source;
  for (volatile unsigned char* byte = target; count > 0; --count) {
    *byte++ = *from++;
  }
  return target;
}

#endif
