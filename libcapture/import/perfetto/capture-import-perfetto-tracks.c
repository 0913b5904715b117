/* Maps one machine's tracks to threads. A thread's track has zones. A named track outside any process, as in
 * a generated trace, also has zones and becomes a thread. Any other track has async spans, on its nearest
 * ancestor's thread.
 *
 * Pids and tids are reused, and repeat across pid namespaces. So each uuid with a process or thread
 * descriptor is a separate process or thread, and a pid is qualified by the pid that the tracing service saw.
 */
#include "capture-import-perfetto-private.h"

#include <inttypes.h>

#include "base/capture-text.h"

#define MAX_ANCESTORS 64
#define MAX_TEXT_SIZE 8192

/* The pseudo-process for the tracks outside any process. */
#define GLOBAL_PID (-1)

enum
{
  TRACK_UUID = 1,
  TRACK_NAME = 2,
  TRACK_PROCESS = 3,
  TRACK_THREAD = 4,
  TRACK_PARENT = 5,
  TRACK_COUNTER = 8,
  TRACK_STATIC_NAME = 10,
  TRACK_ATRACE_NAME = 13,

  OWNER_PID = 1, /* these two are the same in a ProcessDescriptor and a ThreadDescriptor */
  OWNER_SORT_INDEX = 3,
  PROCESS_COMMAND = 2,
  PROCESS_NAME = 6,
  THREAD_TID = 2,
  THREAD_NAME = 5,

  COUNTER_TYPE = 1,
  COUNTER_CATEGORY = 2,
  COUNTER_MULTIPLIER = 4,
  COUNTER_IS_INCREMENTAL = 5,

  TREE_PROCESS = 1,
  TREE_THREAD = 2,
  TREE_ID = 1,
  TREE_PROCESS_COMMAND = 3,
  TREE_PROCESS_NAMESPACE_ID = 6,
  TREE_THREAD_NAME = 2,
  TREE_THREAD_PID = 3,
  TREE_THREAD_NAMESPACE_ID = 4,
};

struct _CapturePerfettoProcess
{
  uint64_t key; /* see make_key() */
  int64_t pid;
  uint32_t outer_pid; /* its pid outside its namespace, or 0 if that is @pid */
  guint id;
  bool has_track;
  bool is_named;
  GHashTable *threads; /* from a tid to the latest track with it */
  CapturePerfettoTrack
      *default_thread; /* for process tracks: the main thread, or else the first; or nullptr */
};

struct _CapturePerfettoTracks
{
  CaptureImport *import;
  CaptureEventAssembler *assembler;
  char *host; /* or nullptr */
  guint *n_entries;
  GPtrArray *track_list; /* these two own their elements, in the order of their creation */
  GPtrArray *process_list;
  GHashTable *tracks;        /* by uuid */
  GHashTable *processes;     /* the latest for each key */
  GHashTable *process_names; /* these two are from process trees, by key */
  GHashTable *thread_names;
  GHashTable *described_counters; /* these two are from make_counter_key() to a number of tracks */
  GHashTable *named_counters;
  guint n_synthetic_threads;
};

static void
free_track (gpointer data)
{
  CapturePerfettoTrack *track = data;

  g_free (track->name);
  g_free (track->thread_name);
  g_free (track->category);
  g_free (track);
}

static void
free_process (gpointer data)
{
  g_hash_table_unref (((CapturePerfettoProcess *) data)->threads);
  g_free (data);
}

