#include "capture-catalog.h"
#include "capture-call-totals.h"
#include "capture-task-attributes.h"
#include "capture-task-site-private.h"

#include "base/capture-map.h"
#include "capture-observed-event.h"

/* Ids are dense unless a definition block is corrupt. Placeholders fill the gaps, up to this total, so that
 * the remaining spans can be shown. */
#define MAX_PLACEHOLDERS 100000
#define MAX_READER_DIAGNOSTICS 100

typedef struct
{
  CaptureStoredStatistics head;
  GBytes *tree;
} StatisticsEntry;

struct _CaptureCatalog
{
  GMutex mutex;
  GStringChunk *texts;
  GPtrArray *events;      /* CaptureEvent */
  GPtrArray *sites;       /* CaptureSite, or nullptr */
  GPtrArray *first_sites; /* by event */
  GHashTable *functions;  /* CaptureFunctionId, by event id */
  GHashTable *stalls;     /* CaptureStall, by event id */
  guint stall_kinds;      /* a bit for each CaptureCauseKind among them */
  bool has_known_state;
  GArray *processes;
  GArray *threads;
  GArray *tracks;
  GArray *losses;
  GArray *warnings;
  GHashTable *diagnostics; /* a set that owns every CaptureDiagnostic, so a replaced warning stays valid */
  GPtrArray *reader_diagnostics;
  GArray *statistics;            /* StatisticsEntry */
  CaptureMap statistics_numbers; /* from a block kind and an owner to that index plus 1 */
  CaptureTotals totals;
  GBytes *call_totals; /* or nullptr */
  guint n_placeholders;
  bool creates_placeholder_sites;
};

CaptureCatalog *
capture_catalog_new (void)
{
  CaptureCatalog *self = g_new0 (CaptureCatalog, 1);

  g_mutex_init (&self->mutex);
  self->texts = g_string_chunk_new (4096);
  self->events = g_ptr_array_new_with_free_func (g_free);
  self->sites = g_ptr_array_new_with_free_func (g_free);
  self->first_sites = g_ptr_array_new ();
  self->functions = g_hash_table_new_full (nullptr, nullptr, nullptr, g_free);
  self->stalls = g_hash_table_new_full (nullptr, nullptr, nullptr, g_free);
  self->processes = g_array_new (false, false, sizeof (CaptureProcess));
  self->threads = g_array_new (false, false, sizeof (CaptureThread));
  self->tracks = g_array_new (false, false, sizeof (CaptureTrack));
  self->losses = g_array_new (false, false, sizeof (CaptureLoss));
  self->warnings = g_array_new (false, true, sizeof (CaptureWarning));
  self->diagnostics = g_hash_table_new_full (capture_diagnostic_hash, capture_diagnostic_equal,
                                             (GDestroyNotify) capture_diagnostic_unref, nullptr);
  self->reader_diagnostics = g_ptr_array_new ();
  self->statistics = g_array_new (false, true, sizeof (StatisticsEntry));

  return self;
}

void
capture_catalog_free (CaptureCatalog *self)
{
  g_mutex_clear (&self->mutex);
  g_string_chunk_free (self->texts);
  g_ptr_array_unref (self->events);
  g_ptr_array_unref (self->sites);
  g_ptr_array_unref (self->first_sites);
  g_hash_table_unref (self->functions);
  g_hash_table_unref (self->stalls);
  g_array_unref (self->processes);
  g_array_unref (self->threads);
  g_array_unref (self->tracks);
  g_array_unref (self->losses);
  g_array_unref (self->warnings);
  g_hash_table_unref (self->diagnostics);
  g_ptr_array_unref (self->reader_diagnostics);
  g_clear_pointer (&self->call_totals, g_bytes_unref);
  for (guint i = 0; i < self->statistics->len; i++)
    g_bytes_unref (g_array_index (self->statistics, StatisticsEntry, i).tree);
  g_array_unref (self->statistics);
  capture_map_clear (&self->statistics_numbers);
  g_free (self);
}

static const char *
get_text (CaptureCatalog *self, CaptureCursor *fields)
{
  g_autofree char *text = capture_cursor_dup_utf8 (capture_get_bytes (fields));

  return g_string_chunk_insert_const (self->texts, text);
}

