/* Lays out the timeline's lanes, scrolls to the selected one, and implements the lane commands. */
#include "config.h"

#include "pv-timeline-private.h"

#include <glib/gi18n.h>

#include "format/capture-event-class.h"
#include "session/core/pv-describe.h"
#include "session/core/pv-processes.h"
#include "session/timeline/pv-observed-description.h"
#include "ui/accessibility/pv-accessible-label.h"

static int
get_fixed_height (PvTimeline *self)
{
  return pv_lane_layout_get_fixed_height (self->layout, gtk_widget_get_height (self->plot));
}

const PvBand *
pv_timeline_get_band_at (PvTimeline *self, double y, CaptureRow *row)
{
  if (self->layout == nullptr || y < 0)
    return nullptr;

  if (y >= get_fixed_height (self))
    y += round (gtk_adjustment_get_value (self->scroll));
  if (y >= self->layout->height)
    return nullptr;

  const PvBand *band = &self->layout->bands[pv_lane_layout_search (self->layout, y)];
  if (row != nullptr && !pv_band_is_heading (band))
    *row = (CaptureRow){ band->id, pv_band_get_row_at (band, y) };

  return band;
}

/* Returns the lane of @thread that the cursor was last in, or else its first. */
static guint
choose_thread_lane (PvTimeline *self, guint thread)
{
  if (pv_lane_is_thread (self->thread_lane) && pv_lane_get_thread (self->thread_lane) == thread &&
      pv_lane_layout_find (self->layout, self->thread_lane) != nullptr)
    return self->thread_lane;

  return pv_lanes_get_n_rows (self->layout->lanes, PV_THREAD_LANE | thread) == 0 &&
                 pv_lanes_is_observed (self->layout->lanes, thread)
             ? PV_STATE_LANE | thread
             : PV_THREAD_LANE | thread;
}

/* Sets @lane to the lane of the selection, even if it is not in the layout. */
static bool
get_selected_lane (PvTimeline *self, guint *lane)
{
  const CaptureEvent *event = pv_selection_get_event (self->selection);
  guint thread = pv_selection_get_thread (self->selection);

  bool is_observed = event != nullptr && pv_event_is_observed (event);

  if (thread != PV_ANY_THREAD && event == nullptr)
    *lane = choose_thread_lane (self, thread);
  else if (thread != PV_ANY_THREAD && (is_observed || (capture_event_get_class (event)->is_nested &&
                                                       pv_lane_order_is_by_thread (self->lane_order))))
    *lane = pv_lane_for_nested_event (event, thread);
  else if (event != nullptr && !is_observed)
    *lane = pv_lane_layout_choose_lane (self->layout, event, thread);
  else
    return false;

  return true;
}

const PvBand *
pv_timeline_find_heading (PvTimeline *self, const PvBand *band)
{
  while (band > self->layout->bands && !pv_band_is_heading (band))
    band--;

  return pv_band_is_heading (band) ? band : nullptr;
}

char *
pv_timeline_describe_band (PvTimeline *self, const PvBand *band)
{
  const CaptureStats *scoped = pv_session_get_scoped_stats (self->session);
  const CaptureEventStats *lane;
  g_autofree char *name = nullptr;
  g_autofree char *load = nullptr;

  if (scoped == nullptr)
    scoped = self->layout->stats;

  if (band->lane != nullptr)
    {
      lane = pv_process_find_event (scoped, band->owner, band->lane->event);
      load = pv_describe_lane (lane != nullptr ? lane : &(CaptureEventStats){ band->lane->event });
      name = band->owner != nullptr ? pv_process_describe (self->layout->stats, band->owner) : nullptr;

      return name != nullptr ? g_strdup_printf ("%s\n%s", load, name) : g_steal_pointer (&load);
    }

  name = pv_describe_thread (self->layout->stats, band->thread->id);
  if (pv_lane_is_samples (band->id))
    {
      load =
          pv_describe_sample_count (pv_lanes_get_activity (self->layout->lanes, band->thread->id).n_samples);

      /* Translators: a thread's name, and "12 samples". */
      return g_strdup_printf (_ ("%s: flame chart of %s"), name, load);
    }

  load = pv_lane_is_states (band->id) ? pv_describe_thread_states (scoped, band->thread->id)
                                      : pv_describe_thread_load (scoped, band->thread->id);

  return g_strdup_printf ("%s: %s", name, load);
}

