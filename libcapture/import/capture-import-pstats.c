/* Imports the files of Python's cProfile, profile and pstats modules. One is a marshalled dict:
 *
 *   {(file, line, name): (primitive calls, calls, self seconds, cumulative seconds, callers)}
 *
 * The callers are a dict with the same keys. Its values are (calls, primitive calls, self seconds, cumulative
 * seconds), or from the profile module only the calls. */
#include "config.h"

#include "capture-importers.h"

#include <glib/gi18n-lib.h>
#include <math.h>

#include "capture-marshal-private.h"
#include "capture-path-estimate-private.h"

#include "base/capture-text.h"
#include "format/capture-call-totals.h"
#include "writer/capture-writer-internal.h"

/* References let a small file repeat a large value, so the work is limited too. */
static constexpr size_t MAX_KEYS_SIZE = (size_t) 512 * 1024 * 1024;
static constexpr double MAX_CALL_COUNT = 1e15;

typedef struct
{
  CaptureImport *import;
  GArray *functions;   /* CaptureGraphFunction */
  GHashTable *indexes; /* from a site to one more than the index of its function */
  GString *file;
  GString *name;
  size_t keys_size;
  double self_ns;
  bool is_sampled; /* the file's counts are of samples */
} Reader;

static bool
probe_format (const char *head, size_t size)
{
  if ((head[0] & ~CAPTURE_MARSHAL_FLAG_REF & 0xff) != '{')
    return false;

  /* Without the flag, it could be JSON. */
  if (size < 3)
    return head[0] != '{' || head[1] == '0';

  int code = head[1] & ~CAPTURE_MARSHAL_FLAG_REF & 0xff;
  return (code == ')' || code == '(') && (head[2] == 1 || head[2] == 3);
}

/* Each character of @types is n for a number, s for a string or d for a dict. */
static bool
is_tuple_of (const CaptureMarshalValue *value, const char *types)
{
  static const char codes[] = {
    [CAPTURE_MARSHAL_CONSTANT] = 'c', [CAPTURE_MARSHAL_NUMBER] = 'n', [CAPTURE_MARSHAL_STRING] = 's',
    [CAPTURE_MARSHAL_TUPLE] = 't',    [CAPTURE_MARSHAL_DICT] = 'd',
  };

  if (value->type != CAPTURE_MARSHAL_TUPLE || value->size != strlen (types))
    return false;

  for (guint i = 0; i < value->size; i++)
    if (codes[value->items[i].type] != types[i] || (types[i] == 'n' && !isfinite (value->items[i].number)))
      return false;

  return true;
}

/* The profile module's calibration can make a time negative. */
static double
convert_seconds (const CaptureMarshalValue *seconds)
{
  return round (CLAMP (seconds->number * 1e9, 0, (double) CAPTURE_MAX_TIME_NS / 4));
}

static double
convert_count (const CaptureMarshalValue *count)
{
  return isfinite (count->number) ? CLAMP (count->number, 0, MAX_CALL_COUNT) : 0;
}

static CaptureGraphFunction *
get_function (Reader *self, guint index)
{
  return &g_array_index (self->functions, CaptureGraphFunction, index);
}

static bool
reject_structure (Reader *self, GError **error)
{
  return capture_import_reject (self->import, nullptr, error,
                                _ ("It is Python marshal data, but not a profile that pstats can read."));
}

static bool
reject_size (Reader *self, GError **error)
{
  return capture_import_reject (self->import, nullptr, error,
                                _ ("The profile has too many functions or callers."));
}

static bool
find_function (Reader *self, const CaptureMarshalValue *key, guint *index, GError **error)
{
  if (!is_tuple_of (key, "sns"))
    return reject_structure (self, error);

  self->keys_size += (size_t) key->items[0].size + key->items[2].size + CAPTURE_IMPORT_NAME_COST;
  if (self->keys_size > MAX_KEYS_SIZE)
    return reject_size (self, error);

  capture_text_append_as_utf8 (g_string_truncate (self->file, 0), key->items[0].text, key->items[0].size);
  capture_text_append_as_utf8 (g_string_truncate (self->name, 0), key->items[2].text, key->items[2].size);

  /* A built-in function has the file "~". */
  CaptureFunctionId id = { *self->name->str != '\0' ? self->name->str : "(anonymous)",
                           g_str_equal (self->file->str, "~") ? "" : self->file->str,
                           (guint) CLAMP (key->items[1].number, 0, G_MAXINT) };
  guint site = capture_writer_add_function_site (self->import->writer, "", id.name, &id, "");
  guint number = GPOINTER_TO_UINT (g_hash_table_lookup (self->indexes, GUINT_TO_POINTER (site)));

  if (number == 0)
    {
      CaptureGraphFunction function = { .site = site,
                                        .calls = g_array_new (false, false, sizeof (CaptureGraphCall)) };

      number = g_array_append_val (self->functions, function)->len;
      g_hash_table_insert (self->indexes, GUINT_TO_POINTER (site), GUINT_TO_POINTER (number));
    }

  *index = number - 1;
  return true;
}