/* Reads an id for a table that has @n_defined entries. */
static guint
get_id (CaptureCatalog *self, CaptureCursor *fields, guint n_defined)
{
  guint id = capture_get_at_most (fields, (uint64_t) n_defined + MAX_PLACEHOLDERS - self->n_placeholders);

  self->n_placeholders += id > n_defined ? id - n_defined : 0;
  return id;
}

static int64_t
get_end (CaptureCursor *fields)
{
  int64_t end_ns = capture_get_int (fields);

  return end_ns == CAPTURE_NO_END ? end_ns : capture_check_time (fields, (uint64_t) end_ns);
}

static void
fill_events (CaptureCatalog *self, guint n_events)
{
  while (self->events->len < n_events)
    {
      g_autofree char *name = g_strdup_printf ("(event %u)", self->events->len);
      CaptureEvent event = { self->events->len, CAPTURE_EVENT_ZONE, "",
                             g_string_chunk_insert (self->texts, name) };

      g_ptr_array_add (self->events, g_memdup2 (&event, sizeof event));
    }
}

static void
fill_processes (CaptureCatalog *self, guint n_processes)
{
  while (self->processes->len < n_processes)
    {
      CaptureProcess process = { self->processes->len,    0, "", "", -1, -1, CAPTURE_NO_END, false,
                                 self->processes->len + 1 };

      g_array_append_val (self->processes, process);
    }
}

static void
fill_threads (CaptureCatalog *self, guint n_threads, guint process)
{
  fill_processes (self, process + 1);
  while (self->threads->len < n_threads)
    {
      CaptureThread thread = {
        self->threads->len, process, 0, "", 0, CAPTURE_NO_END, self->threads->len + 1
      };

      g_array_append_val (self->threads, thread);
    }
}

static void
fill_tracks (CaptureCatalog *self, guint n_tracks)
{
  while (self->tracks->len < n_tracks)
    {
      CaptureTrack track = {
        .id = self->tracks->len, .process = CAPTURE_NO_PROCESS, .name = "", .end_ns = CAPTURE_NO_END
      };

      g_array_append_val (self->tracks, track);
    }
}

static void
add_site (CaptureCatalog *self, guint id, guint event, CaptureSite site)
{
  fill_events (self, event + 1);
  site.event = g_ptr_array_index (self->events, event);
  g_ptr_array_set_size (self->sites, (int) MAX (self->sites->len, id + 1));
  self->sites->pdata[id] = g_memdup2 (&site, sizeof site);

  g_ptr_array_set_size (self->first_sites, (int) self->events->len);
  if (self->first_sites->pdata[event] == nullptr)
    self->first_sites->pdata[event] = self->sites->pdata[id];
}

static void
apply_event (CaptureCatalog *self, CaptureCursor *fields)
{
  CaptureEvent event = { .id = get_id (self, fields, self->events->len) };

  event.kind = capture_get_at_most (fields, G_MAXINT);
  event.group = get_text (self, fields);
  event.name = get_text (self, fields);
  if (fields->bad || event.id < self->events->len)
    return;

  fill_events (self, event.id);
  g_ptr_array_add (self->events, g_memdup2 (&event, sizeof event));
  self->has_known_state |= capture_event_get_thread_state (&event) != CAPTURE_THREAD_UNKNOWN;
}

static void
apply_function (CaptureCatalog *self, CaptureCursor *fields)
{
  guint event_id = capture_get_at_most (fields, G_MAXUINT);
  const char *event_name = get_text (self, fields);
  CaptureFunctionId id = { .name = get_text (self, fields) };

  id.file = get_text (self, fields);
  id.line = capture_get_at_most (fields, G_MAXUINT);
  id.column = capture_get_at_most (fields, G_MAXUINT);
  id.module = get_text (self, fields);
  id.build_id = get_text (self, fields);
  id.address = capture_get_uint (fields);
  if (fields->bad || event_id >= self->events->len)
    return;

  g_hash_table_insert (self->functions, GUINT_TO_POINTER (event_id), g_memdup2 (&id, sizeof id));

  /* Other threads read the name without the mutex. Both strings stay valid. */
  CaptureEvent *event = g_ptr_array_index (self->events, event_id);
  if (event->name != event_name)
    g_atomic_pointer_set (&event->name, event_name);
}

static const char *
get_optional_text (CaptureCatalog *self, CaptureCursor *fields)
{
  const char *text = get_text (self, fields);

  return *text != '\0' ? text : nullptr;
}

