/* Converts each type of Chrome trace event, which the format calls a phase, to calls of the event
 * assembler. */
#include "config.h"

#include "capture-chrome-private.h"

#include <glib/gi18n-lib.h>
#include <stdckdint.h>
#include <math.h>

/* Times are in microseconds. */
#define NS_POWER 3

/* Hash seeds that keep the ids of different event types distinct. */
enum
{
  NAMESPACE_NESTABLE = 1,
  NAMESPACE_ASYNC,
  NAMESPACE_FLOW,
  NAMESPACE_BOUND_FLOW,
};

G_ALWAYS_INLINE static inline CaptureStringView
unescape_value (GString *storage, const CaptureChromeValue *value)
{
  if (G_LIKELY ((value->flags & CAPTURE_JSON_HAS_ESCAPES) == 0))
    return (CaptureStringView){ value->bytes, value->size };

  capture_json_unescape (g_string_truncate (storage, 0), value->bytes, value->size);
  return (CaptureStringView){ storage->str, storage->len };
}

/* Returns an empty string if the event lacks @key. */
G_ALWAYS_INLINE static inline CaptureStringView
get_text (CaptureChrome *self, const CaptureChromeEvent *event, CaptureChromeKey key)
{
  return capture_chrome_has_key (event, key) ? unescape_value (self->texts[key], &event->values[key])
                                             : (CaptureStringView){ "", 0 };
}

/* Returns the opening brace of @key's value, or nullptr if that is not an object. */
static inline const char *
get_object (const CaptureChromeEvent *event, CaptureChromeKey key)
{
  const char *bytes = capture_chrome_has_key (event, key) ? event->values[key].bytes : nullptr;

  return bytes != nullptr && bytes[0] == '{' && bytes[-1] != '"' ? bytes : nullptr;
}

/* The fast path: up to 16 digits, and up to three decimals. */
static inline bool
read_plain_time (const CaptureChromeValue *value, int64_t *time_ns)
{
  static const uint64_t scales[NS_POWER + 1] = { 1000, 100, 10, 1 };
  const char *end = value->bytes + value->size;
  const char *point = capture_json_skip_digits (value->bytes);
  size_t n_whole = (size_t) (point - value->bytes);
  uint64_t fraction = 0;

  if (n_whole - 1 >= 16)
    return false;

  if (point != end)
    {
      size_t n_decimals = (size_t) (end - point - 1);

      if (*point != '.' || n_decimals - 1 >= NS_POWER || capture_json_skip_digits (point + 1) != end)
        return false;
      fraction = capture_json_read_digits (point + 1, n_decimals) * scales[n_decimals];
    }

  uint64_t whole = n_whole <= 8 ? capture_json_read_digits (value->bytes, n_whole)
                                : capture_json_read_digits (value->bytes, n_whole - 8) * 100000000 +
                                      capture_json_read_digits (point - 8, 8);
  *time_ns = (int64_t) (whole * scales[0] + fraction);

  return whole < CAPTURE_IMPORT_MAX_NS / 1000;
}

G_ALWAYS_INLINE static inline bool
get_time (const CaptureChromeEvent *event, CaptureChromeKey key, int64_t *time_ns)
{
  return capture_chrome_has_key (event, key) &&
         (read_plain_time (&event->values[key], time_ns) ||
          capture_json_parse_fixed (event->values[key].bytes, event->values[key].size, NS_POWER, time_ns));
}

G_ALWAYS_INLINE static inline bool
get_timestamp (const CaptureChrome *self, const CaptureChromeEvent *event, int64_t *time_ns)
{
  return get_time (event, CAPTURE_CHROME_TS, time_ns) &&
         (G_LIKELY (self->offset_ns == 0) ||
          (!ckd_add (time_ns, *time_ns, self->offset_ns) && *time_ns > -CAPTURE_IMPORT_MAX_NS &&
           *time_ns < CAPTURE_IMPORT_MAX_NS));
}

