#include "config.h"

#include "pv-viewport.h"
#include "pv-object.h"

#define LIVE_SPAN_NS 1e9

/* Covers a flush, a poll and a query, so that the right edge is never ahead of the bars. */
#define LAG_NS 110000000

/* A narrower view would scroll too fast to read, so it advances in steps of this length. */
#define STEP_NS 250000000

/* Zooming within this fraction of the view from the newest data does not stop following. */
#define FOLLOW_ZOOM_MARGIN 0.1

/* Revealing a range that is narrower than the first fraction of the view zooms it to the second. */
#define MIN_REVEALED_FRACTION 0.04
#define REVEALED_FRACTION 0.25

/* Zooms and pans less than this far apart form one history entry. */
#define HISTORY_TIMEOUT_MS 700
#define MAX_HISTORY 100

typedef struct
{
  PvRange range;
  bool following;
  bool showing_all;
} View;

struct _PvViewport
{
  GObject parent_instance;

  PvRange range;
  int64_t duration_ns;
  bool growing;
  bool following;
  bool showing_all;

  int64_t head_ns;         /* the right edge while following */
  int64_t clock_offset_ns; /* the trace's duration minus the monotonic clock, smoothed */

  GArray *back_history; /* a stack of View */
  GArray *forward_history;
  guint history_timeout_id; /* set while the last history entry can be extended */
};

G_DEFINE_FINAL_TYPE (PvViewport, pv_viewport, G_TYPE_OBJECT)

static GParamSpec *following_property;
static guint changed_signal;

static double
get_max_span_ns (PvViewport *self)
{
  return MAX ((double) self->duration_ns, self->growing ? LIVE_SPAN_NS : PV_VIEWPORT_MIN_SPAN_NS);
}

static PvRange
make_range_ending_at (int64_t to_ns, double span_ns)
{
  PvRange range = { to_ns, 0, span_ns };

  pv_range_shift (&range, -span_ns);

  return range;
}

static bool
is_same_range (const PvRange *a, const PvRange *b)
{
  return a->from_ns == b->from_ns && a->fraction_ns == b->fraction_ns && a->span_ns == b->span_ns;
}

static void
set_range (PvViewport *self, PvRange range)
{
  range.span_ns = CLAMP (range.span_ns, PV_VIEWPORT_MIN_SPAN_NS, get_max_span_ns (self));

  if (self->following)
    range = make_range_ending_at (self->head_ns, range.span_ns);
  else if (pv_range_get_to_ns (&range) > self->duration_ns)
    range = make_range_ending_at (self->duration_ns, range.span_ns);

  if (range.from_ns < 0)
    range = (PvRange){ 0, 0, range.span_ns };

  if (is_same_range (&range, &self->range))
    return;

  self->range = range;
  g_signal_emit (self, changed_signal, 0);
}

static View
get_view (PvViewport *self)
{
  return (View){ self->range, self->following, self->showing_all };
}

static void
end_history_step (gpointer data)
{
  PV_VIEWPORT (data)->history_timeout_id = 0;
}

/* Records a move that started at @before. Consecutive @gradual moves share one entry. */
static void
push_history (PvViewport *self, const View *before, bool gradual)
{
  if (is_same_range (&before->range, &self->range) && before->following == self->following)
    return;

  if (!gradual || self->history_timeout_id == 0)
    {
      if (self->back_history->len == MAX_HISTORY)
        g_array_remove_index (self->back_history, 0);

      g_array_append_vals (self->back_history, before, 1);
      g_array_set_size (self->forward_history, 0);
    }

  g_clear_handle_id (&self->history_timeout_id, g_source_remove);
  if (gradual)
    self->history_timeout_id = g_timeout_add_once (HISTORY_TIMEOUT_MS, end_history_step, self);
}

static void
pv_viewport_finalize (GObject *object)
{
  PvViewport *self = PV_VIEWPORT (object);

  g_clear_handle_id (&self->history_timeout_id, g_source_remove);
  g_array_unref (self->back_history);
  g_array_unref (self->forward_history);

  G_OBJECT_CLASS (pv_viewport_parent_class)->finalize (object);
}

