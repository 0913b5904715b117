/* Decodes call frame information with libdw, and reduces its expressions to operands. */
#include <dwarf.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/capture-map.h"
#include "capture-elf-private.h"
#include "capture-machine-code-private.h"
#include "capture-unwind-table-private.h"

static constexpr bool IS_X86 = CAPTURE_ELF_MACHINE == EM_X86_64;
static constexpr int DWARF_SP = IS_X86 ? 7 : 31;
static constexpr int DWARF_FP = IS_X86 ? 6 : 29;
static constexpr int DWARF_EXTRA = IS_X86 ? 3 : 30;
static constexpr int DWARF_PC = IS_X86 ? 16 : 32;

static constexpr uint64_t MAX_ENTRY_CODE_SIZE = 80;
static constexpr size_t MAX_FUNCTION_SIZE = 1 << 18;
static constexpr guint MAX_EXPRESSION_DEPTH = 8;

typedef struct
{
  CaptureUnwindRule rule;
  bool has_call_site_flag;
  bool is_call_site;
  bool has_frame_size;
  int32_t frame_size;
  uint64_t call_target;            /* 0 unless it is a direct call */
  CaptureLocation verified_callee; /* the last one that it may call */
} Entry;

struct _CaptureUnwindTable
{
  CaptureElf *file; /* or nullptr */
  Dwarf_CFI *eh_frame;
  bool has_read_debug_frame;
  CaptureElf *debug_frame_file;
  GArray *functions;  /* CaptureAddressRange; read on first use */
  CaptureMap indexes; /* into @entries, plus 1, by address */
  GArray *entries;
};

/* A value in an expression: (@base + @offset, dereferenced if @is_indirect) + @addend. It is the constant
 * @offset if there is no base. */
typedef struct
{
  CaptureRegister base;
  bool is_indirect;
  uint64_t offset;
  uint64_t addend;
} Term;

static const CaptureUnwindRule unknown_rule = { CAPTURE_RULE_UNKNOWN };

static const CaptureUnwindRule frame_pointer_rule = {
  CAPTURE_RULE_FRAME_POINTER,
  .cfa = { CAPTURE_REGISTER_FP, false, 16 },
  .registers = { [CAPTURE_REGISTER_SP] = { CAPTURE_REGISTER_CFA },
                 [CAPTURE_REGISTER_FP] = { CAPTURE_REGISTER_CFA, true, -16 },
                 [CAPTURE_REGISTER_EXTRA] = { CAPTURE_REGISTER_NONE },
                 [CAPTURE_REGISTER_PC] = { CAPTURE_REGISTER_CFA, true, -8 } },
};

/* The return address is on top of the stack, or in the link register. */
static const CaptureUnwindRule frameless_rule = {
  CAPTURE_RULE_FRAME_POINTER,
  .cfa = { CAPTURE_REGISTER_SP, false, IS_X86 ? 8 : 0 },
  .registers = { [CAPTURE_REGISTER_SP] = { CAPTURE_REGISTER_CFA },
                 [CAPTURE_REGISTER_FP] = { CAPTURE_REGISTER_FP },
                 [CAPTURE_REGISTER_EXTRA] = { CAPTURE_REGISTER_EXTRA },
                 [CAPTURE_REGISTER_PC] = { IS_X86 ? CAPTURE_REGISTER_CFA : CAPTURE_REGISTER_EXTRA, IS_X86,
                                           IS_X86 ? -8 : 0 } },
};

/* The offsets are those in the kernel's struct rt_sigframe. */
static const CaptureUnwindRule signal_rule = {
  CAPTURE_RULE_SIGNAL,
  .cfa = { CAPTURE_REGISTER_SP, true, IS_X86 ? 160 : 560 },
  .registers = { [CAPTURE_REGISTER_SP] = { CAPTURE_REGISTER_CFA },
                 [CAPTURE_REGISTER_FP] = { CAPTURE_REGISTER_SP, true, IS_X86 ? 120 : 544 },
                 [CAPTURE_REGISTER_EXTRA] = { CAPTURE_REGISTER_SP, true, IS_X86 ? 128 : 552 },
                 [CAPTURE_REGISTER_PC] = { CAPTURE_REGISTER_SP, true, IS_X86 ? 168 : 568 } },
};

