/* Imports speedscope's JSON. Each profile becomes a thread. The frames may follow the profiles, and a
 * profile's unit may follow its events, so events are buffered in a temporary file and samples in a tree
 * until the end of the input. */
#include "config.h"

#include "capture-importers.h"

#include <glib/gi18n-lib.h>

#include "capture-sample-cache-private.h"
#include "capture-speedscope-scan-private.h"
#include "capture-stacks-private.h"
#include "base/capture-bytes.h"
#include "base/capture-map.h"
#include "base/capture-json-reader.h"
#include "base/capture-text.h"

#define MAX_SAMPLES 30000000
#define MAX_PROFILES 100000
#define NO_FRAME G_MAXUINT
#define EMPTY_STACK (G_MAXUINT - 1)

typedef struct
{
  const char *name;
  CaptureWeight weight;
  int power; /* of ten, to make nanoseconds of a time */
} Unit;

static const Unit units[] = {
  { "none", CAPTURE_WEIGHT_COUNT, 0 },        { "bytes", CAPTURE_WEIGHT_BYTES, 0 },
  { "nanoseconds", CAPTURE_WEIGHT_TIME, 0 },  { "microseconds", CAPTURE_WEIGHT_TIME, 3 },
  { "milliseconds", CAPTURE_WEIGHT_TIME, 6 }, { "seconds", CAPTURE_WEIGHT_TIME, 9 },
};

/* A number stays text until its unit is known, because a double would lose the nanoseconds of an epoch time.
 */
typedef struct
{
  char text[32];
} Number;

/* A record of the temporary file. The text is stored only if the time is not a CapturePlainNumber. */
typedef struct
{
  uint64_t digits;
  guint frame;
  uint16_t n_decimals;
  bool is_close;
  bool has_text;
  Number at;
} Event;

typedef struct
{
  const char *name;
  const Unit *unit;
  Number start; /* these two may be empty */
  Number end;
  Number first; /* the earliest of its events */
  uint64_t n_events;
  guint root;   /* of its samples */
  double total; /* of their weights */
} Profile;

typedef struct
{
  const char *name;
  const char *file;
  guint line;
  guint column;
} Frame;

typedef struct
{
  CaptureImport *import;
  CaptureJsonReader *json;
  GError *error;
  GStringChunk *texts;
  CaptureStacks *stacks;
  GArray *frames;
  GArray *profiles;
  GArray *samples; /* the nodes and the weights of the profile that is being read */
  GArray *weights;
  const char *name;
  CaptureMap sites; /* from a frame to one more than its site */
  guint active;
  CaptureSampleCache sample_cache;
} Reader;

static bool
probe_format (const char *head, size_t size)
{
  static const char *const first_keys[] = { "\"$schema\"",           "\"shared\"",
                                            "\"profiles\"",          "\"name\"",
                                            "\"exporter\"",          "\"version\"",
                                            "\"activeProfileIndex\"" };
  const char *at = head + strspn (head, " \t\r\n");
  bool has_known_first_key = false;

  if (*at != '{')
    return false;

  at += 1 + strspn (at + 1, " \t\r\n,");
  for (guint i = 0; i < G_N_ELEMENTS (first_keys); i++)
    has_known_first_key |= g_str_has_prefix (at, first_keys[i]);

  return has_known_first_key && strstr (at, "\"traceEvents\"") == nullptr &&
         (strstr (at, "\"profiles\"") != nullptr ||
          (strstr (at, "\"shared\"") != nullptr && strstr (at, "\"frames\"") != nullptr));
}

/* After an error every token is CAPTURE_JSON_FAILED, which terminates each loop below. */
static CaptureJsonToken
read_token (Reader *self)
{
  return self->error == nullptr ? capture_json_reader_next (self->json, &self->error) : CAPTURE_JSON_FAILED;
}

static void
reject_file (Reader *self, const char *cause)
{
  if (self->error == nullptr)
    capture_import_reject (self->import, self->json->at, &self->error, "%s", cause);
}

static void
warn_at_token (Reader *self, CaptureDiagnosticCode code)
{
  if (self->error == nullptr)
    capture_import_warn_at (self->import, code, self->json->at);
}

