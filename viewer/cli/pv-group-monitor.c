#include "pv-group-monitor.h"

struct _PvGroupMonitor
{
  GSubprocess *child; /* nullptr if it could not be started */
};

PvGroupMonitor *
pv_group_monitor_new (void)
{
  PvGroupMonitor *self = g_new0 (PvGroupMonitor, 1);
  g_autoptr (GSubprocessLauncher) launcher = g_subprocess_launcher_new (
      G_SUBPROCESS_FLAGS_STDIN_PIPE | G_SUBPROCESS_FLAGS_STDOUT_SILENCE | G_SUBPROCESS_FLAGS_STDERR_SILENCE);

  /* A fork of this program would also receive “pkill prof-trace”, which would then seem to be a group signal.
   * cat exits when this process does, however that ends. Its environment is empty so that nothing is
   * preloaded. */
  g_subprocess_launcher_set_environ (launcher, (char *[]){ nullptr });
  self->child = g_subprocess_launcher_spawn (launcher, nullptr, "/bin/cat", nullptr);
  if (self->child == nullptr)
    self->child = g_subprocess_launcher_spawn (launcher, nullptr, "cat", nullptr);

  return self;
}

void
pv_group_monitor_free (PvGroupMonitor *self)
{
  if (self->child != nullptr)
    {
      g_subprocess_force_exit (self->child);
      g_subprocess_wait (self->child, nullptr, nullptr);
      g_object_unref (self->child);
    }

  g_free (self);
}

void
pv_group_monitor_add_received (PvGroupMonitor *self, sigset_t *signals)
{
  static constexpr char field_name[] = "\nShdPnd:";
  const char *pid = self->child != nullptr ? g_subprocess_get_identifier (self->child) : nullptr;
  g_autofree char *path = pid != nullptr ? g_strdup_printf ("/proc/%s/status", pid) : nullptr;
  g_autofree char *status = nullptr;
  const char *field;

  if (path == nullptr || !g_file_get_contents (path, &status, nullptr, nullptr) ||
      (field = strstr (status, field_name)) == nullptr)
    return;

  guint64 mask = g_ascii_strtoull (field + strlen (field_name), nullptr, 16);
  for (int number = 1; mask != 0; number++, mask >>= 1)
    if (mask & 1)
      sigaddset (signals, number);
}
