#include "config.h"

#include "pv-lane-order.h"

#include "base/capture-text-matcher.h"
#include "pv-object.h"

/* A map from keys to booleans, stored as a default value and the set of keys that differ from it. */
typedef struct
{
  bool default_value;
  GHashTable *exceptions;
} FlagSet;

struct _PvLaneOrder
{
  GObject parent_instance;

  bool by_thread;
  bool is_view_chosen; /* by the user, so the default no longer applies */
  bool is_per_process;
  PvLaneSort sort;
  CaptureTextMatcher *filter;
  GArray *name_ranks;

  FlagSet lanes[PV_N_LANE_STATES];
  GArray *lists[PV_N_LANE_STATES];
  FlagSet groups[2]; /* indexed by by_thread; keyed by quark */
  FlagSet processes[2];
  GHashTable *shows_samples; /* bool, by thread id; PV_NO_LANE is the key for all other threads */
};

enum
{
  PROP_VIEW = 1,
  PROP_SORT,
  PROP_FILTER,
  PROP_PER_PROCESS,
  N_PROPS
};

G_DEFINE_FINAL_TYPE (PvLaneOrder, pv_lane_order, G_TYPE_OBJECT)

static const char *const sort_names[] = { "first", "name", "time", "min", "avg", "max", "count" };

static GParamSpec *properties[N_PROPS];
static guint changed_signal;

static bool
flag_set_get (const FlagSet *self, guint key)
{
  return self->default_value != g_hash_table_contains (self->exceptions, GUINT_TO_POINTER (key));
}

/* Returns whether the value changed. */
static bool
flag_set_set (FlagSet *self, guint key, bool on)
{
  return !on == !self->default_value ? g_hash_table_remove (self->exceptions, GUINT_TO_POINTER (key))
                                     : g_hash_table_add (self->exceptions, GUINT_TO_POINTER (key));
}

static void
flag_set_reset (FlagSet *self, bool on)
{
  self->default_value = on;
  g_hash_table_remove_all (self->exceptions);
}

static void
notify_changed (PvLaneOrder *self, guint property)
{
  g_object_notify_by_pspec (G_OBJECT (self), properties[property]);
  g_signal_emit (self, changed_signal, 0);
}

static void
pv_lane_order_get_property (GObject *object, guint id, GValue *value, GParamSpec *pspec)
{
  PvLaneOrder *self = PV_LANE_ORDER (object);

  if (id == PROP_VIEW)
    g_value_set_static_string (value, self->by_thread ? "threads" : "events");
  else if (id == PROP_PER_PROCESS)
    g_value_set_boolean (value, self->is_per_process);
  else if (id == PROP_SORT)
    g_value_set_static_string (value, sort_names[self->sort]);
  else
    g_value_set_string (value, capture_text_matcher_get_text (self->filter));
}

static void
pv_lane_order_set_property (GObject *object, guint id, const GValue *value, GParamSpec *pspec)
{
  PvLaneOrder *self = PV_LANE_ORDER (object);
  const char *text = id != PROP_PER_PROCESS ? g_value_get_string (value) : nullptr;

  if (id == PROP_VIEW && self->by_thread != (g_strcmp0 (text, "threads") == 0))
    {
      self->by_thread = !self->by_thread;
      self->is_view_chosen = true;
      notify_changed (self, id);
    }
  else if (id == PROP_PER_PROCESS && self->is_per_process != g_value_get_boolean (value))
    {
      self->is_per_process = !self->is_per_process;
      notify_changed (self, id);
    }
  else if (id == PROP_FILTER && capture_text_matcher_set_text (self->filter, text))
    {
      notify_changed (self, id);
    }

  for (guint i = 0; id == PROP_SORT && i < G_N_ELEMENTS (sort_names); i++)
    if (g_strcmp0 (text, sort_names[i]) == 0)
      pv_lane_order_set_sort (self, i);
}