static bool
is_true (CaptureChrome *self, const CaptureChromeEvent *event, CaptureChromeKey key)
{
  CaptureStringView text = get_text (self, event, key);

  return capture_string_view_equals (text, "true") || capture_string_view_equals (text, "1");
}

/* Counts a skipped event, and keeps @cause as the error to report if the file has no valid event. */
static void
reject_event (CaptureChrome *self, CaptureDiagnosticCode code, const char *cause, const char *at)
{
  capture_import_warn_at (self->import, code, at);
  if (self->first_error == nullptr)
    capture_import_reject (self->import, at, &self->first_error, "%s", _ (cause));
}

/* Returns the value of @key packed in one word, or 0 if it is absent or longer than 8 bytes. */
static inline uint64_t
pack_value (const CaptureChromeEvent *event, CaptureChromeKey key)
{
  const CaptureChromeValue *value = &event->values[key];
  uint64_t word;

  if (!capture_chrome_has_key (event, key) || value->size - 1 >= sizeof word)
    return 0;

  memcpy (&word, value->bytes, sizeof word);
  return GUINT64_FROM_LE (word) << (64 - 8 * value->size);
}

G_ALWAYS_INLINE static inline guint
get_thread (CaptureChrome *self, const CaptureChromeEvent *event)
{
  /* uftrace gives no tid for a process's first thread. */
  CaptureChromeKey tid_key =
      capture_chrome_has_key (event, CAPTURE_CHROME_TID) ? CAPTURE_CHROME_TID : CAPTURE_CHROME_PID;
  uint64_t pid = pack_value (event, CAPTURE_CHROME_PID);
  uint64_t tid = pack_value (event, tid_key);

  if (pid != self->last_ids[0] || tid != self->last_ids[1] || pid == 0 || tid == 0)
    {
      CaptureStringView pid_text = get_text (self, event, CAPTURE_CHROME_PID);

      self->last_thread = capture_chrome_threads_find_thread (
          self->threads, pid_text,
          tid_key == CAPTURE_CHROME_TID ? get_text (self, event, tid_key) : pid_text);
      self->last_ids[0] = pid;
      self->last_ids[1] = tid;
    }

  return self->last_thread;
}

G_ALWAYS_INLINE static inline guint
add_name (CaptureChrome *self, const CaptureChromeEvent *event, CaptureStringView name)
{
  CaptureStringView group = get_text (self, event, CAPTURE_CHROME_CAT);

  if (G_UNLIKELY (name.size == 0))
    name = (CaptureStringView){ "(no name)", strlen ("(no name)") };

  return capture_event_assembler_add_name (self->assembler, group.bytes, group.size, name.bytes, name.size);
}

G_ALWAYS_INLINE static inline void
set_args (CaptureChrome *self, const CaptureChromeEvent *event, CaptureImportEvent *out, const char *at)
{
  const CaptureChromeValue *args = &event->values[CAPTURE_CHROME_ARGS];

  if (!capture_chrome_has_key (event, CAPTURE_CHROME_ARGS) || args->size <= strlen ("{}"))
    return;
  if (get_object (event, CAPTURE_CHROME_ARGS) == nullptr)
    {
      capture_import_warn_at (self->import, CAPTURE_DIAGNOSTIC_CHROME_INVALID_ARGS, at);
      return;
    }

  out->args = args->bytes;
  out->args_size = args->size;

  if (args->flags & (CAPTURE_JSON_HAS_WHITESPACE | CAPTURE_JSON_NEEDS_NORMALIZING))
    {
      GString *normalized = g_string_truncate (self->texts[CAPTURE_CHROME_ARGS], 0);

      capture_json_normalize (normalized, args->bytes, args->size);
      out->args = normalized->str;
      out->args_size = normalized->len > strlen ("{}") ? normalized->len : 0;
    }
}

