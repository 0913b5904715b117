/* Recognizes the few instruction sequences that matter to unwinding, in the collector's architecture. */
#pragma once

#include "capture-elf-private.h"

#define CAPTURE_CODE_WINDOW_SIZE 16

bool capture_code_ends_with_call (const uint8_t code[CAPTURE_CODE_WINDOW_SIZE]);
/* Returns the target of the direct call before @return_address, with which @code ends, or 0. */
uint64_t capture_code_decode_call_target (const uint8_t code[CAPTURE_CODE_WINDOW_SIZE],
                                          uint64_t return_address);
bool capture_code_is_signal_trampoline (const uint8_t code[CAPTURE_CODE_WINDOW_SIZE]);
/* Whether the stack and the return address are as a call leaves them, at the first instruction of @code. */
bool capture_code_is_frameless (const uint8_t code[CAPTURE_CODE_WINDOW_SIZE]);

/* Returns what the prologue of a function with a frame pointer subtracts from the stack pointer, before
 * @call_offset. Returns -1 if it has no such prologue, or may allocate a variable amount. @code is the whole
 * function, and is followed by CAPTURE_CODE_WINDOW_SIZE bytes of padding. */
int32_t capture_code_measure_locals (const uint8_t *code, size_t size, size_t call_offset);

/* Whether the padded @code of @function may have a jump into @target. An indirect jump may go anywhere. */
bool
capture_code_may_jump_into (const uint8_t *code, CaptureAddressRange function, CaptureAddressRange target);
