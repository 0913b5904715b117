/* Converts Perfetto's track events to calls of the event assembler. */
#include "capture-import-perfetto-private.h"

#include "base/capture-string-interner.h"
#include "base/capture-text.h"

#define MAX_GROUP_SIZE 4096

enum
{
  EVENT_DELTA_US = 1,
  EVENT_CPU_DELTA_US = 2,
  EVENT_CATEGORY_IID = 3,
  EVENT_ANNOTATION = 4,
  EVENT_LEGACY = 6,
  EVENT_INSTRUCTION_DELTA = 8,
  EVENT_TYPE = 9,
  EVENT_NAME_IID = 10,
  EVENT_TRACK = 11,
  EVENT_EXTRA_VALUE = 12,
  EVENT_ABSOLUTE_US = 16,
  EVENT_CPU_ABSOLUTE_US = 17,
  EVENT_INSTRUCTION_COUNT = 20,
  EVENT_LOG = 21,
  EVENT_CATEGORY = 22,
  EVENT_NAME = 23,
  EVENT_VALUE = 30,
  EVENT_EXTRA_TRACK = 31,
  EVENT_LOCATION = 33,
  EVENT_LOCATION_IID = 34,
  EVENT_OLD_FLOW = 36,
  EVENT_OLD_LAST_FLOW = 42,
  EVENT_DOUBLE_VALUE = 44,
  EVENT_EXTRA_DOUBLE_TRACK = 45,
  EVENT_EXTRA_DOUBLE_VALUE = 46,
  EVENT_FLOW = 47,
  EVENT_LAST_FLOW = 48,
  N_EVENT_FIELDS,

  LEGACY_NAME_IID = 1,
  LEGACY_PHASE = 2,
  LEGACY_DURATION_US = 3,
  LEGACY_ID = 6,
  LEGACY_SCOPE = 7,
  LEGACY_BIND_ID = 8,
  LEGACY_LOCAL_ID = 10,
  LEGACY_GLOBAL_ID = 11,
  LEGACY_BINDS_TO_ENCLOSING = 12,
  LEGACY_FLOW_DIRECTION = 13,
  LEGACY_PID = 18,
  LEGACY_TID = 19,

  LOCATION_FILE = 2,
  LOCATION_FUNCTION = 3,
  LOCATION_LINE = 4,
  LOG_BODY_IID = 2,
  INTERNED_TEXT = 2,
};

enum
{
  TYPE_BEGIN = 1,
  TYPE_END = 2,
  TYPE_INSTANT = 3,
  TYPE_COUNTER = 4,
};

enum
{
  FLOW_IN = 1 << 0,
  FLOW_OUT = 1 << 1,
};

#define BIT(field) (UINT64_C (1) << EVENT_##field)

static constexpr uint64_t THREAD_COUNTER_FIELDS =
    BIT (CPU_DELTA_US) | BIT (CPU_ABSOLUTE_US) | BIT (INSTRUCTION_DELTA) | BIT (INSTRUCTION_COUNT);
static constexpr uint64_t IMPORTED_FIELDS =
    BIT (DELTA_US) | BIT (CATEGORY_IID) | BIT (ANNOTATION) | BIT (LEGACY) | BIT (TYPE) | BIT (NAME_IID) |
    BIT (TRACK) | BIT (EXTRA_VALUE) | BIT (ABSOLUTE_US) | BIT (LOG) | BIT (CATEGORY) | BIT (NAME) |
    BIT (VALUE) | BIT (EXTRA_TRACK) | BIT (LOCATION) | BIT (LOCATION_IID) | BIT (OLD_FLOW) |
    BIT (OLD_LAST_FLOW) | BIT (DOUBLE_VALUE) | BIT (EXTRA_DOUBLE_TRACK) | BIT (EXTRA_DOUBLE_VALUE) |
    BIT (FLOW) | BIT (LAST_FLOW);

/* The parts of a CaptureProtoField that its number does not imply. */
typedef struct
{
  uint64_t value;
  const uint8_t *start;
  const uint8_t *end;
} FieldValue;

