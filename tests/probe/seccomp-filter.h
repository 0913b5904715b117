/* Builds and installs seccomp filters. It defines the kernel's types, which a musl toolchain lacks. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define ACTION_KILL 0x80000000U
#define ACTION_EPERM 0x00050001U
#define ACTION_ALLOW 0x7fff0000U

typedef struct
{
  struct
  {
    unsigned short length;
    const void *instructions;
  } program;
  struct Instruction
  {
    uint16_t code;
    uint8_t offset_if_true;
    uint8_t offset_if_false;
    uint32_t operand;
  } instructions[64];
} Filter;

/* Lists of system calls end with -1. The first is the least that a test needs. */
#define MINIMAL_CALLS SYS_read, SYS_write, SYS_exit, SYS_exit_group

/* What docs/limits.md lists for a recording under a filter that the library has not seen. */
#define ESSENTIAL_CALLS                                                                                      \
  MINIMAL_CALLS, SYS_rt_sigprocmask, MAP_CALL, SYS_munmap, SYS_madvise, SYS_getpid, SYS_gettid

#ifdef SYS_mmap2
#define MAP_CALL SYS_mmap2
#else
#define MAP_CALL SYS_mmap
#endif

__attribute__ ((no_instrument_function)) static inline void
build_filter (Filter *self, const int *calls, uint32_t listed_action, uint32_t default_action)
{
  unsigned short length = 0;

  self->instructions[length++] = (struct Instruction) { 0x20 }; /* loads the call's number */
  for (; *calls >= 0; calls++)
    {
      self->instructions[length++] = (struct Instruction) { 0x15, 0, 1, (uint32_t) *calls };
      self->instructions[length++] = (struct Instruction) { 0x06, 0, 0, listed_action };
    }
  self->instructions[length++] = (struct Instruction) { 0x06, 0, 0, default_action };
  self->program.length = length;
  self->program.instructions = self->instructions;

  if (prctl (PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) != 0)
    abort ();
}

/* For all threads, as libseccomp does it. */
__attribute__ ((no_instrument_function)) static inline void
install_filter (const int *calls, uint32_t listed_action, uint32_t default_action)
{
  Filter filter;

  build_filter (&filter, calls, listed_action, default_action);
  if (syscall (SYS_seccomp, 1L, 1L, &filter.program) != 0)
    abort ();
}
