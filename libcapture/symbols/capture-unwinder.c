/* Applies unwind rules to a copy of a stack, and completes a stack that is deeper than its copy.
 *
 * The outer frames of a deep stack rarely change, so they are taken from the running process, or else from
 * the thread's previous stack. Either must still have the outermost frame of the copy. Two call paths
 * can nevertheless put the same frame at the same address. When that is observed, stacks from around that
 * time stay truncated. */
#include "capture-unwinder.h"

#include <string.h>
#include <sys/uio.h>

#include "capture-address-space-private.h"
#include "capture-elf-private.h"
#include "capture-unwind-table-private.h"

static constexpr bool IS_X86 = CAPTURE_ELF_MACHINE == EM_X86_64;
static constexpr guint MAX_FRAMES = 4096;
static constexpr guint NO_FRAME = G_MAXUINT;
static constexpr size_t BLOCK_SIZE = 16384;
static constexpr uint64_t MAX_ASSUMED_FRAME_SIZE = 1 << 20;
static constexpr uint64_t MAX_STACK_ARGUMENTS_SIZE = 64;
static constexpr guint N_INITIAL_READS = 64;
/* Reading a block takes about 5 µs, so this limits the reading to 1 % of the time. */
static constexpr int64_t READ_INTERVAL_PER_BLOCK_NS = 500000;
static constexpr int64_t DEEP_STACK_LIFETIME_NS = 250000000;
static constexpr int64_t CONFLICT_INTERVAL_NS = 250000000;

/* Removes AArch64's pointer authentication code. */
static constexpr uint64_t CODE_ADDRESS_MASK = IS_X86 ? UINT64_MAX : (UINT64_C (1) << 48) - 1;

typedef struct
{
  uint64_t cfa;          /* 0 if unknown */
  uint64_t slot_address; /* from which its PC was read, or 0 */
} Frame;

typedef struct
{
  CaptureLocation *locations;
  Frame *frames;
  guint n_frames;
  guint capacity;
} Stack;

struct _CaptureUnwinder
{
  Stack current;
  Stack previous;             /* a recent one that was complete */
  int64_t previous_time_ns;   /* when its outer frames were read from the process, or 0 */
  int64_t next_read_ns;       /* stacks from before this time may be joined to it without a new read */
  guint n_reads;              /* of outer frames, up to N_INITIAL_READS */
  int64_t conflict_time_ns;   /* when a frame was last seen to have different callers */
  int64_t ambiguous_until_ns; /* stacks from before this time are not completed */
};

typedef struct
{
  uint64_t values[CAPTURE_REGISTER_NONE];
  guint known; /* a bit for each CaptureRegister */
} RegisterSet;

typedef enum
{
  STEP_CONTINUE,
  STEP_COMPLETE,
  STEP_END_OF_COPY,
  STEP_FAILED,
} StepResult;

typedef struct
{
  CaptureAddressSpace *space;
  const CaptureUnwindInput *input;
  Stack *stack;
  RegisterSet registers; /* of the stack's last frame */
  bool is_interrupted;   /* that frame's PC is not a return address */
  bool may_read_process;
  guint n_certain_frames; /* those before an inferred frame pointer; 0 if there is none */
  uint8_t *block;
  uint64_t block_address;
  size_t block_size;
  guint n_blocks_read;
} Walk;

uint64_t
capture_registers_get_perf_mask (void)
{
  /* BX, BP, SP and IP; or X29, LR, SP and PC. */
  return IS_X86 ? 0x1c2 : CAPTURE_ELF_MACHINE == EM_AARCH64 ? UINT64_C (0xf) << 29 : 0;
}

CaptureRegisters
capture_registers_decode_perf (const uint64_t *values)
{
  if (CAPTURE_ELF_MACHINE == EM_NONE)
    return (CaptureRegisters){ .has_only_sp = true };
  if (IS_X86)
    return (CaptureRegisters){ .bx = values[0], .fp = values[1], .sp = values[2], .pc = values[3] };
  return (CaptureRegisters){ .fp = values[0], .lr = values[1], .sp = values[2], .pc = values[3] };
}

