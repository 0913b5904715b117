#include "config.h"

#include "pv-view-actions.h"

#include "ui/accessibility/pv-keyboard-tooltip.h"
#include "pv-timeline-private.h"

#define BUTTON_BACK 8
#define BUTTON_FORWARD 9

#define KEY_ZOOM_FACTOR 1.5
#define KEY_PAN_WIDTHS 0.1
#define JUMPS_PER_TRACE 20

typedef struct
{
  const char *trigger;
  const char *action;
  int argument; /* 0 if the action takes no parameter, or takes @text */
  const char *text;
} Shortcut;

static void
zoom_action (PvTimeline *timeline, GVariant *steps)
{
  pv_timeline_zoom (timeline, pow (KEY_ZOOM_FACTOR, g_variant_get_int32 (steps)));
}

static void
pan_action (PvTimeline *timeline, GVariant *steps)
{
  pv_viewport_pan (timeline->viewport, KEY_PAN_WIDTHS * g_variant_get_int32 (steps));
}

static void
step_lane (PvTimeline *timeline, GVariant *steps)
{
  pv_timeline_step_lane (timeline, g_variant_get_int32 (steps));
}

static void
step_span (PvTimeline *timeline, GVariant *name)
{
  static const char *const names[PV_N_STEPS] = { "next",          "previous", "parent", "first-child",
                                                 "longest-child", "longest",  "owner" };

  for (PvStep step = 0; step < PV_N_STEPS; step++)
    if (g_str_equal (g_variant_get_string (name, nullptr), names[step]))
      pv_timeline_step_span (timeline, step);
}

static void
move_range_start (PvTimeline *timeline, GVariant *steps)
{
  pv_timeline_move_range_edge (timeline, false, g_variant_get_int32 (steps));
}

static void
move_range_end (PvTimeline *timeline, GVariant *steps)
{
  pv_timeline_move_range_edge (timeline, true, g_variant_get_int32 (steps));
}

static void
jump_action (PvTimeline *timeline, GVariant *steps)
{
  pv_viewport_center (timeline->viewport,
                      pv_range_fraction_to_time (pv_viewport_get_range (timeline->viewport), 0.5) +
                          pv_viewport_get_duration_ns (timeline->viewport) / JUMPS_PER_TRACE *
                              g_variant_get_int32 (steps));
}

static void
go_back (PvTimeline *timeline)
{
  pv_viewport_step_history (timeline->viewport, -1);
}

static void
go_forward (PvTimeline *timeline)
{
  pv_viewport_step_history (timeline->viewport, 1);
}

static void
step_spike (PvTimeline *timeline, GVariant *direction)
{
  pv_minimap_step_spike (timeline->minimap, g_variant_get_int32 (direction));
}

static void
scroll_action (PvTimeline *timeline, GVariant *steps)
{
  gtk_adjustment_set_value (timeline->scroll, gtk_adjustment_get_value (timeline->scroll) +
                                                  g_variant_get_int32 (steps) *
                                                      gtk_adjustment_get_step_increment (timeline->scroll));
}

static void
select_range (PvTimeline *timeline)
{
  const CaptureSpan *span = pv_selection_get_span (timeline->selection);
  const PvRange *visible = pv_viewport_get_range (timeline->viewport);

  if (span != nullptr && span->end_ns > span->start_ns)
    pv_selection_set_range (timeline->selection, span->start_ns, span->end_ns);
  else
    pv_selection_set_range (timeline->selection, visible->from_ns, pv_range_get_to_ns (visible));
}

static void
clear_selection (PvTimeline *timeline)
{
  pv_selection_set (timeline->selection, nullptr, PV_ANY_THREAD);
  pv_selection_clear_range (timeline->selection);
}

static void
switch_view (PvTimeline *timeline)
{
  g_object_set (timeline->lane_order, "view",
                pv_lane_order_is_by_thread (timeline->lane_order) ? "events" : "threads", nullptr);
}

static void
collapse_all (PvTimeline *timeline, GVariant *collapsed)
{
  pv_lane_order_collapse_all (timeline->lane_order, g_variant_get_boolean (collapsed));
}

static void
show_lane (PvTimeline *timeline, GVariant *lane)
{
  pv_lane_order_set_state (timeline->lane_order, g_variant_get_uint32 (lane), PV_LANE_HIDDEN, false);
}

static void
add_shortcuts (GtkWidget *widget, const Shortcut *keys, guint n_keys)
{
  GtkEventController *controller = gtk_shortcut_controller_new ();

  for (guint i = 0; i < n_keys; i++)
    {
      GtkShortcut *shortcut = gtk_shortcut_new (gtk_shortcut_trigger_parse_string (keys[i].trigger),
                                                gtk_named_action_new (keys[i].action));

      if (keys[i].argument != 0)
        gtk_shortcut_set_arguments (shortcut, g_variant_new_int32 (keys[i].argument));
      else if (keys[i].text != nullptr)
        gtk_shortcut_set_arguments (shortcut, g_variant_new_string (keys[i].text));

      gtk_shortcut_controller_add_shortcut (GTK_SHORTCUT_CONTROLLER (controller), shortcut);
    }

  gtk_widget_add_controller (widget, controller);
}

