/* A parallel for loop, which distributes a query's work over the processors. */
#pragma once

#include <glib.h>

#define CAPTURE_MAX_WORKERS 16

/* @worker is below CAPTURE_MAX_WORKERS, and is the same for calls that are made by the same thread. */
typedef void (*CaptureItemFunc) (guint item, guint worker, gpointer user_data);

/* Calls @func for each item, in ascending order on each of up to @max_workers threads, and returns when all
 * are done. The caller is worker 0. A thread takes about 50 µs to start, so each should have 1 ms of work. */
void capture_parallel_for (guint n_items, guint max_workers, CaptureItemFunc func, gpointer user_data);