static CaptureElf *
open_file (CaptureBinary *binary)
{
  return capture_elf_new (capture_binary_open (binary), binary->path);
}

/* Returns nullptr unless @binary is an ELF file that can be unwound. */
static CaptureUnwindTable *
get_table (CaptureBinary *binary)
{
  CaptureUnwindTable *self = binary->unwind_table;

  if (self != nullptr || !binary->is_native)
    return self;

  self = binary->unwind_table = g_new0 (CaptureUnwindTable, 1);
  self->entries = g_array_new (false, false, sizeof (Entry));
  self->file = open_file (binary);
  if (self->file != nullptr)
    self->eh_frame = dwarf_getcfi_elf (self->file->elf);
  capture_elf_detach (self->file);
  return self;
}

void
capture_unwind_table_free (CaptureUnwindTable *self)
{
  if (self->eh_frame != nullptr)
    dwarf_cfi_end (self->eh_frame);
  g_clear_pointer (&self->file, capture_elf_free);
  g_clear_pointer (&self->debug_frame_file, capture_elf_free);
  g_clear_pointer (&self->functions, g_array_unref);
  capture_map_clear (&self->indexes);
  g_array_unref (self->entries);
  g_free (self);
}

/* Returns whether all @size bytes at @address were read. */
static bool
read_code (CaptureBinary *binary, uint64_t address, uint8_t *code, size_t size)
{
  bool is_read = false;

  for (guint i = 0; i < binary->segments->len && !is_read; i++)
    {
      const CaptureLoadSegment *segment = &g_array_index (binary->segments, CaptureLoadSegment, i);
      int fd = address - segment->address < segment->file_size ? capture_binary_open (binary) : -1;

      if (fd < 0)
        continue;

      is_read = pread (fd, code, size, (off_t) (segment->file_offset + address - segment->address)) ==
                (ssize_t) size;
      close (fd);
    }

  return is_read;
}

static bool
convert_register (uint64_t number, uint64_t offset, uint64_t pc, Term *term)
{
  *term = (Term){ number == DWARF_SP      ? CAPTURE_REGISTER_SP
                  : number == DWARF_FP    ? CAPTURE_REGISTER_FP
                  : number == DWARF_EXTRA ? CAPTURE_REGISTER_EXTRA
                                          : CAPTURE_REGISTER_NONE,
                  .offset = offset };

  /* A PLT's expression uses only the low bits of the PC, which loading does not change. */
  if (number == DWARF_PC)
    term->offset += pc;
  return number == DWARF_PC || term->base != CAPTURE_REGISTER_NONE;
}

static void
add_constant (Term *term, uint64_t constant)
{
  *(term->is_indirect ? &term->addend : &term->offset) += constant;
}

static bool
dereference (Term *term)
{
  if (term->is_indirect || term->base == CAPTURE_REGISTER_NONE)
    return false;

  term->is_indirect = true;
  return true;
}

static bool
apply_binary_operator (uint8_t atom, Term *left, const Term *right)
{
  if (right->base != CAPTURE_REGISTER_NONE)
    return false;

  if (atom == DW_OP_plus || atom == DW_OP_minus)
    add_constant (left, atom == DW_OP_plus ? right->offset : 0 - right->offset);
  else if (left->base == CAPTURE_REGISTER_NONE && atom == DW_OP_and)
    left->offset &= right->offset;
  else if (left->base == CAPTURE_REGISTER_NONE && atom == DW_OP_ge)
    left->offset = (int64_t) left->offset >= (int64_t) right->offset;
  else if (left->base == CAPTURE_REGISTER_NONE && atom == DW_OP_shl && right->offset < 64)
    left->offset <<= right->offset;
  else
    return false;

  return true;
}

/* Evaluates an expression symbolically. If @is_location, it gives the address of the result, unless it says
 * otherwise. */
