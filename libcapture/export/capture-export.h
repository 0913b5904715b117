/* The registry of output formats, and the functions that write a trace in one of them.
 *
 * Find a CaptureExporter, query its statistics, then write them; capture_export_trace() does the last two.
 * Exporters are static. All functions are thread-safe, and may block on disk I/O. */
#pragma once

#include "report/capture-report.h"

CaptureWritePathFunc capture_report_write_all;

/* The formats of other tools. */
CaptureWriteFunc capture_export_chrome;
CaptureWriteFunc capture_export_perfetto;
CaptureWriteFunc capture_export_speedscope;
CaptureWriteFunc capture_export_folded;
CaptureWriteFunc capture_export_pprof;
CaptureWriteFunc capture_export_spans_csv;
CaptureWritePathFunc capture_export_otf2;

typedef enum
{
  CAPTURE_EXPORTER_IMAGE = 1 << 1,          /* the output is an image */
  CAPTURE_EXPORTER_TREE_OPTIONS = 1 << 2,   /* supports merged, bottom-up, focused and hot-path trees */
  CAPTURE_EXPORTER_TIMELINE_IMAGE = 1 << 3, /* a timeline image, whose file type is the name */
  CAPTURE_EXPORTER_THIRD_PARTY = 1 << 4,    /* another tool's format, rather than a report */
  CAPTURE_EXPORTER_BINARY = 1 << 5,
  CAPTURE_EXPORTER_ONLY_ZONES = 1 << 6,
  CAPTURE_EXPORTER_BUNDLE = 1 << 7,         /* a directory that is named and replaced like a file */
  CAPTURE_EXPORTER_NEEDS_TIMELINE = 1 << 8, /* rejects a trace without a timeline */
  CAPTURE_EXPORTER_PER_PROCESS = 1 << 9,    /* supports --per-process */
  CAPTURE_EXPORTER_SAMPLES = 1 << 12,       /* supports --samples */
  CAPTURE_EXPORTER_IMPLIES_SAMPLES = 1
                                     << 13, /* uses it by default for a trace that has samples but no spans */
  CAPTURE_EXPORTER_NEEDS_COUNTS = 1 << 14,  /* rejects a trace that has only weights */
} CaptureExporterFlags;

typedef struct
{
  const char *name;   /* as in --format */
  const char *title;  /* for a menu; see capture_exporter_get_title() */
  const char *suffix; /* of the file name: ".csv", "-data.log". nullptr for a directory */
  CaptureExporterFlags flags;
  CaptureWriteFunc *write;            /* exactly one of these four is set */
  CaptureWriteImageFunc *write_image; /* the type is the suffix, without its dot */
  CaptureWritePathFunc *write_directory;
  CaptureWritePathFunc *write_file; /* creates the file itself */
} CaptureExporter;

/* Returns all exporters, in menu order. */
const CaptureExporter *capture_exporter_list_all (guint *n_formats);

/* Returns the translated title. */
const char *capture_exporter_get_title (const CaptureExporter *self);
bool capture_exporter_is_text (const CaptureExporter *self);

/* "tree, table, …", for help and for error messages. */
char *capture_exporter_list_names (bool only_text);

/* These also find "graph-TYPE", for any output format of Graphviz, which capture_exporter_list_all() omits.
 * On failure, @error lists the valid format names. */
const CaptureExporter *capture_exporter_find_by_name (const char *name, bool only_text, GError **error);
const CaptureExporter *capture_exporter_find_for_path (const char *path, GError **error);

/* Whether @self shows the samples of @trace even if the options do not ask for them. */
bool capture_exporter_implies_samples (const CaptureExporter *self, CaptureTrace *trace);

/* Whether @trace has samples but no spans, and @self cannot show samples. */
bool capture_exporter_needs_spans (const CaptureExporter *self, CaptureTrace *trace);

/* Queries the statistics that @self writes. @options may be nullptr for the whole trace; its strings must
 * outlive the result. */
CaptureFilteredStats *capture_exporter_query_stats (const CaptureExporter *self,
                                                    CaptureTrace *trace,
                                                    const CaptureReportOptions *options,
                                                    GCancellable *cancellable,
                                                    GError **error);

/* Writes to the file @path, to standard output for "-", or into the directory @path, which is created if
 * necessary. Each file is replaced atomically. */
bool capture_exporter_write_path (const CaptureExporter *self,
                                  const CaptureFilteredStats *filtered,
                                  const char *path,
                                  GCancellable *cancellable,
                                  GError **error);

/* Queries and writes. capture_trace_export() is the public form, which takes a format name and no options. */
bool capture_export_trace (CaptureTrace *trace,
                           const CaptureExporter *format,
                           const CaptureReportOptions *options,
                           const char *path,
                           GCancellable *cancellable,
                           GError **error);

/* Whether @trace has the timeline or the counts that the format needs. */
bool capture_exporter_supports_trace (const CaptureExporter *self, CaptureTrace *trace);