struct _CapturePerfettoEvents
{
  CaptureImport *import;
  CaptureEventAssembler *assembler;
  GString *group;
  GString *args;
  GArray *numbers; /* two scratch arrays of uint64_t */
  GArray *values;

  /* The current event. */
  CapturePerfettoSequence *sequence;
  CaptureCursor message;
  uint64_t present;                /* a bit for each field; bit 0 is for all that are unknown */
  FieldValue last[N_EVENT_FIELDS]; /* of those that are present */
  guint n_categories;              /* the number of fields with a category or its iid */
  guint cached_name;               /* one more than the assembler's id, or 0 */
  bool is_name_cacheable;
  CaptureImportEvent event;
};

CapturePerfettoEvents *
capture_perfetto_events_new (CaptureImport *import)
{
  CapturePerfettoEvents *self = g_new0 (CapturePerfettoEvents, 1);

  self->import = import;
  self->assembler = capture_import_get_assembler (import);
  self->group = g_string_new (nullptr);
  self->args = g_string_new (nullptr);
  self->numbers = g_array_new (false, false, sizeof (uint64_t));
  self->values = g_array_new (false, false, sizeof (uint64_t));

  return self;
}

void
capture_perfetto_events_free (CapturePerfettoEvents *self)
{
  g_string_free (self->group, true);
  g_string_free (self->args, true);
  g_array_unref (self->numbers);
  g_array_unref (self->values);
  g_free (self);
}

static bool
has_field (const CapturePerfettoEvents *self, guint number)
{
  return (self->present >> number & 1) != 0;
}

G_ALWAYS_INLINE static inline CaptureProtoField
get_field (const CapturePerfettoEvents *self, guint number)
{
  const FieldValue *field = &self->last[number];

  return has_field (self, number)
             ? (CaptureProtoField){ number, .value = field->value, .bytes = { field->start, field->end } }
             : (CaptureProtoField){ .bytes = capture_cursor ("", 0) };
}

static GArray *
collect_values (CaptureCursor message, guint number, CaptureProtoType type, GArray *values)
{
  g_array_set_size (values, 0);
  for (CaptureProtoField field; capture_proto_next (&message, &field);)
    if (field.number == number)
      capture_proto_collect (field, type, values);

  return values;
}

static CaptureCursor
get_defaults (const CapturePerfettoEvents *self)
{
  GBytes *bytes = self->sequence->event_defaults;

  return bytes != nullptr ? capture_cursor (g_bytes_get_data (bytes, nullptr), g_bytes_get_size (bytes))
                          : capture_cursor ("", 0);
}

static CaptureCursor
get_interned_text (CapturePerfettoEvents *self, CaptureInternedKind kind, uint64_t iid)
{
  CaptureCursor entry = capture_perfetto_sequence_look_up (self->sequence, kind, iid);

  self->is_name_cacheable &= !entry.bad;
  if (entry.bad)
    capture_import_warn_at (self->import, CAPTURE_DIAGNOSTIC_PERFETTO_UNDEFINED_NAME, nullptr);

  return capture_proto_find (entry, INTERNED_TEXT).bytes;
}

static void
add_category (CapturePerfettoEvents *self, CaptureCursor text)
{
  if (self->group->len > MAX_GROUP_SIZE)
    return;

  if (self->group->len > 0)
    g_string_append_c (self->group, ',');
  g_string_append_len (self->group, (const char *) text.at, (gssize) capture_cursor_get_remaining (&text));
}

/* The usual event has an interned name and at most one category, also interned. */
static void
find_cached_name (CapturePerfettoEvents *self)
{
  uint64_t name_iid = get_field (self, EVENT_NAME_IID).value;
  uint64_t category_iid = get_field (self, EVENT_CATEGORY_IID).value;

  self->is_name_cacheable = name_iid != 0 && (name_iid | category_iid) <= G_MAXUINT32 &&
                            self->n_categories == (category_iid != 0) && !has_field (self, EVENT_LEGACY);
  self->cached_name = self->is_name_cacheable ? capture_map_find (&self->sequence->names, (uint32_t) name_iid,
                                                                  (uint32_t) category_iid)
                                              : 0;
}