CapturePerfettoTracks *
capture_perfetto_tracks_new (CaptureImport *import, uint32_t machine, guint *n_entries)
{
  CapturePerfettoTracks *self = g_new0 (CapturePerfettoTracks, 1);

  self->import = import;
  self->assembler = capture_import_get_assembler (import);
  self->host = machine != 0 ? g_strdup_printf ("machine %" PRIu32, machine) : nullptr;
  self->n_entries = n_entries;
  self->track_list = g_ptr_array_new_with_free_func (free_track);
  self->process_list = g_ptr_array_new_with_free_func (free_process);
  self->tracks = g_hash_table_new (g_int64_hash, g_int64_equal);
  self->processes = g_hash_table_new (g_int64_hash, g_int64_equal);
  self->process_names = g_hash_table_new_full (g_int64_hash, g_int64_equal, g_free, g_free);
  self->thread_names = g_hash_table_new_full (g_int64_hash, g_int64_equal, g_free, g_free);
  self->described_counters = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, nullptr);
  self->named_counters = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, nullptr);

  return self;
}

void
capture_perfetto_tracks_free (CapturePerfettoTracks *self)
{
  g_hash_table_unref (self->tracks);
  g_hash_table_unref (self->processes);
  g_hash_table_unref (self->process_names);
  g_hash_table_unref (self->thread_names);
  g_hash_table_unref (self->described_counters);
  g_hash_table_unref (self->named_counters);
  g_ptr_array_unref (self->track_list);
  g_ptr_array_unref (self->process_list);
  g_free (self->host);
  g_free (self);
}

/* Identifies a pid or tid in the namespace of the process @outer_pid, or in the root namespace if that is 0.
 */
static uint64_t
make_key (uint32_t outer_pid, int64_t id)
{
  return (uint64_t) outer_pid << 32 | (uint32_t) id;
}

static CapturePerfettoProcess *
add_process (CapturePerfettoTracks *self, int64_t pid, uint32_t outer_pid)
{
  CapturePerfettoProcess *process = g_new (CapturePerfettoProcess, 1);

  *process = (CapturePerfettoProcess){ make_key (outer_pid, pid), pid, outer_pid,
                                       capture_event_assembler_add_process (self->assembler, pid),
                                       .threads = g_hash_table_new (g_int64_hash, g_int64_equal) };
  capture_event_assembler_label_process (
      self->assembler, process->id,
      (CaptureImportProcessLabel){ self->host, .rank = -1, .device = -1, .is_pseudo = pid == GLOBAL_PID });
  g_ptr_array_add (self->process_list, process);
  g_hash_table_replace (self->processes, &process->key, process);
  ++*self->n_entries;

  return process;
}

static CapturePerfettoProcess *
get_process (CapturePerfettoTracks *self, int64_t pid, uint32_t producer_pid)
{
  uint32_t outer_pid = producer_pid != pid ? producer_pid : 0;
  CapturePerfettoProcess *process =
      g_hash_table_lookup (self->processes, &(uint64_t){ make_key (outer_pid, pid) });

  return process != nullptr ? process : add_process (self, pid, outer_pid);
}

static CapturePerfettoTrack *
add_track (CapturePerfettoTracks *self, uint64_t uuid)
{
  CapturePerfettoTrack *track = g_new (CapturePerfettoTrack, 1);

  *track = (CapturePerfettoTrack){ .uuid = uuid, .multiplier = 1 };
  g_ptr_array_add (self->track_list, track);
  ++*self->n_entries;

  return track;
}

static CapturePerfettoTrack *
get_track (CapturePerfettoTracks *self, uint64_t uuid)
{
  CapturePerfettoTrack *track = g_hash_table_lookup (self->tracks, &uuid);

  if (track == nullptr)
    {
      track = add_track (self, uuid);
      g_hash_table_insert (self->tracks, &track->uuid, track);
    }

  return track;
}

static int64_t
find_integer (CaptureCursor message, uint64_t number)
{
  return (int64_t) capture_proto_find (message, number).value;
}

/* Does nothing if @text is empty. */
static void
replace_string (char **target, CaptureCursor text)
{
  if (capture_cursor_get_remaining (&text) == 0)
    return;

  GString *valid = g_string_new (nullptr);

  capture_text_append_as_utf8 (valid, (const char *) text.at,
                               MIN (capture_cursor_get_remaining (&text), MAX_TEXT_SIZE));
  g_free (*target);
  *target = g_string_free (valid, false);
}

