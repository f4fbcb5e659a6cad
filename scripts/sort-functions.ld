/* Puts the copies of each generic function side by side, where zip's 32 kB window sees that they are alike. */
SECTIONS {
  .text : { *(.text) *(SORT_BY_NAME(.text.*)) }
} INSERT AFTER .eh_frame;
