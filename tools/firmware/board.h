/* What a program on an emulated Cortex-M can ask of its board. Output and exit are semihosted. */
#ifndef BOARD_H
#define BOARD_H

#include <stddef.h>
#include <stdint.h>

void board_write(const void* bytes, size_t count);
void board_print(const char* text);
/* Fills `bytes` from standard input. Returns 0 at its end. */
int board_read(void* bytes, size_t count);

/* Of the processor's clock. Under `-icount shift=0` a tick is a fixed number of instructions. */
uint64_t board_ticks(void);
uint32_t board_ticks_per_million_instructions(void);

/* The second returns how far below its caller the stack has been written since the first. */
void board_paint_stack(void);
uint32_t board_stack_used(void);

/* Sets FPSCR. Returns 0 if there is none. */
int board_set_float_mode(uint32_t fpscr);
#define BOARD_ROUND_UP (1U << 22)
#define BOARD_FLUSH_TO_ZERO (1U << 24)

/* The RAM that nothing uses, and flash that is free for what QEMU's loader puts there. */
extern uint32_t board_free_ram[];
extern uint32_t board_free_ram_end[];
extern const uint32_t board_free_flash[];

#endif