size_t
capture_read_process_memory (uint64_t address, void *buffer, size_t size, gpointer pid)
{
  struct iovec local = { buffer, size };
  struct iovec remote = { GSIZE_TO_POINTER ((gsize) address), size };
  ssize_t n_read =
      (gsize) address == address ? process_vm_readv (GPOINTER_TO_INT (pid), &local, 1, &remote, 1, 0) : 0;

  return (size_t) MAX (n_read, 0);
}

CaptureUnwinder *
capture_unwinder_new (void)
{
  return g_new0 (CaptureUnwinder, 1);
}

void
capture_unwinder_free (CaptureUnwinder *self)
{
  g_free (self->current.locations);
  g_free (self->current.frames);
  g_free (self->previous.locations);
  g_free (self->previous.frames);
  g_free (self);
}

static void
push_frame (Stack *stack, CaptureLocation location, Frame frame)
{
  if (stack->n_frames == stack->capacity)
    {
      stack->capacity = MAX (16, 2 * stack->capacity);
      stack->locations = g_renew (CaptureLocation, stack->locations, stack->capacity);
      stack->frames = g_renew (Frame, stack->frames, stack->capacity);
    }

  stack->locations[stack->n_frames] = location;
  stack->frames[stack->n_frames++] = frame;
}

static bool
read_range (const void *bytes, uint64_t start, size_t size, uint64_t address, uint64_t *value)
{
  if (size < sizeof *value || address - start > size - sizeof *value)
    return false;

  memcpy (value, (const uint8_t *) bytes + (address - start), sizeof *value);
  return true;
}

static bool
read_copy (const Walk *walk, uint64_t address, uint64_t *value)
{
  const CaptureUnwindInput *input = walk->input;

  return input->stack != nullptr &&
         read_range (input->stack, input->registers.sp, input->stack_size, address, value);
}

static bool
read_process (Walk *walk, uint64_t address, uint64_t *value)
{
  /* A frame's saved registers are just below its return address. */
  uint64_t start = address - MIN (address - walk->registers.values[CAPTURE_REGISTER_SP], 64);

  if (read_range (walk->block, walk->block_address, walk->block_size, address, value))
    return true;

  walk->n_blocks_read++;
  walk->block_address = address >= walk->registers.values[CAPTURE_REGISTER_SP] ? start : address;
  walk->block_size =
      walk->input->read_memory (walk->block_address, walk->block, BLOCK_SIZE, walk->input->user_data);
  return read_range (walk->block, walk->block_address, walk->block_size, address, value);
}

static bool
read_word (Walk *walk, uint64_t address, uint64_t *value)
{
  return read_copy (walk, address, value) || (walk->may_read_process && read_process (walk, address, value));
}

static bool
is_known (const RegisterSet *registers, CaptureRegister index)
{
  return (registers->known >> index & 1) != 0;
}

static void
set_register (RegisterSet *registers, CaptureRegister index, uint64_t value)
{
  registers->values[index] = value;
  registers->known |= 1U << index;
}

/* The base of @operand must be known. */
static uint64_t
add_offset (const RegisterSet *registers, CaptureOperand operand)
{
  return registers->values[operand.base] + (uint64_t) (int64_t) operand.offset;
}

static StepResult
evaluate_operand (Walk *walk, CaptureOperand operand, uint64_t *value)
{
  if (!is_known (&walk->registers, operand.base))
    return STEP_FAILED;

  *value = add_offset (&walk->registers, operand);
  return !operand.is_indirect || read_word (walk, *value, value) ? STEP_CONTINUE : STEP_END_OF_COPY;
}

/* Derives the frame pointer from the function's frame size. Arguments on the stack add to that size. */
static void
infer_frame_pointer (Walk *walk, CaptureLocation location)
{
  int32_t size = capture_unwind_table_find_frame_size (location);
  uint64_t first = (walk->registers.values[CAPTURE_REGISTER_SP] + (uint64_t) size + 15) & ~UINT64_C (15);
  uint64_t pc;

  for (uint64_t extra = 0; size >= 0 && extra <= MAX_STACK_ARGUMENTS_SIZE; extra += 16)
    if (read_word (walk, first + extra + 8, &pc) &&
        capture_unwind_table_may_call (capture_address_space_find_code (walk->space, pc - 1), location))
      {
        set_register (&walk->registers, CAPTURE_REGISTER_FP, first + extra);
        if (walk->n_certain_frames == 0)
          walk->n_certain_frames = walk->stack->n_frames;
        return;
      }
}