static void
read_group (CapturePerfettoEvents *self)
{
  CaptureCursor rest = self->message;

  g_string_truncate (self->group, 0);
  if (self->n_categories == 0)
    return;

  g_array_set_size (self->numbers, 0);
  for (CaptureProtoField field; capture_proto_next (&rest, &field);)
    if (field.number == EVENT_CATEGORY)
      add_category (self, field.bytes);
    else if (field.number == EVENT_CATEGORY_IID)
      capture_proto_collect (field, CAPTURE_PROTO_VARINT, self->numbers);

  for (guint i = 0; i < self->numbers->len; i++)
    add_category (self, get_interned_text (self, CAPTURE_INTERNED_CATEGORY,
                                           g_array_index (self->numbers, uint64_t, i)));
}

static void
read_args (CapturePerfettoEvents *self)
{
  CaptureCursor rest = self->message;
  bool is_complete = true;

  self->event.args_size = 0;
  if (!has_field (self, EVENT_ANNOTATION))
    return;

  g_string_append_c (g_string_truncate (self->args, 0), '{');
  for (CaptureProtoField field; capture_proto_next (&rest, &field);)
    if (field.number == EVENT_ANNOTATION)
      is_complete &= capture_perfetto_append_arg (self->args, self->sequence, field.bytes);

  if (!is_complete)
    capture_import_warn_at (self->import, CAPTURE_DIAGNOSTIC_PERFETTO_INVALID_ARGS, nullptr);
  g_string_append_c (self->args, '}');
  self->event.args = self->args->str;
  self->event.args_size = self->args->len > 2 ? self->args->len : 0;
}

static char *
find_text (CaptureCursor message, guint number)
{
  CaptureCursor text = capture_proto_find (message, number).bytes;

  return g_strndup ((const char *) text.at, capture_cursor_get_remaining (&text));
}

static void
set_location (CapturePerfettoEvents *self, CaptureCursor location)
{
  g_autofree char *file = find_text (location, LOCATION_FILE);
  g_autofree char *function = find_text (location, LOCATION_FUNCTION);

  capture_event_assembler_set_location (self->assembler, self->event.name, file,
                                        (guint) capture_proto_find (location, LOCATION_LINE).value, function);
}

static guint
intern_name (CapturePerfettoEvents *self)
{
  uint64_t iid = has_field (self, EVENT_NAME_IID)
                     ? get_field (self, EVENT_NAME_IID).value
                     : capture_proto_find (get_field (self, EVENT_LEGACY).bytes, LEGACY_NAME_IID).value;
  CaptureCursor name = iid != 0 ? get_interned_text (self, CAPTURE_INTERNED_EVENT_NAME, iid)
                                : get_field (self, EVENT_NAME).bytes;

  if (capture_cursor_get_remaining (&name) == 0)
    name = capture_cursor ("(unnamed)", strlen ("(unnamed)"));
  guint id = capture_event_assembler_add_name (self->assembler, self->group->str, self->group->len,
                                               (const char *) name.at, capture_cursor_get_remaining (&name));
  if (self->is_name_cacheable && !capture_event_assembler_has_max_names (self->assembler))
    {
      self->cached_name = id + 1;
      capture_map_add (&self->sequence->names, (uint32_t) iid,
                       (uint32_t) get_field (self, EVENT_CATEGORY_IID).value, self->cached_name);
    }

  return id;
}

static const CaptureImportEvent *
resolve_name (CapturePerfettoEvents *self)
{
  self->event.name = self->cached_name != 0 ? self->cached_name - 1 : intern_name (self);
  if ((self->present & (BIT (LOCATION) | BIT (LOCATION_IID))) == 0 ||
      capture_event_assembler_has_location (self->assembler, self->event.name))
    return &self->event;

  if (has_field (self, EVENT_LOCATION))
    set_location (self, get_field (self, EVENT_LOCATION).bytes);
  else if (has_field (self, EVENT_LOCATION_IID))
    set_location (self, capture_perfetto_sequence_look_up (self->sequence, CAPTURE_INTERNED_LOCATION,
                                                           get_field (self, EVENT_LOCATION_IID).value));

  return &self->event;
}

