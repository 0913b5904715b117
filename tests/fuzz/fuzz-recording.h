/* The parsed output of the real probes, from one run of every-record.c. */
#pragma once

#include <glib.h>

#include "probe/capture-raw.h"

typedef struct
{
  GBytes *file;
  CaptureRawHeader header;
  GByteArray *sites; /* the site table */
  GPtrArray *chunks; /* each a GBytes with no seal, truncated shortly after its records */
} FuzzRecording;

/* With @in_flight the file is a snapshot, and the header's oldest time is among the first records. */
FuzzRecording fuzz_recording_make (bool in_flight);
void fuzz_recording_clear (FuzzRecording *self);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (FuzzRecording, fuzz_recording_clear)