static void
find_selected_band (PvTimeline *self)
{
  g_autofree char *text = nullptr;
  guint lane;

  self->selected = get_selected_lane (self, &lane) ? pv_lane_layout_find (self->layout, lane) : nullptr;

  /* A strip stands for its collapsed flame chart. */
  if (self->selected == nullptr && get_selected_lane (self, &lane) && pv_lane_is_samples (lane))
    self->selected = pv_lane_layout_find (self->layout, PV_STATE_LANE | pv_lane_get_thread (lane));
  if (self->selected != nullptr)
    text = pv_timeline_describe_band (self, self->selected);

  pv_accessible_set_description (self->labels, text != nullptr ? text : "");
  gtk_widget_queue_draw (self->labels);
  gtk_widget_queue_draw (self->plot);
}

static void
update_layout (PvTimeline *self, bool keeps_scroll_anchor)
{
  CaptureStats *stats = pv_session_get_stats (self->session);
  double top = gtk_adjustment_get_value (self->scroll);
  const PvBand *first = nullptr;
  const PvBand *moved = nullptr;

  if (stats == nullptr)
    return;

  if (keeps_scroll_anchor && top > 0 && self->layout != nullptr)
    first = pv_timeline_get_band_at (self, get_fixed_height (self), nullptr);

  g_autoptr (PvLaneLayout) old = g_steal_pointer (&self->layout);
  self->layout = pv_lane_layout_new (stats, pv_session_get_all_lanes (self->session), self->lane_order,
                                     pv_session_get_scoped_stats (self->session), &self->painter->metrics);
  if (self->heading != nullptr)
    self->heading = pv_lane_layout_find_equivalent (self->layout, self->heading);
  if (self->heading != nullptr && self->heading->n_hidden == 0)
    self->heading = nullptr;
  find_selected_band (self);

  /* Keep the first visible lane in position when lanes above it appear or grow. */
  if (first != nullptr)
    moved = pv_lane_layout_find_equivalent (self->layout, first);
  if (moved != nullptr && moved->y >= self->layout->pinned_height)
    top = moved->y + MIN (top - first->y, moved->height < first->height ? 0 : top);

  if (old != nullptr && old->by_thread != self->layout->by_thread)
    {
      top = self->other_view_y;
      self->other_view_y = gtk_adjustment_get_value (self->scroll);
    }

  if (self->layout->by_thread != (old != nullptr && old->by_thread))
    pv_accessible_set_name (self->plot, self->layout->by_thread ? _ ("Thread lanes") : _ ("Event lanes"));

  pv_lane_bar_update (self->lane_bar, self->layout);
  gtk_widget_set_visible (self->legend,
                          self->layout->by_thread && pv_lanes_has_observed (self->layout->lanes));
  pv_timeline_configure_scroll (self, top);
  pv_timeline_redraw (self);
}

void
pv_timeline_update_layout (PvTimeline *self)
{
  /* When lanes are sorted by a metric, keep the scroll offset instead of following a lane. */
  update_layout (self, pv_lane_order_get_sort (self->lane_order) < PV_LANE_SORT_TIME);
}

static void
scroll_to_range (PvTimeline *self, int top, int bottom)
{
  int fixed_height = get_fixed_height (self);

  if (top >= fixed_height)
    gtk_adjustment_clamp_page (self->scroll, top - fixed_height - self->painter->metrics.group_height,
                               bottom);
}

static void
scroll_to_selected_lane (PvTimeline *self)
{
  const PvBand *band = self->selected;
  double top = gtk_adjustment_get_value (self->scroll);
  double page = gtk_adjustment_get_page_size (self->scroll);

  /* Do not scroll if the lane already fills the view. */
  if (band != nullptr && (band->y > top || band->y + band->height < top + page))
    scroll_to_range (self, band->y, band->y + band->height);
}

static void
set_heading_collapsed (PvTimeline *self, guint lane, bool is_collapsed)
{
  const CaptureStats *stats = self->layout->stats;
  guint thread = pv_lane_get_thread (lane);
  const CaptureProcess *owner;
  const CaptureEventStats *event = pv_lanes_get_event (self->layout->lanes, lane, &owner);

  /* The Events view has no headings when it is sorted by a metric. */
  if (!self->layout->by_thread && self->layout->sort >= PV_LANE_SORT_TIME)
    return;

  if (pv_lane_is_thread (lane) && thread < stats->n_threads)
    pv_lane_order_set_folded (self->lane_order, nullptr, stats->threads[thread]->thread->process,
                              is_collapsed);
  else if (owner != nullptr)
    pv_lane_order_set_folded (self->lane_order, nullptr, owner->id, is_collapsed);
  else if (event != nullptr &&
           (!self->layout->by_thread || !capture_event_get_class (event->event)->is_nested))
    pv_lane_order_set_folded (self->lane_order, self->layout->by_thread ? "" : event->event->group, 0,
                              is_collapsed);
}

