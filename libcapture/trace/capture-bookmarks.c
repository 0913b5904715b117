/* Merges the journals that may hold a trace's bookmarks, and selects the one that receives a change. */
#include "config.h"

#include "capture-trace-internal.h"
#include "capture-weight.h"

#include <errno.h>
#include <fcntl.h>
#include <glib/gi18n-lib.h>
#include <glib/gstdio.h>
#include <inttypes.h>
#include <unistd.h>

#include "base/capture-io.h"

/* A change goes to the first of these that is writable. */
enum
{
  JOURNAL_IN_TRACE,
  JOURNAL_SIDECAR,
  JOURNAL_USER_DATA,
  N_JOURNALS,
};

typedef struct
{
  CaptureBookmark bookmark; /* first, so that its id serves as the key */
  uint64_t revision;
  bool is_removed; /* a tombstone, which overrides earlier revisions in other journals */
} Entry;

struct _CaptureBookmarks
{
  GMutex mutex;
  GHashTable *entries;
  GStringChunk *texts;
  char *path;         /* absolute, or nullptr */
  struct stat status; /* of the file at that path when it held this trace */
};

typedef struct
{
  CaptureTrace *trace;
  uint64_t fingerprint;
  bool is_own_file; /* its blocks belong to this trace, whatever their fingerprint */
} Reader;

CaptureBookmarks *
capture_bookmarks_new (void)
{
  CaptureBookmarks *self = g_new0 (CaptureBookmarks, 1);

  g_mutex_init (&self->mutex);
  self->entries = g_hash_table_new_full (g_int64_hash, g_int64_equal, g_free, nullptr);
  self->texts = g_string_chunk_new (256);

  return self;
}

void
capture_bookmarks_free (CaptureBookmarks *self)
{
  g_mutex_clear (&self->mutex);
  g_hash_table_unref (self->entries);
  g_string_chunk_free (self->texts);
  g_free (self->path);
  g_free (self);
}

/* Distinguishes a trace from a later one at the same path. A recording's fingerprint is constant as it
 * grows. */
static uint64_t
get_fingerprint (CaptureTrace *self)
{
  CaptureInfo info = capture_trace_get_info (self);

  if (info.wall_start_ns != 0)
    return (uint64_t) info.wall_start_ns;

  return (uint64_t) info.duration_ns * UINT64_C (0x9e3779b97f4a7c15) + info.n_spans;
}

static void
encode_entry (const Entry *entry, uint64_t fingerprint, CaptureBuffer *block)
{
  const CaptureBookmark *bookmark = &entry->bookmark;

  capture_block_begin (block);
  capture_put_uint (block, fingerprint);
  capture_put_uint (block, bookmark->id);
  capture_put_uint (block, entry->revision);
  capture_put_uint (block, entry->is_removed);
  capture_put_uint (block, (uint64_t) bookmark->from_ns);
  capture_put_uint (block, (uint64_t) bookmark->to_ns);
  capture_put_string (block, bookmark->text);
  capture_put_uint (block, bookmark->event != nullptr);
  if (bookmark->event != nullptr)
    {
      capture_put_uint (block, bookmark->thread);
      capture_put_uint (block, bookmark->event->kind);
      capture_put_string (block, bookmark->event->group);
      capture_put_string (block, bookmark->event->name);
    }
  capture_block_end (block, CAPTURE_BLOCK_BOOKMARK);
}

void
capture_trace_encode_bookmark (CaptureTrace *self, const CaptureBookmark *bookmark, CaptureBuffer *block)
{
  encode_entry (&(Entry){ *bookmark }, get_fingerprint (self), block);
}

/* Matches by name, since the event ids of a self-recorded file depend on the order of reading. */
static const CaptureEvent *
get_event (CaptureTrace *trace, CaptureCursor *in)
{
  uint64_t kind = capture_get_uint (in);
  g_autofree char *group = capture_cursor_dup_utf8 (capture_get_bytes (in));
  g_autofree char *name = capture_cursor_dup_utf8 (capture_get_bytes (in));
  const CaptureEvent *event;

  for (guint id = 0; (event = capture_catalog_get_event (trace->catalog, id)) != nullptr; id++)
    if (event->kind == kind && g_str_equal (event->name, name) && g_str_equal (event->group, group))
      break;

  return event;
}

static void
apply_entry (CaptureCursor in, gpointer user_data)
{
  const Reader *reader = user_data;
  CaptureBookmarks *self = reader->trace->bookmarks;
  uint64_t fingerprint = capture_get_uint (&in);
  Entry entry = { { .id = capture_get_uint (&in) } };
  const Entry *existing = g_hash_table_lookup (self->entries, &entry);

  entry.revision = capture_get_uint (&in);
  if ((fingerprint != reader->fingerprint && !reader->is_own_file) || entry.bookmark.id == 0 ||
      (existing != nullptr && existing->revision > entry.revision))
    return;

  entry.is_removed = capture_get_uint (&in) != 0;
  entry.bookmark.from_ns = capture_get_time (&in);
  entry.bookmark.to_ns = capture_get_time (&in);
  g_autofree char *text = capture_cursor_dup_utf8 (capture_get_bytes (&in));
  if (capture_get_uint (&in) != 0)
    {
      entry.bookmark.thread = capture_get_at_most (&in, G_MAXUINT);
      entry.bookmark.event = get_event (reader->trace, &in);
    }

  if (in.bad || entry.bookmark.to_ns < entry.bookmark.from_ns)
    return;

  entry.bookmark.text = g_string_chunk_insert_const (self->texts, text);
  g_hash_table_add (self->entries, g_memdup2 (&entry, sizeof entry));
}