/* Returns the assembler's id for an id that is unique only on the event's machine. */
static uint64_t
qualify_id (const CapturePerfettoEvents *self, uint64_t id)
{
  return id + (self->sequence->id >> 32) * UINT64_C (0x9e3779b97f4a7c15);
}

static void
add_value (CapturePerfettoEvents *self, CapturePerfettoTrack *track, double value)
{
  CaptureImportEvent event = { .thread = track->thread, .time_ns = self->event.time_ns };

  if (track->is_per_thread)
    {
      capture_import_warn_at (self->import, CAPTURE_DIAGNOSTIC_PERFETTO_THREAD_COUNTER_SKIPPED, nullptr);
      return;
    }

  if (track->is_incremental)
    {
      double *sum = g_hash_table_lookup (self->sequence->sums, track);

      if (sum == nullptr)
        g_hash_table_insert (self->sequence->sums, (gpointer) track, sum = g_new0 (double, 1));
      value = *sum += value;
    }

  event.name = capture_perfetto_tracks_get_counter_name (self->sequence->tracks, track);
  capture_event_assembler_add_counter (self->assembler, &event, value * (double) track->multiplier);
}

static void
add_extra_values (CapturePerfettoEvents *self, guint value_field, guint track_field, CaptureProtoType type)
{
  if (!has_field (self, value_field))
    return;

  const GArray *values = collect_values (self->message, value_field, type, self->values);
  const GArray *uuids = collect_values (has_field (self, track_field) ? self->message : get_defaults (self),
                                        track_field, CAPTURE_PROTO_VARINT, self->numbers);
  if (values->len > uuids->len)
    capture_import_warn_at (self->import, CAPTURE_DIAGNOSTIC_PERFETTO_COUNTER_WITHOUT_TRACK, nullptr);

  for (guint i = 0; i < MIN (values->len, uuids->len); i++)
    {
      uint64_t bits = g_array_index (values, uint64_t, i);

      add_value (self,
                 capture_perfetto_tracks_get (self->sequence->tracks, g_array_index (uuids, uint64_t, i)),
                 type == CAPTURE_PROTO_VARINT ? (double) (int64_t) bits : capture_proto_to_double (bits));
    }
}

static void
add_flows (CapturePerfettoEvents *self, CaptureFlowBinding binding)
{
  static const guint fields[] = { EVENT_LAST_FLOW, EVENT_OLD_LAST_FLOW, EVENT_FLOW, EVENT_OLD_FLOW };

  if ((self->present & (BIT (LAST_FLOW) | BIT (OLD_LAST_FLOW) | BIT (FLOW) | BIT (OLD_FLOW))) == 0)
    return;

  for (guint i = 0; i < G_N_ELEMENTS (fields); i++)
    {
      if (!has_field (self, fields[i]))
        continue;

      collect_values (self->message, fields[i], i % 2 == 0 ? CAPTURE_PROTO_FIXED64 : CAPTURE_PROTO_VARINT,
                      self->numbers);
      for (guint j = 0; j < self->numbers->len; j++)
        capture_event_assembler_add_flow (self->assembler, self->event.thread, self->event.time_ns,
                                          qualify_id (self, g_array_index (self->numbers, uint64_t, j)),
                                          i < 2 ? CAPTURE_FLOW_ROLE_FINISH : CAPTURE_FLOW_ROLE_STEP, binding);
    }
}

static void
add_instant (CapturePerfettoEvents *self)
{
  CaptureImportEvent event = *resolve_name (self);

  if (!has_field (self, EVENT_LOG))
    {
      capture_event_assembler_add_mark (self->assembler, &event);
      return;
    }

  CaptureCursor body =
      get_interned_text (self, CAPTURE_INTERNED_LOG_BODY,
                         capture_proto_find (get_field (self, EVENT_LOG).bytes, LOG_BODY_IID).value);
  capture_text_append_as_utf8 (g_string_truncate (self->args, 0), (const char *) body.at,
                               capture_cursor_get_remaining (&body));
  event.args = self->args->str;
  event.args_size = self->args->len;
  capture_event_assembler_add_log (self->assembler, &event);
}

