#include "config.h"

#include "pv-output.h"

#include <errno.h>
#include <fcntl.h>
#include <glib-unix.h>
#include <glib/gi18n.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

#include "session/core/pv-paths.h"

/* GtkTextView lays out a whole line at once, and would block on a very long one. */
#define MAX_LINE_CHARS 2000

/* The file shares a file system with the recording. The program must be able to print even if that fills
 * up. */
#define RESERVED_BYTES ((off_t) 1024 * 1024)

#define READ_INTERVAL_MS 150

typedef enum
{
  IN_TEXT,
  AFTER_ESCAPE,
  IN_CONTROL_SEQUENCE,
} ReadState;

struct _PvOutput
{
  GObject parent_instance;

  int fd;
  int watch_fd; /* inotify; -1 if the user's limit is reached, and then the file is polled */
  guint source_id;
  off_t offset;
  GString *text;
  ReadState state;
  guint line_chars;
  gunichar previous;
};

G_DEFINE_FINAL_TYPE (PvOutput, pv_output, G_TYPE_OBJECT)

static guint appended_signal;

static void
pv_output_finalize (GObject *object)
{
  PvOutput *self = PV_OUTPUT (object);

  g_clear_handle_id (&self->source_id, g_source_remove);
  if (self->watch_fd >= 0)
    close (self->watch_fd);
  if (self->fd >= 0)
    close (self->fd);
  g_string_free (self->text, true);

  G_OBJECT_CLASS (pv_output_parent_class)->finalize (object);
}

static void
pv_output_class_init (PvOutputClass *klass)
{
  G_OBJECT_CLASS (klass)->finalize = pv_output_finalize;

  appended_signal = g_signal_new ("appended", PV_TYPE_OUTPUT, G_SIGNAL_RUN_LAST, 0, nullptr, nullptr, nullptr,
                                  G_TYPE_NONE, 1, G_TYPE_STRING);
}

static void
pv_output_init (PvOutput *self)
{
  self->fd = -1;
  self->watch_fd = -1;
  self->text = g_string_new (nullptr);
}

static void wait_for_writes (PvOutput *self);

static void
on_read_due (gpointer data)
{
  PvOutput *self = data;
  char events[4096];

  while (self->watch_fd >= 0 && read (self->watch_fd, events, sizeof events) > 0)
    ;

  wait_for_writes (self);
  pv_output_read (self);
}

/* The delay batches frequent writes into one read. */
static gboolean
on_written (int fd, GIOCondition condition, gpointer data)
{
  PV_OUTPUT (data)->source_id = g_timeout_add_once (READ_INTERVAL_MS, on_read_due, data);

  return G_SOURCE_REMOVE;
}

static void
wait_for_writes (PvOutput *self)
{
  self->source_id = self->watch_fd >= 0 ? g_unix_fd_add (self->watch_fd, G_IO_IN, on_written, self)
                                        : g_timeout_add_once (READ_INTERVAL_MS, on_read_due, self);
}

/* On a full disk only the space that was just released is available, so retry with smaller sizes. */
static void
reserve_space (PvOutput *self, off_t from)
{
  off_t size = RESERVED_BYTES;

  while (size > 0 && fallocate (self->fd, FALLOC_FL_KEEP_SIZE, from, size) != 0 && errno == ENOSPC)
    size -= RESERVED_BYTES / 16;
}

PvOutput *
pv_output_new (GError **error)
{
  g_autoptr (PvOutput) self = g_object_new (PV_TYPE_OUTPUT, nullptr);
  g_autofree char *path = pv_paths_new_cache_path (".txt", error);

  if (path == nullptr)
    return nullptr;

  self->fd = open (path, O_RDWR | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC, 0600);
  if (self->fd < 0)
    {
      int code = errno;
      g_autofree char *name = g_filename_display_name (path);

      g_set_error (error, G_FILE_ERROR, g_file_error_from_errno (code),
                   _ ("Cannot create “%s” for the program’s output: %s."), name, g_strerror (code));
      return nullptr;
    }

  self->watch_fd = inotify_init1 (IN_NONBLOCK | IN_CLOEXEC);
  if (self->watch_fd >= 0 && inotify_add_watch (self->watch_fd, path, IN_MODIFY) < 0)
    close (g_steal_fd (&self->watch_fd));

  unlink (path);
  reserve_space (self, 0);
  wait_for_writes (self);

  return g_steal_pointer (&self);
}