/* Skips the value that starts with @token. */
static CaptureJsonToken
skip_value (Reader *self, CaptureJsonToken token)
{
  if (token == CAPTURE_JSON_OBJECT || token == CAPTURE_JSON_ARRAY)
    capture_json_reader_skip_container (self->json, &self->error);

  return token;
}

static bool
expect_container (Reader *self, CaptureJsonToken token, CaptureJsonToken expected)
{
  if (token != expected && token != CAPTURE_JSON_LITERAL)
    reject_file (self, expected == CAPTURE_JSON_ARRAY ? _ ("Invalid speedscope file: expected an array.")
                                                      : _ ("Invalid speedscope file: expected an object."));

  return token == expected;
}

static bool
read_element (Reader *self, CaptureJsonToken *token)
{
  *token = read_token (self);

  return *token != CAPTURE_JSON_CLOSE && *token != CAPTURE_JSON_FAILED;
}

static bool
token_equals (Reader *self, const char *word)
{
  return capture_json_reader_text_equals (self->json, word);
}

static const char *
read_text (Reader *self)
{
  CaptureJsonToken token = skip_value (self, read_token (self));
  g_autoptr (GString) text = g_string_new (nullptr);

  if (token == CAPTURE_JSON_STRING || token == CAPTURE_JSON_NUMBER)
    capture_text_append_as_utf8 (text, self->json->text, self->json->size);

  return g_string_chunk_insert_const (self->texts, text->str);
}

/* Returns NAN for a value that is not a finite number. */
static double
parse_double (Reader *self, CaptureJsonToken token)
{
  double value;

  skip_value (self, token);
  return (token == CAPTURE_JSON_NUMBER || token == CAPTURE_JSON_STRING) &&
                 capture_json_parse_double (self->json->text, self->json->size, &value) && isfinite (value)
             ? value
             : NAN;
}

static guint
parse_index (Reader *self, CaptureJsonToken token)
{
  double value = parse_double (self, token);

  return value >= 0 && value < EMPTY_STACK ? (guint) value : NO_FRAME;
}

static double
read_number (Reader *self, Number *number)
{
  double value = parse_double (self, read_token (self));

  *number = (Number){ "" };
  if (!isnan (value) && self->json->size < sizeof number->text)
    memcpy (number->text, self->json->text, self->json->size);
  else if (!isnan (value))
    g_ascii_dtostr (number->text, sizeof number->text, value);

  return value;
}

static void
read_frame (Reader *self, CaptureJsonToken token)
{
  Frame frame = { "", "", 0 };

  if (token != CAPTURE_JSON_OBJECT)
    reject_file (self, _ ("Invalid speedscope file: expected an object."));

  while (read_token (self) == CAPTURE_JSON_KEY)
    if (token_equals (self, "name"))
      frame.name = read_text (self);
    else if (token_equals (self, "file"))
      frame.file = read_text (self);
    else if (token_equals (self, "line"))
      frame.line = parse_index (self, read_token (self));
    else if (token_equals (self, "col"))
      frame.column = parse_index (self, read_token (self));
    else
      skip_value (self, read_token (self));

  if (frame.line == NO_FRAME)
    frame.line = 0;
  if (frame.column == NO_FRAME)
    frame.column = 0;
  g_array_append_val (self->frames, frame);
  if (self->frames->len > CAPTURE_STACKS_MAX_NODES)
    reject_file (self, _ ("It has more than 4 million frames, which is the limit."));
}

static void
read_shared (Reader *self)
{
  CaptureJsonToken token;

  while (read_token (self) == CAPTURE_JSON_KEY)
    if (!token_equals (self, "frames"))
      skip_value (self, read_token (self));
    else if (expect_container (self, read_token (self), CAPTURE_JSON_ARRAY))
      while (read_element (self, &token))
        read_frame (self, token);
}