static bool
evaluate (const Dwarf_Op *ops, size_t n_ops, uint64_t pc, bool is_location, Term *result)
{
  Term stack[MAX_EXPRESSION_DEPTH];
  guint depth = 0;

  for (size_t i = 0; i < n_ops; i++)
    {
      uint8_t atom = ops[i].atom;
      bool is_valid = true;

      if (depth == MAX_EXPRESSION_DEPTH)
        return false;

      if (atom >= DW_OP_lit0 && atom <= DW_OP_lit31)
        stack[depth++] = (Term){ CAPTURE_REGISTER_NONE, .offset = (uint64_t) atom - DW_OP_lit0 };
      else if (atom >= DW_OP_const1u && atom <= DW_OP_consts)
        stack[depth++] = (Term){ CAPTURE_REGISTER_NONE, .offset = ops[i].number };
      else if (atom >= DW_OP_breg0 && atom <= DW_OP_breg31)
        is_valid = convert_register ((uint64_t) atom - DW_OP_breg0, ops[i].number, pc, &stack[depth++]);
      else if (atom == DW_OP_bregx)
        is_valid = convert_register (ops[i].number, ops[i].number2, pc, &stack[depth++]);
      else if (atom == DW_OP_regx)
        {
          is_valid = convert_register (ops[i].number, 0, pc, &stack[depth++]);
          is_location = false;
        }
      else if (atom == DW_OP_call_frame_cfa)
        stack[depth++] = (Term){ CAPTURE_REGISTER_CFA };
      else if (atom == DW_OP_stack_value)
        is_location = false;
      else if (atom == DW_OP_plus_uconst && depth > 0)
        add_constant (&stack[depth - 1], ops[i].number);
      else if (atom == DW_OP_deref && depth > 0)
        is_valid = dereference (&stack[depth - 1]);
      else if (depth > 1)
        {
          depth--;
          is_valid = apply_binary_operator (atom, &stack[depth - 1], &stack[depth]);
        }
      else
        is_valid = false;

      if (!is_valid)
        return false;
    }

  if (depth == 0)
    return false;

  *result = stack[depth - 1];
  return (!is_location || dereference (result)) && result->base != CAPTURE_REGISTER_NONE &&
         (int64_t) result->offset == (int32_t) result->offset &&
         (int64_t) result->addend == (int32_t) result->addend;
}

/* Returns @unchanged for a register that has no rule. */
static CaptureOperand
decode_register (Dwarf_Frame *frame, int number, uint64_t pc, CaptureRegister unchanged)
{
  Dwarf_Op buffer[3];
  Dwarf_Op *ops;
  size_t n_ops;
  Term term;

  if (dwarf_frame_register (frame, number, buffer, &ops, &n_ops) != 0)
    return (CaptureOperand){ CAPTURE_REGISTER_NONE };
  if (n_ops == 0)
    return (CaptureOperand){ unchanged };
  if (!evaluate (ops, n_ops, pc, true, &term) || term.addend != 0)
    return (CaptureOperand){ CAPTURE_REGISTER_NONE };

  return (CaptureOperand){ term.base, term.is_indirect, (int32_t) term.offset };
}

static CaptureUnwindRule
decode_frame (Dwarf_Frame *frame, uint64_t pc)
{
  bool is_signal = false;
  int return_register = dwarf_frame_info (frame, nullptr, nullptr, &is_signal);
  Dwarf_Op buffer[3];
  Dwarf_Op *ops;
  size_t n_ops;
  Term cfa;

  if (return_register < 0 || dwarf_frame_register (frame, return_register, buffer, &ops, &n_ops) != 0)
    return unknown_rule;

  /* This is how libdw reports an undefined register. */
  if (n_ops == 0 && ops != nullptr)
    return (CaptureUnwindRule){ CAPTURE_RULE_ENTRY_POINT };

  if (dwarf_frame_cfa (frame, &ops, &n_ops) != 0 || !evaluate (ops, n_ops, pc, false, &cfa))
    return unknown_rule;

  return (CaptureUnwindRule){
    is_signal ? CAPTURE_RULE_SIGNAL : CAPTURE_RULE_CALL,
    (int32_t) cfa.addend,
    { cfa.base, cfa.is_indirect, (int32_t) cfa.offset },
    { [CAPTURE_REGISTER_SP] = decode_register (frame, DWARF_SP, pc, CAPTURE_REGISTER_CFA),
      [CAPTURE_REGISTER_FP] = decode_register (frame, DWARF_FP, pc, CAPTURE_REGISTER_FP),
      [CAPTURE_REGISTER_EXTRA] = decode_register (frame, DWARF_EXTRA, pc, CAPTURE_REGISTER_EXTRA),
      [CAPTURE_REGISTER_PC] =
          decode_register (frame, return_register, pc,
                           return_register == DWARF_EXTRA ? CAPTURE_REGISTER_EXTRA : CAPTURE_REGISTER_NONE) },
  };
}