static void
set_string_once (char **target, CaptureCursor text)
{
  if (*target == nullptr)
    replace_string (target, text);
}

static void
apply_process_descriptor (CapturePerfettoTracks *self,
                          CapturePerfettoProcess *process,
                          CaptureCursor descriptor)
{
  bool is_named = false;

  for (CaptureProtoField field; capture_proto_next (&descriptor, &field);)
    if (field.number == OWNER_SORT_INDEX)
      capture_event_assembler_set_process_order (self->assembler, process->id, (int64_t) field.value);
    else if (field.number == PROCESS_NAME || (field.number == PROCESS_COMMAND && !is_named))
      {
        capture_event_assembler_set_process_name (self->assembler, process->id, (const char *) field.bytes.at,
                                                  capture_cursor_get_remaining (&field.bytes));
        process->is_named = is_named = capture_cursor_get_remaining (&field.bytes) > 0;
      }
}

void
capture_perfetto_tracks_add_process_descriptor (CapturePerfettoTracks *self,
                                                CaptureCursor descriptor,
                                                uint32_t producer_pid)
{
  apply_process_descriptor (self, get_process (self, find_integer (descriptor, OWNER_PID), producer_pid),
                            descriptor);
}

static void
apply_thread_descriptor (CapturePerfettoTrack *track, CaptureCursor descriptor)
{
  for (CaptureProtoField field; capture_proto_next (&descriptor, &field);)
    if (field.number == OWNER_SORT_INDEX)
      track->sort_index = (int64_t) field.value;
    else if (field.number == THREAD_NAME)
      replace_string (&track->thread_name, field.bytes);
}

/* Makes @track the track of the process or thread in @owner. Returns false if it is already another's. */
static bool
set_owner (CapturePerfettoTracks *self,
           CapturePerfettoTrack *track,
           const CaptureProtoField *owner,
           uint32_t producer_pid)
{
  bool is_thread = owner->number == TRACK_THREAD;
  int64_t pid = find_integer (owner->bytes, OWNER_PID);
  int64_t tid = is_thread ? find_integer (owner->bytes, THREAD_TID) : 0;

  if (track->process != nullptr)
    return track->process->pid == pid && track->is_thread == is_thread && track->tid == tid;

  track->process = get_process (self, pid, producer_pid);
  if (!is_thread && track->process->has_track)
    track->process = add_process (self, pid, track->process->outer_pid);
  track->process->has_track |= !is_thread;
  track->is_process = !is_thread;
  track->is_thread = is_thread;
  track->tid = tid;

  return true;
}

static void
read_counter_descriptor (CapturePerfettoTrack *track, CaptureCursor descriptor)
{
  track->is_counter = true;
  track->is_per_thread = find_integer (descriptor, COUNTER_TYPE) != 0;
  track->is_incremental = find_integer (descriptor, COUNTER_IS_INCREMENTAL) != 0;
  track->multiplier = MAX (find_integer (descriptor, COUNTER_MULTIPLIER), 1);
  set_string_once (&track->category, capture_proto_find (descriptor, COUNTER_CATEGORY).bytes);
}

