/* A 32-bit program that sleeps for a minute. Its nanosleep has the number that sync has on x86-64. */
  .globl _start
_start:
  push $0
  push $60
  mov %esp, %ebx
  xor %ecx, %ecx
  mov $162, %eax
  int $0x80
  mov $1, %eax
  int $0x80
  .section .note.GNU-stack, "", @progbits