static StepResult
compute_caller_registers (Walk *walk, const CaptureUnwindRule *rule, RegisterSet *caller)
{
  const RegisterSet *registers = &walk->registers;

  for (CaptureRegister i = 0; i < CAPTURE_REGISTER_CFA; i++)
    {
      CaptureOperand operand = rule->registers[i];
      StepResult result;
      uint64_t value;

      /* In an epilogue, the rule of a register that has been popped still names its slot. */
      if (walk->is_interrupted && i != CAPTURE_REGISTER_PC && operand.is_indirect &&
          is_known (registers, operand.base) &&
          add_offset (registers, operand) < registers->values[CAPTURE_REGISTER_SP])
        operand = (CaptureOperand){ i };

      result = evaluate_operand (walk, operand, &value);
      if (result == STEP_CONTINUE)
        set_register (caller, i, value);
      else if (result == STEP_END_OF_COPY || i == CAPTURE_REGISTER_PC || i == CAPTURE_REGISTER_SP)
        return result;
    }

  return STEP_CONTINUE;
}

/* Pushes the caller of the last frame. */
static StepResult
unwind_frame (Walk *walk)
{
  Stack *stack = walk->stack;
  CaptureLocation location = stack->locations[stack->n_frames - 1];
  CaptureUnwindRule rule = *capture_unwind_table_find_rule (location);
  CaptureOperand pc_operand = rule.registers[CAPTURE_REGISTER_PC];
  bool is_signal = rule.kind == CAPTURE_RULE_SIGNAL;
  bool is_assumed = rule.kind == CAPTURE_RULE_FRAME_POINTER;
  uint64_t sp = walk->registers.values[CAPTURE_REGISTER_SP];
  RegisterSet caller = {};
  StepResult result;
  uint64_t cfa;
  uint64_t pc;

  if (rule.kind == CAPTURE_RULE_ENTRY_POINT)
    return STEP_COMPLETE;
  if (rule.kind == CAPTURE_RULE_UNKNOWN || stack->n_frames >= MAX_FRAMES)
    return STEP_FAILED;

  if (rule.cfa.base == CAPTURE_REGISTER_FP && !is_known (&walk->registers, CAPTURE_REGISTER_FP))
    infer_frame_pointer (walk, location);
  if ((result = evaluate_operand (walk, rule.cfa, &cfa)) != STEP_CONTINUE)
    return result;

  /* A handler may run on another stack. Only an AArch64 function that calls nothing can have no frame. */
  cfa += (uint64_t) (int64_t) rule.cfa_addend;
  if (!is_signal && (cfa < sp || (cfa == sp && !walk->is_interrupted)))
    return STEP_FAILED;
  if (is_assumed && (cfa % 8 != 0 || cfa - sp > MAX_ASSUMED_FRAME_SIZE))
    return STEP_FAILED;

  stack->frames[stack->n_frames - 1].cfa = cfa;
  set_register (&walk->registers, CAPTURE_REGISTER_CFA, cfa);
  if ((result = compute_caller_registers (walk, &rule, &caller)) != STEP_CONTINUE)
    return result;

  /* A null return address ends the stack of a fiber, but in memory that was read later it proves nothing. */
  pc = caller.values[CAPTURE_REGISTER_PC] & CODE_ADDRESS_MASK;
  if (pc == 0)
    return rule.kind == CAPTURE_RULE_CALL && walk->n_certain_frames == 0 &&
                   (walk->input->is_stopped || !walk->may_read_process)
               ? STEP_COMPLETE
               : STEP_FAILED;

  location = capture_address_space_find_code (walk->space, is_signal ? pc : pc - 1);
  if (location.binary->kind == CAPTURE_BINARY_UNKNOWN)
    return STEP_FAILED;
  if (is_assumed && !capture_unwind_table_is_call_site (location))
    return STEP_FAILED;

  /* Memory that was read later may mix the frames of different stacks. */
  if (rule.kind == CAPTURE_RULE_CALL && walk->may_read_process && !walk->input->is_stopped &&
      !capture_unwind_table_may_call (location, stack->locations[stack->n_frames - 1]))
    return STEP_FAILED;

  push_frame (
      stack, location,
      (Frame){ .slot_address = pc_operand.is_indirect ? add_offset (&walk->registers, pc_operand) : 0 });

  /* An AArch64 frame record may be anywhere in its frame, so the caller's SP is only a lower bound. */
  if (!IS_X86 && is_assumed && rule.cfa.base == CAPTURE_REGISTER_FP)
    {
      const CaptureUnwindRule *next = capture_unwind_table_find_rule (location);
      CaptureOperand saved_fp = next->registers[CAPTURE_REGISTER_FP];

      if (next->kind == CAPTURE_RULE_CALL && next->cfa.base == CAPTURE_REGISTER_SP)
        {
          if (saved_fp.base != CAPTURE_REGISTER_CFA || !saved_fp.is_indirect)
            return STEP_FAILED;
          caller.values[CAPTURE_REGISTER_SP] =
              caller.values[CAPTURE_REGISTER_FP] - (uint64_t) ((int64_t) saved_fp.offset + next->cfa.offset);
        }
    }

  /* A call overwrites the link register. */
  if (!IS_X86 && !is_signal)
    caller.known &= ~(1U << CAPTURE_REGISTER_EXTRA);

  walk->registers = caller;
  walk->is_interrupted = is_signal;
  return STEP_CONTINUE;
}

