#include "config.h"

#include "pv-causes.h"

#include <glib/gi18n.h>

#include "format/capture-event-class.h"
#include "report/capture-explain-description.h"
#include "base/capture-text.h"
#include "report/capture-cause-description.h"
#include "pv-cause-list.h"
#include "pv-cause-row.h"
#include "session/core/pv-describe.h"
#include "ui/accessibility/pv-accessible-label.h"

#define MAX_CONTRIBUTIONS 4
#define MAX_ACTIVITIES 3

/* Rows are reused, so that updates of a live trace do not interrupt a click or move the focus. */
struct _PvCauses
{
  GtkBox parent_instance;

  GtkLabel *heading;
  GtkLabel *sentence;
  GtkLabel *extra;
  PvCauseList *list;
  GtkWidget *contributions_heading;
  GtkBox *contributions;
  GtkWidget *activities_heading;
  GtkBox *activities;
  PvCauseRow *contribution_rows[MAX_CONTRIBUTIONS + 1];
  PvCauseRow *activity_rows[MAX_ACTIVITIES];

  PvInspectorModel *model;
};

G_DEFINE_FINAL_TYPE (PvCauses, pv_causes, GTK_TYPE_BOX)

static void
follow_contribution_action (GtkWidget *widget, const char *name, GVariant *index)
{
  PvInspectorModel *model = PV_CAUSES (widget)->model;
  const CaptureExplanation *explanation = pv_inspector_model_get_explanation (model);
  PvSession *session = pv_inspector_model_get_session (model);
  PvSelection *selection = pv_session_get_selection (session);
  g_autoptr (GPtrArray) shown = g_ptr_array_new ();

  if (explanation != nullptr)
    capture_explanation_select_contributions (explanation, MAX_CONTRIBUTIONS, shown);
  if (g_variant_get_uint32 (index) >= shown->len)
    return;

  const CaptureContribution *contribution = shown->pdata[g_variant_get_uint32 (index)];
  if (contribution->longest != nullptr)
    pv_session_reveal_span (session, contribution->longest);
  else if (contribution->event != nullptr)
    pv_selection_set (selection, contribution->event, pv_selection_get_thread (selection));
  else
    pv_session_reveal_span (session, pv_selection_get_span (selection));
}

static void
follow_activity_action (GtkWidget *widget, const char *name, GVariant *index)
{
  PvInspectorModel *model = PV_CAUSES (widget)->model;
  const CaptureExplanation *explanation = pv_inspector_model_get_explanation (model);

  if (explanation != nullptr && g_variant_get_uint32 (index) < explanation->meanwhile->len)
    pv_inspector_model_go_to_activity (
        model, &g_array_index (explanation->meanwhile, CaptureActivity, g_variant_get_uint32 (index)));
}

static void
show_contribution (PvCauseRow *row,
                   const CaptureExplanation *explanation,
                   const CaptureContribution *contribution,
                   const CaptureEvent *span_event,
                   int64_t max_ns)
{
  g_autofree char *value = capture_describe_difference (contribution->extra_ns);
  g_autofree char *cause = capture_describe_effect (explanation, contribution);
  g_autofree char *path = capture_describe_call_path (contribution);
  g_autofree char *details =
      *path != '\0' ? g_strdup_printf (_ ("%s, in %s"), cause, path) : g_strdup (cause);
  const char *name = contribution->event != nullptr ? contribution->event->name : _ ("self");

  pv_cause_row_show (row, &(PvCause){ name, value, details,
                                      contribution->event != nullptr ? contribution->event : span_event,
                                      (double) contribution->extra_ns / (double) max_ns });
}

