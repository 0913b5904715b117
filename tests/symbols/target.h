/* Starts stack-target.c, and unwinds it wherever it stops. */
#pragma once

#include <gio/gio.h>

#include "symbols/capture-symbolizer.h"
#include "symbols/capture-unwinder.h"

typedef struct
{
  GSubprocess *process;
  int pid;
  uint64_t lock_address; /* of lock_table[5] */
  CaptureRegisters registers;
  CaptureBinaryCache *cache;
  CaptureAddressSpace *space;
  CaptureUnwinder *unwinder;
  CaptureSymbolizer *symbolizer;
  GPtrArray *frames; /* of the last stack that was formatted */
} Target;

/* Runs @command_line until its first stop. Skips the test and returns nullptr if it cannot be inspected. */
Target *target_start (const char *command_line);
void target_run_to_next_stop (Target *self);
void target_kill (Target *self);
void target_free (Target *self);

/* Unwinds the stopped process. */
CaptureUnwindResult target_unwind (Target *self);
/* Returns the functions from wait_for_input() outwards that are not in the C library, separated by spaces,
 * followed by "..." if @stack is truncated. Repetitions are counted: "recurse*200". */
char *target_format_stack (Target *self, CaptureUnwindResult stack);
const CaptureStackFrame *target_find_frame (Target *self, const char *function);

#define assert_stack(target, stack, expected)                                                                \
  G_STMT_START                                                                                               \
  {                                                                                                          \
    g_autofree char *actual_stack = target_format_stack (target, stack);                                     \
    g_assert_cmpstr (actual_stack, ==, expected);                                                            \
  }                                                                                                          \
  G_STMT_END

G_DEFINE_AUTOPTR_CLEANUP_FUNC (Target, target_free)
