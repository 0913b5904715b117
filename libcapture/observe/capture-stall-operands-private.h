/* Reads what the arguments of a blocked system call refer to. The thread has the collector's ABI. Paths come
 * from the kernel's directory cache and from the thread's memory, so no file system is accessed. */
#pragma once

#include "capture-stall-sockets-private.h"
#include "capture-stall-syscalls-private.h"

/* Returns the file, pipe or socket on which thread @tid is blocked, or nullptr. Changes @kind where the
 * operand determines it: a poll of no descriptors is a sleep, as is a read of a timerfd. */
char *capture_syscall_describe_operand (CaptureSyscallOperand operand,
                                        int tid,
                                        const uint64_t *arguments,
                                        CaptureSocketCache *sockets,
                                        CaptureCauseKind *kind);