static void
pv_viewport_get_property (GObject *object, guint id, GValue *value, GParamSpec *pspec)
{
  g_value_set_boolean (value, PV_VIEWPORT (object)->following);
}

static void
pv_viewport_set_property (GObject *object, guint id, const GValue *value, GParamSpec *pspec)
{
  pv_viewport_set_following (PV_VIEWPORT (object), g_value_get_boolean (value));
}

static void
pv_viewport_class_init (PvViewportClass *klass)
{
  GObjectClass *object_class = G_OBJECT_CLASS (klass);

  object_class->get_property = pv_viewport_get_property;
  object_class->set_property = pv_viewport_set_property;
  object_class->finalize = pv_viewport_finalize;

  following_property =
      g_param_spec_boolean ("following", nullptr, nullptr, false,
                            G_PARAM_READWRITE | G_PARAM_EXPLICIT_NOTIFY | G_PARAM_STATIC_STRINGS);
  g_object_class_install_property (object_class, 1, following_property);

  changed_signal = pv_signal_new (klass, "changed");
}

static void
pv_viewport_init (PvViewport *self)
{
  self->back_history = g_array_new (false, false, sizeof (View));
  self->forward_history = g_array_new (false, false, sizeof (View));
}

PvViewport *
pv_viewport_new (int64_t duration_ns, bool growing)
{
  PvViewport *self = g_object_new (PV_TYPE_VIEWPORT, nullptr);

  self->duration_ns = duration_ns;
  self->growing = growing;
  self->following = growing;
  self->range.span_ns = growing ? LIVE_SPAN_NS : get_max_span_ns (self);

  return self;
}

const PvRange *
pv_viewport_get_range (PvViewport *self)
{
  return &self->range;
}

void
pv_viewport_zoom (PvViewport *self, double factor, double fraction)
{
  View before = get_view (self);
  PvRange range = self->range;

  g_return_if_fail (factor > 0);

  range.span_ns = CLAMP (range.span_ns / factor, PV_VIEWPORT_MIN_SPAN_NS, get_max_span_ns (self));
  pv_range_shift (&range, (self->range.span_ns - range.span_ns) * fraction);

  /* A view of the whole trace has no anchor, so zooming out that far does not stop following. */
  if (range.span_ns != self->range.span_ns && range.span_ns < get_max_span_ns (self) &&
      fraction < MIN (pv_range_time_to_fraction (&self->range, self->head_ns), 1) - FOLLOW_ZOOM_MARGIN)
    pv_viewport_set_following (self, false);

  self->showing_all = self->showing_all && factor <= 1;
  set_range (self, range);
  push_history (self, &before, true);
}

void
pv_viewport_pan (PvViewport *self, double widths)
{
  View before = get_view (self);
  PvRange range = self->range;

  /* Panning past the newest data does not stop following. */
  if (widths == 0 || (self->following && widths > 0))
    return;

  pv_viewport_set_following (self, false);
  pv_range_shift (&range, widths * range.span_ns);
  set_range (self, range);
  push_history (self, &before, true);
}

void
pv_viewport_fit (PvViewport *self, int64_t from_ns, int64_t to_ns)
{
  View before = get_view (self);
  double length_ns = (double) (to_ns - from_ns);
  PvRange range = { from_ns, 0, MAX (length_ns * 1.25, PV_VIEWPORT_MIN_SPAN_NS) };

  pv_viewport_set_following (self, false);
  pv_range_shift (&range, (length_ns - range.span_ns) / 2);
  set_range (self, range);
  push_history (self, &before, false);
}

void
pv_viewport_reveal (PvViewport *self, int64_t from_ns, int64_t to_ns)
{
  View before = get_view (self);
  double length_ns = (double) (to_ns - from_ns);
  double share = length_ns / self->range.span_ns;
  PvRange range = { from_ns, 0, self->range.span_ns };

  pv_viewport_set_following (self, false);

  if (length_ns > 0 && (share < MIN_REVEALED_FRACTION || share > 1))
    range.span_ns = MAX (length_ns / REVEALED_FRACTION, PV_VIEWPORT_MIN_SPAN_NS);
  else if (pv_range_time_to_fraction (&self->range, from_ns) >= 0 &&
           pv_range_time_to_fraction (&self->range, to_ns) <= 1)
    return;

  pv_range_shift (&range, (length_ns - range.span_ns) / 2);
  set_range (self, range);
  push_history (self, &before, false);
}

