#include "config.h"

#include "pv-attribute-keys.h"

#include "format/capture-event-class.h"
#include "query/capture-attribute-keys.h"

#include "session/core/pv-job.h"

constexpr uint64_t MAX_SPANS = 4'000'000;

/* For each update of a growing trace. */
constexpr uint64_t MAX_LIVE_SPANS = 250'000;

/* A span may arrive this long after a later one of another thread. The last scan finds any that is later. */
constexpr int64_t MAX_ARRIVAL_DELAY_NS = 1'000'000'000;

struct _PvAttributeKeys
{
  GObject parent_instance;

  PvSession *session;
  PvJob *job;
  GPtrArray *keys;
  int64_t scanned_until_ns;
  bool has_final_scan;
};

G_DEFINE_FINAL_TYPE (PvAttributeKeys, pv_attribute_keys, G_TYPE_OBJECT)

static guint added_signal;

typedef struct
{
  CaptureStats *stats;
  int64_t from_ns;
  uint64_t max_spans;
  GStrv keys;
} Scan;

static void
free_scan (gpointer data)
{
  Scan *scan = data;

  capture_stats_unref (scan->stats);
  g_strfreev (scan->keys);
  g_free (scan);
}

static void
run_scan (gpointer data, GCancellable *cancellable)
{
  Scan *scan = data;

  scan->keys = capture_stats_list_attribute_keys (scan->stats, scan->from_ns, scan->max_spans, cancellable);
}

static void
add_key (PvAttributeKeys *self, const char *key)
{
  if (g_ptr_array_find_with_equal_func (self->keys, key, g_str_equal, nullptr))
    return;

  g_ptr_array_add (self->keys, g_strdup (key));
  g_signal_emit (self, added_signal, 0, key);
}

static void
add_selected_keys (PvAttributeKeys *self)
{
  const CaptureSpan *span = pv_selection_get_span (pv_session_get_selection (self->session));

  if (span == nullptr || !capture_event_get_class (span->site->event)->is_span)
    return;

  for (guint i = 0; i < MIN (span->attributes->len, CAPTURE_MAX_LISTED_KEYS); i++)
    add_key (self, g_array_index (span->attributes, CaptureAttribute, i).key);
}

static void
on_scan_done (gpointer owner, gpointer data)
{
  PvAttributeKeys *self = owner;
  Scan *scan = data;

  for (guint i = 0; scan->keys[i] != nullptr && self->keys->len < CAPTURE_MAX_LISTED_KEYS; i++)
    add_key (self, scan->keys[i]);
  add_selected_keys (self);
  self->scanned_until_ns = scan->stats->to_ns;
  free_scan (scan);
}

static void
pv_attribute_keys_finalize (GObject *object)
{
  PvAttributeKeys *self = PV_ATTRIBUTE_KEYS (object);

  pv_job_free (self->job);
  g_ptr_array_unref (self->keys);
  g_object_unref (self->session);

  G_OBJECT_CLASS (pv_attribute_keys_parent_class)->finalize (object);
}

static void
pv_attribute_keys_class_init (PvAttributeKeysClass *klass)
{
  G_OBJECT_CLASS (klass)->finalize = pv_attribute_keys_finalize;

  added_signal = g_signal_new ("added", PV_TYPE_ATTRIBUTE_KEYS, G_SIGNAL_RUN_LAST, 0, nullptr, nullptr,
                               nullptr, G_TYPE_NONE, 1, G_TYPE_STRING);
}

static void
pv_attribute_keys_init (PvAttributeKeys *self)
{
  self->job = pv_job_new (run_scan, on_scan_done, free_scan, self);
  self->keys = g_ptr_array_new_with_free_func (g_free);
}

PvAttributeKeys *
pv_attribute_keys_new (PvSession *session)
{
  PvAttributeKeys *self = g_object_new (PV_TYPE_ATTRIBUTE_KEYS, nullptr);

  self->session = g_object_ref (session);
  return self;
}

void
pv_attribute_keys_update (PvAttributeKeys *self)
{
  CaptureStats *stats = pv_session_get_stats (self->session);
  bool is_live = pv_session_is_live (self->session);

  /* A running scan adds them after its own keys, which are sorted. */
  if (self->has_final_scan && !pv_job_is_busy (self->job))
    add_selected_keys (self);
  if (stats == nullptr || self->has_final_scan)
    return;

  Scan scan = { capture_stats_ref (stats), is_live ? self->scanned_until_ns - MAX_ARRIVAL_DELAY_NS : 0,
                is_live ? MAX_LIVE_SPANS : MAX_SPANS };
  self->has_final_scan = !is_live;
  pv_job_submit (self->job, g_memdup2 (&scan, sizeof scan));
}

const char *
pv_attribute_keys_get (PvAttributeKeys *self, guint index)
{
  return index < self->keys->len ? self->keys->pdata[index] : nullptr;
}