static void
on_selection_changed (PvTimeline *self)
{
  guint lane;

  if (self->layout == nullptr)
    return;

  self->heading = nullptr;
  find_selected_band (self);

  /* Do not scroll after a click, so that a second click hits the same span. */
  if (self->is_clicking || !get_selected_lane (self, &lane))
    return;

  if (self->selected == nullptr)
    set_heading_collapsed (self, lane, false);
  scroll_to_selected_lane (self);
}

static void
on_span_located (PvTimeline *self)
{
  guint n_rows;
  const CaptureRow *rows = pv_row_locator_get_rows (self->locator, &n_rows);
  const PvBand *band = self->selected;

  gtk_widget_queue_draw (self->plot);

  for (guint i = 0; self->is_revealing && band != nullptr && i < n_rows; i++)
    if (rows[i].lane == band->id && rows[i].row < band->n_rows)
      scroll_to_range (
          self, pv_band_get_bar_y (band, rows[i].row),
          MIN (pv_band_get_bar_y (band, rows[i].row) + 4 * band->row_height, band->y + band->height));

  self->is_revealing &= pv_row_locator_is_busy (self->locator);
}

static void
on_revealed (PvTimeline *self)
{
  guint lane;

  if (self->layout == nullptr || !get_selected_lane (self, &lane))
    return;

  pv_lane_order_set_state (self->lane_order, pv_lane_get_primary (lane), PV_LANE_HIDDEN, false);
  if (pv_lane_is_samples (lane))
    pv_lane_order_set_shows_samples (self->lane_order, pv_lane_get_thread (lane), true);
  if (!pv_lane_is_observed (lane))
    pv_lane_order_set_state (self->lane_order, lane, PV_LANE_COLLAPSED, false);
  else if (self->selected == nullptr)
    g_object_set (self->lane_order, "view", "threads", nullptr);
  if (self->selected == nullptr)
    set_heading_collapsed (self, lane, false);
  if (self->selected == nullptr)
    g_object_set (self->lane_order, "filter", "", nullptr);

  scroll_to_selected_lane (self);
  self->is_revealing = true;
  on_span_located (self);
}

static void
on_scoped_stats_changed (PvTimeline *self)
{
  if (self->layout == nullptr)
    return;

  /* Do not reorder the lanes during a drag, which snaps to their spans. */
  if (self->layout->sort >= PV_LANE_SORT_TIME && self->drag == PV_DRAG_NONE)
    pv_timeline_update_layout (self);
  else
    find_selected_band (self);

  gtk_widget_queue_draw (self->corner);
}

static void
scroll_to_top (PvTimeline *self)
{
  gtk_adjustment_set_value (self->scroll, 0);
}

static void
on_sort_changed (PvTimeline *self)
{
  const char *titles[] = { _ ("Sort: first run"), _ ("Sort: name"), _ ("Sort: time"), _ ("Sort: min"),
                           _ ("Sort: avg"),       _ ("Sort: max"),  _ ("Sort: count") };

  gtk_label_set_label (self->sort_title, titles[pv_lane_order_get_sort (self->lane_order)]);
  scroll_to_top (self);
}

static void
on_lane_order_changed (PvTimeline *self)
{
  bool by_thread = pv_lane_order_is_by_thread (self->lane_order);
  bool is_switch = self->layout != nullptr && self->layout->by_thread != by_thread;

  update_layout (self, !is_switch);
  pv_cursor_queue_update (self->cursor);
  if (!is_switch)
    return;

  /* Reveal the selected span, which both views show. */
  scroll_to_selected_lane (self);
  self->is_revealing = true;
  on_span_located (self);
}

void
pv_timeline_connect_lane_signals (PvTimeline *self)
{
  pv_signal_connect (self->session, "notify::stats", G_CALLBACK (pv_timeline_update_layout), self);
  pv_signal_connect (self->session, "notify::scoped-stats", G_CALLBACK (on_scoped_stats_changed), self);
  pv_signal_connect (self->session, "revealed", G_CALLBACK (on_revealed), self);
  pv_signal_connect (self->selection, "notify::event", G_CALLBACK (on_selection_changed), self);
  pv_signal_connect (self->locator, "changed", G_CALLBACK (on_span_located), self);
  pv_signal_connect (self->lane_order, "changed", G_CALLBACK (on_lane_order_changed), self);
  pv_signal_connect (self->lane_order, "notify::sort", G_CALLBACK (on_sort_changed), self);
  pv_signal_connect (self->lane_order, "notify::per-process", G_CALLBACK (scroll_to_top), self);
  pv_signal_connect (self->lane_order, "notify::filter", G_CALLBACK (scroll_to_top), self);

  on_sort_changed (self);
}

