/* Helpers with which the C tests write traces, query them and assert on the results. */
#pragma once

#include "query/capture-lanes.h"
#include "writer/capture-writer.h"

/* Returns a path in the test's temporary directory. Call g_test_init() with G_TEST_OPTION_ISOLATE_DIRS
 * first. */
char *support_make_path (const char *name);

/* Returns @full_count under `./dev test --all`, and otherwise @default_count. */
guint support_get_repeat_count (guint default_count, guint full_count);

/* Runs the current case in a process of its own, which has no threads yet and has CAPTURE_BUFFER set to
 * @buffer_size. Returns false in that process, and true in the parent once the case has passed. */
bool support_run_in_subprocess (const char *buffer_size);

/* A GAsyncReadyCallback that stores a reference to @result in *@result_out. */
void support_store_result (GObject *source, GAsyncResult *result, gpointer result_out);

/* Returns a writer with process 0, "app", and its thread 0, "main". @path may be nullptr. */
CaptureWriter *support_new_writer (const char *path);

/* Adds a site without a group, at app.c:1. */
guint support_add_site (CaptureWriter *writer, CaptureEventKind kind, const char *name);
void support_add_zone (CaptureWriter *writer, guint thread, guint site, int64_t start_ns, int64_t end_ns);

CaptureTrace *support_open_trace (const char *path);
CaptureStats *support_query_range (CaptureTrace *trace, int64_t from_ns, int64_t to_ns);
CaptureStats *support_query_all (CaptureTrace *trace);
CaptureStats *support_query_writer (CaptureWriter *writer);
CaptureStats *support_finish_and_query (CaptureWriter *writer, int64_t end_ns);

/* These fail the test if there is no match. @path is event names separated by slashes. */
const CaptureEventStats *support_get_event (const CaptureStats *stats, const char *name);
const CaptureFigures *support_get_metrics (const CaptureStats *stats, const char *name);
const CaptureThreadStats *support_get_thread (const CaptureStats *stats, const char *name);
const CaptureNode *support_get_node (const CaptureThreadStats *thread, const char *path);

/* Returns 0 if there is no such event. */
uint64_t support_get_count (const CaptureStats *stats, const char *name);

/* Formats the tree as "a×2(b×1 c×3)": each node with its count, and siblings sorted by name. */
char *support_format_tree (const CaptureThreadStats *thread);

/* Whether some warning matches the shell-style @pattern. */
bool support_has_warning (const CaptureStats *stats, const char *pattern);

/* Returns the longest span of the named event, in any row, that overlaps the range. */
CaptureSpan *support_pick_span (CaptureStats *whole, const char *name, int64_t from_ns, int64_t to_ns);

/* Takes ownership of the string @actual. */
#define assert_owned_string(actual, expected)                                                                \
  G_STMT_START                                                                                               \
  {                                                                                                          \
    g_autofree char *actual_string = (actual);                                                               \
    g_assert_cmpstr (actual_string, ==, expected);                                                           \
  }                                                                                                          \
  G_STMT_END

#define assert_tree(thread, expected) assert_owned_string (support_format_tree (thread), expected)
#define assert_no_warning(stats) g_assert_cmpstr ((stats)->warnings[0], ==, nullptr)