static CaptureThreadRef
get_thread_ref (CaptureCatalog *self, CaptureCursor *fields)
{
  CaptureThreadRef thread = { .pid = capture_get_int (fields) };

  thread.tid = capture_get_int (fields);
  thread.name = get_optional_text (self, fields);
  return thread;
}

static void
apply_stall (CaptureCatalog *self, CaptureCursor *fields)
{
  guint event_id = capture_get_at_most (fields, G_MAXUINT);
  uint64_t kind = capture_get_uint (fields);
  bool is_valid = kind < CAPTURE_CAUSE_SUSPENDED || kind == CAPTURE_CAUSE_GIL || kind == CAPTURE_CAUSE_GC;
  CaptureStall stall = { is_valid ? (CaptureCauseKind) kind : CAPTURE_CAUSE_UNKNOWN };

  stall.syscall = get_optional_text (self, fields);
  stall.path = get_optional_text (self, fields);
  stall.lock_address = capture_get_uint (fields);
  stall.lock_type = get_optional_text (self, fields);
  stall.lock_name = get_optional_text (self, fields);
  stall.owner = get_thread_ref (self, fields);
  stall.waker = get_thread_ref (self, fields);
  if (kind == CAPTURE_CAUSE_GC)
    stall.generation = capture_get_at_most (fields, G_MAXUINT);

  /* Other threads hold pointers to a stall, so it is never replaced. */
  if (!fields->bad && event_id < self->events->len &&
      ((const CaptureEvent *) self->events->pdata[event_id])->kind == CAPTURE_EVENT_STALL &&
      !g_hash_table_contains (self->stalls, GUINT_TO_POINTER (event_id)))
    {
      g_hash_table_insert (self->stalls, GUINT_TO_POINTER (event_id), g_memdup2 (&stall, sizeof stall));
      self->stall_kinds |= 1U << stall.kind;
    }
}

static void
apply_site (CaptureCatalog *self, CaptureCursor *fields)
{
  guint id = get_id (self, fields, self->sites->len);
  guint event = get_id (self, fields, self->events->len);
  CaptureSite site = { .file = get_text (self, fields) };

  site.line = capture_get_at_most (fields, G_MAXUINT);
  site.function = get_text (self, fields);
  if (!fields->bad && id >= self->sites->len)
    add_site (self, id, event, site);
}

static const CaptureSite *
lookup_site (const CaptureCatalog *self, guint id)
{
  return id < self->sites->len ? g_ptr_array_index (self->sites, id) : nullptr;
}

/* The site stays undefined if a site that it refers to is, as it can be in a recovered file. */
static void
apply_task_site (CaptureCatalog *self, CaptureCursor *fields)
{
  guint id = get_id (self, fields, self->sites->len);
  guint base_id = capture_get_at_most (fields, G_MAXUINT);
  guint parent_id = capture_get_at_most (fields, G_MAXUINT);
  const CaptureSite *base = lookup_site (self, base_id);
  const CaptureSite *parent = lookup_site (self, parent_id);

  if (fields->bad || id < self->sites->len || base == nullptr || parent == nullptr ||
      !capture_site_is_in_task (parent) || parent->depth >= CAPTURE_MAX_TASK_DEPTH)
    return;

  CaptureTaskSite site = { *base, base_id, parent_id };
  site.public.parent = parent;
  site.public.depth = parent->depth + 1;
  g_ptr_array_set_size (self->sites, (int) id + 1);
  self->sites->pdata[id] = g_memdup2 (&site, sizeof site);
}

static guint
get_probe_order (CaptureCursor *fields, guint id)
{
  return capture_cursor_get_remaining (fields) > 0 ? capture_get_at_most (fields, G_MAXUINT) : id + 1;
}

static void
apply_process (CaptureCatalog *self, CaptureCursor *fields)
{
  CaptureProcess process = { .id = get_id (self, fields, self->processes->len) };

  process.pid = capture_get_int (fields);
  process.name = get_text (self, fields);
  process.host = get_text (self, fields);
  process.rank = capture_get_int (fields);
  process.device = capture_get_int (fields);
  process.end_ns = get_end (fields);
  process.is_pseudo = capture_cursor_get_remaining (fields) > 0 && (capture_get_uint (fields) & 1) != 0;
  process.probe_order = get_probe_order (fields, process.id);
  if (fields->bad)
    return;

  fill_processes (self, process.id + 1);
  g_array_index (self->processes, CaptureProcess, process.id) = process;
}