void
capture_perfetto_tracks_add_descriptor (CapturePerfettoTracks *self,
                                        CaptureCursor descriptor,
                                        uint32_t producer_pid)
{
  CapturePerfettoTrack *track = get_track (self, capture_proto_find (descriptor, TRACK_UUID).value);
  CaptureProtoField owner = capture_proto_find (descriptor, TRACK_THREAD);

  if (owner.number == 0)
    owner = capture_proto_find (descriptor, TRACK_PROCESS);
  if (owner.number != 0 && !set_owner (self, track, &owner, producer_pid))
    {
      capture_import_warn_at (self->import, CAPTURE_DIAGNOSTIC_PERFETTO_TRACK_REDEFINED,
                              self->import->input.at);
      return;
    }

  track->is_described = true;
  for (CaptureProtoField field; capture_proto_next (&descriptor, &field);)
    if (field.number == TRACK_NAME || field.number == TRACK_STATIC_NAME || field.number == TRACK_ATRACE_NAME)
      set_string_once (&track->name, field.bytes);
    else if (field.number == TRACK_PARENT)
      track->parent = field.value;
    else if (field.number == TRACK_COUNTER)
      read_counter_descriptor (track, field.bytes);
    else if (field.number == TRACK_PROCESS)
      apply_process_descriptor (self, track->process, field.bytes);
    else if (field.number == TRACK_THREAD)
      apply_thread_descriptor (track, field.bytes);
}

static void
store_tree_name (CapturePerfettoTracks *self, GHashTable *names, uint64_t key, const char *name)
{
  *self->n_entries += (guint) g_hash_table_insert (names, g_memdup2 (&key, sizeof key), g_strdup (name));
}

/* An entry has an id in the root namespace, and then one for each nested namespace. */
static void
read_tree_entry (CapturePerfettoTracks *self, CaptureCursor entry, bool is_thread)
{
  g_autoptr (GArray) inner_ids = g_array_new (false, false, sizeof (uint64_t));
  GHashTable *names = is_thread ? self->thread_names : self->process_names;
  int64_t id = find_integer (entry, TREE_ID);
  int64_t pid = is_thread ? find_integer (entry, TREE_THREAD_PID) : id;
  g_autofree char *name = nullptr;

  for (CaptureProtoField field; capture_proto_next (&entry, &field);)
    if (field.number == (is_thread ? TREE_THREAD_NAME : TREE_PROCESS_COMMAND))
      set_string_once (&name, field.bytes);
    else if (field.number == (is_thread ? TREE_THREAD_NAMESPACE_ID : TREE_PROCESS_NAMESPACE_ID))
      capture_proto_collect (field, CAPTURE_PROTO_VARINT, inner_ids);

  if (name != nullptr)
    store_tree_name (self, names, make_key (0, id), name);
  if (name != nullptr && inner_ids->len > 0)
    store_tree_name (self, names,
                     make_key ((uint32_t) pid, g_array_index (inner_ids, int64_t, inner_ids->len - 1)), name);
}

void
capture_perfetto_tracks_add_process_tree (CapturePerfettoTracks *self, CaptureCursor tree)
{
  for (CaptureProtoField field; capture_proto_next (&tree, &field);)
    if (field.number == TREE_PROCESS || field.number == TREE_THREAD)
      read_tree_entry (self, field.bytes, field.number == TREE_THREAD);
}

/* Passes the names of a thread and its process to the assembler. A descriptor overrides the process tree. */
static void
update_names (CapturePerfettoTracks *self, const CapturePerfettoTrack *track)
{
  const CapturePerfettoProcess *process = track->process;
  const char *name = track->thread_name;

  if (name == nullptr)
    name = g_hash_table_lookup (self->thread_names, &(uint64_t){ make_key (process->outer_pid, track->tid) });
  if (name != nullptr)
    capture_event_assembler_set_thread_name (self->assembler, track->thread, name, strlen (name));
  capture_event_assembler_set_thread_order (self->assembler, track->thread, track->sort_index);

  name = process->pid == GLOBAL_PID ? "Tracks" : g_hash_table_lookup (self->process_names, &process->key);
  if (name != nullptr && !process->is_named)
    capture_event_assembler_set_process_name (self->assembler, process->id, name, strlen (name));
}

static void
add_thread (CapturePerfettoTracks *self, CapturePerfettoTrack *track)
{
  CapturePerfettoProcess *process = track->process;

  track->is_resolved = track->has_zones = true;
  track->thread = capture_event_assembler_add_thread (self->assembler, process->id, track->tid);
  if (process->default_thread == nullptr ||
      (track->tid == process->pid && process->default_thread->tid != process->pid))
    process->default_thread = track;
  g_hash_table_replace (process->threads, &track->tid, track);
  update_names (self, track);
}

