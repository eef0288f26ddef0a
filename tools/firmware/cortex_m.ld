/* The cross file gives flash_start, flash_size, ram_start and ram_size. */
MEMORY {
  FLASH (rx) : ORIGIN = flash_start, LENGTH = flash_size
  RAM (rw) : ORIGIN = ram_start, LENGTH = ram_size
}
ENTRY(on_reset)

SECTIONS {
  .text : { KEEP(*(.vectors)) *(.text*) *(.rodata*) . = ALIGN(4); } > FLASH
  .data : { data_start = .; *(.data*) . = ALIGN(4); data_end = .; } > RAM AT > FLASH
  .bss : { bss_start = .; *(.bss*) *(COMMON) . = ALIGN(8); bss_end = .; } > RAM
  /DISCARD/ : { *(.ARM.exidx*) }
}

data_source = LOADADDR(.data);
stack_top = ram_start + ram_size;
board_free_ram = bss_end;
board_free_ram_end = stack_top - 3K;
board_free_flash = flash_start + 128K;
ASSERT(board_free_ram <= board_free_ram_end, "the workspace and the stack do not fit in this board's RAM")
