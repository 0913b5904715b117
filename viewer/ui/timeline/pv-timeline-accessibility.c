/* Exposes the timeline to screen readers: the visible lanes, and the item under the keyboard cursor. */
#include "config.h"

#include "pv-timeline-private.h"

#include <glib/gi18n.h>

#include "paint/pv-paint-lanes.h"
#include "session/core/pv-describe.h"
#include "trace/capture-info.h"
#include "base/capture-text.h"

/* The maximum delay of the accessible lane list after scrolling, and after an update of a recording. */
#define LIST_DELAY_MS 200
#define LIVE_LIST_DELAY_MS 2000

static char *
get_band_name (PvTimeline *self, const PvBand *band)
{
  if (!pv_band_is_heading (band))
    return pv_timeline_describe_band (self, band);

  g_autofree char *name = pv_describe_heading (self->layout, band);
  if (band->n_hidden == 0)
    return g_steal_pointer (&name);

  return g_strdup_printf (ngettext ("%s: collapsed, %u lane", "%s: collapsed, %u lanes", band->n_hidden),
                          name, band->n_hidden);
}

/* Sets only y and height, in the plot's coordinates. */
static GdkRectangle
get_band_bounds (PvTimeline *self, const PvBand *band)
{
  int fixed_height = pv_lane_layout_get_fixed_height (self->layout, gtk_widget_get_height (self->plot));
  int scroll_y = band->y < fixed_height ? 0 : (int) round (gtk_adjustment_get_value (self->scroll));

  return (GdkRectangle){ .y = band->y - scroll_y, .height = band->height };
}

static void
update_lane_list (gpointer timeline)
{
  PvTimeline *self = timeline;
  int height = gtk_widget_get_height (self->plot);
  const PvBand *band;

  self->lane_list_id = 0;
  for (int y = 0, bottom; y < height && (band = pv_timeline_get_band_at (self, y, nullptr)) != nullptr;
       y = bottom)
    {
      g_autofree char *name = get_band_name (self, band);

      bottom = CLAMP (get_band_bounds (self, band).y + band->height, y + 1, height);
      pv_accessible_proxy_list_add_row (self->lane_list, name, y + self->painter->metrics.ruler_height,
                                        bottom - y);
    }

  pv_accessible_proxy_list_finish (self->lane_list);
}

void
pv_timeline_queue_lane_list_update (PvTimeline *self)
{
  if (self->lane_list_id == 0 && self->layout != nullptr)
    self->lane_list_id = g_timeout_add_once (
        pv_session_is_live (self->session) ? LIVE_LIST_DELAY_MS : LIST_DELAY_MS, update_lane_list, self);
}

static char *
describe_lane_state (PvTimeline *self, const PvBand *band)
{
  const PvBand *heading = pv_timeline_find_heading (self, band);
  g_autofree char *title = heading != nullptr ? pv_describe_heading (self->layout, heading) : nullptr;
  GString *text = g_string_new (title);
  guint n_lanes = 0;
  guint number = 0;

  for (const PvBand *other = self->layout->bands; other < self->layout->bands + self->layout->n_bands;
       other++)
    {
      n_lanes += !pv_band_is_heading (other);
      number = other == band ? n_lanes : number;
    }

  /* Translators: which lane it is, and how many there are. */
  pv_append_field (text, ", ", _ ("lane %u of %u"), number, n_lanes);

  if (pv_lane_order_has_state (self->lane_order, pv_lane_get_primary (band->id), PV_LANE_PINNED))
    pv_append_field (text, ", ", "%s", C_ ("lane", "pinned"));
  if (band->n_hidden > 0)
    pv_append_field (text, ", ", "%s", C_ ("lane", "collapsed"));
  if (band->lane != nullptr && !pv_session_matches_search (self->session, band->lane->event))
    pv_append_field (text, ", ", "%s", _ ("does not match the search"));

  return g_string_free (text, false);
}