static inline void
set_name_and_args (CaptureChrome *self,
                   const CaptureChromeEvent *event,
                   CaptureImportEvent *out,
                   const char *at)
{
  out->name = add_name (self, event, get_text (self, event, CAPTURE_CHROME_NAME));
  set_args (self, event, out, at);
}

static inline void
set_end_name_and_args (CaptureChrome *self,
                       const CaptureChromeEvent *event,
                       CaptureImportEvent *out,
                       const char *at)
{
  CaptureStringView name = get_text (self, event, CAPTURE_CHROME_NAME);

  out->name = name.size > 0 ? add_name (self, event, name) : CAPTURE_IMPORT_NO_NAME;
  set_args (self, event, out, at);
}

static uint64_t
hash_value (CaptureChrome *self, uint64_t id, const CaptureChromeEvent *event, CaptureChromeKey key)
{
  return capture_string_view_hash (id, get_text (self, event, key));
}

/* The "id", or what "id2" has as "local" or "global". */
static CaptureStringView
get_id (CaptureChrome *self, const CaptureChromeEvent *event, bool *is_local)
{
  const char *at = get_object (event, CAPTURE_CHROME_ID2);
  CaptureChromeValue key;
  CaptureChromeValue value;

  *is_local = false;
  if (at == nullptr || !capture_chrome_next_member (&at, &key, &value))
    return get_text (self, event, CAPTURE_CHROME_ID);

  *is_local = capture_string_view_equals ((CaptureStringView){ key.bytes, key.size }, "local");
  return unescape_value (self->texts[CAPTURE_CHROME_ID2], &value);
}

static uint64_t
make_id (CaptureChrome *self, const CaptureChromeEvent *event, guint id_namespace)
{
  bool is_local;
  uint64_t id = capture_string_view_hash (self->id_seed + id_namespace, get_id (self, event, &is_local));

  id = hash_value (self, hash_value (self, id, event, CAPTURE_CHROME_CAT), event, CAPTURE_CHROME_SCOPE);
  if (is_local)
    id = hash_value (self, id, event, CAPTURE_CHROME_PID);

  /* The names of nested spans differ under one id, and their ends may have none. */
  return id_namespace != NAMESPACE_NESTABLE ? hash_value (self, id, event, CAPTURE_CHROME_NAME) : id;
}

static void
add_bound_flow (CaptureChrome *self, const CaptureChromeEvent *event, const CaptureImportEvent *span)
{
  bool has_flow_in = is_true (self, event, CAPTURE_CHROME_FLOW_IN);
  bool has_flow_out = is_true (self, event, CAPTURE_CHROME_FLOW_OUT);
  CaptureFlowRole role = has_flow_out ? CAPTURE_FLOW_ROLE_STEP : CAPTURE_FLOW_ROLE_FINISH;

  if (has_flow_in || has_flow_out)
    capture_event_assembler_add_flow (
        self->assembler, span->thread, span->time_ns,
        hash_value (self, self->id_seed + NAMESPACE_BOUND_FLOW, event, CAPTURE_CHROME_BIND_ID),
        has_flow_in ? role : CAPTURE_FLOW_ROLE_START, CAPTURE_FLOW_BIND_LAST);
}

static void
add_flow (CaptureChrome *self, const CaptureChromeEvent *event, const CaptureImportEvent *point, char phase)
{
  CaptureFlowRole role = phase == 't' ? CAPTURE_FLOW_ROLE_STEP : CAPTURE_FLOW_ROLE_FINISH;
  bool binds_to_next =
      phase == 'f' && !capture_string_view_equals (get_text (self, event, CAPTURE_CHROME_BP), "e");

  capture_event_assembler_add_flow (self->assembler, point->thread, point->time_ns,
                                    make_id (self, event, NAMESPACE_FLOW),
                                    phase == 's' ? CAPTURE_FLOW_ROLE_START : role,
                                    binds_to_next ? CAPTURE_FLOW_BIND_NEXT : CAPTURE_FLOW_BIND_ENCLOSING);
}

