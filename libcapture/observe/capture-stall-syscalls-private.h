/* What it means that a thread is blocked in a given system call, or in a given kernel function. */
#pragma once

#include "format/capture-thread-state.h"

/* What a call's arguments say about the stall. */
typedef enum : uint8_t
{
  CAPTURE_SYSCALL_OPERAND_NONE,
  CAPTURE_SYSCALL_OPERAND_FD,      /* a descriptor */
  CAPTURE_SYSCALL_OPERAND_PATH,    /* a path */
  CAPTURE_SYSCALL_OPERAND_AT_PATH, /* a directory descriptor and a path */
  CAPTURE_SYSCALL_OPERAND_CONNECT,
  CAPTURE_SYSCALL_OPERAND_POLL,
  CAPTURE_SYSCALL_OPERAND_PPOLL,
  CAPTURE_SYSCALL_OPERAND_SELECT,
  CAPTURE_SYSCALL_OPERAND_FUTEX,
  CAPTURE_SYSCALL_OPERAND_FLOCK,
  CAPTURE_SYSCALL_OPERAND_FCNTL,
  CAPTURE_SYSCALL_OPERAND_RESTART, /* those of the call that is being restarted */
} CaptureSyscallOperand;

typedef struct
{
  const char *name; /* of the system call; nullptr if a kernel function does not imply one */
  CaptureCauseKind kind;
  CaptureSyscallOperand operand;
} CaptureSyscallClass;

/* @number is in the collector's own ABI. Returns nullptr if the call is not listed. */
const CaptureSyscallClass *capture_syscall_class_find (long number);

/* @wchan is the kernel function in which a thread sleeps. Returns nullptr if it implies no cause. The operand
 * is that of the call which restart_syscall() continues in that function. */
const CaptureSyscallClass *capture_syscall_class_find_by_wchan (const char *wchan);