static void
add_typed (CapturePerfettoEvents *self, uint64_t type, CapturePerfettoTrack *track)
{
  bool is_zone = track->has_zones;

  if (type == TYPE_BEGIN && is_zone)
    capture_event_assembler_begin_zone (self->assembler, resolve_name (self));
  else if (type == TYPE_BEGIN)
    capture_event_assembler_start_async (self->assembler, resolve_name (self),
                                         qualify_id (self, track->uuid));
  else if (type == TYPE_END && is_zone)
    capture_event_assembler_end_zone (self->assembler, &self->event);
  else if (type == TYPE_END)
    capture_event_assembler_stop_async (self->assembler, &self->event, qualify_id (self, track->uuid));
  else if (type == TYPE_INSTANT)
    add_instant (self);
  else if (type == TYPE_COUNTER)
    add_value (self, track,
               has_field (self, EVENT_DOUBLE_VALUE)
                   ? capture_proto_to_double (get_field (self, EVENT_DOUBLE_VALUE).value)
                   : (double) (int64_t) get_field (self, EVENT_VALUE).value);
  else
    capture_import_warn_at (self->import, CAPTURE_DIAGNOSTIC_PERFETTO_UNKNOWN_EVENT_TYPE, nullptr);

  add_flows (self, type == TYPE_BEGIN ? CAPTURE_FLOW_BIND_LAST : CAPTURE_FLOW_BIND_ENCLOSING);
}

/* An end's name is optional. */
static const CaptureImportEvent *
resolve_end_name (CapturePerfettoEvents *self, CaptureCursor legacy)
{
  bool has_name = get_field (self, EVENT_NAME_IID).value != 0 ||
                  capture_proto_find (legacy, LEGACY_NAME_IID).value != 0 ||
                  get_field (self, EVENT_NAME).bytes.at != get_field (self, EVENT_NAME).bytes.end;

  return has_name ? resolve_name (self) : &self->event;
}

/* Ids have the same scope as in JSON. @first_phase is the phase that begins this kind of event. The name must
 * be resolved first. */
static uint64_t
make_legacy_id (CapturePerfettoEvents *self,
                CaptureCursor legacy,
                const CapturePerfettoTrack *track,
                char first_phase)
{
  CaptureCursor scope = capture_proto_find (legacy, LEGACY_SCOPE).bytes;
  CaptureProtoField local_id = capture_proto_find (legacy, LEGACY_LOCAL_ID);
  uint64_t parts[] = {
    (uint64_t) first_phase,
    qualify_id (self, capture_proto_find (legacy, LEGACY_ID).value | local_id.value |
                          capture_proto_find (legacy, LEGACY_GLOBAL_ID).value),
    local_id.number != 0 ? capture_perfetto_track_get_process_id (track) : UINT64_MAX,
    /* The names of nested spans differ under one id. */
    first_phase != 'b' ? self->event.name : 0,
  };
  uint64_t id = capture_string_view_hash (0, (CaptureStringView){ (const char *) parts, sizeof parts });

  id = capture_string_view_hash (id, (CaptureStringView){ self->group->str, self->group->len });
  return capture_string_view_hash (
      id, (CaptureStringView){ (const char *) scope.at, capture_cursor_get_remaining (&scope) });
}

static void
add_legacy_async (CapturePerfettoEvents *self,
                  CaptureCursor legacy,
                  const CapturePerfettoTrack *track,
                  uint64_t phase)
{
  bool is_start = phase == 'b' || phase == 'S';
  const CaptureImportEvent *event = phase != 'e' ? resolve_name (self) : resolve_end_name (self, legacy);
  uint64_t id = make_legacy_id (self, legacy, track, phase == 'b' || phase == 'e' ? 'b' : 'S');

  (is_start ? capture_event_assembler_start_async : capture_event_assembler_stop_async) (self->assembler,
                                                                                         event, id);
}

