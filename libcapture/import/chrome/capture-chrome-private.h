/* The internals of the importer for Chrome's Trace Event JSON. capture-import-chrome.c finds the events,
 * capture-chrome-event.c scans one, capture-chrome-phases.c converts it, and capture-chrome-threads.c
 * resolves its pid and tid. capture-chrome-header.c reads the keys beside “traceEvents”, and
 * capture-chrome-alignment.c aligns concatenated traces. */
#pragma once

#include "base/capture-external-sort.h"
#include "base/capture-json-scan.h"
#include "import/capture-event-assembler.h"
#include "base/capture-string-interner.h"

typedef enum
{
  CAPTURE_CHROME_PH,
  CAPTURE_CHROME_TS,
  CAPTURE_CHROME_DUR,
  CAPTURE_CHROME_PID,
  CAPTURE_CHROME_TID,
  CAPTURE_CHROME_NAME,
  CAPTURE_CHROME_CAT,
  CAPTURE_CHROME_ARGS,
  CAPTURE_CHROME_ID,
  CAPTURE_CHROME_ID2,
  CAPTURE_CHROME_SCOPE,
  CAPTURE_CHROME_BP,
  CAPTURE_CHROME_BIND_ID,
  CAPTURE_CHROME_FLOW_IN,
  CAPTURE_CHROME_FLOW_OUT,
  CAPTURE_CHROME_OTHER,
  CAPTURE_CHROME_N_KEYS,
} CaptureChromeKey;

/* A value in the input buffer, without the quotes if it is a string. */
typedef struct
{
  const char *bytes;
  uint32_t size;
  guint flags; /* a CaptureJsonScan's */
} CaptureChromeValue;

/* The bytes that last separated one key's value from the next value. A program formats all its events
 * identically, so most keys are recognized by comparing two words. */
typedef struct
{
  uint64_t words[2];
  uint64_t masks[2];
  guint size; /* 0 if there is no prediction */
  CaptureChromeKey key;
} CaptureChromeKeyPrediction;

/* Zero-initialized, and reused for each event. */
typedef struct
{
  CaptureChromeKeyPrediction predictions[CAPTURE_CHROME_N_KEYS + 1]
                                        [2]; /* by previous key; the last is for none */
  guint keys;                                /* a bit for each value that is present and not null */
  CaptureChromeValue values[CAPTURE_CHROME_N_KEYS];
} CaptureChromeEvent;

typedef struct _CaptureChromeThreads CaptureChromeThreads;

/* What the keys beside “traceEvents” say about the processes. */
typedef struct
{
  int64_t rank; /* -1 if there is none */
  char *host;   /* or nullptr */
  bool is_pytorch;
} CaptureChromeHeader;

typedef struct
{
  CaptureImport *import;
  CaptureEventAssembler *assembler;
  CaptureChromeThreads *threads;
  GString *texts[CAPTURE_CHROME_N_KEYS]; /* for values that need decoding */
  uint64_t last_ids[2];                  /* the last pid and tid, each packed in a word, or 0 */
  guint last_thread;
  CaptureChromeHeader header;
  uint64_t id_seed;     /* keeps the ids of concatenated ranks distinct */
  int64_t base_ns;      /* the Unix time of time 0, or 0 */
  int64_t part_base_ns; /* the same for the concatenated trace that is being read */
  int64_t offset_ns;    /* added to each timestamp of that trace */
  bool has_undated_events;
  CaptureExternalSort *deferred_events; /* those of that trace that precede its base time, or nullptr */
  uint64_t n_kept;
  GError *first_error; /* reported if no event is valid */
} CaptureChrome;

/* Scans the object at @at, as the functions of capture-json-scan.h do. */
const char *capture_chrome_scan_event (CaptureJsonScan *scan, const char *at, CaptureChromeEvent *event);

/* Reads the next member of an object that has been scanned. @at starts at its opening brace. */
bool capture_chrome_next_member (const char **at, CaptureChromeValue *key, CaptureChromeValue *value);

/* Passes the event at @at to the assembler, or counts it as skipped. */
void capture_chrome_add_event (CaptureChrome *self, const CaptureChromeEvent *event, const char *at);

/* Sets the Unix time of timestamp 0 in the concatenated trace that is being read. */
void capture_chrome_set_base_time (CaptureChrome *self, int64_t base_ns);

/* Call before the events of a trace's object. If they cannot be aligned yet, sets deferred_events. */
void capture_chrome_begin_events (CaptureChrome *self);

/* Stores the text of an event in deferred_events. */
void capture_chrome_defer_event (CaptureChrome *self, const char *at, const char *end);

/* Call after each concatenated trace, with the value that n_kept had before it. Adds its deferred events. */
bool capture_chrome_end_part (CaptureChrome *self, uint64_t n_kept_before, GError **error);

/* Reads the value of a top-level key other than “traceEvents”, which was the last token. Data that is skipped
 * is counted in a warning. */
bool capture_chrome_read_header_member (CaptureChrome *self, CaptureJsonReader *json, GError **error);

CaptureChromeThreads *capture_chrome_threads_new (CaptureEventAssembler *assembler);
void capture_chrome_threads_free (CaptureChromeThreads *self);

/* Returns the assembler's thread id. A pid or a tid is a number or any string. */
guint
capture_chrome_threads_find_thread (CaptureChromeThreads *self, CaptureStringView pid, CaptureStringView tid);

/* Applies a metadata record named @record_name. Returns false if it is unsupported. */
bool capture_chrome_threads_apply_metadata (CaptureChromeThreads *self,
                                            guint thread,
                                            bool has_tid,
                                            CaptureStringView record_name,
                                            CaptureStringView key,
                                            CaptureStringView value);

/* Passes the names and labels to the assembler, once they are final. Afterwards the same pids and tids denote
 * new processes and threads. */
void capture_chrome_threads_finish (CaptureChromeThreads *self, const CaptureChromeHeader *header);

static inline bool
capture_chrome_has_key (const CaptureChromeEvent *event, CaptureChromeKey key)
{
  return (event->keys & 1U << key) != 0;
}

static inline bool
capture_string_view_equals (CaptureStringView text, const char *word)
{
  return text.size == strlen (word) && memcmp (text.bytes, word, text.size) == 0;
}