static Dwarf_CFI *
get_debug_frame (CaptureUnwindTable *self, CaptureBinary *binary)
{
  if (!self->has_read_debug_frame)
    {
      self->has_read_debug_frame = true;
      self->debug_frame_file = open_file (binary);
      if (self->debug_frame_file != nullptr)
        capture_elf_load_dwarf (self->debug_frame_file, true);
      capture_elf_detach (self->debug_frame_file);
    }

  return self->debug_frame_file != nullptr ? dwarf_getcfi (self->debug_frame_file->dwarf) : nullptr;
}

static bool
precedes_signal_trampoline (CaptureLocation location)
{
  uint8_t code[CAPTURE_CODE_WINDOW_SIZE];

  return read_code (location.binary, location.address + 1, code, sizeof code) &&
         capture_code_is_signal_trampoline (code);
}

static CaptureUnwindRule
derive_rule (CaptureUnwindTable *self, CaptureLocation location)
{
  CaptureBinary *binary = location.binary;
  uint8_t code[CAPTURE_CODE_WINDOW_SIZE];
  Dwarf_Frame *frame;

  if (self->file == nullptr)
    return unknown_rule;

  /* AArch64's vDSO describes its trampoline incompletely, or not at all. */
  if (!IS_X86 && *binary->path == '[' && precedes_signal_trampoline (location))
    return signal_rule;

  if (dwarf_cfi_addrframe (self->eh_frame, location.address, &frame) == 0 ||
      dwarf_cfi_addrframe (get_debug_frame (self, binary), location.address, &frame) == 0)
    {
      CaptureUnwindRule rule = decode_frame (frame, location.address);

      free (frame);
      return rule;
    }

  /* The dynamic linker's entry point has no call frame information, nor have musl's and its trampoline. */
  if (binary->entry_address != 0 && location.address - binary->entry_address < MAX_ENTRY_CODE_SIZE)
    return (CaptureUnwindRule){ CAPTURE_RULE_ENTRY_POINT };
  if (precedes_signal_trampoline (location))
    return signal_rule;
  if (read_code (binary, location.address, code, sizeof code) && capture_code_is_frameless (code))
    return frameless_rule;

  return frame_pointer_rule;
}

static Entry *
find_entry (CaptureLocation location)
{
  CaptureUnwindTable *self = get_table (location.binary);
  uint32_t high = (uint32_t) (location.address >> 32);
  uint32_t low = (uint32_t) location.address;
  uint32_t number;

  if (self == nullptr)
    return nullptr;

  number = capture_map_find (&self->indexes, high, low);
  if (number == 0)
    {
      Entry entry = { derive_rule (self, location) };

      g_array_append_val (self->entries, entry);
      number = self->entries->len;
      capture_map_add (&self->indexes, high, low, number);
    }

  return &g_array_index (self->entries, Entry, number - 1);
}

const CaptureUnwindRule *
capture_unwind_table_find_rule (CaptureLocation location)
{
  const Entry *entry = find_entry (location);

  if (entry != nullptr)
    return &entry->rule;
  return location.binary->kind == CAPTURE_BINARY_JIT && CAPTURE_ELF_MACHINE != EM_NONE ? &frame_pointer_rule
                                                                                       : &unknown_rule;
}

bool
capture_unwind_table_is_call_site (CaptureLocation location)
{
  Entry *entry = find_entry (location);
  uint8_t code[CAPTURE_CODE_WINDOW_SIZE];

  if (entry == nullptr)
    return location.binary->kind == CAPTURE_BINARY_JIT;

  if (!entry->has_call_site_flag)
    {
      entry->has_call_site_flag = true;
      if (entry->rule.kind == CAPTURE_RULE_SIGNAL)
        entry->is_call_site = true;
      else if (read_code (location.binary, location.address + 1 - sizeof code, code, sizeof code))
        {
          entry->is_call_site = capture_code_ends_with_call (code);
          entry->call_target = capture_code_decode_call_target (code, location.address + 1);
        }
    }

  return entry->is_call_site;
}