static void
read_event (Reader *self, Profile *profile, double *earliest)
{
  Event event = { .frame = NO_FRAME, .has_text = true };
  bool has_type = false;
  double at = NAN;

  while (read_token (self) == CAPTURE_JSON_KEY)
    if (token_equals (self, "at"))
      at = read_number (self, &event.at);
    else if (token_equals (self, "frame"))
      event.frame = parse_index (self, read_token (self));
    else if (!token_equals (self, "type"))
      skip_value (self, read_token (self));
    else if (skip_value (self, read_token (self)) == CAPTURE_JSON_STRING)
      {
        event.is_close = token_equals (self, "C");
        has_type = event.is_close || token_equals (self, "O");
      }

  if (!has_type || isnan (at) || event.frame == NO_FRAME)
    {
      warn_at_token (self, CAPTURE_DIAGNOSTIC_SPEEDSCOPE_INCOMPLETE_EVENT);
      return;
    }

  if (at < *earliest)
    profile->first = event.at;
  *earliest = MIN (*earliest, at);
  profile->n_events++;
  capture_import_write_temp_file (self->import, &event, sizeof event);
}

/* The scan_…() functions read the plain elements that follow one that the JSON reader has just read, which
 * leaves its state the same. */
static void
scan_events (Reader *self, Profile *profile, double earliest)
{
  CaptureInputBuffer *input = &self->import->input;
  CapturePlainEvent plain = {};
  Event event = {};
  const char *at;

  /* The margin covers the rounding of more than 15 digits. */
  earliest += fabs (earliest) * 1e-15;
  while ((at = capture_speedscope_scan_char (input->at, ',')) != nullptr &&
         (at = capture_speedscope_scan_event (at, &plain)) != nullptr && plain.frame < EMPTY_STACK &&
         capture_json_divide_digits (plain.at.digits, plain.at.n_decimals) >= earliest)
    {
      event.digits = plain.at.digits;
      event.n_decimals = (uint16_t) plain.at.n_decimals;
      event.frame = (guint) plain.frame;
      event.is_close = plain.is_close;
      capture_import_write_temp_file (self->import, &event, offsetof (Event, at));
      profile->n_events++;
      input->at = at;
    }
}

static void
read_events (Reader *self, Profile *profile)
{
  double earliest = INFINITY;
  CaptureJsonToken token;

  while (read_element (self, &token))
    if (expect_container (self, token, CAPTURE_JSON_OBJECT))
      {
        read_event (self, profile, &earliest);
        if (self->error == nullptr)
          scan_events (self, profile, earliest);
      }
}

static guint
get_child_node (Reader *self, guint node, guint frame)
{
  guint child = capture_stacks_get_child (self->stacks, node, frame);

  if (child != CAPTURE_STACKS_FULL)
    return child;

  reject_file (self, capture_stacks_describe_limits ());
  return node;
}

static void
check_length (Reader *self, const GArray *array)
{
  if (array->len > MAX_SAMPLES)
    reject_file (self, _ ("A profile has more than 30 million samples, which is the limit."));
}

static guint
scan_frames (Reader *self, guint node)
{
  CaptureInputBuffer *input = &self->import->input;
  CapturePlainNumber frame;
  const char *start;
  const char *end;

  while (self->error == nullptr && (start = capture_speedscope_scan_char (input->at, ',')) != nullptr &&
         (end = capture_speedscope_scan_number (start, &frame)) != nullptr && frame.n_decimals == 0 &&
         frame.digits < EMPTY_STACK)
    {
      self->json->at = start;
      input->at = end;
      node = get_child_node (self, node, (guint) frame.digits);
    }

  return node;
}

/* Returns the cache entry of the first sample that it does not read, or nullptr if there is none. */
static CaptureCachedSample *
scan_cached_samples (Reader *self, guint root)
{
  CaptureInputBuffer *input = &self->import->input;
  const char *start;

  while (self->error == nullptr && self->samples->len < MAX_SAMPLES &&
         (start = capture_speedscope_scan_char (input->at, ',')) != nullptr && *start == '[')
    {
      const char *end =
          memchr (start, ']', MIN ((size_t) (input->end - start), CAPTURE_MAX_CACHED_SAMPLE_SIZE));

      if (end == nullptr)
        break;

      CaptureCachedSample *cached = capture_sample_cache_intern_sample (
          &self->sample_cache, root, (CaptureStringView){ start + 1, (size_t) (end - start - 1) });
      /* In other text, the first bracket may not be the one that ends the sample. */
      if (cached->node == 0)
        return strspn (cached->text, "0123456789, \t\r\n") == cached->size ? cached : nullptr;

      g_array_append_val (self->samples, cached->node);
      input->at = end + 1;
    }

  return nullptr;
}

