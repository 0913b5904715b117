/* The duration statistics of each event, split by the values of one attribute.
 *
 * The index has no attributes, so this decodes every block of the range, on all processors. Memory is about
 * 100 bytes for a value with one span, 350 with up to 64 spans, and a histogram beyond that. The result is
 * immutable and reference counted, and is read by one thread at a time. */
#pragma once

#include "query/capture-metrics.h"
#include "query/capture-span-filter.h"

/* The spans of any further values are counted together, in a row of the kind CAPTURE_VALUE_ROW_OTHERS. */
constexpr guint CAPTURE_MAX_GROUPED_VALUES = 4'000'000;

typedef struct _CaptureAttributeGroups CaptureAttributeGroups;

typedef enum
{
  CAPTURE_VALUE_ROW_VALUE,
  CAPTURE_VALUE_ROW_OTHERS, /* the values that have no row of their own */
  CAPTURE_VALUE_ROW_UNSET,  /* the spans without the attribute */
} CaptureValueRowKind;

typedef struct
{
  const CaptureEvent *event;
  const CaptureProcess *process; /* null unless the groups are per process */
  CaptureValueRowKind kind;
  CaptureValue value;     /* of a CAPTURE_VALUE_ROW_VALUE; the groups own its text */
  guint n_values;         /* of a CAPTURE_VALUE_ROW_OTHERS; 0 if they were too many to count */
  CaptureFigures figures; /* only those from count to p99_ns */
  int64_t slowest_end_ns;
} CaptureValueRow;

typedef struct
{
  bool is_by_value;     /* ascending: numbers, then strings, then other JSON values */
  CaptureMetric metric; /* otherwise descending by this, or by the total if a row does not have it */
  bool is_reversed;
  guint max_values; /* the later values of this order share one row */
} CaptureValueOrder;

/* Splits the spans that @stats counts for @events. Returns null only if cancelled. */
CaptureAttributeGroups *capture_attribute_groups_new (CaptureStats *stats,
                                                      const CaptureEventSet *events,
                                                      const char *key,
                                                      bool is_per_process,
                                                      GCancellable *cancellable);
CaptureAttributeGroups *capture_attribute_groups_ref (CaptureAttributeGroups *self);
void capture_attribute_groups_unref (CaptureAttributeGroups *self);

const char *capture_attribute_groups_get_key (const CaptureAttributeGroups *self);

/* Whether any span of @event has the attribute. @process is null unless the groups are per process. */
bool capture_attribute_groups_has_values (const CaptureAttributeGroups *self,
                                          const CaptureEvent *event,
                                          const CaptureProcess *process);

/* Returns false to stop. */
typedef bool (*CaptureValueRowFunc) (const CaptureValueRow *row, gpointer user_data);

/* Passes the rows of @event: its values in @order, the other values, and then the spans without the
 * attribute. No row is empty, and their counts and totals add up to the event's. O(n log n) in its values. */
void capture_attribute_groups_foreach_row (const CaptureAttributeGroups *self,
                                           const CaptureEvent *event,
                                           const CaptureProcess *process,
                                           const CaptureValueOrder *order,
                                           CaptureValueRowFunc func,
                                           gpointer user_data);

/* Thread-safe. Returns null if cancelled, or if the span's block has become unreadable. */
CaptureSpan *capture_attribute_groups_find_slowest (const CaptureAttributeGroups *self,
                                                    const CaptureValueRow *row,
                                                    GCancellable *cancellable);

/* A total order in which only values of the same type are equal. All NaNs are equal, and the largest reals.
 */
int capture_value_compare (const CaptureValue *a, const CaptureValue *b);
guint capture_value_hash (const CaptureValue *self);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (CaptureAttributeGroups, capture_attribute_groups_unref)