static CapturePerfettoTrack *
get_thread_track (CapturePerfettoTracks *self, CapturePerfettoProcess *process, int64_t tid)
{
  CapturePerfettoTrack *track = g_hash_table_lookup (process->threads, &tid);

  if (track == nullptr)
    {
      track = add_track (self, 0);
      track->process = process;
      track->is_thread = true;
      track->tid = tid;
      add_thread (self, track);
    }

  return track;
}

static CapturePerfettoTrack *
get_default_thread (CapturePerfettoTracks *self, CapturePerfettoProcess *process)
{
  return process->default_thread != nullptr ? process->default_thread
                                            : get_thread_track (self, process, process->pid);
}

static const CapturePerfettoTrack *
get_parent (CapturePerfettoTracks *self, const CapturePerfettoTrack *track)
{
  return track->parent != 0 ? g_hash_table_lookup (self->tracks, &track->parent) : nullptr;
}

/* Returns @track or its nearest ancestor with a process or thread descriptor, or else nullptr. */
static const CapturePerfettoTrack *
find_owner (CapturePerfettoTracks *self, const CapturePerfettoTrack *track)
{
  for (int i = 0; track != nullptr && i < MAX_ANCESTORS; i++, track = get_parent (self, track))
    if (track->is_process || track->is_thread)
      return track;

  return nullptr;
}

static const char *
get_counter_base_name (const CapturePerfettoTrack *track)
{
  return track->name != nullptr ? track->name : "(unnamed)";
}

static char *
make_counter_key (CapturePerfettoTracks *self, const CapturePerfettoTrack *track, const char *name)
{
  const CapturePerfettoTrack *owner = find_owner (self, track);

  return g_strdup_printf ("%u\n%s\n%s", owner != nullptr ? owner->process->id : G_MAXUINT,
                          track->category != nullptr ? track->category : "", name);
}

/* Takes ownership of @key. Returns the new count. */
static guint
increment_count (GHashTable *counts, char *key)
{
  guint count = GPOINTER_TO_UINT (g_hash_table_lookup (counts, key)) + 1;

  g_hash_table_insert (counts, key, GUINT_TO_POINTER (count));
  return count;
}

void
capture_perfetto_tracks_resolve (CapturePerfettoTracks *self)
{
  for (guint i = 0; i < self->track_list->len; i++)
    {
      CapturePerfettoTrack *track = self->track_list->pdata[i];
      const CapturePerfettoTrack *owner =
          track->is_thread ? find_owner (self, get_parent (self, track)) : nullptr;

      /* The parent tells apart the processes that share a pid. */
      if (owner != nullptr && owner->process->pid == track->process->pid)
        track->process = owner->process;
      if (track->is_thread)
        add_thread (self, track);
    }

  for (guint i = 0; i < self->track_list->len; i++)
    {
      const CapturePerfettoTrack *track = self->track_list->pdata[i];

      if (track->is_counter)
        increment_count (self->described_counters,
                         make_counter_key (self, track, get_counter_base_name (track)));
    }
}

static void
resolve_global_track (CapturePerfettoTracks *self, CapturePerfettoTrack *track)
{
  g_autofree char *number = g_strdup_printf ("Track %" PRIu64, track->uuid);
  const char *name = track->name != nullptr                    ? track->name
                     : track->is_described || track->uuid == 0 ? "Global"
                                                               : number;

  track->process = get_process (self, GLOBAL_PID, 0);
  track->has_zones = track->name != nullptr || !track->is_described || track->uuid == 0;
  track->thread =
      get_thread_track (self, track->process, track->has_zones ? ++self->n_synthetic_threads : 0)->thread;
  capture_event_assembler_set_thread_name (self->assembler, track->thread, name, strlen (name));
  if (!track->is_described && track->uuid != 0)
    capture_import_warn_with_name (self->import, CAPTURE_DIAGNOSTIC_PERFETTO_UNDESCRIBED_TRACK, name);
}