static void
read_samples (Reader *self, guint root)
{
  CaptureCachedSample *cached = nullptr;
  CaptureJsonToken token;

  while (read_element (self, &token))
    {
      guint node = root;

      if (expect_container (self, token, CAPTURE_JSON_ARRAY))
        while (read_element (self, &token))
          node = scan_frames (self, get_child_node (self, node, parse_index (self, token)));
      if (node == root)
        node = get_child_node (self, root, EMPTY_STACK);

      check_length (self, g_array_append_val (self->samples, node));
      if (cached != nullptr)
        cached->node = node;
      cached = scan_cached_samples (self, root);
    }
}

static void
scan_weights (Reader *self)
{
  CaptureInputBuffer *input = &self->import->input;
  CapturePlainNumber number;
  const char *at;

  while (self->error == nullptr && self->weights->len < MAX_SAMPLES &&
         (at = capture_speedscope_scan_char (input->at, ',')) != nullptr &&
         (at = capture_speedscope_scan_number (at, &number)) != nullptr && number.digits < UINT64_C (1) << 53)
    {
      g_array_append_vals (self->weights,
                           &(double){ capture_json_divide_digits (number.digits, number.n_decimals) }, 1);
      input->at = at;
    }
}

static void
read_weights (Reader *self)
{
  CaptureJsonToken token;

  while (read_element (self, &token))
    {
      double weight = parse_double (self, token);

      if (!(weight >= 0))
        {
          warn_at_token (self, CAPTURE_DIAGNOSTIC_SPEEDSCOPE_INVALID_WEIGHT);
          weight = 0;
        }

      check_length (self, g_array_append_val (self->weights, weight));
      scan_weights (self);
    }
}

static const Unit *
read_unit (Reader *self)
{
  const char *name = read_text (self);

  for (guint i = 0; i < G_N_ELEMENTS (units); i++)
    if (g_ascii_strcasecmp (name, units[i].name) == 0)
      return &units[i];

  warn_at_token (self, CAPTURE_DIAGNOSTIC_SPEEDSCOPE_UNKNOWN_UNIT);
  return &units[0];
}

static void
apply_weights (Reader *self, Profile *profile)
{
  if (self->samples->len != self->weights->len)
    warn_at_token (self, CAPTURE_DIAGNOSTIC_SPEEDSCOPE_WEIGHT_COUNT_MISMATCH);

  for (guint i = 0; i < MIN (self->samples->len, self->weights->len); i++)
    {
      double weight = g_array_index (self->weights, double, i);

      capture_stacks_add_weight (self->stacks, g_array_index (self->samples, guint, i), weight);
      profile->total += weight;
    }

  g_array_set_size (self->samples, 0);
  g_array_set_size (self->weights, 0);
}

static void
read_list (Reader *self, Profile *profile)
{
  bool is_events = token_equals (self, "events");
  bool is_samples = token_equals (self, "samples");

  if (!is_events && !is_samples && !token_equals (self, "weights"))
    skip_value (self, read_token (self));
  else if (!expect_container (self, read_token (self), CAPTURE_JSON_ARRAY))
    return;
  else if (is_events)
    read_events (self, profile);
  else if (is_samples)
    read_samples (self, profile->root);
  else
    read_weights (self);
}

static void
read_profile (Reader *self)
{
  Profile profile = { .name = "", .unit = &units[0], .root = capture_stacks_add_root (self->stacks) };

  if (profile.root == CAPTURE_STACKS_FULL)
    reject_file (self, capture_stacks_describe_limits ());
  if (self->profiles->len == MAX_PROFILES)
    reject_file (self, _ ("It has more than 100,000 profiles, which is the limit."));

  while (read_token (self) == CAPTURE_JSON_KEY)
    if (token_equals (self, "name"))
      profile.name = read_text (self);
    else if (token_equals (self, "unit"))
      profile.unit = read_unit (self);
    else if (token_equals (self, "startValue"))
      read_number (self, &profile.start);
    else if (token_equals (self, "endValue"))
      read_number (self, &profile.end);
    else
      read_list (self, &profile);

  apply_weights (self, &profile);
  g_array_append_val (self->profiles, profile);
}