static void
apply_thread (CaptureCatalog *self, CaptureCursor *fields)
{
  CaptureThread thread = { .id = get_id (self, fields, self->threads->len) };

  thread.process = get_id (self, fields, self->processes->len);
  thread.tid = capture_get_int (fields);
  thread.name = get_text (self, fields);
  thread.start_ns = capture_get_time (fields);
  thread.end_ns = get_end (fields);
  thread.probe_order = get_probe_order (fields, thread.id);
  if (fields->bad)
    return;

  fill_threads (self, thread.id + 1, thread.process);
  g_array_index (self->threads, CaptureThread, thread.id) = thread;
}

static void
apply_track (CaptureCatalog *self, CaptureCursor *fields)
{
  CaptureTrack track = { .id = get_id (self, fields, self->tracks->len) };

  track.kind = capture_get_at_most (fields, G_MAXUINT);
  int64_t process = capture_get_int (fields);
  track.process = process >= 0 && process < self->processes->len ? (guint) process : CAPTURE_NO_PROCESS;
  track.number = capture_get_int (fields);
  track.name = get_text (self, fields);
  track.start_ns = capture_get_time (fields);
  track.end_ns = get_end (fields);
  if (fields->bad)
    return;

  fill_tracks (self, track.id + 1);
  g_array_index (self->tracks, CaptureTrack, track.id) = track;
}

static void
apply_loss (CaptureCatalog *self, CaptureCursor *fields)
{
  int64_t thread = capture_get_int (fields);
  CaptureLoss loss = { .thread =
                           thread >= 0 && thread < self->threads->len ? (guint) thread : CAPTURE_NO_THREAD };

  loss.from_ns = capture_get_time (fields);
  loss.to_ns = capture_get_time (fields);
  loss.n_lost = capture_get_uint (fields);
  for (CaptureLostKind kind = 0; kind < CAPTURE_N_LOST_KINDS && capture_cursor_get_remaining (fields) > 0;
       kind++)
    loss.records.by_kind[kind] = capture_get_uint (fields);
  if (fields->bad)
    return;

  g_array_append_val (self->losses, loss);
  self->totals.n_lost += loss.n_lost;
  for (CaptureLostKind kind = 0; kind < CAPTURE_N_LOST_KINDS; kind++)
    self->totals.lost_records.by_kind[kind] += loss.records.by_kind[kind];
}

static CaptureDiagnostic *
intern_diagnostic (CaptureCatalog *self, const CaptureDiagnostic *diagnostic)
{
  CaptureDiagnostic *interned = g_hash_table_lookup (self->diagnostics, diagnostic);

  if (interned == nullptr)
    g_hash_table_add (self->diagnostics, interned = capture_diagnostic_ref (diagnostic));

  return interned;
}

static void
apply_warning (CaptureCatalog *self, CaptureCursor *fields)
{
  CaptureWarning warning = { .id = get_id (self, fields, self->warnings->len) };

  warning.kind = capture_get_at_most (fields, G_MAXUINT);
  warning.count = capture_get_uint (fields);
  warning.time_ns = capture_get_time (fields);
  warning.thread = capture_get_at_most (fields, G_MAXUINT);
  warning.site = capture_get_at_most (fields, G_MAXUINT);
  warning.other_site = capture_get_at_most (fields, G_MAXUINT);
  g_autoptr (CaptureDiagnostic) diagnostic = capture_diagnostic_decode (fields);
  if (fields->bad)
    return;

  warning.diagnostic = diagnostic != nullptr ? intern_diagnostic (self, diagnostic) : nullptr;
  g_array_set_size (self->warnings, MAX (self->warnings->len, warning.id + 1));
  g_array_index (self->warnings, CaptureWarning, warning.id) = warning;
}

static void
apply_progress (CaptureCatalog *self, CaptureCursor *fields)
{
  CaptureProgress progress = { .end_ns = capture_get_time (fields) };

  progress.n_unmatched_ends = capture_get_uint (fields);
  progress.is_finished = capture_get_uint (fields) != 0;
  if (capture_cursor_get_remaining (fields) > 0)
    {
      progress.chain.base = capture_get_at_most (fields, UINT32_MAX);
      self->totals.n_flushes++;
    }
  if (capture_cursor_get_remaining (fields) > 0)
    progress.chain.extension = capture_get_at_most (fields, UINT32_MAX);
  if (!fields->bad)
    self->totals.progress = progress;
}