void
pv_timeline_select_band (PvTimeline *self, const PvBand *band)
{
  const CaptureEvent *event = band != nullptr && band->lane != nullptr ? band->lane->event : nullptr;
  guint thread = band != nullptr && band->thread != nullptr ? band->thread->id : PV_ANY_THREAD;

  if (event != nullptr)
    thread = pv_process_choose_thread (self->layout->stats, band->owner, event);

  bool is_same_thread = band != nullptr && band->thread != nullptr && band != self->selected &&
                        pv_selection_get_event (self->selection) == nullptr &&
                        pv_selection_get_thread (self->selection) == thread;

  self->heading = nullptr;
  self->thread_lane = band != nullptr ? band->id : 0;
  pv_selection_set_span (self->selection, nullptr);
  pv_selection_set (self->selection, event, thread);

  /* The selection does not change between the lanes of one thread. */
  if (is_same_thread)
    {
      on_selection_changed (self);
      pv_cursor_queue_update (self->cursor);
    }
}

void
pv_timeline_toggle_band (PvTimeline *self, const PvBand *band)
{
  if (pv_lane_is_observed (band->id))
    pv_lane_order_set_shows_samples (self->lane_order, pv_lane_get_thread (band->id), band->n_hidden > 0);
  else if (band->thread != nullptr)
    pv_lane_order_set_state (self->lane_order, band->id, PV_LANE_COLLAPSED, band->n_hidden == 0);
  else
    pv_lane_order_set_folded (self->lane_order, band->group, band->process != nullptr ? band->process->id : 0,
                              band->n_hidden == 0);
}

static void
go_to_band (PvTimeline *self, const PvBand *band)
{
  if (band == nullptr || !pv_band_is_heading (band))
    {
      pv_timeline_select_band (self, band);
      return;
    }

  pv_timeline_select_band (self, nullptr);
  self->heading = band;
  scroll_to_range (self, band->y, band->y + band->height);
  find_selected_band (self);
  pv_cursor_queue_update (self->cursor);
}

/* Collapsing moves the cursor to the heading. Expanding moves it to the heading's first lane. */
void
pv_timeline_toggle_heading (PvTimeline *self)
{
  guint lane;

  if (self->heading != nullptr)
    {
      guint next = (guint) (self->heading - self->layout->bands) + 1;

      pv_timeline_toggle_band (self, self->heading);
      if (self->selected == nullptr && next < self->layout->n_bands &&
          !pv_band_is_heading (&self->layout->bands[next]))
        go_to_band (self, &self->layout->bands[next]);
    }
  else if (self->selected != nullptr)
    {
      self->heading = pv_timeline_find_heading (self, self->selected);
      if (self->heading != nullptr)
        pv_timeline_toggle_band (self, self->heading);
    }
  else if (self->layout != nullptr && get_selected_lane (self, &lane))
    {
      set_heading_collapsed (self, lane, false);
    }
}

void
pv_timeline_toggle_collapsed (PvTimeline *self)
{
  if (self->selected != nullptr && self->selected->thread != nullptr)
    pv_timeline_toggle_band (self, self->selected);
  else
    pv_timeline_toggle_heading (self);
}

void
pv_timeline_toggle_pinned (PvTimeline *self)
{
  if (self->selected == nullptr)
    return;

  guint lane = pv_lane_get_primary (self->selected->id);
  pv_lane_order_set_state (self->lane_order, lane, PV_LANE_PINNED,
                           !pv_lane_order_has_state (self->lane_order, lane, PV_LANE_PINNED));
}

/* Returns the lane or collapsed heading that is @n_lanes after the band at @index, clamped to the last one in
 * that direction, or nullptr if there is none. */
static const PvBand *
find_lane_from (const PvLaneLayout *layout, int index, int n_lanes)
{
  int direction = n_lanes < 0 ? -1 : 1;
  const PvBand *found = nullptr;

  for (index += direction; n_lanes != 0 && index >= 0 && index < (int) layout->n_bands; index += direction)
    if (!pv_band_is_heading (&layout->bands[index]) || layout->bands[index].n_hidden > 0)
      {
        found = &layout->bands[index];
        n_lanes -= direction;
      }

  return found;
}