static void
read_file (Reader *self)
{
  CaptureJsonToken token;

  expect_container (self, read_token (self), CAPTURE_JSON_OBJECT);
  while (read_token (self) == CAPTURE_JSON_KEY)
    if (token_equals (self, "name"))
      self->name = read_text (self);
    else if (token_equals (self, "activeProfileIndex"))
      self->active = parse_index (self, read_token (self));
    else if (token_equals (self, "shared"))
      {
        if (expect_container (self, read_token (self), CAPTURE_JSON_OBJECT))
          read_shared (self);
      }
    else if (!token_equals (self, "profiles"))
      skip_value (self, read_token (self));
    else if (expect_container (self, read_token (self), CAPTURE_JSON_ARRAY))
      while (read_element (self, &token))
        if (expect_container (self, token, CAPTURE_JSON_OBJECT))
          read_profile (self);
}

static guint
add_site (Reader *self, guint index)
{
  g_autofree char *placeholder = g_strdup_printf ("[frame %d]", (int) index);
  Frame frame = { index == EMPTY_STACK ? "[no stack]" : placeholder, "", 0 };

  if (index < self->frames->len)
    frame = g_array_index (self->frames, Frame, index);
  else if (index != EMPTY_STACK)
    capture_import_warn_with_name (self->import, CAPTURE_DIAGNOSTIC_SPEEDSCOPE_UNDEFINED_FRAME, placeholder);

  CaptureFunctionId id = { *frame.name != '\0' ? frame.name : "(anonymous)", frame.file, frame.line,
                           frame.column };
  return capture_writer_add_function_site (self->import->writer, "", id.name, &id, "");
}

static guint
get_site (guint frame, gpointer user_data)
{
  Reader *self = user_data;
  guint number = capture_map_find (&self->sites, 0, frame);

  if (number == 0)
    {
      number = 1 + add_site (self, frame);
      capture_map_add (&self->sites, 0, frame, number);
    }

  return number - 1;
}

/* The conversion from the profiles' values to trace times. */
typedef struct
{
  CaptureWeight weight; /* profiles of another quantity are skipped */
  bool has_timeline;
  int power; /* of ten, on top of each unit's own */
  int64_t origin_ns;
} Scale;

static bool
convert_time (const Scale *scale, const Profile *profile, const Number *number, int64_t *time_ns)
{
  return capture_json_parse_fixed (number->text, strlen (number->text), profile->unit->power + scale->power,
                                   time_ns) &&
         ABS (*time_ns) < INT64_C (1) << 62;
}

static bool
convert_event_time (const Scale *scale, const Profile *profile, const Event *event, int64_t *time_ns)
{
  if (event->has_text)
    return convert_time (scale, profile, &event->at, time_ns);

  return capture_json_scale_digits (event->digits, profile->unit->power + scale->power - event->n_decimals,
                                    time_ns) &&
         *time_ns < INT64_C (1) << 62;
}

static int64_t
find_start (const Scale *scale, const Profile *profile)
{
  int64_t first_ns;
  int64_t start_ns;

  if (!convert_time (scale, profile, &profile->first, &first_ns))
    first_ns = 0;

  /* Some tools write a start of 0 before times that count from 1970. */
  return scale->has_timeline && convert_time (scale, profile, &profile->start, &start_ns) &&
                 start_ns < first_ns && first_ns - start_ns < 1000 * G_TIME_SPAN_DAY
             ? start_ns
             : first_ns;
}