static void
apply_origin (CaptureCatalog *self, CaptureCursor *fields)
{
  self->totals.origin.wall_ns = capture_get_int (fields);
  self->totals.origin.monotonic_ns = capture_get_int (fields);
  if (capture_cursor_get_remaining (fields) > 0)
    self->totals.origin.run_id = capture_get_uint (fields);
}

static void
apply_weight (CaptureCatalog *self, CaptureCursor *fields)
{
  uint64_t weight = capture_get_uint (fields);

  self->totals.weight = weight <= CAPTURE_WEIGHT_BYTES ? (CaptureWeight) weight : CAPTURE_WEIGHT_COUNT;
  self->totals.unit_ns = capture_get_time (fields);
  g_clear_pointer (&self->call_totals, g_bytes_unref);
  if (capture_cursor_get_remaining (fields) > 0)
    {
      CaptureCursor totals = capture_get_bytes (fields);

      self->call_totals = g_bytes_new (totals.at, capture_cursor_get_remaining (&totals));
    }
}

GBytes *
capture_catalog_get_call_totals (CaptureCatalog *self)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->mutex);

  return self->call_totals != nullptr ? g_bytes_ref (self->call_totals) : nullptr;
}

static void
apply_statistics_only (CaptureCatalog *self, CaptureCursor *fields)
{
  self->totals.is_statistics_only = true;
  self->totals.n_lost = capture_get_uint (fields);
  for (CaptureLostKind kind = 0; kind < CAPTURE_N_LOST_KINDS; kind++)
    self->totals.lost_records.by_kind[kind] = capture_get_uint (fields);
}

static void
apply_statistics (CaptureCatalog *self, CaptureCursor *fields)
{
  CaptureStoredStatistics head = { .block_kind = capture_get_at_most (fields, G_MAXUINT) };

  head.owner = capture_get_at_most (fields, G_MAXUINT);
  head.n_spans = capture_get_uint (fields);
  head.n_unfinished = capture_get_uint (fields);
  CaptureCursor tree = capture_get_bytes (fields);
  if (fields->bad)
    return;

  uint32_t number = capture_map_find (&self->statistics_numbers, head.block_kind, head.owner);
  if (number == 0)
    {
      number = g_array_set_size (self->statistics, self->statistics->len + 1)->len;
      capture_map_add (&self->statistics_numbers, head.block_kind, head.owner, number);
    }

  StatisticsEntry *entry = &g_array_index (self->statistics, StatisticsEntry, number - 1);
  self->totals.n_aggregated_spans += head.n_spans - entry->head.n_spans;
  self->totals.n_aggregated_unfinished += head.n_unfinished - entry->head.n_unfinished;
  g_clear_pointer (&entry->tree, g_bytes_unref);
  *entry = (StatisticsEntry){ head, g_bytes_new (tree.at, capture_cursor_get_remaining (&tree)) };
}

bool
capture_catalog_apply (CaptureCatalog *self, CaptureCursor entries)
{
  static void (*const appliers[]) (CaptureCatalog *, CaptureCursor *) = {
    [CAPTURE_ENTRY_EVENT] = apply_event,
    [CAPTURE_ENTRY_SITE] = apply_site,
    [CAPTURE_ENTRY_PROCESS] = apply_process,
    [CAPTURE_ENTRY_THREAD] = apply_thread,
    [CAPTURE_ENTRY_LOSS] = apply_loss,
    [CAPTURE_ENTRY_WARNING] = apply_warning,
    [CAPTURE_ENTRY_PROGRESS] = apply_progress,
    [CAPTURE_ENTRY_ORIGIN] = apply_origin,
    [CAPTURE_ENTRY_WEIGHT] = apply_weight,
    [CAPTURE_ENTRY_TRACK] = apply_track,
    [CAPTURE_ENTRY_FUNCTION] = apply_function,
    [CAPTURE_ENTRY_STALL] = apply_stall,
    [CAPTURE_ENTRY_TASK_SITE] = apply_task_site,
    [CAPTURE_ENTRY_STATISTICS_ONLY] = apply_statistics_only,
    [CAPTURE_ENTRY_STATISTICS] = apply_statistics,
  };
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->mutex);

  self->totals.revision++;
  while (capture_cursor_get_remaining (&entries) > 0)
    {
      uint64_t kind = capture_get_uint (&entries);
      CaptureCursor fields = capture_get_bytes (&entries);

      if (kind < G_N_ELEMENTS (appliers) && appliers[kind] != nullptr)
        appliers[kind](self, &fields);
      if (fields.bad)
        return false;
    }

  return true;
}

