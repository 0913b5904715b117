/* The unwinder gives a process's real stack, or a prefix of it that is marked as truncated. */
#include <glib/gstdio.h>

#include "target.h"

#define DEEP_STACK "wait_for_input recurse*200 run_deep main _start"

typedef struct
{
  uint8_t bytes[8192];
  CaptureUnwindInput input;
} Sample;

static void
take_sample (Target *target, Sample *sample)
{
  gpointer pid = GINT_TO_POINTER (target->pid);

  sample->input = (CaptureUnwindInput){
    target->registers,
    sample->bytes,
    capture_read_process_memory (target->registers.sp, sample->bytes, sizeof sample->bytes, pid),
    capture_read_process_memory,
    pid,
  };
}

static CaptureUnwindResult
unwind_sample (Target *target, const Sample *sample)
{
  return capture_unwinder_unwind (target->unwinder, target->space, &sample->input);
}

static void
assert_truncated_in_recursion (Target *target, CaptureUnwindResult stack)
{
  g_autofree char *text = target_format_stack (target, stack);

  g_assert_true (g_regex_match_simple ("^wait_for_input recurse\\*1\\d \\.\\.\\.$", text, 0, 0));
}

static void
test_signal_frame (void)
{
  g_autoptr (Target) target = target_start (TARGET_PATH " signal");

  if (target != nullptr)
    assert_stack (target, target_unwind (target), "wait_for_input handle_signal run_signal main _start");
}

static void
test_unknown_frame_pointer (void)
{
  g_autoptr (Target) target = target_start (TARGET_PATH " frame-pointer deep alloca");
  g_autofree char *text = nullptr;

  if (target == nullptr)
    return;

  assert_stack (target, target_unwind (target), "wait_for_input run_frame_pointer main _start");

  /* The allocated memory is full of the recursion's return addresses. */
  target_run_to_next_stop (target);
  target_run_to_next_stop (target);
  text = target_format_stack (target, target_unwind (target));
  if (!g_str_equal (text, "wait_for_input run_alloca ..."))
    g_assert_cmpstr (text, ==, "wait_for_input run_alloca main _start");
}

static void
test_deep_stack (void)
{
  g_autoptr (Target) target = target_start (TARGET_PATH " deep");
  Sample sample;

  if (target == nullptr)
    return;

  assert_stack (target, target_unwind (target), DEEP_STACK);

  take_sample (target, &sample);
  sample.input.read_memory = nullptr;
  assert_truncated_in_recursion (target, unwind_sample (target, &sample));

  sample.input.read_memory = capture_read_process_memory;
  assert_stack (target, unwind_sample (target, &sample), DEEP_STACK);

  target_kill (target);
  assert_stack (target, unwind_sample (target, &sample), DEEP_STACK);
}

static void
test_large_frame (void)
{
  g_autoptr (Target) target = target_start (TARGET_PATH " large-frame");
  Sample sample;

  if (target == nullptr)
    return;

  /* The function has made another call by the time that its sample is unwound. */
  take_sample (target, &sample);
  target_run_to_next_stop (target);
  assert_stack (target, unwind_sample (target, &sample), "wait_for_input run_large_frame main _start");

  take_sample (target, &sample);
  target_kill (target);
  assert_stack (target, unwind_sample (target, &sample),
                "wait_for_input call_inlined run_large_frame main _start");
}

static void
test_changed_callers (void)
{
  g_autoptr (Target) target = target_start (TARGET_PATH " deep other-deep");
  Sample sample;

  if (target == nullptr)
    return;

  take_sample (target, &sample);
  assert_stack (target, unwind_sample (target, &sample), DEEP_STACK);

  /* The recursion is at the same addresses again, but below another function. */
  sample.input.time_ns = g_get_monotonic_time () * 1000 + 1;
  target_run_to_next_stop (target);
  assert_truncated_in_recursion (target, unwind_sample (target, &sample));
  assert_truncated_in_recursion (target, unwind_sample (target, &sample));

  take_sample (target, &sample);
  assert_stack (target, unwind_sample (target, &sample),
                "wait_for_input recurse*200 run_other_deep main _start");
}

static void
test_generated_code (void)
{
  g_autoptr (Target) target = target_start (TARGET_PATH " jit");
  g_autofree char *path = nullptr;
  g_autofree char *text = nullptr;

  if (target == nullptr)
    return;

  assert_stack (target, target_unwind (target),
                "wait_for_input run_frame_pointer JS:generated 0 run_jit main _start");

  /* The map is read again at a limited rate. */
  target_run_to_next_stop (target);
  while (strstr (text = target_format_stack (target, target_unwind (target)), "generated 0") != nullptr)
    {
      g_free (text);
      g_usleep (1000);
    }
  g_assert_cmpstr (text, ==, "wait_for_input run_frame_pointer JS:generated 1 run_jit main _start");

  path = g_strdup_printf ("/tmp/perf-%d.map", target->pid);
  g_assert_cmpint (g_unlink (path), ==, 0);
}

static void
test_corrupt_input (void)
{
  g_autoptr (Target) target = target_start (TARGET_PATH " signal");
  Sample original;

  if (target == nullptr)
    return;

  take_sample (target, &original);
  for (int i = 0; i < 2000; i++)
    {
      Sample sample = original;
      CaptureUnwindResult stack;

      sample.input.stack = sample.bytes;
      sample.input.stack_size = (size_t) g_test_rand_int_range (0, (int) original.input.stack_size);
      sample.input.registers.pc +=
          (uint64_t) g_test_rand_int_range (0, 2) * (uint64_t) g_test_rand_int_range (0, 50000);
      sample.input.registers.fp = sample.input.registers.sp + (uint64_t) g_test_rand_int_range (-64, 4096);
      sample.input.registers.has_only_sp = g_test_rand_bit ();
      for (int j = 0; j < 100; j++)
        sample.bytes[g_test_rand_int_range (0, sizeof sample.bytes)] = (uint8_t) g_test_rand_int ();

      stack = unwind_sample (target, &sample);
      g_assert_cmpuint (stack.n_locations, >=, 1);
      g_free (target_format_stack (target, stack));
    }
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, nullptr);
  g_test_add_func ("/unwinder/passes-signal-frame", test_signal_frame);
  g_test_add_func ("/unwinder/infers-only-fixed-frame-pointer", test_unknown_frame_pointer);
  g_test_add_func ("/unwinder/completes-stack-deeper-than-copy", test_deep_stack);
  g_test_add_func ("/unwinder/completes-stack-above-large-frame", test_large_frame);
  g_test_add_func ("/unwinder/truncates-stack-whose-callers-changed", test_changed_callers);
  g_test_add_func ("/unwinder/passes-generated-code", test_generated_code);
  g_test_add_func ("/unwinder/survives-corrupt-input", test_corrupt_input);

  return g_test_run ();
}