/* Returns the range of the function that .eh_frame describes at @location, or nullptr. */
static const CaptureAddressRange *
find_function (CaptureLocation location)
{
  CaptureUnwindTable *self = get_table (location.binary);

  if (self == nullptr)
    return nullptr;

  if (self->functions == nullptr)
    {
      g_autoptr (CaptureElf) file = open_file (location.binary);

      self->functions = file != nullptr ? capture_elf_read_function_ranges (file)
                                        : g_array_new (false, false, sizeof (CaptureAddressRange));
    }

  return capture_address_ranges_find (self->functions, location.address);
}

/* Returns the code of @function, with padding, or nullptr. */
static uint8_t *
read_function (CaptureBinary *binary, const CaptureAddressRange *function)
{
  uint64_t size = function != nullptr ? function->end - function->start : UINT64_MAX;
  g_autofree uint8_t *code =
      size <= MAX_FUNCTION_SIZE ? g_malloc0 ((size_t) size + CAPTURE_CODE_WINDOW_SIZE) : nullptr;

  return code != nullptr && read_code (binary, function->start, code, (size_t) size) ? g_steal_pointer (&code)
                                                                                     : nullptr;
}

bool
capture_unwind_table_is_same_function (CaptureLocation a, CaptureLocation b)
{
  return a.binary == b.binary &&
         (a.address == b.address || (find_function (a) != nullptr && find_function (a) == find_function (b)));
}

bool
capture_unwind_table_is_direct_call (CaptureLocation call_site, CaptureLocation callee)
{
  const Entry *entry = capture_unwind_table_is_call_site (call_site) ? find_entry (call_site) : nullptr;

  return entry != nullptr && entry->call_target != 0 &&
         capture_unwind_table_is_same_function ((CaptureLocation){ call_site.binary, entry->call_target },
                                                callee);
}

bool
capture_unwind_table_may_call (CaptureLocation call_site, CaptureLocation callee)
{
  const CaptureAddressRange *target;
  const CaptureAddressRange *function;
  g_autofree uint8_t *code = nullptr;
  Entry *entry;

  if (!capture_unwind_table_is_call_site (call_site))
    return false;

  entry = find_entry (call_site);
  if (entry == nullptr || entry->call_target == 0 ||
      (entry->verified_callee.binary == callee.binary && entry->verified_callee.address == callee.address))
    return true;

  target = find_function ((CaptureLocation){ call_site.binary, entry->call_target });
  function = callee.binary == call_site.binary ? find_function (callee) : nullptr;
  if (target != function && (code = read_function (call_site.binary, target)) != nullptr &&
      !capture_code_may_jump_into (code, *target, function != nullptr ? *function : (CaptureAddressRange){}))
    return false;

  entry->verified_callee = callee;
  return true;
}

/* Returns the size of the registers that the function has pushed after its frame pointer. */
static int32_t
measure_saved_registers (CaptureUnwindTable *self, uint64_t address)
{
  static const int callee_saved[] = { 3, 12, 13, 14, 15 };
  int32_t size = 0;
  Dwarf_Frame *frame;

  if (dwarf_cfi_addrframe (self->eh_frame, address, &frame) != 0)
    return 0;

  for (size_t i = 0; i < G_N_ELEMENTS (callee_saved); i++)
    if (decode_register (frame, callee_saved[i], address, CAPTURE_REGISTER_NONE).is_indirect)
      size += 8;

  free (frame);
  return size;
}

static int32_t
derive_frame_size (CaptureUnwindTable *self, CaptureLocation location)
{
  const CaptureAddressRange *function = find_function (location);
  g_autofree uint8_t *code = read_function (location.binary, function);
  int32_t locals_size;

  if (code == nullptr)
    return -1;

  locals_size = capture_code_measure_locals (code, (size_t) (function->end - function->start),
                                             (size_t) (location.address - function->start));
  return locals_size < 0 ? -1 : locals_size + measure_saved_registers (self, location.address);
}

int32_t
capture_unwind_table_find_frame_size (CaptureLocation location)
{
  Entry *entry = find_entry (location);

  if (entry == nullptr)
    return -1;

  if (!entry->has_frame_size)
    entry->frame_size = derive_frame_size (location.binary->unwind_table, location);
  entry->has_frame_size = true;
  return entry->frame_size;
}