static Scale
choose_scale (Reader *self)
{
  const Profile *profiles = &g_array_index (self->profiles, Profile, 0);
  Scale scale = { profiles[self->active < self->profiles->len ? self->active : 0].unit->weight,
                  .origin_ns = INT64_MAX };
  double max_total = 0;

  for (guint i = 0; i < self->profiles->len; i++)
    if (profiles[i].unit->weight == scale.weight)
      {
        max_total =
            MAX (max_total, profiles[i].total + fabs (g_ascii_strtod (profiles[i].end.text, nullptr)));
        scale.has_timeline |= scale.weight == CAPTURE_WEIGHT_TIME && profiles[i].n_events > 0;
      }

  if (scale.weight != CAPTURE_WEIGHT_TIME)
    for (int64_t unit_ns = capture_stacks_choose_unit (max_total); unit_ns > 1; unit_ns /= 10)
      scale.power++;

  for (guint i = 0; i < self->profiles->len; i++)
    if (profiles[i].unit->weight == scale.weight && profiles[i].n_events > 0)
      scale.origin_ns = MIN (scale.origin_ns, find_start (&scale, &profiles[i]));

  return scale;
}

/* Writes one profile's events. Simultaneous closes may be in any order, so a close of an outer frame is
 * deferred until the frames inside it are closed, or until the next open or timestamp. */
typedef struct
{
  CaptureWriter *writer;
  guint thread;
  int64_t now_ns;
  guint *stack; /* the sites of the open frames */
  guint depth;
  guint deferred[256];
  guint n_deferred;
} EventWriter;

static bool
is_innermost (const EventWriter *self, guint site)
{
  return self->depth > 0 && self->stack[self->depth - 1] == site;
}

static void
write_close (EventWriter *self, guint site)
{
  guint depth = self->depth;

  while (depth > 0 && self->stack[depth - 1] != site)
    depth--;
  if (depth > 0)
    self->depth = depth - 1;
  capture_writer_end_zone (self->writer, self->thread, site, self->now_ns);
}

static void
flush_closes (EventWriter *self)
{
  for (guint i = 0; i < self->n_deferred; i++)
    write_close (self, self->deferred[i]);
  self->n_deferred = 0;
}

static void
add_event (EventWriter *self, guint site, bool is_close, int64_t time_ns)
{
  if (!is_close || time_ns > self->now_ns || self->n_deferred == G_N_ELEMENTS (self->deferred))
    flush_closes (self);
  self->now_ns = time_ns;

  if (!is_close)
    {
      if (self->depth < CAPTURE_STACKS_MAX_DEPTH)
        self->stack[self->depth++] = site;
      capture_writer_begin_zone (self->writer, self->thread, site, self->now_ns);
      return;
    }

  if (self->n_deferred == 0 && is_innermost (self, site))
    {
      write_close (self, site);
      return;
    }

  self->deferred[self->n_deferred++] = site;
  for (guint i = self->n_deferred; i-- > 0;)
    if (is_innermost (self, self->deferred[i]))
      {
        write_close (self, self->deferred[i]);
        memmove (&self->deferred[i], &self->deferred[i + 1],
                 (--self->n_deferred - i) * sizeof *self->deferred);
        i = self->n_deferred;
      }
}

static void
write_events (Reader *self, const Scale *scale, const Profile *profile, guint process, guint tid)
{
  CaptureWriter *writer = self->import->writer;
  int64_t origin_ns = scale->has_timeline ? scale->origin_ns : find_start (scale, profile);
  int64_t now_ns = find_start (scale, profile) - origin_ns;
  guint thread = capture_writer_add_thread (writer, process, tid, profile->name, now_ns);
  g_autofree guint *stack = g_new (guint, MIN (profile->n_events, CAPTURE_STACKS_MAX_DEPTH));
  EventWriter events = { writer, thread, now_ns, stack };
  int64_t time_ns;
  CaptureCursor record;
  Event event;

  for (uint64_t i = 0; i < profile->n_events && capture_import_read_temp_file (self->import, &record); i++)
    {
      memcpy (&event, record.at, offsetof (Event, at));
      if (event.has_text)
        memcpy (&event, record.at, sizeof event);

      if (!convert_event_time (scale, profile, &event, &time_ns) || time_ns - origin_ns > CAPTURE_MAX_TIME_NS)
        {
          capture_import_warn_with_name (self->import, CAPTURE_DIAGNOSTIC_SPEEDSCOPE_TIME_OUT_OF_RANGE,
                                         profile->name);
          continue;
        }

      if (time_ns - origin_ns < now_ns)
        capture_import_warn_with_name (self->import, CAPTURE_DIAGNOSTIC_IMPORT_TIME_CLAMPED, profile->name);
      now_ns = MAX (now_ns, time_ns - origin_ns);
      add_event (&events, get_site (event.frame, self), event.is_close, now_ns);
    }

  flush_closes (&events);

  if (scale->has_timeline && convert_time (scale, profile, &profile->end, &time_ns))
    now_ns = MAX (now_ns, time_ns - origin_ns);
  capture_writer_end_thread (writer, thread, now_ns);
}