static void
add_action (GSimpleActionGroup *group, gpointer action)
{
  g_action_map_add_action (G_ACTION_MAP (group), action);
  g_object_unref (action);
}

GActionGroup *
pv_view_actions_new (PvTimeline *timeline)
{
  static const Shortcut keys[] = {
    { "Left", "view.pan", -1 },
    { "Right", "view.pan", 1 },
    { "Up", "view.step-lane", -1 },
    { "Down", "view.step-lane", 1 },
    { "Page_Up", "view.step-lane", -8 },
    { "Page_Down", "view.step-lane", 8 },
    { "<Shift>Up", "view.scroll", -2 },
    { "<Shift>Down", "view.scroll", 2 },
    { "<Control>Left", "view.step-span", .text = "previous" },
    { "<Control>Right", "view.step-span", .text = "next" },
    { "<Control>Up", "view.step-span", .text = "parent" },
    { "<Control>Down", "view.step-span", .text = "first-child" },
    { "<Control><Shift>Down", "view.step-span", .text = "longest-child" },
    { "l", "view.step-span", .text = "longest" },
    { "g", "view.step-span", .text = "owner" },
    { "<Shift>Left", "view.move-range-end", -1 },
    { "<Shift>Right", "view.move-range-end", 1 },
    { "<Control><Shift>Left", "view.move-range-start", -1 },
    { "<Control><Shift>Right", "view.move-range-start", 1 },
    { "<Shift>Page_Up", "view.jump", -1 },
    { "<Shift>Page_Down", "view.jump", 1 },
    { "Home", "view.go-to-start" },
    { "End", "view.go-to-end" },
    { "p", "view.pin-lane" },
    { "h", "view.hide-lane" },
    { "c", "view.collapse" },
    { "<Shift>c", "view.collapse-heading" },
    { "Menu|<Shift>F10", "view.lane-menu" },
  };
  static const char *const viewport_actions[] = { "zoom",      "pan",      "jump",
                                                  "fit",       "show-all", "go-to-start",
                                                  "go-to-end", "go-back",  "go-forward" };
  GSimpleActionGroup *group = g_simple_action_group_new ();

  pv_action_add (group, "zoom", "i", G_CALLBACK (zoom_action), timeline);
  pv_action_add (group, "pan", "i", G_CALLBACK (pan_action), timeline);
  pv_action_add (group, "scroll", "i", G_CALLBACK (scroll_action), timeline);
  pv_action_add (group, "step-lane", "i", G_CALLBACK (step_lane), timeline);
  pv_action_add (group, "step-span", "s", G_CALLBACK (step_span), timeline);
  pv_action_add (group, "step-spike", "i", G_CALLBACK (step_spike), timeline);
  pv_action_add (group, "move-range-start", "i", G_CALLBACK (move_range_start), timeline);
  pv_action_add (group, "move-range-end", "i", G_CALLBACK (move_range_end), timeline);
  pv_action_add (group, "jump", "i", G_CALLBACK (jump_action), timeline);
  pv_action_add (group, "show-all", nullptr, G_CALLBACK (pv_viewport_show_all), timeline->viewport);
  pv_action_add (group, "go-to-start", nullptr, G_CALLBACK (pv_viewport_go_to_start), timeline->viewport);
  pv_action_add (group, "go-to-end", nullptr, G_CALLBACK (pv_viewport_go_to_end), timeline->viewport);
  pv_action_add (group, "go-back", nullptr, G_CALLBACK (go_back), timeline);
  pv_action_add (group, "go-forward", nullptr, G_CALLBACK (go_forward), timeline);
  pv_action_add (group, "select-range", nullptr, G_CALLBACK (select_range), timeline);
  pv_action_add (group, "clear-selection", nullptr, G_CALLBACK (clear_selection), timeline);
  pv_action_add (group, "switch-view", nullptr, G_CALLBACK (switch_view), timeline);
  pv_action_add (group, "collapse-all", "b", G_CALLBACK (collapse_all), timeline);
  pv_action_add (group, "show-lane", "u", G_CALLBACK (show_lane), timeline);
  pv_action_add (group, "show-hidden", nullptr, G_CALLBACK (pv_lane_order_show_hidden), timeline->lane_order);
  pv_action_add (group, "fit", nullptr, G_CALLBACK (pv_timeline_fit), timeline);
  pv_action_add (group, "pin-lane", nullptr, G_CALLBACK (pv_timeline_toggle_pinned), timeline);
  pv_action_add (group, "hide-lane", nullptr, G_CALLBACK (pv_timeline_hide_lane), timeline);
  pv_action_add (group, "collapse", nullptr, G_CALLBACK (pv_timeline_toggle_collapsed), timeline);
  pv_action_add (group, "collapse-heading", nullptr, G_CALLBACK (pv_timeline_toggle_heading), timeline);
  pv_action_add (group, "extend-range", nullptr, G_CALLBACK (pv_timeline_extend_range), timeline);
  pv_action_add (group, "lane-menu", nullptr, G_CALLBACK (pv_timeline_show_menu), timeline);
  pv_action_add (group, "filter-lanes", nullptr, G_CALLBACK (pv_lane_bar_start_filter), timeline->lane_bar);

  for (guint i = 0; i < G_N_ELEMENTS (viewport_actions); i++)
    g_signal_connect_swapped (g_action_map_lookup_action (G_ACTION_MAP (group), viewport_actions[i]),
                              "activate", G_CALLBACK (pv_timeline_announce_view), timeline);

  add_action (group, g_property_action_new ("follow", timeline->viewport, "following"));
  add_action (group, g_property_action_new ("lanes", timeline->lane_order, "view"));
  add_action (group, g_property_action_new ("lanes-apart", timeline->lane_order, "per-process"));
  add_action (group, g_property_action_new ("sort-lanes", timeline->lane_order, "sort"));

  add_shortcuts (GTK_WIDGET (timeline), keys, G_N_ELEMENTS (keys));

  return G_ACTION_GROUP (group);
}