void
pv_viewport_show_all (PvViewport *self)
{
  View before = get_view (self);

  pv_viewport_set_following (self, true);
  self->showing_all = self->following;
  set_range (self, (PvRange){ 0, 0, get_max_span_ns (self) });
  push_history (self, &before, false);
}

void
pv_viewport_go_to_start (PvViewport *self)
{
  View before = get_view (self);

  pv_viewport_set_following (self, false);
  set_range (self, (PvRange){ 0, 0, self->range.span_ns });
  push_history (self, &before, false);
}

void
pv_viewport_go_to_end (PvViewport *self)
{
  View before = get_view (self);

  pv_viewport_set_following (self, true);
  set_range (self, make_range_ending_at (self->duration_ns, self->range.span_ns));
  push_history (self, &before, false);
}

void
pv_viewport_center (PvViewport *self, int64_t time_ns)
{
  View before = get_view (self);
  PvRange range = { time_ns, 0, self->range.span_ns };

  pv_viewport_set_following (self, false);
  pv_range_shift (&range, -range.span_ns / 2);
  set_range (self, range);
  push_history (self, &before, true);
}

bool
pv_viewport_step_history (PvViewport *self, int direction)
{
  GArray *from = direction < 0 ? self->back_history : self->forward_history;
  View view = get_view (self);

  if (from->len == 0)
    return false;

  g_array_append_val (direction < 0 ? self->forward_history : self->back_history, view);
  view = g_array_index (from, View, from->len - 1);
  g_array_set_size (from, from->len - 1);
  g_clear_handle_id (&self->history_timeout_id, g_source_remove);

  pv_viewport_set_following (self, view.following);
  self->showing_all = view.showing_all && self->following;
  if (view.showing_all)
    view.range.span_ns = get_max_span_ns (self);
  set_range (self, view.range);

  return true;
}

int64_t
pv_viewport_get_duration_ns (PvViewport *self)
{
  return self->duration_ns;
}

bool
pv_viewport_get_following (PvViewport *self)
{
  return self->following;
}

void
pv_viewport_set_following (PvViewport *self, bool following)
{
  following = following && self->growing;
  if (self->following == following)
    return;

  self->following = following;
  self->showing_all = false;

  if (following)
    {
      self->head_ns = MAX (self->head_ns, self->duration_ns - LAG_NS);
      set_range (self, self->range);
    }

  g_object_notify_by_pspec (G_OBJECT (self), following_property);
}

void
pv_viewport_grow (PvViewport *self, int64_t duration_ns, int64_t now_us)
{
  int64_t error_ns = duration_ns - now_us * 1000 - self->clock_offset_ns;

  /* Jitter is smoothed. The first reading, and one after a stall, is applied in full. */
  self->clock_offset_ns += ABS (error_ns) > STEP_NS ? error_ns : error_ns / 16;
  self->duration_ns = duration_ns;
}

void
pv_viewport_advance (PvViewport *self, int64_t now_us)
{
  int64_t head_ns = MIN (now_us * 1000 + self->clock_offset_ns - LAG_NS, self->duration_ns);
  PvRange range = self->range;

  if (!self->following || head_ns <= self->head_ns)
    return;
  if (range.span_ns < STEP_NS && head_ns < self->head_ns + STEP_NS)
    return;

  self->head_ns = head_ns;
  if (self->showing_all)
    range.span_ns = MAX ((double) head_ns, LIVE_SPAN_NS);

  set_range (self, range);
}

void
pv_viewport_finish (PvViewport *self, int64_t duration_ns)
{
  PvRange range = self->range;

  if (self->following)
    range = make_range_ending_at (duration_ns, self->showing_all ? (double) duration_ns : range.span_ns);

  self->duration_ns = duration_ns;
  self->growing = false;
  pv_viewport_set_following (self, false);
  set_range (self, range);
}