void
pv_timeline_hide_lane (PvTimeline *self)
{
  guint lane;

  if (self->selected == nullptr)
    return;

  /* Select the next lane, so that repeating the command hides consecutive lanes. */
  const PvBand *last = self->selected;
  while (last->is_continued)
    last++;

  lane = pv_lane_get_primary (last->id);
  go_to_band (self, find_lane_from (self->layout, (int) (last - self->layout->bands), 1));
  pv_lane_order_set_state (self->lane_order, lane, PV_LANE_HIDDEN, true);
}

void
pv_timeline_step_lane (PvTimeline *self, int n_lanes)
{
  if (self->layout == nullptr)
    return;

  const PvBand *band = self->heading != nullptr ? self->heading : self->selected;
  if (band != nullptr)
    band = find_lane_from (self->layout, (int) (band - self->layout->bands), n_lanes);
  else
    band = find_lane_from (
        self->layout, (int) pv_lane_layout_search (self->layout, gtk_adjustment_get_value (self->scroll)) - 1,
        1);

  if (band != nullptr)
    go_to_band (self, band);
}

void
pv_timeline_step_span (PvTimeline *self, PvStep step)
{
  if (self->selected == nullptr && self->heading == nullptr)
    pv_timeline_step_lane (self, 1);

  if (self->selected != nullptr)
    pv_span_navigator_step (self->navigator, self->selected->id, step);
  else
    gtk_widget_error_bell (GTK_WIDGET (self));
}

static void
add_item (GMenu *menu, const char *label, const char *action, const char *key)
{
  g_autoptr (GMenuItem) item = g_menu_item_new (label, action);

  g_menu_item_set_attribute (item, "accel", "s", key);
  g_menu_append_item (menu, item);
}

void
pv_timeline_show_menu_at (PvTimeline *self, double x, double y)
{
  const PvBand *band = self->selected;
  g_autoptr (GMenu) menu = g_menu_new ();
  g_autoptr (GMenu) own = g_menu_new ();

  if (band != nullptr)
    {
      bool is_pinned =
          pv_lane_order_has_state (self->lane_order, pv_lane_get_primary (band->id), PV_LANE_PINNED);

      add_item (own, is_pinned ? _ ("Un_pin Lane") : _ ("_Pin Lane to Top"), "view.pin-lane", "p");
      add_item (own, _ ("_Hide Lane"), "view.hide-lane", "h");
    }

  if (band != nullptr && band->thread != nullptr && !pv_lane_is_observed (band->id))
    add_item (own, band->n_hidden > 0 ? _ ("Expand _Thread") : _ ("Collapse _Thread"), "view.collapse", "c");
  else if (band != nullptr && band->thread != nullptr &&
           pv_lanes_get_n_rows (self->layout->lanes, PV_SAMPLE_LANE | band->thread->id) > 0)
    add_item (own, band->n_hidden > 0 ? _ ("Expand Flame Char_t") : _ ("Collapse Flame Char_t"),
              "view.collapse", "c");

  const CaptureSpan *span = pv_selection_get_span (self->selection);
  if (span != nullptr && capture_trace_get_state_row (pv_session_get_trace (self->session),
                                                      span->site->event) == CAPTURE_STATE_ROW_LOCK)
    add_item (own, _ ("_Go to Lock Owner"), "view.step-span::owner", "g");

  g_menu_append_section (menu, nullptr, G_MENU_MODEL (own));
  g_menu_append_section (menu, nullptr, self->lanes_section);
  g_menu_append_section (menu, nullptr, self->views_section);

  gtk_popover_menu_set_menu_model (GTK_POPOVER_MENU (self->menu), G_MENU_MODEL (menu));
  gtk_popover_set_pointing_to (GTK_POPOVER (self->menu), &(GdkRectangle){ (int) x, (int) y, 1, 1 });
  gtk_popover_popup (GTK_POPOVER (self->menu));
}

void
pv_timeline_show_menu (PvTimeline *self)
{
  const PvMetrics *metrics = &self->painter->metrics;
  double y = self->selected != nullptr ? self->selected->y - gtk_adjustment_get_value (self->scroll) : 0;

  pv_timeline_show_menu_at (self, metrics->labels_width / 2.0,
                            metrics->ruler_height + MAX (y, 0) + metrics->line_height);
}
