#include "config.h"

#include "pv-request.h"

#include <glib/gi18n.h>

#include "base/capture-text.h"
#include "capture-trace.h"

#include "session/core/pv-paths.h"
#include "pv-pipe.h"

static PvRequest *
request_new (PvRequestKind kind, const char *const *targets)
{
  PvRequest *self = g_atomic_rc_box_new0 (PvRequest);

  self->kind = kind;
  self->targets = g_strdupv ((GStrv) targets);

  return self;
}

PvRequest *
pv_request_new_open_all (const char *const *paths, const char *align_mark)
{
  PvRequest *self = request_new (PV_REQUEST_OPEN, paths);

  self->align_mark = g_strdup (align_mark);

  return self;
}

PvRequest *
pv_request_new_open (const char *path)
{
  return pv_request_new_open_all ((const char *[]){ path, nullptr }, nullptr);
}

PvRequest *
pv_request_new_attach_all (const char *const *pids_or_names, bool should_wait)
{
  PvRequest *self = request_new (PV_REQUEST_ATTACH, pids_or_names);

  self->should_wait = should_wait;

  return self;
}

PvRequest *
pv_request_new_attach (const char *pid_or_name)
{
  return pv_request_new_attach_all ((const char *[]){ pid_or_name, nullptr }, false);
}

PvRequest *
pv_request_set_host (PvRequest *self, const char *host, const char *prof_trace)
{
  self->host = host != nullptr && *host != '\0' ? g_strdup (host) : nullptr;
  self->prof_trace = prof_trace != nullptr && *prof_trace != '\0' ? g_strdup (prof_trace) : nullptr;

  return self;
}

const char *
pv_request_get_persistent_path (const PvRequest *self)
{
  const char *path =
      self->kind == PV_REQUEST_OPEN && self->targets[1] == nullptr ? self->targets[0] : nullptr;

  return path != nullptr && !g_str_equal (path, "-") && !pv_path_is_pipe (path) ? path : nullptr;
}

char *
pv_request_describe_start (const PvRequest *self)
{
  g_autofree char *names = self->should_wait ? g_strjoinv (", ", self->targets) : nullptr;
  g_autofree char *text = nullptr;

  if (self->kind == PV_REQUEST_OPEN)
    text = g_strdup (pv_path_is_pipe (self->targets[0]) ? _ ("Waiting for a trace to arrive")
                                                        : _ ("Opening the trace"));
  else if (self->should_wait && self->host != nullptr)
    text = g_strdup_printf (_ ("Waiting for “%s” to start on “%s”"), names, self->host);
  else if (self->should_wait)
    text = g_strdup_printf (_ ("Waiting for “%s” to start"), names);
  else if (self->host != nullptr)
    text = g_strdup_printf (_ ("Connecting to “%s”"), self->host);
  else
    text = g_strdup (_ ("Starting to record"));

  return capture_text_make_printable (text);
}

PvRequest *
pv_request_new_launch (const char *const *argv)
{
  PvRequest *self = request_new (PV_REQUEST_LAUNCH, nullptr);

  self->argv = g_strdupv ((GStrv) argv);

  return self;
}

PvRequest *
pv_request_new_demo (void)
{
  PvRequest *self = request_new (PV_REQUEST_DEMO, nullptr);

  self->argv = g_new0 (char *, 2);
  self->argv[0] = pv_paths_find_demo ();

  return self;
}

static char *
expand_home (const char *word)
{
  if (g_str_equal (word, "~") || g_str_has_prefix (word, "~/"))
    return g_strconcat (g_get_home_dir (), word + 1, nullptr);

  return g_strdup (word);
}

/* Returns nullptr if a quote is not closed. */
static GStrv
split_words (const char *text)
{
  g_autoptr (GError) error = nullptr;
  GStrv words = nullptr;

  if (!g_shell_parse_argv (text, nullptr, &words, &error))
    return error->code == G_SHELL_ERROR_EMPTY_STRING ? g_new0 (char *, 1) : nullptr;

  for (guint i = 0; words[i] != nullptr; i++)
    {
      g_autofree char *word = words[i];

      words[i] = expand_home (word);
    }

  return words;
}

static char *
validate_launch (const PvRequest *self)
{
  if (self->argv == nullptr)
    return g_strdup (_ ("The command has an unmatched quote."));
  if (self->argv[0] == nullptr)
    return g_strdup (_ ("Type the command to launch."));
  if (self->directory != nullptr && !g_file_test (self->directory, G_FILE_TEST_IS_DIR))
    return g_strdup_printf (_ ("The folder “%s” does not exist."), self->directory);
  if (self->environment == nullptr)
    return g_strdup (_ ("The environment has an unmatched quote."));

  for (guint i = 0; self->environment[i] != nullptr; i++)
    if (self->environment[i][0] == '=' || strchr (self->environment[i], '=') == nullptr)
      return g_strdup_printf (_ ("“%s” in the environment is not of the form NAME=VALUE."),
                              self->environment[i]);

  return nullptr;
}

PvRequest *
pv_request_parse_launch (const char *command, const char *directory, const char *environment, GError **error)
{
  g_autoptr (PvRequest) self = request_new (PV_REQUEST_LAUNCH, nullptr);

  self->argv = split_words (command);
  self->directory = *directory != '\0' ? expand_home (directory) : nullptr;
  self->environment = split_words (environment);

  g_autofree char *message = validate_launch (self);
  if (message == nullptr)
    return g_steal_pointer (&self);

  g_set_error_literal (error, CAPTURE_ERROR, CAPTURE_ERROR_COMMAND_FAILED, message);

  return nullptr;
}

PvRequest *
pv_request_ref (PvRequest *self)
{
  return g_atomic_rc_box_acquire (self);
}

static void
request_clear (gpointer data)
{
  PvRequest *self = data;

  g_strfreev (self->targets);
  g_free (self->align_mark);
  g_free (self->host);
  g_free (self->prof_trace);
  g_strfreev (self->argv);
  g_free (self->directory);
  g_strfreev (self->environment);
}

void
pv_request_unref (PvRequest *self)
{
  g_atomic_rc_box_release_full (self, request_clear);
}