static void
show_contributions (PvCauses *self, const CaptureExplanation *explanation, const CaptureEvent *span_event)
{
  g_autoptr (GPtrArray) shown = g_ptr_array_new ();
  int64_t rest_ns = capture_explanation_select_contributions (explanation, MAX_CONTRIBUTIONS, shown);
  g_autofree char *rest = capture_describe_difference (rest_ns);
  int64_t max_ns = MAX (ABS (rest_ns), 1);
  bool has_causes = capture_causes_are_observed (explanation->causes);
  bool has_child = capture_contributions_have_zone (shown);

  for (guint i = 0; i < shown->len; i++)
    max_ns = MAX (max_ns, ABS (((const CaptureContribution *) shown->pdata[i])->extra_ns));

  gtk_widget_set_visible (self->contributions_heading, has_causes && has_child);
  gtk_widget_set_visible (GTK_WIDGET (self->contributions), !has_causes || has_child);

  for (guint i = 0; i < MAX_CONTRIBUTIONS; i++)
    {
      gtk_widget_set_visible (GTK_WIDGET (self->contribution_rows[i]), i < shown->len);
      if (i < shown->len)
        show_contribution (self->contribution_rows[i], explanation, shown->pdata[i], span_event, max_ns);
    }

  gtk_widget_set_visible (GTK_WIDGET (self->contribution_rows[MAX_CONTRIBUTIONS]), rest_ns != 0);
  pv_cause_row_show (self->contribution_rows[MAX_CONTRIBUTIONS],
                     &(PvCause){ _ ("other"), rest, .length = (double) rest_ns / (double) max_ns });
}

static void
show_activities (PvCauses *self, const GArray *activities, const CaptureStats *trace_stats)
{
  gtk_widget_set_visible (self->activities_heading, activities->len > 0);
  for (guint i = 0; i < MAX_ACTIVITIES; i++)
    gtk_widget_set_visible (GTK_WIDGET (self->activity_rows[i]), i < activities->len);

  for (guint i = 0; i < MIN (activities->len, MAX_ACTIVITIES); i++)
    {
      const CaptureActivity *activity = &g_array_index (activities, CaptureActivity, i);
      g_autofree char *thread = pv_describe_thread (trace_stats, activity->thread);
      g_autofree char *value = g_strdup_printf (_ ("%.0f %%"), 100 * activity->share);
      g_autofree char *details =
          /* Translators: a thread, and the share of its time that it usually spends in some zone. */
          g_strdup_printf (_ ("on %s, usually %.0f %%"), thread, 100 * activity->usual_share);
      const char *name = activity->event != nullptr ? activity->event->name : _ ("no zone");

      pv_cause_row_show (self->activity_rows[i],
                         &(PvCause){ name, value, details, activity->event, activity->share });
    }
}

/* @causes may be nullptr. */
static void
show_causes (PvCauses *self, const GArray *causes, guint thread)
{
  g_autofree char *sentence = capture_describe_causes (causes);
  g_autofree char *printable = capture_text_make_printable (sentence != nullptr ? sentence : "");

  gtk_label_set_text (self->sentence, printable);
  gtk_widget_set_visible (GTK_WIDGET (self->sentence), sentence != nullptr);
  gtk_widget_set_visible (GTK_WIDGET (self->list), sentence != nullptr);
  if (sentence != nullptr)
    pv_cause_list_show (self->list, self->model, causes, thread);
}

static void
set_comparison_visible (PvCauses *self, bool is_visible)
{
  gtk_widget_set_visible (GTK_WIDGET (self->extra), is_visible);
  gtk_widget_set_visible (GTK_WIDGET (self->activities), is_visible);
  if (is_visible)
    return;

  gtk_widget_set_visible (self->contributions_heading, false);
  gtk_widget_set_visible (GTK_WIDGET (self->contributions), false);
  gtk_widget_set_visible (self->activities_heading, false);
}

/* For a thread, a state or a stall. Returns whether there is any content. */
static bool
show_observed (PvCauses *self, PvSelection *selection)
{
  const PvObservedDetails *details = pv_inspector_model_get_details (self->model);
  const CaptureEvent *event = pv_selection_get_event (selection);

  if (event != nullptr && event->kind == CAPTURE_EVENT_STACK_FRAME)
    return false;

  set_comparison_visible (self, false);
  gtk_widget_set_opacity (GTK_WIDGET (self), details != nullptr ? 1 : 0.45);
  gtk_label_set_text (self->heading, _ ("Where its time went"));
  if (details != nullptr)
    show_causes (self, details->causes, pv_selection_get_thread (selection));

  return gtk_widget_get_visible (GTK_WIDGET (self->list));
}