void
pv_output_redirect (PvOutput *self, GSubprocessLauncher *launcher)
{
  g_subprocess_launcher_take_stdout_fd (launcher, fcntl (self->fd, F_DUPFD_CLOEXEC, 3));
  g_subprocess_launcher_take_stderr_fd (launcher, fcntl (self->fd, F_DUPFD_CLOEXEC, 3));
}

int
pv_output_get_fd (PvOutput *self)
{
  return self->fd;
}

/* Drops terminal escape sequences. A carriage return starts a new line. */
static void
append_char (PvOutput *self, GString *out, gunichar c)
{
  bool ends_line = c == '\r' || (c == '\n' && self->previous != '\r');

  self->previous = c;

  if (self->state == AFTER_ESCAPE)
    self->state = c == '[' ? IN_CONTROL_SEQUENCE : IN_TEXT;
  else if (self->state == IN_CONTROL_SEQUENCE)
    self->state = c >= ' ' && c < '@' ? IN_CONTROL_SEQUENCE : IN_TEXT;
  else if (c == '\033')
    self->state = AFTER_ESCAPE;
  else if (c == '\t' || !g_unichar_iscntrl (c))
    {
      g_string_append_unichar (out, c);
      ends_line = ++self->line_chars == MAX_LINE_CHARS;
    }

  if (ends_line)
    {
      g_string_append_c (out, '\n');
      self->line_chars = 0;
    }
}

/* Returns the number of bytes consumed. An incomplete UTF-8 sequence is left for the next read. */
static gssize
append_bytes (PvOutput *self, GString *out, const char *bytes, gssize n_bytes)
{
  gssize at = 0;

  while (at < n_bytes)
    {
      gunichar c = bytes[at] == '\0' ? 0 : g_utf8_get_char_validated (bytes + at, n_bytes - at);
      bool valid = c != (gunichar) -1 && c != (gunichar) -2;

      if (c == (gunichar) -2 && n_bytes - at < 4)
        break;

      append_char (self, out, valid ? c : 0xfffd);
      at += valid ? g_utf8_skip[(guchar) bytes[at]] : 1;
    }

  return at;
}

static void
trim_to_tail (GString *text)
{
  gsize first = text->len;
  guint n_lines = 0;

  while (first > 0 && text->len - first < PV_OUTPUT_MAX_BYTES &&
         (text->str[first - 1] != '\n' || ++n_lines <= PV_OUTPUT_MAX_LINES))
    first--;

  if (first > 0)
    g_string_erase (text, 0, g_utf8_find_next_char (text->str + first - 1, nullptr) - text->str);
}

void
pv_output_read (PvOutput *self)
{
  struct stat status;

  if (fstat (self->fd, &status) != 0 || status.st_size == self->offset)
    return;

  g_autoptr (GString) appended = g_string_new (nullptr);

  /* A shell's "> /dev/stderr" reopens the file and truncates it. */
  if (status.st_size < self->offset)
    self->offset = 0;

  if (status.st_size - self->offset > PV_OUTPUT_MAX_BYTES)
    self->offset = status.st_size - PV_OUTPUT_MAX_BYTES;

  g_autofree char *bytes = g_malloc (PV_OUTPUT_MAX_BYTES);
  gssize n_bytes = pread (self->fd, bytes, PV_OUTPUT_MAX_BYTES, self->offset);
  self->offset += append_bytes (self, appended, bytes, n_bytes);

  /* Release the disk space of the data that was read, if the file system supports that. */
  if (self->offset > PV_OUTPUT_MAX_BYTES)
    fallocate (self->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, self->offset);
  reserve_space (self, status.st_size);

  if (appended->len == 0)
    return;

  trim_to_tail (appended);
  trim_to_tail (g_string_append (self->text, appended->str));

  g_signal_emit (self, appended_signal, 0, appended->str);
}

const char *
pv_output_get_text (PvOutput *self)
{
  return self->text->str;
}