static StepResult
unwind_frames (Walk *walk)
{
  StepResult result;

  do
    result = unwind_frame (walk);
  while (result == STEP_CONTINUE);

  return result;
}

/* Whether two frames are the same function at the same stack address. It may be at different calls. */
static bool
is_same_frame (const Stack *a, guint a_index, const Stack *b, guint b_index)
{
  return a->frames[a_index].cfa == b->frames[b_index].cfa &&
         capture_unwind_table_is_same_function (a->locations[a_index], b->locations[b_index]);
}

/* Returns the index in the previous stack of the current one's frame @index, or NO_FRAME. */
static guint
find_previous_frame (const CaptureUnwinder *self, guint index)
{
  for (guint i = 0; i < self->previous.n_frames && self->current.frames[index].cfa != 0; i++)
    if (is_same_frame (&self->previous, i, &self->current, index))
      return i;

  return NO_FRAME;
}

static bool
has_previous_callers (const CaptureUnwinder *self, guint index, guint previous_index)
{
  if (self->current.n_frames - index != self->previous.n_frames - previous_index)
    return false;

  for (guint i = 1; index + i < self->current.n_frames; i++)
    if (!is_same_frame (&self->current, index + i, &self->previous, previous_index + i))
      return false;

  return true;
}

/* Unwinds the rest of the stack from the running process, if that still has the last frame: the return
 * address below it points into its function, or the one above it follows a call of its function. */
static bool
unwind_running_process (Walk *walk)
{
  const Stack *stack = walk->stack;
  guint last = stack->n_frames - 1;
  uint64_t slot_address = stack->frames[last].slot_address;
  uint64_t pc;
  bool is_present = slot_address != 0 && read_process (walk, slot_address, &pc) &&
                    capture_unwind_table_is_same_function (
                        capture_address_space_find_code (walk->space, (pc & CODE_ADDRESS_MASK) - 1),
                        stack->locations[last]);

  if (unwind_frame (walk) == STEP_CONTINUE &&
      (is_present ||
       capture_unwind_table_is_direct_call (stack->locations[last + 1], stack->locations[last])))
    return unwind_frames (walk) == STEP_COMPLETE;

  walk->stack->n_frames = last + 1;
  return false;
}

/* Gives the current stack the previous one's outer frames, from the first frame at or after @first that they
 * share. Frame addresses rise outwards, so one pass finds it. */
static bool
join_previous_stack (CaptureUnwinder *self, guint first)
{
  Stack *current = &self->current;
  const Stack *previous = &self->previous;
  guint index = first;
  guint previous_index = 0;

  while (index < current->n_frames && previous_index < previous->n_frames &&
         (current->frames[index].cfa == 0 || !is_same_frame (current, index, previous, previous_index)))
    if (current->frames[index].cfa < previous->frames[previous_index].cfa)
      index++;
    else
      previous_index++;

  if (index == current->n_frames || previous_index == previous->n_frames ||
      index + previous->n_frames - previous_index > MAX_FRAMES)
    return false;

  current->n_frames = index + 1;
  for (guint i = previous_index + 1; i < previous->n_frames; i++)
    push_frame (current, previous->locations[i], previous->frames[i]);
  return true;
}

