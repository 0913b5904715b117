/* The inspector's data for the selected event and span within the session's scope, and its commands for
 * navigating between spans. Queries run on worker threads. Main thread only.
 *
 * Signal "changed": a getter's result changed. Results are valid until then. */
#pragma once

#include "analysis/capture-attribute-findings.h"
#include "analysis/capture-explain.h"
#include "pv-observed-details.h"
#include "session/core/pv-session.h"

#define PV_TYPE_INSPECTOR_MODEL (pv_inspector_model_get_type ())
G_DECLARE_FINAL_TYPE (PvInspectorModel, pv_inspector_model, PV, INSPECTOR_MODEL, GObject)

PvInspectorModel *pv_inspector_model_new (PvSession *session);
PvSession *pv_inspector_model_get_session (PvInspectorModel *self);

/* The sample, the parents and the explanation are computed only while the model is active. */
void pv_inspector_model_set_active (PvInspectorModel *self, bool is_active);

/* Returns the selected event's statistics, or nullptr if it does not occur in the scope. */
const CaptureEventStats *pv_inspector_model_get_event_stats (PvInspectorModel *self);

/* These return nullptr until the result is available. The arrays contain CaptureSpan pointers: see
 * capture-span-search.h. */
GPtrArray *pv_inspector_model_get_sample (PvInspectorModel *self);
GPtrArray *pv_inspector_model_get_parents (PvInspectorModel *self);
const CaptureExplanation *pv_inspector_model_get_explanation (PvInspectorModel *self);

/* Returns the selected event's CaptureAttributeFinding entries, or nullptr until they are available. */
const GArray *pv_inspector_model_get_findings (PvInspectorModel *self);

/* Whether the selection is a thread with states or samples, a state, a stall or a sampled function. */
bool pv_inspector_model_is_observed (PvInspectorModel *self);

/* Returns the details of such a selection, or nullptr until they are available. */
const PvObservedDetails *pv_inspector_model_get_details (PvInspectorModel *self);

/* Scrolls to @segment, and selects its zone, or that of the thread that it waited for. */
void pv_inspector_model_go_to_segment (PvInspectorModel *self, const CapturePathSegment *segment);

/* The CaptureFlowLink entries of the span's first PV_MAX_FLOWS flows. */
const GArray *pv_inspector_model_get_flow_links (PvInspectorModel *self, bool *has_more);

/* Returns the selected span's 1-based rank among the slowest few, or 0. */
guint pv_inspector_model_get_rank (PvInspectorModel *self);

/* These select and reveal a span, if there is one. With no selected span, a step goes to the slowest. Steps
 * that are requested while one is running are accumulated. */
bool pv_inspector_model_can_step (PvInspectorModel *self, CaptureDirection direction);
void pv_inspector_model_step (PvInspectorModel *self, CaptureDirection direction);
void pv_inspector_model_go_to_slowest (PvInspectorModel *self);
void pv_inspector_model_go_to_duration (PvInspectorModel *self, int64_t min_ns, int64_t max_ns);
void pv_inspector_model_go_to_activity (PvInspectorModel *self, const CaptureActivity *activity);
void pv_inspector_model_go_to_state (PvInspectorModel *self, guint thread, CaptureInterval range);

/* Follows the selected span's first flow in @direction. */
bool pv_inspector_model_can_follow_flow (PvInspectorModel *self);
void pv_inspector_model_follow_flow (PvInspectorModel *self, CaptureFlowDirection direction);

/* After that, follows the next flow of the same span in the same direction instead. */
void pv_inspector_model_follow_next_flow (PvInspectorModel *self);
