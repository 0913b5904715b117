/* Builds the summary of adjacent index nodes of a stream, and appends it to the store. Thread-safe. */
#pragma once

#include "capture-store.h"

/* @index_nodes must all be blocks, or all be summaries. Returns false if the store cannot be written. */
bool capture_summarise_nodes (CaptureStore *store,
                              CaptureStreamKind kind,
                              const CaptureIndexNode *index_nodes,
                              guint n_index_nodes,
                              CaptureIndexNode *result);
