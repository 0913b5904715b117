/* Follows the kernel's allocation of ids. */
#include "config.h"

#include "capture-proc-discovery-private.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static constexpr int MAX_IDS_PER_POLL = 32;
static constexpr int MAX_PENDING_IDS = 2048;
/* An id is allocated shortly before its thread appears in /proc. */
static constexpr int N_ATTEMPTS = 3;

typedef struct
{
  int id;
  int n_attempts;
} PendingId;

struct _CaptureProcDiscovery
{
  GHashTable *processes;
  GHashTable *sessions; /* the set of their session ids; empty until a poll needs it */
  CaptureDiscoveryFunc *func;
  gpointer user_data;
  int loadavg_fd;
  int last_id;
  GArray *pending_ids; /* of PendingId */
  GArray *listed_pids; /* ascending, as /proc lists them */
};

/* Returns 0 on failure. */
static int
read_last_id (CaptureProcDiscovery *self)
{
  char text[128];
  ssize_t length = pread (self->loadavg_fd, text, sizeof text - 1, 0);

  text[MAX (length, 0)] = '\0';

  const char *space = strrchr (text, ' ');

  return space != nullptr ? (int) strtol (space, nullptr, 10) : 0;
}

CaptureProcDiscovery *
capture_proc_discovery_new (GHashTable *processes,
                            int first_pid,
                            CaptureDiscoveryFunc *func,
                            gpointer user_data)
{
  CaptureProcDiscovery *self = g_new0 (CaptureProcDiscovery, 1);

  self->processes = processes;
  self->sessions = g_hash_table_new (nullptr, nullptr);
  self->func = func;
  self->user_data = user_data;
  self->loadavg_fd = open ("/proc/loadavg", O_RDONLY | O_CLOEXEC);
  self->last_id = first_pid != 0 ? first_pid : read_last_id (self);
  self->pending_ids = g_array_new (false, false, sizeof (PendingId));
  self->listed_pids = capture_proc_list_ids (0);
  return self;
}

void
capture_proc_discovery_free (CaptureProcDiscovery *self)
{
  if (self->loadavg_fd >= 0)
    close (self->loadavg_fd);
  g_hash_table_unref (self->sessions);
  g_array_unref (self->pending_ids);
  g_array_unref (self->listed_pids);
  g_free (self);
}

static void
add_session (gpointer pid, gpointer, gpointer sessions)
{
  g_hash_table_add (sessions, GINT_TO_POINTER (getsid (GPOINTER_TO_INT (pid))));
}

/* Returns false if there is no such thread. */
static bool
report_id (CaptureProcDiscovery *self, int id)
{
  pid_t session = getsid (id);
  CaptureProcStatus status;

  if (session < 0 && errno == ESRCH)
    return false;

  if (g_hash_table_size (self->sessions) == 0)
    g_hash_table_foreach (self->processes, add_session, self->sessions);

  /* A thread is in its creator's session unless it has started one. That is far cheaper to test than /proc.
   */
  if (session >= 0 && session != id && !g_hash_table_contains (self->sessions, GINT_TO_POINTER (session)))
    return true;
  if (!capture_proc_read_status (id, &status))
    return false;

  g_hash_table_add (self->sessions, GINT_TO_POINTER (session));
  self->func (id, &status, self->user_data);
  return true;
}

void
capture_proc_discovery_poll (CaptureProcDiscovery *self)
{
  int last_id = read_last_id (self);
  guint n_kept = 0;

  g_hash_table_remove_all (self->sessions);

  /* The ids have wrapped around, or are too many. A scan finds those that still exist. */
  if (last_id < self->last_id || last_id - self->last_id > MAX_PENDING_IDS)
    self->last_id = last_id;

  while (self->last_id < last_id && self->pending_ids->len < MAX_IDS_PER_POLL)
    {
      PendingId pending = { .id = ++self->last_id };

      g_array_append_val (self->pending_ids, pending);
    }

  for (guint i = 0; i < self->pending_ids->len; i++)
    {
      PendingId pending = g_array_index (self->pending_ids, PendingId, i);

      if (!report_id (self, pending.id) && ++pending.n_attempts < N_ATTEMPTS)
        g_array_index (self->pending_ids, PendingId, n_kept++) = pending;
    }

  g_array_set_size (self->pending_ids, n_kept);
}

void
capture_proc_discovery_scan (CaptureProcDiscovery *self)
{
  g_autoptr (GArray) previous = self->listed_pids;
  guint previous_index = 0;

  self->listed_pids = capture_proc_list_ids (0);
  for (guint i = 0; i < self->listed_pids->len; i++)
    {
      int pid = g_array_index (self->listed_pids, int, i);

      while (previous_index < previous->len && g_array_index (previous, int, previous_index) < pid)
        previous_index++;
      if (previous_index == previous->len || g_array_index (previous, int, previous_index) != pid)
        report_id (self, pid);
    }
}
