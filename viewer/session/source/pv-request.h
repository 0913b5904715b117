/* What the user asked to open: files, running processes or a command. Reference-counted, and immutable once
 * shared. */
#pragma once

#include <gio/gio.h>

typedef enum
{
  PV_REQUEST_OPEN,
  PV_REQUEST_ATTACH,
  PV_REQUEST_LAUNCH,
  PV_REQUEST_DEMO, /* a launch whose program is killed when its source is closed */
} PvRequestKind;

typedef struct
{
  PvRequestKind kind;
  GStrv targets;     /* the paths to open as one timeline, or the pids or names to attach to */
  char *align_mark;  /* the mark that aligns several files; nullptr to align by wall clock */
  bool should_wait;  /* wait until a process with a target's name starts */
  char *host;        /* the ssh host to attach or launch on; nullptr for the local machine */
  char *prof_trace;  /* its path on that host; nullptr to search PATH */
  GStrv argv;        /* of a launch */
  char *directory;   /* the working directory; nullptr to inherit it */
  GStrv environment; /* NAME=VALUE entries to add to the inherited ones; may be nullptr */
} PvRequest;

PvRequest *pv_request_new_open (const char *path);
PvRequest *pv_request_new_attach (const char *pid_or_name);
PvRequest *pv_request_new_launch (const char *const *argv);
PvRequest *pv_request_new_demo (void);

PvRequest *pv_request_new_open_all (const char *const *paths, const char *align_mark);
PvRequest *pv_request_new_attach_all (const char *const *pids_or_names, bool should_wait);

/* Only for an attach or launch request that is not yet shared. An empty string is the same as nullptr.
 * Returns @self. */
PvRequest *pv_request_set_host (PvRequest *self, const char *host, const char *prof_trace);

/* Returns the path if the request opens exactly one file or directory that can be reopened, and otherwise
 * nullptr. */
const char *pv_request_get_persistent_path (const PvRequest *self);

/* Returns the status to show until the trace is available, such as “Waiting for “server” to start”. */
char *pv_request_describe_start (const PvRequest *self);

/* Parses the launch form. @command and @environment are split with shell quoting. Only a leading ~ is
 * expanded, in each word and in @directory. Fails on a syntax error, or if @directory does not exist. */
PvRequest *
pv_request_parse_launch (const char *command, const char *directory, const char *environment, GError **error);

PvRequest *pv_request_ref (PvRequest *self);
void pv_request_unref (PvRequest *self);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (PvRequest, pv_request_unref)
