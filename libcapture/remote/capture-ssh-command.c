/* Builds ssh's command line, so that neither ssh nor a shell can interpret a host or a path as anything
 * else. */
#include "config.h"

#include "capture-ssh-private.h"

#include <glib/gi18n-lib.h>

/* ssh substitutes the user and the host into a ProxyCommand, which a shell runs. It decodes a URI's escapes
 * first, including "+" as a space. */
static bool
is_valid_host (const char *host)
{
  bool is_uri = g_str_has_prefix (host, "ssh://");
  const char *name = is_uri ? host + strlen ("ssh://") : host;

  for (const char *position = name; *position != '\0'; position++)
    if (!g_ascii_isalnum (*position) && (guchar) *position < 0x80 &&
        strchr (is_uri ? "._-@:[]" : "._-+@:%/", *position) == nullptr)
      return false;

  return *name != '\0' && *name != '-' && strstr (name, "@-") == nullptr;
}

/* Single quotes mean the same in sh, csh and fish but for these three characters, which all of them take
 * literally outside quotes, after a backslash. */
static char *
quote_for_any_shell (const char *word)
{
  GString *quoted = g_string_new ("'");

  for (const char *position = word; *position != '\0'; position++)
    if (strchr ("'\\!", *position) != nullptr)
      g_string_append_printf (quoted, "'\\%c'", *position);
    else
      g_string_append_c (quoted, *position);

  return g_string_free (g_string_append_c (quoted, '\''), false);
}

static char *
build_remote_command (const char *path)
{
  bool is_in_home = g_str_has_prefix (path, "~/");
  g_autofree char *quoted = quote_for_any_shell (is_in_home ? path + 2 : path);

  return g_strconcat (is_in_home ? "~/" : "", quoted, " " CAPTURE_REMOTE_AGENT_OPTION, nullptr);
}

bool
capture_ssh_validate_options (const CaptureSshOptions *options, GError **error)
{
  g_autofree char *host = g_utf8_make_valid (options->host, -1);

  if (!is_valid_host (options->host))
    {
      g_set_error (error, G_IO_ERROR, G_IO_ERROR_INVALID_ARGUMENT,
                   _ ("“%s” is not a host. Use HOST, USER@HOST, ssh://USER@HOST:PORT or a name from your ssh "
                      "configuration. Set ssh options in that configuration."),
                   host);
      return false;
    }

  /* csh has no way to quote one. */
  if (options->prof_trace != nullptr && strchr (options->prof_trace, '\n') != nullptr)
    {
      g_set_error_literal (error, G_IO_ERROR, G_IO_ERROR_INVALID_ARGUMENT,
                           _ ("The path of the remote prof-trace cannot contain a newline."));
      return false;
    }

  return true;
}

static bool
is_variable_set (const char *variable)
{
  return g_getenv (variable) != nullptr && *g_getenv (variable) != '\0';
}

bool
capture_ssh_uses_askpass (const CaptureSshOptions *options)
{
  const char *requirement = g_getenv ("SSH_ASKPASS_REQUIRE");

  /* ssh takes a program that cannot run for an empty password. */
  g_autofree char *program =
      is_variable_set ("SSH_ASKPASS") ? g_find_program_in_path (g_getenv ("SSH_ASKPASS")) : nullptr;

  return !options->may_use_terminal && program != nullptr && g_strcmp0 (requirement, "never") != 0 &&
         (is_variable_set ("DISPLAY") || is_variable_set ("WAYLAND_DISPLAY") ||
          g_strcmp0 (requirement, "force") == 0);
}

GStrv
capture_ssh_build_command (const CaptureSshOptions *options)
{
  bool has_path = options->prof_trace != nullptr && *options->prof_trace != '\0';
  g_autofree char *command = build_remote_command (has_path ? options->prof_trace : "prof-trace");
  g_autoptr (GStrvBuilder) words = g_strv_builder_new ();

  /* These options, if configured for logins or tunnels, would corrupt or block the stream, or conflict with
   * an existing login. */
  g_strv_builder_add_many (words, "ssh", "-T", "-x", "-oRemoteCommand=none", "-oClearAllForwardings=yes",
                           "-oPermitLocalCommand=no", "-oSessionType=default", "-oStdinNull=no",
                           "-oForkAfterAuthentication=no", nullptr);

  /* An existing shared connection is still used. As its master, this ssh would outlive the recording, and
   * disconnecting would end the user's other sessions. */
  g_strv_builder_add (words, "-oControlMaster=no");

  /* At a lower log level, ssh would not print why it failed. */
  g_strv_builder_add (words, "-oLogLevel=INFO");

  /* Without a way to prompt, ssh would try empty passwords, which might lock the account. */
  if (!options->may_use_terminal && !capture_ssh_uses_askpass (options))
    g_strv_builder_add (words, "-oBatchMode=yes");

  g_strv_builder_add_many (words, "--", options->host, command, nullptr);
  return g_strv_builder_end (words);
}