static GArray *
list_warnings (CaptureCatalog *self)
{
  GArray *list = g_array_new (false, false, sizeof (CaptureWarning));

  for (guint i = 0; i < self->reader_diagnostics->len; i++)
    {
      CaptureWarning warning = { .id = list->len,
                                 .count = 1,
                                 .diagnostic = g_ptr_array_index (self->reader_diagnostics, i),
                                 .is_from_reader = true };

      g_array_append_val (list, warning);
    }

  for (guint i = 0; i < self->warnings->len; i++)
    {
      CaptureWarning warning = g_array_index (self->warnings, CaptureWarning, i);

      warning.id = list->len;
      if (warning.count > 0)
        g_array_append_val (list, warning);
    }

  return list;
}

GArray *
capture_catalog_list_warnings (CaptureCatalog *self)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->mutex);

  return list_warnings (self);
}

void
capture_catalog_dump (CaptureCatalog *self, CaptureBuffer *out)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->mutex);
  g_autoptr (GArray) warnings = list_warnings (self);

  capture_catalog_encode_origin (out, &self->totals.origin);
  if (self->call_totals != nullptr)
    capture_catalog_encode_call_totals (out, g_bytes_get_data (self->call_totals, nullptr),
                                        g_bytes_get_size (self->call_totals));
  else if (self->totals.weight != CAPTURE_WEIGHT_NONE)
    capture_catalog_encode_weight (out, self->totals.weight, self->totals.unit_ns);
  for (guint i = 0; i < self->events->len; i++)
    {
      const CaptureFunctionId *function = g_hash_table_lookup (self->functions, GUINT_TO_POINTER (i));
      const CaptureStall *stall = g_hash_table_lookup (self->stalls, GUINT_TO_POINTER (i));

      capture_catalog_encode_event (out, g_ptr_array_index (self->events, i));
      if (function != nullptr)
        capture_catalog_encode_function (out, g_ptr_array_index (self->events, i), function);
      if (stall != nullptr)
        capture_catalog_encode_stall (out, i, stall);
    }
  for (guint i = 0; i < self->sites->len; i++)
    {
      const CaptureSite *site = g_ptr_array_index (self->sites, i);

      if (site != nullptr && site->parent != nullptr)
        capture_catalog_encode_task_site (out, i, ((const CaptureTaskSite *) site)->base_id,
                                          ((const CaptureTaskSite *) site)->parent_id);
      else if (site != nullptr)
        capture_catalog_encode_site (out, i, site);
    }
  for (guint i = 0; i < self->processes->len; i++)
    capture_catalog_encode_process (out, &g_array_index (self->processes, CaptureProcess, i));
  for (guint i = 0; i < self->threads->len; i++)
    capture_catalog_encode_thread (out, &g_array_index (self->threads, CaptureThread, i));
  for (guint i = 0; i < self->tracks->len; i++)
    capture_catalog_encode_track (out, &g_array_index (self->tracks, CaptureTrack, i));
  for (guint i = 0; i < self->losses->len; i++)
    capture_catalog_encode_loss (out, &g_array_index (self->losses, CaptureLoss, i));
  if (self->totals.is_statistics_only)
    capture_catalog_encode_statistics_only (out, self->totals.n_lost, &self->totals.lost_records);
  for (guint i = 0; i < self->statistics->len; i++)
    {
      const StatisticsEntry *entry = &g_array_index (self->statistics, StatisticsEntry, i);

      capture_catalog_encode_statistics (
          out, &entry->head,
          capture_cursor (g_bytes_get_data (entry->tree, nullptr), g_bytes_get_size (entry->tree)));
    }
  for (guint i = 0; i < warnings->len; i++)
    capture_catalog_encode_warning (out, &g_array_index (warnings, CaptureWarning, i));
  capture_catalog_encode_progress (out, &self->totals.progress);
}