CapturePerfettoTrack *
capture_perfetto_tracks_get (CapturePerfettoTracks *self, uint64_t uuid)
{
  CapturePerfettoTrack *track = get_track (self, uuid);

  if (track->is_resolved)
    return track;

  const CapturePerfettoTrack *owner = find_owner (self, track);

  track->is_resolved = true;
  if (owner == nullptr)
    {
      resolve_global_track (self, track);
      return track;
    }

  track->process = owner->process;
  track->thread = (owner->is_thread ? owner : get_default_thread (self, owner->process))->thread;
  return track;
}

CapturePerfettoTrack *
capture_perfetto_tracks_add_thread_descriptor (CapturePerfettoTracks *self,
                                               CaptureCursor descriptor,
                                               uint32_t producer_pid)
{
  CapturePerfettoTrack *track =
      get_thread_track (self, get_process (self, find_integer (descriptor, OWNER_PID), producer_pid),
                        find_integer (descriptor, THREAD_TID));

  apply_thread_descriptor (track, descriptor);
  update_names (self, track);
  return track;
}

CapturePerfettoTrack *
capture_perfetto_tracks_apply_overrides (CapturePerfettoTracks *self,
                                         const CapturePerfettoTrack *track,
                                         CaptureProtoField pid,
                                         CaptureProtoField tid)
{
  CapturePerfettoProcess *process = pid.number != 0 && (int64_t) pid.value != track->process->pid
                                        ? get_process (self, (int64_t) pid.value, 0)
                                        : track->process;

  /* Chrome writes a tid of -1 for an event of a whole process. */
  return tid.number != 0 && (int32_t) tid.value != -1 ? get_thread_track (self, process, (int64_t) tid.value)
                                                      : get_default_thread (self, process);
}

/* Prepends the names of the ancestors of @track within its process, as in “GPU 0: memory”. */
static void
prepend_ancestors (CapturePerfettoTracks *self, const CapturePerfettoTrack *track, GString *name)
{
  const CapturePerfettoTrack *ancestor = track->is_thread ? track : get_parent (self, track);

  for (int i = 0; ancestor != nullptr && !ancestor->is_process && i < MAX_ANCESTORS; i++)
    {
      g_autofree char *number = g_strdup_printf ("Thread %" PRId64, ancestor->tid);
      const char *label = !ancestor->is_thread               ? ancestor->name
                          : ancestor->thread_name != nullptr ? ancestor->thread_name
                                                             : number;

      if (label != nullptr && name->len < MAX_TEXT_SIZE)
        g_string_prepend (g_string_prepend (name, ": "), label);
      ancestor = !ancestor->is_thread ? get_parent (self, ancestor) : nullptr;
    }
}

guint
capture_perfetto_tracks_get_counter_name (CapturePerfettoTracks *self, CapturePerfettoTrack *track)
{
  if (track->counter_name != 0)
    return track->counter_name - 1;

  g_autoptr (GString) name = g_string_new (get_counter_base_name (track));
  g_autofree char *key = make_counter_key (self, track, name->str);
  const char *group = track->category != nullptr ? track->category : "";
  guint count;

  if (GPOINTER_TO_UINT (g_hash_table_lookup (self->described_counters, key)) > 1)
    prepend_ancestors (self, track, name);
  while ((count = increment_count (self->named_counters, make_counter_key (self, track, name->str))) > 1)
    g_string_append_printf (name, " #%u", count);

  track->counter_name =
      1 + capture_event_assembler_add_name (self->assembler, group, strlen (group), name->str, name->len);
  return track->counter_name - 1;
}

guint
capture_perfetto_track_get_process_id (const CapturePerfettoTrack *track)
{
  return track->process->id;
}