static void
on_side_button (GtkWidget *window, int n_presses, double x, double y, GtkGestureSingle *gesture)
{
  gtk_gesture_set_state (GTK_GESTURE (gesture), GTK_EVENT_SEQUENCE_CLAIMED);
  gtk_widget_activate_action (
      window, gtk_gesture_single_get_button (gesture) == BUTTON_BACK ? "view.go-back" : "view.go-forward",
      nullptr);
}

static void
add_side_button (GtkWidget *window, guint button)
{
  GtkGesture *click = gtk_gesture_click_new ();

  gtk_gesture_single_set_button (GTK_GESTURE_SINGLE (click), button);
  gtk_event_controller_set_propagation_phase (GTK_EVENT_CONTROLLER (click), GTK_PHASE_CAPTURE);
  g_signal_connect_swapped (click, "pressed", G_CALLBACK (on_side_button), window);
  gtk_widget_add_controller (window, GTK_EVENT_CONTROLLER (click));
}

/* W, A, S and D are matched by key code, so that they have the same position in every keyboard layout. */
static gboolean
on_key_pressed (GtkWidget *window, guint keyval, guint keycode, GdkModifierType modifiers)
{
  /* Linux's key codes plus 8, as both X11 and Wayland report them. */
  static const struct
  {
    guint keycode;
    const char *action;
    int steps;
  } wasd_keys[] = {
    { 25, "view.zoom", 1 }, { 39, "view.zoom", -1 }, { 38, "view.pan", -1 }, { 40, "view.pan", 1 }
  };

  if (modifiers & (GDK_CONTROL_MASK | GDK_ALT_MASK | GDK_SUPER_MASK))
    return GDK_EVENT_PROPAGATE;

  for (guint i = 0; i < G_N_ELEMENTS (wasd_keys); i++)
    if (wasd_keys[i].keycode == keycode)
      return gtk_widget_activate_action (window, wasd_keys[i].action, "i", wasd_keys[i].steps);

  return GDK_EVENT_PROPAGATE;
}

void
pv_view_actions_add_shortcuts (GtkWidget *window)
{
  static const Shortcut keys[] = {
    { "plus|equal|KP_Add", "view.zoom", 1 },
    { "minus|KP_Subtract", "view.zoom", -1 },
    { "0|KP_0", "view.show-all" },
    { "f", "view.fit" },
    { "Escape", "view.clear-selection" },
    { "question", "app.shortcuts" },
    { "<Alt>Left|Back", "view.go-back" },
    { "<Alt>Right|Forward", "view.go-forward" },
    { "n", "view.step-spike", 1 },
    { "<Shift>n", "view.step-spike", -1 },
    { "t", "view.switch-view" },
    { "r", "view.select-range" },
    { "<Shift>r", "view.extend-range" },
    { "<Control>F1", "win.show-tooltip" },
    { "slash", "view.filter-lanes" },
    { "F9", "view.inspector" },
    { "m", "view.slowest" },
    { "comma", "view.slower" },
    { "period", "view.faster" },
    { "i", "view.follow-flow-in" },
    { "o", "view.follow-flow-out" },
    { "<Shift>o", "view.follow-next-flow" },
    { "e", "view.open-editor" },
    { "b", "view.add-bookmark" },
    { "bracketleft", "view.step-bookmark", -1 },
    { "bracketright", "view.step-bookmark", 1 },
  };
  GtkEventController *controller = gtk_event_controller_key_new ();

  pv_action_add (window, "show-tooltip", nullptr, G_CALLBACK (pv_keyboard_tooltip_show_for_focus), window);

  add_shortcuts (window, keys, G_N_ELEMENTS (keys));
  add_side_button (window, BUTTON_BACK);
  add_side_button (window, BUTTON_FORWARD);

  /* Added last, so that it runs first: in some layouts F is at one of the WASD positions. */
  g_signal_connect_swapped (controller, "key-pressed", G_CALLBACK (on_key_pressed), window);
  gtk_widget_add_controller (window, controller);
}