static int64_t
get_input_time_ns (const CaptureUnwindInput *input)
{
  return input->time_ns != 0 ? input->time_ns : g_get_monotonic_time () * 1000;
}

static void
swap_stacks (CaptureUnwinder *self, int64_t time_ns)
{
  Stack previous = self->previous;

  self->previous = self->current;
  self->current = previous;
  self->previous_time_ns = time_ns;
}

/* Completes the current stack beyond its copy. On success it has become the previous stack. Otherwise
 * @result points to whichever of the two now starts with the frames of the copy. */
static bool
complete_stack (CaptureUnwinder *self, Walk *walk, CaptureUnwindResult *result)
{
  int64_t now_ns = g_get_monotonic_time () * 1000;
  int64_t time_ns = get_input_time_ns (walk->input);
  guint last = self->current.n_frames - 1;
  guint previous_index = find_previous_frame (self, last);

  /* One read of the process serves the samples around it, once enough reads have had the opportunity to
   * disagree. */
  walk->may_read_process =
      walk->input->read_memory != nullptr &&
      (previous_index == NO_FRAME || time_ns > self->next_read_ns || self->n_reads < N_INITIAL_READS);

  if (walk->may_read_process && unwind_running_process (walk))
    {
      if (previous_index != NO_FRAME && !has_previous_callers (self, last, previous_index))
        {
          bool is_repeated =
              self->conflict_time_ns != 0 && now_ns - self->conflict_time_ns < CONFLICT_INTERVAL_NS;

          self->ambiguous_until_ns = now_ns + (is_repeated ? CONFLICT_INTERVAL_NS : 0);
          self->conflict_time_ns = now_ns;
        }
      self->next_read_ns = now_ns + walk->n_blocks_read * READ_INTERVAL_PER_BLOCK_NS;
      self->n_reads = MIN (self->n_reads + 1, N_INITIAL_READS);
      swap_stacks (self, now_ns);
    }
  else if (join_previous_stack (self, last))
    swap_stacks (self, self->previous_time_ns);
  else
    {
      result->locations = self->current.locations;
      return false;
    }

  result->locations = self->previous.locations;
  return time_ns > self->ambiguous_until_ns;
}

static bool
has_recent_deep_stack (const CaptureUnwinder *self, const CaptureUnwindInput *input)
{
  return self->previous_time_ns != 0 &&
         get_input_time_ns (input) - self->previous_time_ns < DEEP_STACK_LIFETIME_NS;
}

CaptureUnwindResult
capture_unwinder_unwind (CaptureUnwinder *self, CaptureAddressSpace *space, const CaptureUnwindInput *input)
{
  const CaptureRegisters *registers = &input->registers;
  uint8_t block[BLOCK_SIZE];
  Walk walk = { space,
                input,
                &self->current,
                .is_interrupted = true,
                .may_read_process = input->is_stopped && input->read_memory != nullptr,
                .block = block };
  CaptureUnwindResult result;
  StepResult step;

  set_register (&walk.registers, CAPTURE_REGISTER_SP, registers->sp);
  if (!registers->has_only_sp)
    {
      set_register (&walk.registers, CAPTURE_REGISTER_FP, registers->fp);
      set_register (&walk.registers, CAPTURE_REGISTER_EXTRA, IS_X86 ? registers->bx : registers->lr);
    }

  capture_address_space_refresh (space);
  self->current.n_frames = 0;
  push_frame (&self->current, capture_address_space_find_code (space, registers->pc), (Frame){});
  step = unwind_frames (&walk);
  result = (CaptureUnwindResult){ self->current.locations, self->current.n_frames, step != STEP_COMPLETE };

  /* A stack that the caller has yet to verify is not remembered. */
  if (step == STEP_COMPLETE && !input->is_stopped && !has_recent_deep_stack (self, input))
    swap_stacks (self, 0);
  else if (step == STEP_END_OF_COPY && !input->is_stopped && complete_stack (self, &walk, &result))
    result = (CaptureUnwindResult){ self->previous.locations, self->previous.n_frames, false };

  /* Reaching the entry point is what confirms an inferred frame pointer. */
  if (result.is_truncated && walk.n_certain_frames != 0)
    result.n_locations = MIN (result.n_locations, walk.n_certain_frames);

  return result;
}
