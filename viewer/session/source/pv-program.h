/* A program that the viewer launched. It outlives its recording and, except for the demo, also this object
 * and the viewer. Signal "exited" is emitted once, after the last output has been read. Main thread only. */
#pragma once

#include "record/capture-recorder.h"
#include "remote/capture-ssh.h"

#include "pv-output.h"
#include "pv-request.h"

#define PV_TYPE_PROGRAM (pv_program_get_type ())
G_DECLARE_FINAL_TYPE (PvProgram, pv_program, PV, PROGRAM, GObject)

/* Starts the command and sets @recorder. Main thread only: PR_SET_PDEATHSIG kills the demo when the launching
 * thread exits, even if the viewer is killed. */
PvProgram *pv_program_launch (PvRequest *request,
                              const CaptureRecorderOptions *options,
                              CaptureRecorder **recorder,
                              GError **error);

/* Represents a program that @ssh launched on a remote host. Its status is known only while the connection
 * lasts. */
PvProgram *pv_program_new_remote (PvRequest *request, CaptureSsh *ssh, GError **error);

/* Whether the connection was lost before the program's exit was reported. */
bool pv_program_is_disconnected (PvProgram *self);

PvRequest *pv_program_get_request (PvProgram *self);
PvOutput *pv_program_get_output (PvProgram *self);
int pv_program_get_pid (PvProgram *self);
bool pv_program_is_running (PvProgram *self);

/* Whether the program was killed by a signal, or exited with a non-zero status. */
bool pv_program_has_failed (PvProgram *self);

/* "The program is running", "Exited with status 3" or "Killed by signal 11 (Segmentation fault)". */
char *pv_program_describe_status (PvProgram *self);

/* Kills the program if it is the demo. */
void pv_program_release (PvProgram *self);
