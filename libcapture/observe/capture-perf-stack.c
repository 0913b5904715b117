/* The kernel has unwound its own frames. A sample without user registers has only its program counter. */
#include "config.h"

#include "capture-perf-stack-private.h"

CaptureUnwindResult
capture_perf_sample_unwind (const CapturePerfSample *sample,
                            int64_t time_ns,
                            CaptureBinaryCache *binaries,
                            CaptureAddressSpace *space,
                            CaptureUnwinder *unwinder,
                            GArray *locations)
{
  CaptureUnwindResult stack = { .is_truncated = true };

  g_array_set_size (locations, 0);
  for (size_t i = 0; i < sample->n_kernel_addresses; i++)
    if (sample->kernel_addresses[i] < PERF_CONTEXT_MAX)
      {
        CaptureLocation location =
            capture_binary_cache_locate_kernel (binaries, sample->kernel_addresses[i], locations->len > 0);

        g_array_append_val (locations, location);
      }

  if (sample->registers != nullptr && space != nullptr)
    {
      CaptureUnwindInput input = {
        .registers = capture_registers_decode_perf (sample->registers),
        .stack = sample->stack,
        .stack_size = sample->stack_size,
        .read_memory = capture_read_process_memory,
        .user_data = GINT_TO_POINTER (sample->tid),
        .time_ns = time_ns,
      };

      stack = capture_unwinder_unwind (unwinder, space, &input);
      g_array_append_vals (locations, stack.locations, stack.n_locations);
    }
  else if (sample->pc != 0 && space != nullptr)
    {
      CaptureLocation location = capture_address_space_locate_code (space, sample->pc);

      g_array_append_val (locations, location);
    }

  stack.locations = (const void *) locations->data;
  stack.n_locations = locations->len;
  return stack;
}
