/* Start-up code and services for QEMU's Cortex-M boards. */
#include "board.h"

#define REGISTER(address) (*(volatile uint32_t*)(address))
#define SYSTICK_CONTROL REGISTER(0xE000E010)
#define SYSTICK_RELOAD REGISTER(0xE000E014)
#define SYSTICK_VALUE REGISTER(0xE000E018)
#define COPROCESSOR_ACCESS REGISTER(0xE000ED88)

/* Operations and constants of Arm semihosting. */
enum { kOpen = 1, kWrite = 5, kRead = 6, kExitExtended = 0x20 };
enum { kReadMode = 0, kWriteMode = 4, kApplicationExit = 0x20026 };
enum { kTickPeriod = 1 << 24, kFaultStatus = 70, kPaint = 0x5AC3A53C };

extern uint32_t data_source[], data_start[], data_end[], bss_start[], bss_end[], stack_top[];
int main(void);

static uintptr_t input, output;
static volatile uint32_t tick_periods;

static uintptr_t semihost(uintptr_t operation, uintptr_t first, uintptr_t second, uintptr_t third) {
  const uintptr_t block[3] = {first, second, third};
  register uintptr_t r0 __asm__("r0") = operation;
  register const uintptr_t* r1 __asm__("r1") = block;
  __asm__ volatile("bkpt 0xAB" : "+r"(r0) : "r"(r1) : "memory");
  return r0;
}

void board_write(const void* bytes, size_t count) {
  semihost(kWrite, output, (uintptr_t)bytes, count);
}

void board_print(const char* text) {
  board_write(text, __builtin_strlen(text));
}

int board_read(void* bytes, size_t count) {
  for (size_t left = count; left > 0;) {
    const size_t unread = semihost(kRead, input, (uintptr_t)bytes + (count - left), left);
    if (unread >= left) {
      return 0;
    }
    left = unread;
  }
  return 1;
}

/* SysTick counts down, and interrupts as it reaches 0. */
uint64_t board_ticks(void) {
  uint32_t periods = 0;
  uint32_t value = 0;
  do {
    periods = tick_periods;
    value = SYSTICK_VALUE;
  } while (value == 0 || periods != tick_periods);
  return (uint64_t)periods * kTickPeriod + (kTickPeriod - value);
}

uint32_t board_ticks_per_million_instructions(void) {
  uint32_t turns = 500000;
  const uint64_t start = board_ticks();
  __asm__ volatile(".syntax unified\n1: subs %0, #1\n bne 1b" : "+l"(turns) : : "cc");
  return (uint32_t)(board_ticks() - start);
}

void board_paint_stack(void) {
  volatile uint32_t* top = 0;
  __asm__ volatile("mov %0, sp" : "=r"(top));
  for (volatile uint32_t* word = board_free_ram_end; word < top; ++word) {
    *word = kPaint;
  }
}

/* The canonical frame address is the stack pointer of the caller. */
uint32_t board_stack_used(void) {
  const volatile uint32_t* word = board_free_ram_end;
  while (*word == kPaint) {
    ++word;
  }
  return (uintptr_t)__builtin_dwarf_cfa() - (uintptr_t)word;
}

int board_set_float_mode(uint32_t fpscr) {
#ifdef __ARM_FP
  /* Bits 16 to 18 are 4 wherever Helium is not in a predicated loop, and ignored elsewhere. */
  __asm__ volatile("vmsr fpscr, %0" : : "r"(fpscr | (4U << 16)) : "memory");
  return 1;
#else
  (void)fpscr;
  return 0;
#endif
}

static void on_tick(void) {
  ++tick_periods;
}

static void on_fault(void) {
  semihost(kExitExtended, kApplicationExit, kFaultStatus, 0);
}

void on_reset(void) {
#ifdef __ARM_FP
  COPROCESSOR_ACCESS |= 0xFU << 20;
  __asm__ volatile("dsb\n isb" : : : "memory");
#endif
  __builtin_memcpy(data_start, data_source, (uintptr_t)data_end - (uintptr_t)data_start);
  __builtin_memset(bss_start, 0, (uintptr_t)bss_end - (uintptr_t)bss_start);
  input = semihost(kOpen, (uintptr_t) ":tt", kReadMode, 3);
  output = semihost(kOpen, (uintptr_t) ":tt", kWriteMode, 3);
  SYSTICK_RELOAD = kTickPeriod - 1;
  SYSTICK_VALUE = 0;
  SYSTICK_CONTROL = 7; /* On, with its interrupt, from the processor's clock. */
  semihost(kExitExtended, kApplicationExit, (uintptr_t)main(), 0);
}

/* Faults that are not enabled one by one all arrive as a HardFault. */
__attribute__((section(".vectors"), used)) static const struct {
  const uint32_t* stack;
  void (*handlers[15])(void);
} kVectors = {stack_top, {on_reset, on_fault, on_fault, [14] = on_tick}};