void
capture_catalog_take_warning (CaptureCatalog *self, CaptureDiagnostic *diagnostic)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->mutex);

  if (self->reader_diagnostics->len < MAX_READER_DIAGNOSTICS &&
      !g_ptr_array_find_with_equal_func (self->reader_diagnostics, diagnostic, capture_diagnostic_equal,
                                         nullptr))
    {
      g_ptr_array_add (self->reader_diagnostics, intern_diagnostic (self, diagnostic));
      self->totals.revision++;
    }

  capture_diagnostic_unref (diagnostic);
}

void
capture_catalog_extend_end (CaptureCatalog *self, int64_t end_ns)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->mutex);

  self->totals.progress.end_ns = MAX (self->totals.progress.end_ns, end_ns);
  self->totals.revision++;
}

void
capture_catalog_set_creates_placeholder_sites (CaptureCatalog *self, bool creates_placeholder_sites)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->mutex);

  self->creates_placeholder_sites = creates_placeholder_sites;
}

/* Reserves placeholders for all ids up to @id in a table of @n_defined entries. Returns false at the
 * limit. */
static bool
reserve_placeholders (CaptureCatalog *self, guint id, guint n_defined)
{
  uint64_t n_needed = (uint64_t) MAX (id, n_defined) - n_defined + 1;

  if (self->n_placeholders + n_needed > MAX_PLACEHOLDERS)
    return false;

  self->n_placeholders += (guint) n_needed;
  return true;
}

void
capture_catalog_add_placeholder_owner (CaptureCatalog *self, CaptureOwnerKind kind, guint id)
{
  CaptureTotals totals = capture_catalog_get_totals (self);
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->mutex);
  guint n_owners = capture_totals_count_owners (&totals, kind);

  if (id < n_owners || !reserve_placeholders (self, id, n_owners))
    return;

  if (kind == CAPTURE_OWNER_THREAD)
    fill_threads (self, id + 1, 0);
  else if (kind == CAPTURE_OWNER_PROCESS)
    fill_processes (self, id + 1);
  else
    fill_tracks (self, id + 1);
}

const CaptureEvent *
capture_catalog_get_event (CaptureCatalog *self, guint id)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->mutex);

  return id < self->events->len ? g_ptr_array_index (self->events, id) : nullptr;
}

bool
capture_catalog_get_function (CaptureCatalog *self, guint event_id, CaptureFunctionId *id)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->mutex);
  const CaptureFunctionId *function = g_hash_table_lookup (self->functions, GUINT_TO_POINTER (event_id));

  if (function != nullptr)
    *id = *function;
  return function != nullptr;
}

const CaptureStall *
capture_catalog_get_stall (CaptureCatalog *self, guint event_id)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->mutex);

  return g_hash_table_lookup (self->stalls, GUINT_TO_POINTER (event_id));
}

bool
capture_catalog_has_stall_kind (CaptureCatalog *self, CaptureCauseKind kind)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->mutex);

  return (self->stall_kinds & 1U << kind) != 0;
}

bool
capture_catalog_has_known_state (CaptureCatalog *self)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->mutex);

  return self->has_known_state;
}

void
capture_catalog_get_sites (CaptureCatalog *self, const guint *ids, guint n_ids, const CaptureSite **sites)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->mutex);

  for (guint i = 0; i < n_ids; i++)
    {
      guint id = ids[i];

      if (self->creates_placeholder_sites && (id >= self->sites->len || self->sites->pdata[id] == nullptr) &&
          reserve_placeholders (self, id, self->sites->len))
        add_site (self, id, self->events->len, (CaptureSite){ .file = "", .function = "" });

      sites[i] = id < self->sites->len ? g_ptr_array_index (self->sites, id) : nullptr;
    }
}

const CaptureSite *
capture_catalog_get_site (CaptureCatalog *self, guint id)
{
  const CaptureSite *site;

  capture_catalog_get_sites (self, &id, 1, &site);
  return site;
}

const CaptureSite *
capture_catalog_get_first_site (CaptureCatalog *self, guint event_id)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->mutex);

  return event_id < self->first_sites->len ? g_ptr_array_index (self->first_sites, event_id) : nullptr;
}

static int64_t
clamp_end (int64_t end_ns, int64_t outer_end_ns)
{
  return end_ns == CAPTURE_NO_END ? outer_end_ns : MIN (end_ns, outer_end_ns);
}