static void
pv_lane_order_finalize (GObject *object)
{
  PvLaneOrder *self = PV_LANE_ORDER (object);

  for (guint i = 0; i < PV_N_LANE_STATES; i++)
    {
      g_hash_table_unref (self->lanes[i].exceptions);
      g_array_unref (self->lists[i]);
    }

  for (guint i = 0; i < G_N_ELEMENTS (self->groups); i++)
    {
      g_hash_table_unref (self->groups[i].exceptions);
      g_hash_table_unref (self->processes[i].exceptions);
    }

  capture_text_matcher_free (self->filter);
  g_array_unref (self->name_ranks);
  g_hash_table_unref (self->shows_samples);

  G_OBJECT_CLASS (pv_lane_order_parent_class)->finalize (object);
}

static void
pv_lane_order_class_init (PvLaneOrderClass *klass)
{
  GObjectClass *object_class = G_OBJECT_CLASS (klass);
  GParamFlags flags = G_PARAM_READWRITE | G_PARAM_EXPLICIT_NOTIFY | G_PARAM_STATIC_STRINGS;

  object_class->get_property = pv_lane_order_get_property;
  object_class->set_property = pv_lane_order_set_property;
  object_class->finalize = pv_lane_order_finalize;

  properties[PROP_VIEW] = g_param_spec_string ("view", nullptr, nullptr, "events", flags);
  properties[PROP_SORT] = g_param_spec_string ("sort", nullptr, nullptr, sort_names[0], flags);
  properties[PROP_FILTER] = g_param_spec_string ("filter", nullptr, nullptr, "", flags);
  properties[PROP_PER_PROCESS] = g_param_spec_boolean ("per-process", nullptr, nullptr, false, flags);
  g_object_class_install_properties (object_class, N_PROPS, properties);

  changed_signal = pv_signal_new (klass, "changed");
}

static void
pv_lane_order_init (PvLaneOrder *self)
{
  for (guint i = 0; i < PV_N_LANE_STATES; i++)
    {
      self->lanes[i].exceptions = g_hash_table_new (nullptr, nullptr);
      self->lists[i] = g_array_new (false, false, sizeof (guint));
    }

  for (guint i = 0; i < G_N_ELEMENTS (self->groups); i++)
    {
      self->groups[i].exceptions = g_hash_table_new (nullptr, nullptr);
      self->processes[i].exceptions = g_hash_table_new (nullptr, nullptr);
    }

  self->shows_samples = g_hash_table_new (nullptr, nullptr);
  self->filter = capture_text_matcher_new ();
  self->name_ranks = g_array_new (false, true, sizeof (guint));
}

PvLaneOrder *
pv_lane_order_new (void)
{
  return g_object_new (PV_TYPE_LANE_ORDER, nullptr);
}

bool
pv_lane_order_is_by_thread (PvLaneOrder *self)
{
  return self->by_thread;
}

void
pv_lane_order_set_default_view (PvLaneOrder *self, bool by_thread)
{
  if (self->is_view_chosen || self->by_thread == by_thread)
    return;

  self->by_thread = by_thread;
  notify_changed (self, PROP_VIEW);
}

bool
pv_lane_order_is_per_process (PvLaneOrder *self)
{
  return self->is_per_process;
}

PvLaneSort
pv_lane_order_get_sort (PvLaneOrder *self)
{
  return self->sort;
}

void
pv_lane_order_set_sort (PvLaneOrder *self, PvLaneSort sort)
{
  if (self->sort == sort)
    return;

  self->sort = sort;
  notify_changed (self, PROP_SORT);
}

GArray *
pv_lane_order_get_name_ranks (PvLaneOrder *self)
{
  return self->name_ranks;
}

bool
pv_lane_order_is_filtered (PvLaneOrder *self)
{
  return *capture_text_matcher_get_text (self->filter) != '\0';
}