/* Chrome writes a "dur" of -1, or none, for a span that had not ended. */
static inline bool
add_span (CaptureChrome *self, const CaptureChromeEvent *event, CaptureImportEvent *span, const char *at)
{
  int64_t duration_ns = -1;

  if (capture_chrome_has_key (event, CAPTURE_CHROME_DUR) &&
      (!get_time (event, CAPTURE_CHROME_DUR, &duration_ns) || (duration_ns < 0 && duration_ns != -1000) ||
       (duration_ns > 0 && span->time_ns > CAPTURE_IMPORT_MAX_NS - duration_ns)))
    {
      reject_event (self, CAPTURE_DIAGNOSTIC_CHROME_INVALID_DURATION,
                    N_ ("This event's “dur” is not a valid number of microseconds."), at);
      return false;
    }

  set_name_and_args (self, event, span, at);
  capture_event_assembler_add_span (self->assembler, span,
                                    duration_ns >= 0 ? span->time_ns + duration_ns : CAPTURE_IMPORT_NO_END);

  return true;
}

/* Each member of the args is a series, with a lane of its own. */
static void
add_counter (CaptureChrome *self, const CaptureChromeEvent *event, CaptureImportEvent *sample, const char *at)
{
  const char *member = get_object (event, CAPTURE_CHROME_ARGS);
  GString *lane = g_string_truncate (self->texts[CAPTURE_CHROME_OTHER], 0);
  CaptureStringView name = get_text (self, event, CAPTURE_CHROME_NAME);
  bool is_local;
  CaptureStringView id = get_id (self, event, &is_local);
  CaptureChromeValue key;
  CaptureChromeValue value;
  bool has_series = false;

  g_string_append_len (lane, name.bytes, (gssize) name.size);
  if (id.size > 0)
    g_string_append_c (g_string_append_len (g_string_append_c (lane, '['), id.bytes, (gssize) id.size), ']');
  size_t prefix_size = lane->len;

  while (member != nullptr && capture_chrome_next_member (&member, &key, &value))
    {
      CaptureStringView series = unescape_value (self->texts[CAPTURE_CHROME_ARGS], &key);
      double number;

      has_series = true;
      if (!capture_json_parse_double (value.bytes, value.size, &number) || !isfinite (number))
        {
          capture_import_warn_at (self->import, CAPTURE_DIAGNOSTIC_CHROME_COUNTER_NOT_FINITE, value.bytes);
          continue;
        }

      g_string_truncate (lane, prefix_size);
      if (series.size > 0 && !capture_string_view_equals (series, "value"))
        g_string_append_len (g_string_append (lane, prefix_size > 0 ? ": " : ""), series.bytes,
                             (gssize) series.size);
      sample->name = add_name (self, event, (CaptureStringView){ lane->str, lane->len });
      capture_event_assembler_add_counter (self->assembler, sample, number);
    }

  if (!has_series)
    capture_import_warn_at (self->import, CAPTURE_DIAGNOSTIC_CHROME_COUNTER_EMPTY, at);
}

static void
add_metadata (CaptureChrome *self, const CaptureChromeEvent *event, const char *at)
{
  const char *member = get_object (event, CAPTURE_CHROME_ARGS);
  guint thread = get_thread (self, event);
  CaptureChromeValue key;
  CaptureChromeValue value;
  bool is_used = false;

  while (member != nullptr && capture_chrome_next_member (&member, &key, &value))
    is_used |= capture_chrome_threads_apply_metadata (
        self->threads, thread, capture_chrome_has_key (event, CAPTURE_CHROME_TID),
        get_text (self, event, CAPTURE_CHROME_NAME), (CaptureStringView){ key.bytes, key.size },
        unescape_value (self->texts[CAPTURE_CHROME_ARGS], &value));

  if (!is_used)
    capture_import_warn_at (self->import, CAPTURE_DIAGNOSTIC_CHROME_METADATA_SKIPPED, at);
}