static void
write_samples (Reader *self, const Scale *scale, const Profile *profile, guint process, guint tid)
{
  CaptureWriter *writer = self->import->writer;
  double unit_ns = pow (10, profile->unit->power + scale->power);

  if (!(profile->total * unit_ns < (double) CAPTURE_MAX_TIME_NS))
    {
      capture_import_warn_with_name (self->import, CAPTURE_DIAGNOSTIC_SPEEDSCOPE_WEIGHTS_OUT_OF_RANGE,
                                     profile->name);
      return;
    }

  if (scale->has_timeline)
    capture_import_warn_with_name (self->import, CAPTURE_DIAGNOSTIC_SPEEDSCOPE_SAMPLES_UNTIMED,
                                   profile->name);

  guint thread = capture_writer_add_thread (writer, process, tid, profile->name, 0);
  capture_writer_end_thread (
      writer, thread,
      capture_stacks_write (self->stacks, profile->root, unit_ns, writer, thread, get_site, self));
}

static void
write_profiles (Reader *self)
{
  CaptureWriter *writer = self->import->writer;
  guint process = capture_writer_add_process (writer, 0, *self->name != '\0' ? self->name : "Profiles", "");
  Scale scale = choose_scale (self);
  CaptureCursor skipped;

  if (!scale.has_timeline)
    capture_writer_set_weight (writer, scale.weight, llround (pow (10, scale.power)));

  capture_import_rewind_temp_file (self->import);
  for (guint i = 0; i < self->profiles->len; i++)
    {
      const Profile *profile = &g_array_index (self->profiles, Profile, i);

      if (profile->unit->weight != scale.weight)
        {
          capture_import_warn_with_name (self->import, CAPTURE_DIAGNOSTIC_SPEEDSCOPE_UNIT_MISMATCH,
                                         profile->name);
          for (uint64_t n = 0; n < profile->n_events; n++)
            capture_import_read_temp_file (self->import, &skipped);
        }
      else if (profile->n_events > 0)
        write_events (self, &scale, profile, process, i + 1);
      else if (profile->total > 0)
        write_samples (self, &scale, profile, process, i + 1);
    }
}

static bool
read_speedscope (CaptureImport *import, GError **error)
{
  g_auto (CaptureJsonReader) json = { 0 };
  g_autoptr (GStringChunk) texts = g_string_chunk_new (4096);
  g_autoptr (CaptureStacks) stacks = capture_stacks_new ();
  g_autoptr (GArray) frames = g_array_new (false, false, sizeof (Frame));
  g_autoptr (GArray) profiles = g_array_new (false, false, sizeof (Profile));
  g_autoptr (GArray) samples = g_array_new (false, false, sizeof (guint));
  g_autoptr (GArray) weights = g_array_new (false, false, sizeof (double));
  Reader self = { import, &json, nullptr, texts, stacks, frames, profiles, samples, weights, "" };

  capture_import_init_json_reader (import, &json);
  read_file (&self);
  capture_sample_cache_clear (&self.sample_cache);

  /* A truncated file is usable if the frames precede the truncation. */
  if (self.error != nullptr && json.is_truncated && frames->len > 0 && profiles->len > 0)
    {
      g_clear_error (&self.error);
      capture_import_warn_at (import, CAPTURE_DIAGNOSTIC_SPEEDSCOPE_TRUNCATED, nullptr);
    }

  if (self.error != nullptr)
    {
      g_propagate_error (error, self.error);
      return false;
    }

  if (profiles->len == 0)
    return capture_import_reject (import, nullptr, error, _ ("It contains no profile."));

  write_profiles (&self);
  capture_map_clear (&self.sites);
  return true;
}

const CaptureImporter capture_speedscope_importer = { .probe_format = probe_format, .read = read_speedscope };