static const char *
choose_heading (const CaptureExplanation *explanation)
{
  if (!explanation->has_typical)
    return _ ("Where its time went");

  return explanation->extra_ns >= 0 ? _ ("Why it was slow") : _ ("Why it was fast");
}

static void
pv_causes_dispose (GObject *object)
{
  g_clear_object (&PV_CAUSES (object)->model);

  G_OBJECT_CLASS (pv_causes_parent_class)->dispose (object);
}

static void
pv_causes_class_init (PvCausesClass *klass)
{
  GtkWidgetClass *widget_class = GTK_WIDGET_CLASS (klass);

  G_OBJECT_CLASS (klass)->dispose = pv_causes_dispose;

  gtk_widget_class_install_action (widget_class, "causes.follow-contribution", "u",
                                   follow_contribution_action);
  gtk_widget_class_install_action (widget_class, "causes.follow-activity", "u", follow_activity_action);
  g_type_ensure (PV_TYPE_CAUSE_LIST);
  gtk_widget_class_set_template_from_resource (widget_class, PV_RESOURCES "/pv-causes.ui");
  gtk_widget_class_bind_template_child (widget_class, PvCauses, heading);
  gtk_widget_class_bind_template_child (widget_class, PvCauses, sentence);
  gtk_widget_class_bind_template_child (widget_class, PvCauses, extra);
  gtk_widget_class_bind_template_child (widget_class, PvCauses, list);
  gtk_widget_class_bind_template_child (widget_class, PvCauses, contributions_heading);
  gtk_widget_class_bind_template_child (widget_class, PvCauses, contributions);
  gtk_widget_class_bind_template_child (widget_class, PvCauses, activities_heading);
  gtk_widget_class_bind_template_child (widget_class, PvCauses, activities);
}

static void
pv_causes_init (PvCauses *self)
{
  gtk_widget_init_template (GTK_WIDGET (self));
  pv_accessible_label_set_up_group (gtk_widget_get_parent (GTK_WIDGET (self->sentence)));

  for (guint i = 0; i <= MAX_CONTRIBUTIONS; i++)
    self->contribution_rows[i] = pv_cause_row_append (self->contributions, "causes.follow-contribution", i);
  for (guint i = 0; i < MAX_ACTIVITIES; i++)
    self->activity_rows[i] = pv_cause_row_append (self->activities, "causes.follow-activity", i);

  /* The row for the remainder has no target. */
  g_object_set (self->contribution_rows[MAX_CONTRIBUTIONS], "can-target", false, "focusable", false, nullptr);
}

bool
pv_causes_show (PvCauses *self, PvInspectorModel *model)
{
  const CaptureExplanation *explanation = pv_inspector_model_get_explanation (model);
  PvSession *session = pv_inspector_model_get_session (model);
  const CaptureSpan *span = pv_selection_get_span (pv_session_get_selection (session));

  g_set_object (&self->model, model);
  if (pv_inspector_model_is_observed (model))
    return show_observed (self, pv_session_get_selection (session));
  if (span == nullptr || !capture_event_get_class (span->site->event)->has_duration)
    return false;

  set_comparison_visible (self, true);

  /* Keep the previous span's rows, dimmed, so that the layout is stable while stepping through spans. */
  gtk_widget_set_opacity (GTK_WIDGET (self), explanation != nullptr ? 1 : 0.45);
  if (explanation == nullptr)
    {
      gtk_label_set_text (self->extra, _ ("Comparing…"));
      return true;
    }

  g_autofree char *extra = capture_describe_extra_time (explanation);
  gtk_label_set_text (self->heading, choose_heading (explanation));
  gtk_label_set_text (self->extra, extra);
  show_causes (self, explanation->causes, span->thread);
  show_contributions (self, explanation, span->site->event);
  show_activities (self, explanation->meanwhile, pv_session_get_stats (session));

  return true;
}