/* Returns the end of the trace for CAPTURE_NO_PROCESS. */
static int64_t
get_process_end (const CaptureCatalog *self, guint id)
{
  int64_t trace_end_ns = self->totals.progress.end_ns;

  return id != CAPTURE_NO_PROCESS
             ? clamp_end (g_array_index (self->processes, CaptureProcess, id).end_ns, trace_end_ns)
             : trace_end_ns;
}

bool
capture_catalog_get_process (CaptureCatalog *self, guint id, CaptureProcess *process)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->mutex);

  if (id >= self->processes->len)
    return false;

  *process = g_array_index (self->processes, CaptureProcess, id);
  process->end_ns = get_process_end (self, id);
  return true;
}

bool
capture_catalog_process_has_ended (CaptureCatalog *self, guint id)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->mutex);

  return id < self->processes->len &&
         g_array_index (self->processes, CaptureProcess, id).end_ns != CAPTURE_NO_END;
}

bool
capture_catalog_get_thread (CaptureCatalog *self, guint id, CaptureThread *thread)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->mutex);

  if (id >= self->threads->len)
    return false;

  *thread = g_array_index (self->threads, CaptureThread, id);
  thread->end_ns = clamp_end (thread->end_ns, get_process_end (self, thread->process));
  return true;
}

bool
capture_catalog_get_track (CaptureCatalog *self, guint id, CaptureTrack *track)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->mutex);

  if (id >= self->tracks->len)
    return false;

  *track = g_array_index (self->tracks, CaptureTrack, id);
  track->end_ns = clamp_end (track->end_ns, get_process_end (self, track->process));
  return true;
}

bool
capture_catalog_get_owner (CaptureCatalog *self, CaptureOwnerKind kind, guint id, CaptureOwner *owner)
{
  CaptureProcess process;
  CaptureThread thread;
  CaptureTrack track;

  if (kind == CAPTURE_OWNER_THREAD && capture_catalog_get_thread (self, id, &thread))
    *owner = (CaptureOwner){ thread.process, thread.start_ns, thread.end_ns };
  else if (kind == CAPTURE_OWNER_PROCESS && capture_catalog_get_process (self, id, &process))
    *owner = (CaptureOwner){ id, 0, process.end_ns };
  else if (kind == CAPTURE_OWNER_TRACK && capture_catalog_get_track (self, id, &track))
    *owner = (CaptureOwner){ track.process, track.start_ns, track.end_ns };
  else
    return false;

  return true;
}

CaptureTotals
capture_catalog_get_totals (CaptureCatalog *self)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->mutex);
  CaptureTotals totals = self->totals;

  totals.n_events = self->events->len;
  totals.n_processes = self->processes->len;
  totals.n_threads = self->threads->len;
  totals.n_tracks = self->tracks->len;

  return totals;
}

guint
capture_totals_count_owners (const CaptureTotals *self, CaptureOwnerKind kind)
{
  const guint counts[CAPTURE_N_OWNER_KINDS] = {
    [CAPTURE_OWNER_THREAD] = self->n_threads,
    [CAPTURE_OWNER_PROCESS] = self->n_processes,
    [CAPTURE_OWNER_TRACK] = self->n_tracks,
  };

  return counts[kind];
}

GArray *
capture_catalog_list_losses (CaptureCatalog *self, int64_t from_ns, int64_t to_ns)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->mutex);
  GArray *list = g_array_new (false, false, sizeof (CaptureLoss));

  for (guint i = 0; i < self->losses->len; i++)
    {
      const CaptureLoss *loss = &g_array_index (self->losses, CaptureLoss, i);

      if (loss->from_ns <= to_ns && loss->to_ns >= from_ns)
        g_array_append_vals (list, loss, 1);
    }

  return list;
}

GArray *
capture_catalog_steal_losses (CaptureCatalog *self)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->mutex);
  GArray *losses = self->losses;

  if (losses->len == 0)
    return nullptr;

  self->losses = g_array_new (false, false, sizeof (CaptureLoss));
  return losses;
}

GBytes *
capture_catalog_ref_statistics (CaptureCatalog *self, guint block_kind, guint owner)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->mutex);
  uint32_t number = capture_map_find (&self->statistics_numbers, block_kind, owner);

  return number != 0 ? g_bytes_ref (g_array_index (self->statistics, StatisticsEntry, number - 1).tree)
                     : nullptr;
}
