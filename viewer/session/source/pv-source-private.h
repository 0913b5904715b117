/* The instance structure of PvSource, which pv-source.c and pv-source-start.c share. */
#pragma once

#include "remote/capture-receiver.h"

#include "pv-recording-file.h"
#include "pv-source.h"

struct _PvSource
{
  GObject parent_instance;

  PvRequest *request;
  PvSourceState state;
  CaptureTrace *trace;
  PvSession *session;

  /* At most one of these is set, until the recording ends. */
  CaptureRecorder *recorder;
  CaptureReceiver *receiver;

  CaptureSsh *ssh; /* set only until pv_source_new_finish() */
  PvProgram *program;
  int attached_pid;
  bool is_piped;         /* the opened path is a pipe that carries a live recording */
  PvRecordingFile *file; /* nullptr if there is nothing to save */
  bool is_closed;
  bool keeps_unsaved;
};

/* Executes the request, and sets either the trace or @error. A local launch must run on the main thread. All
 * other requests block, and run on a worker. */
void pv_source_start (PvSource *self, GCancellable *cancellable, GError **error);