static void
describe_span (PvTimeline *self, const CaptureSpan *span, PvCursorItem *item)
{
  const PvRange *range = pv_viewport_get_range (self->viewport);
  double width = gtk_widget_get_width (self->plot);
  int64_t gap_ns = pv_span_navigator_get_gap_ns (self->navigator);
  g_autoptr (GArray) losses =
      capture_trace_list_losses (pv_session_get_trace (self->session), span->start_ns, span->end_ns);
  PvPick pick = { span->site->event, .span = (CaptureSpan *) span,
                  .trace = pv_session_get_trace (self->session),
                  .stack_details = pv_span_navigator_get_stack_details (self->navigator) };
  int left = (int) (CLAMP (pv_range_time_to_fraction (range, span->start_ns), 0, 1) * width);
  int right = (int) (CLAMP (pv_range_time_to_fraction (range, span->end_ns), 0, 1) * width);

  for (guint i = 0; i < losses->len; i++)
    pick.n_lost += g_array_index (losses, CaptureLoss, i).n_lost;

  item->name = pv_pick_describe_title (&pick);
  item->details = pv_pick_describe_details (&pick, pv_session_get_stats (self->session));
  item->box.x = self->painter->metrics.labels_width + left;
  item->box.width = MAX (right - left, 1);

  if (gap_ns > 0)
    {
      g_autofree char *details = item->details;
      g_autofree char *gap = capture_text_format_duration ((double) gap_ns);
      /* Translators: the time between this span and the one that was selected before it. */
      g_autofree char *line = g_strdup_printf (_ ("Past a gap of %s"), gap);

      item->details = g_strjoin ("\n", details, line, nullptr);
    }
}

static void
describe_item (gpointer timeline, PvCursorItem *item)
{
  PvTimeline *self = timeline;
  const CaptureSpan *span = pv_selection_get_span (self->selection);
  const PvBand *band = self->heading != nullptr ? self->heading : self->selected;

  if (band != nullptr)
    {
      item->box.y = get_band_bounds (self, band).y + self->painter->metrics.ruler_height;
      item->box.height = band->height;
    }

  if (span != nullptr && self->heading == nullptr && self->layout != nullptr)
    describe_span (self, span, item);
  else if (band != nullptr)
    item->name = get_band_name (self, band);

  if (span == nullptr && band != nullptr && !pv_band_is_heading (band))
    item->details = describe_lane_state (self, band);
}

static void
on_selection_changed (PvTimeline *self)
{
  const CaptureSpan *span = pv_selection_get_span (self->selection);

  /* An open span is selected again each time that it grows. */
  if (pv_span_is_same (span, self->announced_span))
    return;

  g_clear_pointer (&self->announced_span, capture_span_free);
  self->announced_span = span != nullptr ? pv_span_copy (span) : nullptr;
  pv_cursor_queue_update (self->cursor);
}

static void
on_stepped (PvTimeline *self, PvStep step, gboolean is_found)
{
  const char *not_found_messages[PV_N_STEPS] = {
    [PV_STEP_NEXT] = _ ("No later span"),
    [PV_STEP_PREVIOUS] = _ ("No earlier span"),
    [PV_STEP_PARENT] = _ ("No parent zone"),
    [PV_STEP_FIRST_CHILD] = _ ("No child zone"),
    [PV_STEP_LONGEST_CHILD] = _ ("No child zone"),
    [PV_STEP_LONGEST] = _ ("No span here"),
    [PV_STEP_OWNER] = _ ("No lock wait with a known owner"),
  };

  if (is_found)
    {
      pv_cursor_queue_update_with_tooltip (self->cursor);
      return;
    }

  gtk_widget_error_bell (GTK_WIDGET (self));
  pv_cursor_announce (self->cursor, not_found_messages[step]);
}

void
pv_timeline_announce_view (PvTimeline *self)
{
  g_autofree char *text = pv_timeline_describe_view (self);

  pv_cursor_announce (self->cursor, text);
}

void
pv_timeline_set_up_accessibility (PvTimeline *self)
{
  pv_cursor_set_func (self->cursor, describe_item, self);
  pv_signal_connect (self->selection, "notify::span", G_CALLBACK (on_selection_changed), self);
  pv_signal_connect (self->selection, "notify::event", G_CALLBACK (on_selection_changed), self);
  pv_signal_connect (self->session, "notify::scoped-stats", G_CALLBACK (pv_timeline_queue_lane_list_update),
                     self);
  pv_signal_connect (self->navigator, "stepped", G_CALLBACK (on_stepped), self);
}
