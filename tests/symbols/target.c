/* Reads a stopped target's registers from /proc/PID/syscall. */
#include "target.h"

#include <sys/syscall.h>

static bool
read_line (Target *self, GString *line)
{
  char byte;

  while (g_input_stream_read (g_subprocess_get_stdout_pipe (self->process), &byte, 1, nullptr, nullptr) == 1)
    if (byte == '\n')
      return true;
    else
      g_string_append_c (line, byte);

  return false;
}

static bool
wait_until_blocked (Target *self)
{
  g_autofree char *path = g_strdup_printf ("/proc/%d/syscall", self->pid);
  g_autoptr (GString) line = g_string_new (nullptr);

  g_assert_true (read_line (self, line));
  for (;; g_usleep (200))
    {
      g_autofree char *text = nullptr;
      g_auto (GStrv) fields = nullptr;

      if (!g_file_get_contents (path, &text, nullptr, nullptr))
        return false;

      fields = g_strsplit (text, " ", 0);
      if (g_strv_length (fields) == 9 && g_ascii_strtoll (fields[0], nullptr, 10) == SYS_read)
        {
          self->registers = (CaptureRegisters){ .sp = g_ascii_strtoull (fields[7], nullptr, 16),
                                                .pc = g_ascii_strtoull (fields[8], nullptr, 16),
                                                .has_only_sp = true };
          return true;
        }
    }
}

Target *
target_start (const char *command_line)
{
  g_autoptr (Target) self = g_new0 (Target, 1);
  g_autoptr (GString) line = g_string_new (nullptr);
  g_autoptr (GError) error = nullptr;
  g_auto (GStrv) arguments = nullptr;
  char byte;

  g_assert_true (g_shell_parse_argv (command_line, nullptr, &arguments, nullptr));
  self->process = g_subprocess_newv ((const char *const *) arguments,
                                     G_SUBPROCESS_FLAGS_STDIN_PIPE | G_SUBPROCESS_FLAGS_STDOUT_PIPE, &error);
  g_assert_no_error (error);
  g_assert_true (read_line (self, line));

  self->pid = (int) g_ascii_strtoll (g_subprocess_get_identifier (self->process), nullptr, 10);
  self->lock_address = g_ascii_strtoull (line->str, nullptr, 16);
  self->cache = capture_binary_cache_new ();
  self->space = capture_address_space_new (self->cache, self->pid);
  self->unwinder = capture_unwinder_new ();
  self->symbolizer = capture_symbolizer_new ();
  self->frames = g_ptr_array_new ();

  if (capture_registers_get_perf_mask () != 0 && wait_until_blocked (self) &&
      capture_read_process_memory (self->registers.sp, &byte, 1, GINT_TO_POINTER (self->pid)) == 1)
    return g_steal_pointer (&self);

  g_test_skip ("The stack of a child process cannot be unwound on this system");
  return nullptr;
}

void
target_run_to_next_stop (Target *self)
{
  g_assert_cmpint (
      g_output_stream_write (g_subprocess_get_stdin_pipe (self->process), "\n", 1, nullptr, nullptr), ==, 1);
  g_assert_true (wait_until_blocked (self));
}

void
target_kill (Target *self)
{
  g_subprocess_force_exit (self->process);
  g_assert_true (g_subprocess_wait (self->process, nullptr, nullptr));
}

void
target_free (Target *self)
{
  target_kill (self);
  g_object_unref (self->process);
  g_ptr_array_unref (self->frames);
  capture_symbolizer_free (self->symbolizer);
  capture_unwinder_free (self->unwinder);
  capture_address_space_free (self->space);
  capture_binary_cache_free (self->cache);
  g_free (self);
}

CaptureUnwindResult
target_unwind (Target *self)
{
  CaptureUnwindInput input = { self->registers, .read_memory = capture_read_process_memory,
                               .user_data = GINT_TO_POINTER (self->pid), .is_stopped = true };

  return capture_unwinder_unwind (self->unwinder, self->space, &input);
}

static const CaptureStackFrame *
get_frame (Target *self, guint index)
{
  return self->frames->pdata[index];
}

char *
target_format_stack (Target *self, CaptureUnwindResult stack)
{
  GString *text = g_string_new (nullptr);

  g_ptr_array_set_size (self->frames, 0);
  capture_symbolizer_append_frames (self->symbolizer, stack.locations, stack.n_locations, self->frames);

  for (guint i = 0; i < self->frames->len; i++)
    {
      const CaptureStackFrame *frame = get_frame (self, i);
      guint count = 1;

      /* With _FORTIFY_SOURCE, read() is an inline function. */
      if (strstr (frame->module, "/libc.so") != nullptr || strstr (frame->module, "/ld-") != nullptr ||
          g_str_equal (frame->module, "[vdso]") || g_str_equal (frame->function, "read"))
        continue;

      for (; i + 1 < self->frames->len && get_frame (self, i + 1)->function == frame->function; i++)
        count++;
      g_string_append_printf (text, "%s%s", text->len > 0 ? " " : "", frame->function);
      if (count > 1)
        g_string_append_printf (text, "*%u", count);
    }

  if (stack.is_truncated)
    g_string_append (text, " ...");
  return g_string_free (text, false);
}

const CaptureStackFrame *
target_find_frame (Target *self, const char *function)
{
  for (guint i = 0; i < self->frames->len; i++)
    if (g_str_equal (get_frame (self, i)->function, function))
      return get_frame (self, i);

  g_error ("The stack has no frame of %s", function);
}
