/* Builds error messages from ssh's exit status and standard error. OpenSSH's messages are in English in every
 * locale. */
#include "config.h"

#include "capture-ssh-private.h"

#include <glib/gi18n-lib.h>

#define STATUS_USAGE 2
#define STATUS_NOT_FOUND 127
#define MAX_QUOTED_CHARS 400

/* The last matching line is used, because a server's banner comes earlier and may contain any text. */
/* clang-format off */
static const struct
{
  const char *pattern;
  const char *message;
  const char *required_pattern; /* must also occur, unless NULL */
} causes[] = {
  { "Could not resolve hostname",
    N_ ("The host “%s” is not known. Check its spelling, and your ssh configuration.") },
  { "connect failed: Name or service not known",
    N_ ("The host “%s” is not known. Check its spelling, and your ssh configuration.") },
  { "Connection refused",
    N_ ("“%s” refused the connection. Check that an ssh server runs there, and on which port.") },
  { "Connection timed out",
    N_ ("The connection to “%s” timed out. Check that the host is up, and that no firewall blocks it.") },
  { "No route to host",
    N_ ("“%s” cannot be reached from this network.") },
  { "Network is unreachable",
    N_ ("“%s” cannot be reached from this network.") },
  { "Host key verification failed",
    N_ ("The host key of “%s” has changed. Either the machine was reinstalled, or another is impersonating it. Run ssh to it in a terminal to learn more."),
    "IDENTIFICATION HAS CHANGED" },
  { "Host key verification failed",
    N_ ("The host key of “%s” is not known yet. Run ssh to it once in a terminal, to check the key and accept it.") },
  { "Permission denied (",
    N_ ("“%s” refused the login. Check the user name, and that it has your key. A key with a passphrase must be added with ssh-add first.") },
  { "Too many authentication failures",
    N_ ("“%s” refused the login after too many keys were tried. Name the right one in your ssh configuration.") },
};
/* clang-format on */

static GStrv
split_lines (const char *stderr_text)
{
  g_autofree char *valid = g_utf8_make_valid (stderr_text, -1);

  return g_strsplit (valid, "\n", -1);
}

static char *
copy_excerpt (char *line)
{
  g_strstrip (line);
  return g_utf8_substring (line, 0, MIN (g_utf8_strlen (line, -1), MAX_QUOTED_CHARS));
}

/* The last line that starts with @prefix, without it; or nullptr. */
static char *
find_last_line (const char *stderr_text, const char *prefix)
{
  g_auto (GStrv) lines = split_lines (stderr_text);

  for (guint i = g_strv_length (lines); i-- > 0;)
    if (*g_strstrip (lines[i]) != '\0' && g_str_has_prefix (lines[i], prefix))
      return copy_excerpt (lines[i] + strlen (prefix));

  return nullptr;
}

/* Sets @line to the line that gives the cause: the lines after a jump host's failure are not informative. */
static char *
describe_ssh_failure (const char *host, const char *stderr_text, char **line)
{
  g_auto (GStrv) lines = split_lines (stderr_text);

  for (guint position = g_strv_length (lines); position-- > 0;)
    for (guint i = 0; i < G_N_ELEMENTS (causes); i++)
      if (strstr (lines[position], causes[i].pattern) != nullptr &&
          (causes[i].required_pattern == nullptr ||
           strstr (stderr_text, causes[i].required_pattern) != nullptr))
        {
          g_auto (GStrv) parts = g_strsplit (_ (causes[i].message), "%s", 2);

          *line = copy_excerpt (lines[position]);
          return g_strjoinv (host, parts);
        }

  return g_strdup_printf (_ ("Cannot connect to “%s”."), host);
}

static char *
describe_shell_failure (const char *host, const char *prof_trace, int status, const char *stderr_text)
{
  g_autofree char *path = g_filename_display_name (prof_trace != nullptr ? prof_trace : "");

  /* csh's status is 1 for everything, and the loader's is the same as for a missing program. */
  if ((status != STATUS_NOT_FOUND && strstr (stderr_text, "Command not found") == nullptr) ||
      strstr (stderr_text, "error while loading shared libraries") != nullptr)
    return g_strdup_printf (_ ("The login to “%s” worked, but prof-trace did not start there."), host);
  if (*path != '\0')
    return g_strdup_printf (_ ("There is no program “%s” on “%s”."), path, host);

  return g_strdup_printf (_ ("There is no prof-trace on the PATH of “%s”. Install it there, or give its path "
                             "(--remote-prof-trace)."),
                          host);
}

char *
capture_ssh_describe_start_failure (const char *host,
                                    const char *prof_trace,
                                    int status,
                                    const char *stderr_text)
{
  g_autofree char *line = nullptr;
  g_autofree char *cause = status == CAPTURE_SSH_FAILED
                               ? describe_ssh_failure (host, stderr_text, &line)
                               : describe_shell_failure (host, prof_trace, status, stderr_text);

  if (line == nullptr)
    line = find_last_line (stderr_text, "");

  /* fish's last line is a caret under the command. */
  if (line == nullptr || *line == '^')
    return g_steal_pointer (&cause);

  /* Translators: a sentence, and then a message from ssh or from a shell. */
  return g_strdup_printf (_ ("%s ssh: %s"), cause, line);
}

char *
capture_ssh_describe_remote_failure (const char *host, int status, const char *stderr_text)
{
  g_autofree char *line = find_last_line (stderr_text, "prof-trace: ");
  g_autofree char *sentence = nullptr;

  if (status == CAPTURE_SSH_FAILED)
    return g_strdup_printf (_ ("The connection to “%s” was lost."), host);
  if (line == nullptr || status > STATUS_USAGE)
    return g_strdup_printf (_ ("prof-trace on “%s” ended early, with status %d."), host, status);

  /* Another sentence may follow, and the system's messages have no full stop. */
  sentence =
      g_strconcat (line, *line != '\0' && g_ascii_isalnum (line[strlen (line) - 1]) ? "." : "", nullptr);

  /* Translators: a host, and then what prof-trace printed there. */
  return g_strdup_printf (_ ("On “%s”: %s"), host, sentence);
}