/* Returns the diagnostic for an unsupported phase, or else 0. */
static inline CaptureDiagnosticCode
get_unsupported_phase_diagnostic (char phase)
{
  switch (phase)
    {
    case 'X':
    case 'B':
    case 'E':
    case 'b':
    case 'e':
    case 'n':
    case 'S':
    case 'T':
    case 'p':
    case 'F':
    case 'i':
    case 'I':
    case 'R':
    case 'C':
    case 's':
    case 't':
    case 'f':
      return 0;
    case 'P':
      return CAPTURE_DIAGNOSTIC_CHROME_SAMPLE_PHASE;
    case 'N':
    case 'O':
    case 'D':
      return CAPTURE_DIAGNOSTIC_CHROME_OBJECT_PHASE;
    case 'v':
    case 'V':
      return CAPTURE_DIAGNOSTIC_CHROME_MEMORY_DUMP_PHASE;
    default:
      return CAPTURE_DIAGNOSTIC_CHROME_UNKNOWN_PHASE;
    }
}

static inline bool
add_timed_event (CaptureChrome *self,
                 const CaptureChromeEvent *event,
                 char phase,
                 int64_t time_ns,
                 const char *at)
{
  CaptureImportEvent out = { .thread = get_thread (self, event), .time_ns = time_ns };

  switch (phase)
    {
    case 'X':
      if (!add_span (self, event, &out, at))
        return false;
      break;
    case 'B':
      set_name_and_args (self, event, &out, at);
      capture_event_assembler_begin_zone (self->assembler, &out);
      break;
    case 'b':
    case 'S':
      set_name_and_args (self, event, &out, at);
      capture_event_assembler_start_async (
          self->assembler, &out, make_id (self, event, phase == 'b' ? NAMESPACE_NESTABLE : NAMESPACE_ASYNC));
      break;
    case 'E':
      set_end_name_and_args (self, event, &out, at);
      capture_event_assembler_end_zone (self->assembler, &out);
      return true;
    case 'e':
    case 'F':
      set_end_name_and_args (self, event, &out, at);
      capture_event_assembler_stop_async (
          self->assembler, &out, make_id (self, event, phase == 'e' ? NAMESPACE_NESTABLE : NAMESPACE_ASYNC));
      return true;
    case 'C':
      add_counter (self, event, &out, at);
      return true;
    case 's':
    case 't':
    case 'f':
      add_flow (self, event, &out, phase);
      return true;
    default:
      set_name_and_args (self, event, &out, at);
      capture_event_assembler_add_mark (self->assembler, &out);
      return true;
    }

  if (G_UNLIKELY (capture_chrome_has_key (event, CAPTURE_CHROME_BIND_ID)))
    add_bound_flow (self, event, &out);

  return true;
}

void
capture_chrome_add_event (CaptureChrome *self, const CaptureChromeEvent *event, const char *at)
{
  CaptureStringView text = get_text (self, event, CAPTURE_CHROME_PH);
  char phase = (char) (text.size == 1 ? text.bytes[0] : 0);
  int64_t time_ns;

  /* Programs end the list with {}, to avoid a trailing comma. */
  if (event->keys == 0)
    return;

  if (text.size == 0)
    reject_event (self, CAPTURE_DIAGNOSTIC_CHROME_NO_PHASE, N_ ("Invalid trace event: it has no “ph”."), at);
  else if (phase == 'M')
    add_metadata (self, event, at);
  else if (get_unsupported_phase_diagnostic (phase) != 0)
    capture_import_warn_at (self->import, get_unsupported_phase_diagnostic (phase), at);
  else if (!get_timestamp (self, event, &time_ns))
    reject_event (self, CAPTURE_DIAGNOSTIC_CHROME_INVALID_TIME,
                  N_ ("This event's “ts” is missing, or is not a valid number of microseconds."), at);
  else
    self->n_kept += (uint64_t) add_timed_event (self, event, phase, time_ns, at);
}
