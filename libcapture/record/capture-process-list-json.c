#include "config.h"

#include "capture-process-list-json.h"

#include <errno.h>
#include <glib/gi18n-lib.h>
#include <poll.h>
#include <unistd.h>

#include "base/capture-json-reader.h"
#include "base/capture-json.h"

#define POLL_MS 50
#define MAX_SIZE ((size_t) 64 * 1024 * 1024)

void
capture_process_list_json_write (FILE *out, const GPtrArray *candidates)
{
  g_auto (CaptureJsonWriter) json = capture_json_writer_for_file (out, CAPTURE_JSON_DEFAULT);

  capture_json_begin_object (&json, nullptr);
  capture_json_add_int (&json, "version", 1);
  capture_json_begin_array (&json, "processes");
  for (guint i = 0; i < candidates->len; i++)
    {
      const CaptureProcessInfo *candidate = candidates->pdata[i];

      capture_json_break_line (&json, 2);
      capture_json_begin_object (&json, nullptr);
      capture_json_add_int (&json, "pid", candidate->pid);
      capture_json_add_string (&json, "name", candidate->name);
      capture_json_add_string (&json, "state", candidate->is_recorded ? "recording" : "available");
      capture_json_add_string (&json, "command", candidate->command);
      capture_json_add_bool (&json, "instrumented", candidate->is_instrumented);
      capture_json_add_int (&json, "cpu_percent", (int64_t) (candidate->cpu_percent + 0.5));
      capture_json_end_object (&json);
    }
  if (candidates->len > 0)
    capture_json_break_line (&json, 0);
  capture_json_end_array (&json);
  capture_json_end_document (&json);
}

/* Reads the members of the object that @json has just opened. The pid is 0 if it is missing or invalid. */
static CaptureProcessInfo *
read_process (CaptureJsonReader *json)
{
  CaptureProcessInfo *process = g_new0 (CaptureProcessInfo, 1);

  process->name = g_strdup ("");
  process->command = g_strdup ("");
  process->is_instrumented = true;
  while (capture_json_reader_next (json, nullptr) == CAPTURE_JSON_KEY)
    {
      g_autofree char *key = capture_json_reader_dup_text (json);
      char **field = g_str_equal (key, "name")      ? &process->name
                     : g_str_equal (key, "command") ? &process->command
                                                    : nullptr;
      CaptureJsonToken token = capture_json_reader_next (json, nullptr);
      int64_t number;

      if (token == CAPTURE_JSON_OBJECT || token == CAPTURE_JSON_ARRAY)
        capture_json_reader_skip_container (json, nullptr);
      else if (token == CAPTURE_JSON_NUMBER && g_str_equal (key, "pid") &&
               capture_json_parse_fixed (json->text, json->size, 0, &number))
        process->pid = number > 0 && number <= G_MAXINT ? (int) number : 0;
      else if (token == CAPTURE_JSON_NUMBER && g_str_equal (key, "cpu_percent") &&
               capture_json_parse_fixed (json->text, json->size, 0, &number))
        process->cpu_percent = (double) number;
      else if (token == CAPTURE_JSON_LITERAL && g_str_equal (key, "instrumented"))
        process->is_instrumented = capture_json_reader_text_equals (json, "true");
      else if (token == CAPTURE_JSON_STRING && g_str_equal (key, "state"))
        process->is_recorded = capture_json_reader_text_equals (json, "recording");
      else if (token == CAPTURE_JSON_STRING && field != nullptr)
        {
          g_free (*field);
          *field = capture_json_reader_dup_text (json);
        }
    }

  return process;
}

/* Reads the elements of the array that @json has just opened. */
static GPtrArray *
read_processes (CaptureJsonReader *json)
{
  GPtrArray *processes = g_ptr_array_new_with_free_func (capture_process_info_free);
  CaptureJsonToken token;

  while ((token = capture_json_reader_next (json, nullptr)) != CAPTURE_JSON_CLOSE &&
         token != CAPTURE_JSON_FAILED)
    {
      CaptureProcessInfo *process = token == CAPTURE_JSON_OBJECT ? read_process (json) : nullptr;

      if (token == CAPTURE_JSON_ARRAY)
        capture_json_reader_skip_container (json, nullptr);
      if (process != nullptr && process->pid != 0)
        g_ptr_array_add (processes, process);
      else
        g_clear_pointer (&process, capture_process_info_free);
    }

  return processes;
}

/* Returns nullptr unless @text starts with a complete object that has a "processes" array. */
static GPtrArray *
parse_process_list (const char *text)
{
  g_auto (CaptureJsonReader) json = {};
  g_autoptr (GPtrArray) processes = nullptr;
  CaptureJsonToken token;
  char next;

  capture_json_reader_init_text (&json, text);
  if (capture_json_reader_next (&json, nullptr) != CAPTURE_JSON_OBJECT)
    return nullptr;

  while ((token = capture_json_reader_next (&json, nullptr)) == CAPTURE_JSON_KEY)
    if (processes == nullptr && capture_json_reader_text_equals (&json, "processes") &&
        capture_json_reader_peek (&json, &next, nullptr) && next == '[')
      {
        capture_json_reader_next (&json, nullptr);
        processes = read_processes (&json);
      }
    else
      {
        capture_json_reader_skip_value (&json, nullptr);
      }

  return token == CAPTURE_JSON_CLOSE ? g_steal_pointer (&processes) : nullptr;
}

/* Returns false if it gave up before the end. */
static bool
read_all (CaptureSsh *ssh, GString *text, GCancellable *cancellable)
{
  int fd = capture_ssh_get_input (ssh)->fd;
  bool has_data = false;

  while (!g_cancellable_is_cancelled (cancellable) && text->len < MAX_SIZE)
    {
      bool has_ended = !capture_ssh_check_alive (ssh, has_data);
      char bytes[16384];
      gssize n;

      has_data = poll (&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, POLL_MS) > 0;
      if (!has_data && has_ended)
        return true;
      if (!has_data)
        continue;

      n = read (fd, bytes, sizeof bytes);
      if (n == 0 || (n < 0 && errno != EINTR))
        return true;

      g_string_append_len (text, bytes, MAX (n, 0));
    }

  return false;
}

GPtrArray *
capture_process_list_json_fetch (const CaptureSshOptions *options,
                                 bool includes_uninstrumented,
                                 GCancellable *cancellable,
                                 GError **error)
{
  g_autoptr (CaptureSsh) ssh = capture_ssh_start (
      options,
      (const char *[]){ "list", "--format=json", includes_uninstrumented ? "--all" : nullptr, nullptr },
      error);
  g_autoptr (GString) text = g_string_new (nullptr);
  GPtrArray *processes = nullptr;
  const char *greeting;

  if (ssh == nullptr)
    return nullptr;

  if (!read_all (ssh, text, cancellable))
    capture_ssh_disconnect (ssh);

  greeting = memmem (text->str, text->len, CAPTURE_REMOTE_GREETING, strlen (CAPTURE_REMOTE_GREETING));
  if (capture_ssh_wait (ssh, cancellable) != 0 || greeting == nullptr)
    capture_ssh_diagnose_failure (ssh, cancellable, error);
  else if ((processes = parse_process_list (greeting + strlen (CAPTURE_REMOTE_GREETING))) == nullptr)
    g_set_error (error, CAPTURE_ERROR, CAPTURE_ERROR_FILE_FOREIGN,
                 _ ("The output from “%s” is not a list of processes."), capture_ssh_get_input (ssh)->name);

  return processes;
}