static void
add_legacy_flow (CapturePerfettoEvents *self,
                 CaptureCursor legacy,
                 const CapturePerfettoTrack *track,
                 uint64_t phase)
{
  const CaptureImportEvent *event = resolve_name (self);
  CaptureFlowRole role = phase == 't' ? CAPTURE_FLOW_ROLE_STEP : CAPTURE_FLOW_ROLE_FINISH;
  bool binds_to_next = phase == 'f' && capture_proto_find (legacy, LEGACY_BINDS_TO_ENCLOSING).value == 0;

  capture_event_assembler_add_flow (self->assembler, event->thread, event->time_ns,
                                    make_legacy_id (self, legacy, track, 's'),
                                    phase == 's' ? CAPTURE_FLOW_ROLE_START : role,
                                    binds_to_next ? CAPTURE_FLOW_BIND_NEXT : CAPTURE_FLOW_BIND_ENCLOSING);
}

/* Binds a legacy event's bind_id to the span that was added last. */
static void
add_bound_flow (CapturePerfettoEvents *self, CaptureCursor legacy)
{
  uint64_t direction = capture_proto_find (legacy, LEGACY_FLOW_DIRECTION).value;
  CaptureFlowRole role = (direction & FLOW_OUT) != 0 ? CAPTURE_FLOW_ROLE_STEP : CAPTURE_FLOW_ROLE_FINISH;

  if (direction != 0)
    capture_event_assembler_add_flow (self->assembler, self->event.thread, self->event.time_ns,
                                      qualify_id (self, capture_proto_find (legacy, LEGACY_BIND_ID).value),
                                      (direction & FLOW_IN) != 0 ? role : CAPTURE_FLOW_ROLE_START,
                                      CAPTURE_FLOW_BIND_LAST);
}

/* Chrome's legacy macros write a phase of the JSON format in place of a type. */
static void
add_legacy (CapturePerfettoEvents *self, CaptureCursor legacy, CapturePerfettoTrack *track)
{
  uint64_t phase = capture_proto_find (legacy, LEGACY_PHASE).value;
  uint64_t duration_us = capture_proto_find (legacy, LEGACY_DURATION_US).value;
  int64_t time_ns = self->event.time_ns;

  switch (phase)
    {
    case 'X':
      if (duration_us != UINT64_MAX &&
          duration_us >= (uint64_t) (CAPTURE_IMPORT_MAX_NS - MAX (time_ns, 0)) / 1000)
        {
          capture_import_warn_at (self->import, CAPTURE_DIAGNOSTIC_PERFETTO_MALFORMED_EVENT, nullptr);
          return;
        }
      capture_event_assembler_add_span (self->assembler, resolve_name (self),
                                        duration_us != UINT64_MAX ? time_ns + (int64_t) duration_us * 1000
                                                                  : CAPTURE_IMPORT_NO_END);
      add_flows (self, CAPTURE_FLOW_BIND_LAST);
      add_bound_flow (self, legacy);
      break;
    case 'B':
      add_typed (self, TYPE_BEGIN, track);
      add_bound_flow (self, legacy);
      break;
    case 'E':
      resolve_end_name (self, legacy);
      add_typed (self, TYPE_END, track);
      break;
    case 'b':
    case 'S':
      add_legacy_async (self, legacy, track, phase);
      add_flows (self, CAPTURE_FLOW_BIND_LAST);
      add_bound_flow (self, legacy);
      break;
    case 'e':
    case 'F':
      add_legacy_async (self, legacy, track, phase);
      break;
    case 's':
    case 't':
    case 'f':
      add_legacy_flow (self, legacy, track, phase);
      break;
    case 'i':
    case 'I':
    case 'n':
    case 'R':
    case 'T':
    case 'p':
      add_typed (self, TYPE_INSTANT, track);
      break;
    default:
      capture_import_warn_at (self->import, CAPTURE_DIAGNOSTIC_PERFETTO_UNKNOWN_EVENT_TYPE, nullptr);
    }
}

static CapturePerfettoTrack *
find_track (CapturePerfettoEvents *self)
{
  CapturePerfettoSequence *sequence = self->sequence;
  bool has_uuid = has_field (self, EVENT_TRACK) || sequence->has_default_track;
  uint64_t uuid = has_field (self, EVENT_TRACK) ? self->last[EVENT_TRACK].value : sequence->default_track;
  CapturePerfettoTrack *track = sequence->thread;

  if (has_uuid || track == nullptr)
    {
      if (sequence->last_track == nullptr || sequence->last_track->uuid != uuid)
        sequence->last_track = capture_perfetto_tracks_get (sequence->tracks, uuid);
      track = sequence->last_track;
    }
  if (!has_field (self, EVENT_LEGACY))
    return track;

  CaptureProtoField pid = capture_proto_find (get_field (self, EVENT_LEGACY).bytes, LEGACY_PID);
  CaptureProtoField tid = capture_proto_find (get_field (self, EVENT_LEGACY).bytes, LEGACY_TID);

  return pid.number != 0 || tid.number != 0
             ? capture_perfetto_tracks_apply_overrides (sequence->tracks, track, pid, tid)
             : track;
}