static GStrv
list_journal_paths (CaptureTrace *trace)
{
  const char *path = trace->bookmarks->path;
  GStrv journal_paths = g_new0 (char *, N_JOURNALS + 1);

  if (path == nullptr)
    return journal_paths;

  journal_paths[JOURNAL_IN_TRACE] = g_strdup (path);
  journal_paths[JOURNAL_SIDECAR] = g_strconcat (path, ".bookmarks", nullptr);
  journal_paths[JOURNAL_USER_DATA] = g_strdup_printf ("%s/prof-viewer/bookmarks/%016" PRIx64 ".bookmarks",
                                                      g_get_user_data_dir (), get_fingerprint (trace));
  return journal_paths;
}

static void
reload_journals (CaptureTrace *trace)
{
  g_auto (GStrv) journal_paths = list_journal_paths (trace);
  Reader reader = { trace, get_fingerprint (trace), true };

  /* The file may have been unlinked since it was opened, or may never have had a path. */
  if (capture_trace_get_info (trace).index_bytes > 0 || trace->index_rebuilt)
    capture_journal_read (trace->store->fd, apply_entry, &reader);

  reader.is_own_file = false;
  for (char **path = journal_paths; *path != nullptr; path++)
    {
      int fd = open (*path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);

      if (fd < 0)
        continue;

      capture_journal_read (fd, apply_entry, &reader);
      close (fd);
    }
}

static bool
is_same_file (const struct stat *a, const struct stat *b)
{
  return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/* Returns -1 and sets errno if the journal at @path is not writable. */
static int
open_journal (const CaptureBookmarks *self, guint journal_index, const char *path)
{
  g_autofree char *directory = g_path_get_dirname (path);
  int flags = O_RDWR | O_APPEND | O_CLOEXEC | O_NONBLOCK | O_NOCTTY;
  struct stat status;

  if (journal_index == JOURNAL_USER_DATA && g_mkdir_with_parents (directory, 0700) != 0)
    return -1;

  /* The journal takes the trace's permissions, so that notes on a private trace stay private. */
  int fd = open (path, journal_index == JOURNAL_IN_TRACE ? flags : flags | O_CREAT | O_NOFOLLOW,
                 (self->status.st_mode & 0666) | 0600);
  if (fd < 0)
    return -1;

  /* Respect a read-only mode even where root could write the file. */
  if (fstat (fd, &status) == 0 && S_ISREG (status.st_mode) && (status.st_mode & 0222) != 0 &&
      (journal_index != JOURNAL_IN_TRACE || is_same_file (&status, &self->status)))
    return fd;

  close (fd);
  errno = EACCES;
  return -1;
}

static bool
append_block (CaptureTrace *trace, const CaptureBuffer *block, GError **error)
{
  g_auto (GStrv) journal_paths = list_journal_paths (trace);

  for (guint journal_index = 0; journal_paths[journal_index] != nullptr; journal_index++)
    {
      g_autoptr (GError) failure = nullptr;
      int fd = open_journal (trace->bookmarks, journal_index, journal_paths[journal_index]);

      if (fd < 0 && journal_index == JOURNAL_USER_DATA)
        return capture_set_write_error (journal_paths[journal_index], error);
      if (fd < 0)
        continue;

      capture_journal_append (fd, journal_paths[journal_index], journal_index == JOURNAL_IN_TRACE, block,
                              &failure);
      close (fd);
      if (failure == nullptr)
        break;

      /* Report errors such as a full disk: a fallback journal would not be copied along with the trace. */
      if (journal_index != JOURNAL_IN_TRACE ||
          !g_error_matches (failure, G_IO_ERROR, G_IO_ERROR_NOT_SUPPORTED))
        {
          g_propagate_error (error, g_steal_pointer (&failure));
          return false;
        }
    }

  return true;
}

static bool
commit_entry (CaptureTrace *trace, Entry entry, GError **error)
{
  CaptureBookmarks *self = trace->bookmarks;
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->mutex);
  Reader reader = { trace, get_fingerprint (trace) };
  g_auto (CaptureBuffer) block = { 0 };

  reload_journals (trace);
  const Entry *existing = g_hash_table_lookup (self->entries, &entry);
  entry.revision = MAX ((uint64_t) g_get_real_time (), existing != nullptr ? existing->revision + 1 : 0);
  encode_entry (&entry, reader.fingerprint, &block);
  if (!append_block (trace, &block, error))
    return false;

  apply_entry (capture_block_get_payload (&block), &reader);
  return true;
}

