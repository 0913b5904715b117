/* Aggregates weighted call stacks in a tree, and writes the tree as consecutive zones. Memory is proportional
 * to the number of distinct stacks, not of samples. The caller defines the frame ids. Not thread-safe. */
#pragma once

#include "writer/capture-writer.h"

#define CAPTURE_STACKS_MAX_NODES 4000000
#define CAPTURE_STACKS_MAX_DEPTH 65536
#define CAPTURE_STACKS_FULL G_MAXUINT

typedef struct _CaptureStacks CaptureStacks;

CaptureStacks *capture_stacks_new (void);
void capture_stacks_free (CaptureStacks *self);

/* These return a node, or CAPTURE_STACKS_FULL past either limit. A root is the empty stack of one thread. */
guint capture_stacks_add_root (CaptureStacks *self);
guint capture_stacks_get_child (CaptureStacks *self, guint node, guint frame);

void capture_stacks_add_weight (CaptureStacks *self, guint node, double weight);

/* Returns the translated error message for a file that exceeds the limits. */
const char *capture_stacks_describe_limits (void);

/* Returns the largest duration for a weight of 1 at which the weight @total fits in a trace, or 0 if there is
 * none. */
int64_t capture_stacks_choose_unit (double total);

typedef guint (*CaptureStacksSiteFunc) (guint frame, gpointer user_data);

/* Writes the subtree of @root, from time 0. Returns its end time. */
int64_t capture_stacks_write (CaptureStacks *self,
                              guint root,
                              double unit_ns,
                              CaptureWriter *writer,
                              guint thread,
                              CaptureStacksSiteFunc get_site,
                              gpointer user_data);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (CaptureStacks, capture_stacks_free)
