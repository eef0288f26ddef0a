/* What the driver asks of a board, from the C library. */
#include <stdio.h>

#include "board.h"

void board_write(const void* bytes, size_t count) {
  (void)fwrite(bytes, 1, count, stdout);
}

int board_read(void* bytes, size_t count) {
  return fread(bytes, 1, count, stdin) == count;
}