bool
pv_lane_order_matches_event (PvLaneOrder *self, const CaptureEvent *event)
{
  return capture_text_matcher_matches_event (self->filter, event);
}

bool
pv_lane_order_matches_name (PvLaneOrder *self, const char *name)
{
  return capture_text_matcher_matches (self->filter, name);
}

bool
pv_lane_order_has_state (PvLaneOrder *self, guint lane, PvLaneState state)
{
  return flag_set_get (&self->lanes[state], lane);
}

static bool
set_state (PvLaneOrder *self, guint lane, PvLaneState state, bool on)
{
  GArray *list = self->lists[state];

  if (!flag_set_set (&self->lanes[state], lane, on))
    return false;

  if (on && state != PV_LANE_COLLAPSED)
    g_array_append_val (list, lane);

  for (guint i = 0; !on && i < list->len; i++)
    if (g_array_index (list, guint, i) == lane)
      g_array_remove_index (list, i);

  return true;
}

void
pv_lane_order_set_state (PvLaneOrder *self, guint lane, PvLaneState state, bool on)
{
  if (!set_state (self, lane, state, on))
    return;

  if (on && state != PV_LANE_COLLAPSED)
    set_state (self, lane, state == PV_LANE_PINNED ? PV_LANE_HIDDEN : PV_LANE_PINNED, false);

  g_signal_emit (self, changed_signal, 0);
}

const GArray *
pv_lane_order_list_lanes (PvLaneOrder *self, PvLaneState state)
{
  return self->lists[state];
}

void
pv_lane_order_show_hidden (PvLaneOrder *self)
{
  flag_set_reset (&self->lanes[PV_LANE_HIDDEN], false);
  g_array_set_size (self->lists[PV_LANE_HIDDEN], 0);
  g_signal_emit (self, changed_signal, 0);
}

bool
pv_lane_order_shows_samples (PvLaneOrder *self, guint thread, bool default_value)
{
  gpointer value;

  if (g_hash_table_lookup_extended (self->shows_samples, GUINT_TO_POINTER (thread), nullptr, &value) ||
      g_hash_table_lookup_extended (self->shows_samples, GUINT_TO_POINTER (PV_NO_LANE), nullptr, &value))
    return value != nullptr;

  return default_value;
}

void
pv_lane_order_set_shows_samples (PvLaneOrder *self, guint thread, bool shows_samples)
{
  if (pv_lane_order_shows_samples (self, thread, !shows_samples) == shows_samples)
    return;

  g_hash_table_insert (self->shows_samples, GUINT_TO_POINTER (thread), GUINT_TO_POINTER (shows_samples));
  g_signal_emit (self, changed_signal, 0);
}

bool
pv_lane_order_is_folded (PvLaneOrder *self, const char *group, guint process)
{
  return group != nullptr ? flag_set_get (&self->groups[self->by_thread], g_quark_try_string (group))
                          : flag_set_get (&self->processes[self->by_thread], process);
}

void
pv_lane_order_set_folded (PvLaneOrder *self, const char *group, guint process, bool folded)
{
  if (group != nullptr ? flag_set_set (&self->groups[self->by_thread], g_quark_from_string (group), folded)
                       : flag_set_set (&self->processes[self->by_thread], process, folded))
    g_signal_emit (self, changed_signal, 0);
}

void
pv_lane_order_collapse_all (PvLaneOrder *self, bool collapsed)
{
  flag_set_reset (&self->groups[self->by_thread], collapsed && !self->by_thread);
  flag_set_reset (&self->processes[self->by_thread], collapsed && !self->by_thread);

  if (self->by_thread)
    {
      flag_set_reset (&self->lanes[PV_LANE_COLLAPSED], collapsed);
      g_hash_table_remove_all (self->shows_samples);
      g_hash_table_insert (self->shows_samples, GUINT_TO_POINTER (PV_NO_LANE), GUINT_TO_POINTER (!collapsed));
    }

  g_signal_emit (self, changed_signal, 0);
}