static void
warn_of_skipped_fields (CapturePerfettoEvents *self)
{
  if ((self->present & THREAD_COUNTER_FIELDS) != 0)
    capture_import_warn_at (self->import, CAPTURE_DIAGNOSTIC_PERFETTO_THREAD_COUNTER_SKIPPED, nullptr);
  if ((self->present & ~(IMPORTED_FIELDS | THREAD_COUNTER_FIELDS)) != 0)
    capture_import_warn_at (self->import, CAPTURE_DIAGNOSTIC_PERFETTO_EVENT_FIELD_SKIPPED, nullptr);
}

static bool
find_time (CapturePerfettoEvents *self, const int64_t *packet_ns)
{
  if (has_field (self, EVENT_DELTA_US))
    self->event.time_ns =
        (int64_t) ((self->sequence->reference_us += get_field (self, EVENT_DELTA_US).value) * 1000);
  else if (has_field (self, EVENT_ABSOLUTE_US))
    self->event.time_ns = (int64_t) (get_field (self, EVENT_ABSOLUTE_US).value * 1000);
  else if (packet_ns != nullptr)
    self->event.time_ns = *packet_ns;
  else
    return false;

  self->event.time_ns =
      (int64_t) ((uint64_t) self->event.time_ns - (uint64_t) self->sequence->clock_offset_ns);

  return self->event.time_ns > -CAPTURE_IMPORT_MAX_NS && self->event.time_ns < CAPTURE_IMPORT_MAX_NS;
}

void
capture_perfetto_events_add (CapturePerfettoEvents *self,
                             CapturePerfettoSequence *sequence,
                             const int64_t *time_ns,
                             CaptureCursor message)
{
  CaptureProtoField field;

  self->sequence = sequence;
  self->message = message;
  self->present = 0;
  self->n_categories = 0;
  while (capture_proto_next (&message, &field))
    if (field.number < N_EVENT_FIELDS)
      {
        self->present |= UINT64_C (1) << field.number;
        self->n_categories += field.number == EVENT_CATEGORY || field.number == EVENT_CATEGORY_IID;
        self->last[field.number] = (FieldValue){ field.value, field.bytes.at, field.bytes.end };
      }
    else
      self->present |= 1;

  if (message.bad || !find_time (self, time_ns))
    {
      capture_import_warn_at (self->import,
                              message.bad ? CAPTURE_DIAGNOSTIC_PERFETTO_MALFORMED_EVENT
                                          : CAPTURE_DIAGNOSTIC_PERFETTO_NO_TIMESTAMP,
                              nullptr);
      return;
    }

  CapturePerfettoTrack *track = find_track (self);

  warn_of_skipped_fields (self);
  self->event.thread = track->thread;
  self->event.name = CAPTURE_IMPORT_NO_NAME;
  find_cached_name (self);
  if (self->cached_name == 0)
    read_group (self);
  read_args (self);
  if (get_field (self, EVENT_TYPE).value != 0)
    add_typed (self, get_field (self, EVENT_TYPE).value, track);
  else
    add_legacy (self, get_field (self, EVENT_LEGACY).bytes, track);

  if ((self->present & (BIT (EXTRA_VALUE) | BIT (EXTRA_DOUBLE_VALUE))) == 0)
    return;

  add_extra_values (self, EVENT_EXTRA_VALUE, EVENT_EXTRA_TRACK, CAPTURE_PROTO_VARINT);
  add_extra_values (self, EVENT_EXTRA_DOUBLE_VALUE, EVENT_EXTRA_DOUBLE_TRACK, CAPTURE_PROTO_FIXED64);
}
