/* The rules that give a caller's registers, for each address of a binary. A rule is derived from the call
 * frame information on first use; after that it costs a hash lookup. Only for the thread that unwinds. */
#pragma once

#include "capture-binary-private.h"

typedef enum : uint8_t
{
  CAPTURE_REGISTER_SP,
  CAPTURE_REGISTER_FP,
  /* The link register on AArch64. On x86-64 it is RBX, the frame base of the dynamic linker's resolver. */
  CAPTURE_REGISTER_EXTRA,
  CAPTURE_REGISTER_PC,
  CAPTURE_REGISTER_CFA, /* the canonical frame address */
  CAPTURE_REGISTER_NONE,
} CaptureRegister;

/* The value of @base + @offset or, if @is_indirect, the word at that address. */
typedef struct
{
  CaptureRegister base; /* CAPTURE_REGISTER_NONE if the value cannot be computed */
  bool is_indirect;
  int32_t offset;
} CaptureOperand;

typedef enum : uint8_t
{
  CAPTURE_RULE_CALL,
  CAPTURE_RULE_SIGNAL,        /* the caller was interrupted, so its PC is not a return address */
  CAPTURE_RULE_FRAME_POINTER, /* assumed, for lack of call frame information */
  CAPTURE_RULE_ENTRY_POINT,
  CAPTURE_RULE_UNKNOWN,
} CaptureRuleKind;

typedef struct
{
  CaptureRuleKind kind;
  int32_t cfa_addend; /* added to @cfa after its indirection */
  CaptureOperand cfa;
  CaptureOperand registers[CAPTURE_REGISTER_CFA];
} CaptureUnwindRule;

void capture_unwind_table_free (CaptureUnwindTable *self);

/* The result is valid until the next call of a function in this header. */
const CaptureUnwindRule *capture_unwind_table_find_rule (CaptureLocation location);

/* Whether @location can be the last byte of a call instruction, or precedes a signal trampoline. It is true
 * of all generated code, which is not read. */
bool capture_unwind_table_is_call_site (CaptureLocation location);

/* Whether the call at @call_site can have led to @callee: it is indirect, or its target is the function of
 * @callee or may jump there. */
bool capture_unwind_table_may_call (CaptureLocation call_site, CaptureLocation callee);
/* Whether the call at @call_site is a direct call of the function of @callee. */
bool capture_unwind_table_is_direct_call (CaptureLocation call_site, CaptureLocation callee);
bool capture_unwind_table_is_same_function (CaptureLocation a, CaptureLocation b);

/* Returns the frame pointer minus the stack pointer, after the prologue of the function at @location, or -1
 * if that is unknown or varies. */
int32_t capture_unwind_table_find_frame_size (CaptureLocation location);
