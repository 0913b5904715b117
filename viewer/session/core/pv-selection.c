#include "config.h"

#include "pv-selection.h"

#include "format/capture-named-attributes.h"

struct _PvSelection
{
  GObject parent_instance;

  const CaptureEvent *event;
  guint thread;
  CaptureSpan *span;
  int64_t from_ns; /* equal to to_ns when there is no range */
  int64_t to_ns;
};

enum
{
  PROP_EVENT = 1,
  PROP_SPAN,
  PROP_HAS_RANGE,
  N_PROPS
};

G_DEFINE_FINAL_TYPE (PvSelection, pv_selection, G_TYPE_OBJECT)

static GParamSpec *properties[N_PROPS];

static void
pv_selection_get_property (GObject *object, guint id, GValue *value, GParamSpec *pspec)
{
  PvSelection *self = PV_SELECTION (object);

  if (id == PROP_HAS_RANGE)
    g_value_set_boolean (value, pv_selection_get_range (self, nullptr, nullptr));
  else
    g_value_set_pointer (value, id == PROP_SPAN ? (gpointer) self->span : (gpointer) self->event);
}

static void
pv_selection_finalize (GObject *object)
{
  g_clear_pointer (&PV_SELECTION (object)->span, capture_span_free);

  G_OBJECT_CLASS (pv_selection_parent_class)->finalize (object);
}

static void
pv_selection_class_init (PvSelectionClass *klass)
{
  GObjectClass *object_class = G_OBJECT_CLASS (klass);
  GParamFlags flags = G_PARAM_READABLE | G_PARAM_STATIC_STRINGS;

  object_class->get_property = pv_selection_get_property;
  object_class->finalize = pv_selection_finalize;

  properties[PROP_EVENT] = g_param_spec_pointer ("event", nullptr, nullptr, flags);
  properties[PROP_SPAN] = g_param_spec_pointer ("span", nullptr, nullptr, flags);
  properties[PROP_HAS_RANGE] = g_param_spec_boolean ("has-range", nullptr, nullptr, false, flags);
  g_object_class_install_properties (object_class, N_PROPS, properties);
}

static void
pv_selection_init (PvSelection *self)
{
  self->thread = PV_ANY_THREAD;
}

PvSelection *
pv_selection_new (void)
{
  return g_object_new (PV_TYPE_SELECTION, nullptr);
}

const CaptureEvent *
pv_selection_get_event (PvSelection *self)
{
  return self->event;
}

guint
pv_selection_get_thread (PvSelection *self)
{
  return self->thread;
}

void
pv_selection_set (PvSelection *self, const CaptureEvent *event, guint thread)
{
  const CaptureSpan *span = self->span;

  if (self->event == event && self->thread == thread)
    return;

  self->event = event;
  self->thread = thread;

  if (span != nullptr && (span->site->event != event || (thread != PV_ANY_THREAD && thread != span->thread)))
    pv_selection_set_span (self, nullptr);

  g_object_notify_by_pspec (G_OBJECT (self), properties[PROP_EVENT]);
}

const CaptureSpan *
pv_selection_get_span (PvSelection *self)
{
  return self->span;
}

void
pv_selection_set_span (PvSelection *self, const CaptureSpan *span)
{
  if (span == self->span || (pv_span_is_same (span, self->span) && span->end_ns == self->span->end_ns &&
                             span->flags == self->span->flags))
    return;

  g_autoptr (CaptureSpan) old = g_steal_pointer (&self->span);

  if (span != nullptr)
    {
      self->span = pv_span_copy (span);
      pv_selection_set (self, span->site->event, span->thread);
    }

  g_object_notify_by_pspec (G_OBJECT (self), properties[PROP_SPAN]);
}

bool
pv_selection_get_range (PvSelection *self, int64_t *from_ns, int64_t *to_ns)
{
  if (self->from_ns == self->to_ns)
    return false;

  if (from_ns != nullptr)
    *from_ns = self->from_ns;
  if (to_ns != nullptr)
    *to_ns = self->to_ns;

  return true;
}

void
pv_selection_set_range (PvSelection *self, int64_t from_ns, int64_t to_ns)
{
  int64_t first_ns = from_ns == to_ns ? 0 : MIN (from_ns, to_ns);
  int64_t last_ns = from_ns == to_ns ? 0 : MAX (from_ns, to_ns);

  if (self->from_ns == first_ns && self->to_ns == last_ns)
    return;

  self->from_ns = first_ns;
  self->to_ns = last_ns;
  g_object_notify_by_pspec (G_OBJECT (self), properties[PROP_HAS_RANGE]);
}

void
pv_selection_clear_range (PvSelection *self)
{
  pv_selection_set_range (self, 0, 0);
}

CaptureSpan *
pv_span_copy (const CaptureSpan *span)
{
  CaptureSpan *copy = g_memdup2 (span, sizeof *span);

  copy->data = g_array_copy (span->data);
  copy->pauses = g_array_copy (span->pauses);
  copy->suspensions = span->suspensions != nullptr ? g_array_copy (span->suspensions) : nullptr;
  copy->flows = g_array_copy (span->flows);
  copy->text = g_strdup (span->text);
  capture_span_unshare_attributes (copy);

  return copy;
}

bool
pv_span_is_same (const CaptureSpan *a, const CaptureSpan *b)
{
  return a != nullptr && b != nullptr && a->site->event == b->site->event && a->thread == b->thread &&
         a->start_ns == b->start_ns && (a->serial == b->serial || a->serial == 0 || b->serial == 0) &&
         (a->end_ns == b->end_ns || ((a->flags | b->flags) & CAPTURE_SPAN_OPEN));
}
