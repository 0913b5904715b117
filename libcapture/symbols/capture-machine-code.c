/* Matches byte patterns without decoding instructions, so the unwinder verifies what it infers from them. */
#include <string.h>

#include "capture-machine-code-private.h"

static constexpr bool IS_X86 = CAPTURE_ELF_MACHINE == EM_X86_64;
static constexpr size_t MAX_PROLOGUE_SIZE = 128;
static constexpr uint32_t STACK_PROBE_SIZE = 4096;
static constexpr uint32_t MAX_LOCALS_SIZE = 1 << 28;

#define STARTS_WITH(code, bytes) (memcmp (code, bytes, sizeof (bytes) - 1) == 0)

static uint32_t
read_word (const uint8_t *code)
{
  uint32_t word;

  memcpy (&word, code, sizeof word);
  return word;
}

/* The size of an x86-64 instruction with a one-byte opcode and a ModR/M operand. */
static size_t
measure_instruction (uint8_t modrm, uint8_t sib)
{
  guint mode = modrm >> 6;
  bool has_sib = mode != 3 && (modrm & 7) == 4;
  bool has_no_base = mode == 0 && ((has_sib ? sib : modrm) & 7) == 5;

  return 2U + has_sib + (mode == 1 ? 1 : mode == 2 || has_no_base ? 4 : 0);
}

bool
capture_code_ends_with_call (const uint8_t code[CAPTURE_CODE_WINDOW_SIZE])
{
  const uint8_t *end = code + CAPTURE_CODE_WINDOW_SIZE;

  /* BL, or BLR with or without pointer authentication. */
  if (!IS_X86)
    return (read_word (end - 4) & 0xfc000000) == 0x94000000 ||
           (read_word (end - 4) & 0xfefff000) == 0xd63f0000;

  for (size_t size = 2; size <= 7; size++)
    {
      const uint8_t *call = end - size;

      if (call[0] == 0xff && (call[1] & 0x38) == 0x10 &&
          measure_instruction (call[1], size > 2 ? call[2] : 0) == size)
        return true;
    }

  return end[-5] == 0xe8;
}

/* The displacement of an AArch64 B or BL. */
static uint64_t
decode_branch_offset (uint32_t word)
{
  return (uint64_t) ((int64_t) (int32_t) (word << 6) / 16);
}

uint64_t
capture_code_decode_call_target (const uint8_t code[CAPTURE_CODE_WINDOW_SIZE], uint64_t return_address)
{
  uint32_t word = read_word (code + CAPTURE_CODE_WINDOW_SIZE - 4);

  if (IS_X86)
    return code[CAPTURE_CODE_WINDOW_SIZE - 5] == 0xe8 ? return_address + (uint64_t) (int32_t) word : 0;
  return (word & 0xfc000000) == 0x94000000 ? return_address - 4 + decode_branch_offset (word) : 0;
}

static bool
is_indirect_jump (const uint8_t *code)
{
  return IS_X86 ? code[0] == 0xff && (code[1] & 0x38) == 0x20 : (read_word (code) & 0xfefff000) == 0xd61f0000;
}

/* Returns the target of a direct jump at @address, or 0. */
static uint64_t
decode_jump_target (const uint8_t *code, uint64_t address)
{
  if (!IS_X86)
    return (read_word (code) & 0xfc000000) == 0x14000000 ? address + decode_branch_offset (read_word (code))
                                                         : 0;
  if (code[0] == 0xe9 || (code[0] & 0xf0) == 0x80)
    return address + 5 + (uint64_t) (int32_t) read_word (code + 1);
  return code[0] == 0xeb ? address + 2 + code[1] - (code[1] < 0x80 ? 0 : 0x100) : 0;
}

bool
capture_code_may_jump_into (const uint8_t *code, CaptureAddressRange function, CaptureAddressRange target)
{
  for (uint64_t offset = 0; offset < function.end - function.start; offset += IS_X86 ? 1 : 4)
    if (is_indirect_jump (code + offset) ||
        decode_jump_target (code + offset, function.start + offset) - target.start <
            target.end - target.start)
      return true;

  return false;
}

bool
capture_code_is_signal_trampoline (const uint8_t code[CAPTURE_CODE_WINDOW_SIZE])
{
  /* The system call rt_sigreturn. */
  return IS_X86 ? STARTS_WITH (code, "\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05")
                : read_word (code) == 0xd2801168 && read_word (code + 4) == 0xd4000001;
}

bool
capture_code_is_frameless (const uint8_t code[CAPTURE_CODE_WINDOW_SIZE])
{
  /* A PLT entry ends with br x17, after the adrp, ldr and add that load it. */
  if (!IS_X86)
    return read_word (code) == 0xd61f0220 || read_word (code + 4) == 0xd61f0220 ||
           read_word (code + 8) == 0xd61f0220 || read_word (code + 12) == 0xd61f0220;

  /* endbr64; push %rbp and mov %rsp,%rbp; or a PLT's jump. */
  return (STARTS_WITH (code, "\xf3\x0f\x1e\xfa") || STARTS_WITH (code, "\x55\x48\x89\xe5") ||
          (STARTS_WITH (code, "\xff\x25") && code[6] == 0x68));
}

/* sub %reg,%rsp; and $n,%rsp; or the lea -n(%rsp),%r11 before a loop of stack probes. */
static bool
is_dynamic_allocation (const uint8_t *code)
{
  return ((code[0] & 0xfb) == 0x48 && code[1] == 0x29 && (code[2] & 0xc7) == 0xc4) ||
         STARTS_WITH (code, "\x48\x83\xe4") || STARTS_WITH (code, "\x48\x81\xe4") ||
         (STARTS_WITH (code, "\x4c\x8d\x9c\x24") && code[7] == 0xff);
}

/* Clang's alloca() computes the new stack pointer in another register: sub %reg,%reg and mov %reg,%rsp. */
static bool
is_stack_pointer_assignment (const uint8_t *code)
{
  return (code[0] & 0xfb) == 0x48 && code[1] == 0x89 && (code[2] & 0xc7) == 0xc4 &&
         !STARTS_WITH (code, "\x48\x89\xec");
}

/* Returns the n of sub $n,%rsp or of add $-128,%rsp, or 0. */
static uint32_t
decode_allocation (const uint8_t *code)
{
  if (STARTS_WITH (code, "\x48\x83\xec") && code[3] < 0x80)
    return code[3];
  if (STARTS_WITH (code, "\x48\x81\xec"))
    return read_word (code + 3);
  return STARTS_WITH (code, "\x48\x83\xc4\x80") ? 0x80 : 0;
}

int32_t
capture_code_measure_locals (const uint8_t *code, size_t size, size_t call_offset)
{
  const uint8_t *at =
      IS_X86 ? memmem (code, MIN (call_offset, MAX_PROLOGUE_SIZE), "\x48\x89\xe5", 3) : nullptr;
  uint64_t total = 0;

  if (at == nullptr)
    return -1;

  for (size_t i = 0; i < size; i++)
    if (is_dynamic_allocation (code + i) || is_stack_pointer_assignment (code + i))
      return -1;

  for (const uint8_t *end = code + MIN (call_offset, (size_t) (at - code) + MAX_PROLOGUE_SIZE); at < end;
       at++)
    {
      uint32_t allocation = decode_allocation (at);

      total += allocation;
      if (allocation != 0 && allocation != STACK_PROBE_SIZE)
        break;
    }

  return total <= MAX_LOCALS_SIZE ? (int32_t) total : -1;
}