bool
capture_trace_put_bookmark (CaptureTrace *self, CaptureBookmark *bookmark, GError **error)
{
  Entry entry = { *bookmark };

  g_return_val_if_fail (bookmark->text != nullptr, false);

  if (capture_trace_get_info (self).is_statistics_only)
    return capture_trace_require_timeline (self, "bookmarks", error);
  if (strlen (bookmark->text) > CAPTURE_MAX_BOOKMARK_TEXT_SIZE)
    return capture_set_failed_error (error, _ ("The note is too long: the limit is %d bytes."),
                                     CAPTURE_MAX_BOOKMARK_TEXT_SIZE);

  /* Random, so that processes need not coordinate their ids. */
  while (entry.bookmark.id == 0)
    entry.bookmark.id = (uint64_t) g_random_int () << 32 | g_random_int ();
  entry.bookmark.from_ns = CLAMP (bookmark->from_ns, 0, CAPTURE_MAX_TIME_NS);
  entry.bookmark.to_ns = CLAMP (bookmark->to_ns, entry.bookmark.from_ns, CAPTURE_MAX_TIME_NS);
  if (!commit_entry (self, entry, error))
    return false;

  bookmark->id = entry.bookmark.id;
  return true;
}

bool
capture_trace_remove_bookmark (CaptureTrace *self, uint64_t id, GError **error)
{
  return commit_entry (self, (Entry){ { id, .text = "" }, .is_removed = true }, error);
}

static int
compare_bookmarks (gconstpointer a, gconstpointer b)
{
  const CaptureBookmark *x = a;
  const CaptureBookmark *y = b;

  if (x->from_ns != y->from_ns)
    return x->from_ns < y->from_ns ? -1 : 1;

  return x->id < y->id ? -1 : x->id > y->id;
}

GArray *
capture_trace_list_bookmarks (CaptureTrace *self)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->bookmarks->mutex);
  GArray *bookmarks = g_array_new (false, false, sizeof (CaptureBookmark));
  GHashTableIter iter;
  gpointer entry;

  reload_journals (self);
  g_hash_table_iter_init (&iter, self->bookmarks->entries);
  while (g_hash_table_iter_next (&iter, &entry, nullptr))
    if (!((Entry *) entry)->is_removed)
      g_array_append_val (bookmarks, ((Entry *) entry)->bookmark);

  g_array_sort (bookmarks, compare_bookmarks);
  return bookmarks;
}

GStrv
capture_trace_list_bookmark_files (CaptureTrace *self)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->bookmarks->mutex);

  return list_journal_paths (self);
}

/* Returns the real path, or null unless @path is a regular file. */
static char *
resolve_regular_file (const char *path, struct stat *status)
{
  return !g_str_equal (path, "-") && stat (path, status) == 0 && S_ISREG (status->st_mode)
             ? realpath (path, nullptr)
             : nullptr;
}

void
capture_trace_set_path (CaptureTrace *self, const char *path)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->bookmarks->mutex);

  g_free (self->bookmarks->path);
  self->bookmarks->path = resolve_regular_file (path, &self->bookmarks->status);
}

bool
capture_trace_is_backed_by (CaptureTrace *self, const char *path)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->bookmarks->mutex);
  struct stat status;
  struct stat read;
  g_autofree char *resolved = resolve_regular_file (path, &status);

  return resolved != nullptr &&
         ((self->bookmarks->path != nullptr && is_same_file (&status, &self->bookmarks->status)) ||
          (fstat (self->store->fd, &read) == 0 && is_same_file (&status, &read)));
}

bool
capture_trace_publish_with_bookmarks (CaptureTrace *self,
                                      CaptureTraceFile *output,
                                      const char *path,
                                      GError **error)
{
  CaptureBookmarks *bookmarks = self->bookmarks;
  g_auto (CaptureBuffer) journal = { 0 };
  g_auto (CaptureBuffer) block = { 0 };
  g_autofree char *saved_path = nullptr;
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&bookmarks->mutex);
  struct stat status;
  GHashTableIter iter;
  gpointer entry;

  reload_journals (self);
  g_hash_table_iter_init (&iter, bookmarks->entries);
  while (g_hash_table_iter_next (&iter, &entry, nullptr))
    {
      encode_entry (entry, get_fingerprint (self), &block);
      capture_put_raw (&journal, block.data, block.size);
    }

  if (journal.size > CAPTURE_MAX_JOURNAL_SIZE)
    return capture_set_failed_error (error, _ ("Cannot write “%s”: there are too many bookmarks."),
                                     capture_trace_file_get_name (output));
  if (!capture_trace_file_write (output, &journal, error) ||
      !capture_trace_file_publish (output, true, error))
    return false;

  /* Later changes go to the file that was saved last. */
  saved_path = resolve_regular_file (path, &status);
  if (saved_path != nullptr)
    {
      g_free (bookmarks->path);
      bookmarks->path = g_steal_pointer (&saved_path);
      bookmarks->status = status;
    }

  return true;
}