static bool
add_callers (Reader *self, guint callee, const CaptureMarshalValue *fields, GError **error)
{
  const CaptureMarshalValue *callers = &fields[4];
  double call_count = convert_count (&fields[1]);
  double time_ns = convert_seconds (&fields[3]);
  double root_count = call_count;
  double root_ns = time_ns;

  for (guint i = 0; i < callers->size; i += 2)
    {
      const CaptureMarshalValue *value = &callers->items[i + 1];
      bool has_times = is_tuple_of (value, "nnnn");
      guint caller = 0;

      if (!has_times && value->type != CAPTURE_MARSHAL_NUMBER)
        return reject_structure (self, error);
      if (!find_function (self, &callers->items[i], &caller, error))
        return false;

      double count = convert_count (has_times ? &value->items[0] : value);
      CaptureGraphCall call = { callee, has_times ? convert_seconds (&value->items[3])
                                                  : time_ns * MIN (count / MAX (call_count, 1), 1) };

      g_array_append_val (get_function (self, caller)->calls, call);
      root_count -= count;
      root_ns -= call.time_ns;
    }

  /* Recursive calls also have callers, so the remaining time is only a lower bound. */
  if (callers->size == 0 || (root_count > 0 && !self->is_sampled))
    get_function (self, callee)->root_ns =
        MAX (1 + root_ns, time_ns * MIN (root_count / MAX (convert_count (&fields[0]), 1), 1));
  return true;
}

static bool
add_function (Reader *self, const CaptureMarshalValue *key, const CaptureMarshalValue *value, GError **error)
{
  guint index = 0;

  if (!is_tuple_of (value, "nnnnd"))
    return reject_structure (self, error);
  if (!find_function (self, key, &index, error))
    return false;

  CaptureGraphFunction *function = get_function (self, index);
  function->call_count = self->is_sampled ? 0 : (uint64_t) convert_count (&value->items[1]);
  function->self_ns = (int64_t) convert_seconds (&value->items[2]);
  function->time_ns = (int64_t) convert_seconds (&value->items[3]);

  self->self_ns += (double) function->self_ns;
  if (self->self_ns >= (double) CAPTURE_MAX_TIME_NS / 4)
    return capture_import_reject (self->import, nullptr, error, _ ("The profile's times are out of range."));

  return add_callers (self, index, value->items, error);
}

/* The sampling profiler of Python 3.15 adds the key ("__sampled__",). */
static bool
add_functions (Reader *self, const CaptureMarshalValue *profile, GError **error)
{
  for (guint i = 0; i < profile->size; i += 2)
    self->is_sampled |= is_tuple_of (&profile->items[i], "s");

  for (guint i = 0; i < profile->size; i += 2)
    if (g_cancellable_set_error_if_cancelled (self->import->cancellable, error) ||
        (!is_tuple_of (&profile->items[i], "s") &&
         !add_function (self, &profile->items[i], &profile->items[i + 1], error)))
      return false;

  return self->functions->len > 0 ||
         capture_import_reject (self->import, nullptr, error, _ ("The profile has no functions."));
}

static void
write_profile (Reader *self)
{
  CaptureWriter *writer = self->import->writer;
  guint process = capture_writer_add_process (writer, 0, "Python", "");
  guint thread = capture_writer_add_thread (writer, process, 0, "Estimated call paths", 0);
  g_auto (CaptureBuffer) totals = { 0 };

  for (guint i = 0; i < self->functions->len; i++)
    {
      const CaptureGraphFunction *function = get_function (self, i);

      capture_call_totals_put (&totals, function->site,
                               (CaptureCallTotal){ function->call_count, function->time_ns });
    }

  capture_catalog_encode_call_totals (capture_writer_get_definitions (writer), totals.data, totals.size);
  capture_writer_add_warning (writer, CAPTURE_DIAGNOSTIC_CALL_PATHS_ESTIMATED);
  capture_writer_end_thread (writer, thread, capture_path_estimate_write (self->functions, writer, thread));
}

static bool
parse_file (Reader *self, GPtrArray *allocations, CaptureMarshalValue *profile, GError **error)
{
  CaptureImport *import = self->import;

  while (!import->input.is_last)
    if (!capture_import_grow_input (import, error))
      return false;

  const char *at = import->input.at;
  CaptureMarshalStatus status = capture_marshal_parse (&at, import->input.end, allocations, profile);

  if (status == CAPTURE_MARSHAL_TRUNCATED)
    return capture_import_reject (import, import->input.end, error, _ ("The Python profile is truncated."));
  if (status == CAPTURE_MARSHAL_INVALID)
    return capture_import_reject (import, at, error,
                                  _ ("This is not a value that a Python profile can have."));

  return status == CAPTURE_MARSHAL_OK || reject_size (self, error);
}

static void
clear_function (gpointer data)
{
  g_array_unref (((CaptureGraphFunction *) data)->calls);
}

static bool
read_pstats (CaptureImport *import, GError **error)
{
  g_autoptr (GPtrArray) allocations = g_ptr_array_new_with_free_func (g_free);
  g_autoptr (GArray) functions = g_array_new (false, false, sizeof (CaptureGraphFunction));
  g_autoptr (GHashTable) indexes = g_hash_table_new (nullptr, nullptr);
  g_autoptr (GString) file = g_string_new (nullptr);
  g_autoptr (GString) name = g_string_new (nullptr);
  Reader self = { import, functions, indexes, file, name };
  CaptureMarshalValue profile = {};

  g_array_set_clear_func (functions, clear_function);
  if (!parse_file (&self, allocations, &profile, error) || !add_functions (&self, &profile, error))
    return false;

  write_profile (&self);
  return true;
}

const CaptureImporter capture_pstats_importer = { .probe_format = probe_format,
                                                  .read = read_pstats,
                                                  .is_binary = true };
