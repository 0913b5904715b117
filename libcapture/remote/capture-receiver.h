/* Receives a recording that another prof-trace sends through a pipe or over ssh. It reads on its own thread,
 * and has the same life cycle as a CaptureRecorder. Thread-safe. */
#pragma once

#include "capture-ssh.h"
#include "trace/capture-pipe-reader.h"

typedef struct _CaptureReceiver CaptureReceiver;

/* Takes ownership of the pipe reader, which has its output file and has detected a trace on @input, and of
 * the contents of @input. The pipe is closed when the recording ends. */
CaptureReceiver *capture_receiver_new_for_pipe (CapturePipeReader *pipe_reader, CaptureInput *input);

/* Takes ownership of the pipe reader, which has its output file, and waits for @ssh to send a trace.
 * G_IO_ERROR_FAILED means that the remote prof-trace failed, and printed the reason on its standard error. */
CaptureReceiver *capture_receiver_new_for_ssh (CapturePipeReader *pipe_reader,
                                               CaptureSsh *ssh,
                                               GCancellable *cancellable,
                                               GError **error);

CaptureReceiver *capture_receiver_ref (CaptureReceiver *self);

/* Dropping the last reference cancels the recording, and waits until its file is closed. */
void capture_receiver_unref (CaptureReceiver *self);

CaptureTrace *capture_receiver_get_trace (CaptureReceiver *self);

/* Over ssh, asks the remote agent to stop, and receives the rest. A pipe has no return channel, and is
 * closed. */
void capture_receiver_stop (CaptureReceiver *self);

/* Ends the recording with the data received so far. */
void capture_receiver_cancel (CaptureReceiver *self);

/* Waits until the recording has ended. Fails if the file could not be written, or the trace was truncated. */
bool capture_receiver_wait (CaptureReceiver *self, GError **error);

/* At most once. The result is a GTask's boolean, as that of capture_recorder_wait_async() is. */
void capture_receiver_wait_async (CaptureReceiver *self, GAsyncReadyCallback callback, gpointer user_data);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (CaptureReceiver, capture_receiver_unref)
