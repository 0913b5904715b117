#include "config.h"

#include "pv-sample-gutter.h"

#include <glib/gi18n.h>

#include "query/capture-samples.h"
#include "session/core/pv-job.h"
#include "session/core/pv-object.h"
#include "session/core/pv-table-columns.h"
#include "session/timeline/pv-observed-description.h"
#include "trace/capture-info.h"
#include "ui/widgets/pv-style.h"

/* The opacity of the background, in percent, for the file's coldest and hottest line. */
constexpr guint MIN_ALPHA = 10;
constexpr guint MAX_ALPHA = 60;

typedef struct
{
  CaptureStats *scope;
  char *file;

  GArray *lines; /* CaptureLineCount, by line */
  uint64_t max_count;
  uint64_t n_samples;
} Counts;

struct _PvSampleGutter
{
  GtkSourceGutterRendererText parent_instance;

  PvJob *job;
  CaptureStats *scope; /* of the latest request, as is the next */
  char *file;
  Counts *counts;
};

G_DEFINE_FINAL_TYPE (PvSampleGutter, pv_sample_gutter, GTK_SOURCE_TYPE_GUTTER_RENDERER_TEXT)

static void
free_counts (gpointer work)
{
  Counts *counts = work;

  capture_stats_unref (counts->scope);
  g_free (counts->file);
  g_clear_pointer (&counts->lines, g_array_unref);
  g_free (counts);
}

static void
count_lines (gpointer work, GCancellable *cancellable)
{
  Counts *counts = work;
  const CaptureSamples *samples = capture_stats_get_samples (counts->scope, cancellable);

  if (samples == nullptr)
    return;

  counts->n_samples = samples->n_samples;
  counts->lines = capture_samples_count_lines (samples, nullptr, counts->file);

  /* A line has an entry for each function that executed it, such as the instances of a template. */
  CaptureLineCount *lines = (CaptureLineCount *) (gpointer) counts->lines->data;
  guint n_lines = 0;
  for (guint i = 0; i < counts->lines->len; i++)
    {
      if (n_lines > 0 && lines[n_lines - 1].line == lines[i].line)
        lines[n_lines - 1].count += lines[i].count;
      else
        lines[n_lines++] = lines[i];
      counts->max_count = MAX (counts->max_count, lines[n_lines - 1].count);
    }
  g_array_set_size (counts->lines, n_lines);
}

static void
on_counted (gpointer owner, gpointer work)
{
  PvSampleGutter *self = owner;
  Counts *counts = work;
  g_autofree char *n_samples = pv_describe_sample_count (counts->n_samples);
  /* Translators: the argument is "12 samples". */
  g_autofree char *tooltip = g_strdup_printf (_ ("Each line’s share of %s"), n_samples);
  g_autofree char *widest = pv_column_format (PV_COLUMN_SHARE, 1);
  int width;

  g_clear_pointer (&self->counts, free_counts);
  self->counts = counts;
  gtk_source_gutter_renderer_text_measure (GTK_SOURCE_GUTTER_RENDERER_TEXT (self), widest, &width, nullptr);
  gtk_widget_set_size_request (GTK_WIDGET (self), width, -1);
  gtk_widget_set_tooltip_text (GTK_WIDGET (self), tooltip);
  gtk_widget_set_visible (GTK_WIDGET (self), counts->max_count > 0);
  gtk_widget_queue_draw (GTK_WIDGET (self));
}

static int
compare_lines (const void *a, const void *b)
{
  guint x = ((const CaptureLineCount *) a)->line;
  guint y = ((const CaptureLineCount *) b)->line;

  return (x > y) - (x < y);
}

static void
pv_sample_gutter_query_data (GtkSourceGutterRenderer *renderer, GtkSourceGutterLines *lines, guint index)
{
  const Counts *counts = PV_SAMPLE_GUTTER (renderer)->counts;
  const CaptureLineCount *line = counts != nullptr && counts->max_count > 0
                                     ? bsearch (&(CaptureLineCount){ .line = index + 1 }, counts->lines->data,
                                                counts->lines->len, sizeof *line, compare_lines)
                                     : nullptr;

  if (line == nullptr)
    {
      gtk_source_gutter_renderer_text_set_text (GTK_SOURCE_GUTTER_RENDERER_TEXT (renderer), "", -1);
      return;
    }

  g_autofree char *share =
      pv_column_format (PV_COLUMN_SHARE, (double) line->count / (double) counts->n_samples);
  g_autofree char *markup = g_markup_printf_escaped (
      "<span foreground=\"#%06x\" background=\"#ff7800\" bgalpha=\"%u%%\">%5s</span>",
      pv_style_get_theme ()->text,
      MIN_ALPHA + (guint) ((MAX_ALPHA - MIN_ALPHA) * line->count / counts->max_count), share);

  gtk_source_gutter_renderer_text_set_markup (GTK_SOURCE_GUTTER_RENDERER_TEXT (renderer), markup, -1);
}

static void
pv_sample_gutter_dispose (GObject *object)
{
  PvSampleGutter *self = PV_SAMPLE_GUTTER (object);

  g_clear_pointer (&self->job, pv_job_free);
  g_clear_pointer (&self->counts, free_counts);
  g_clear_pointer (&self->scope, capture_stats_unref);
  g_clear_pointer (&self->file, g_free);

  G_OBJECT_CLASS (pv_sample_gutter_parent_class)->dispose (object);
}

static void
pv_sample_gutter_class_init (PvSampleGutterClass *klass)
{
  G_OBJECT_CLASS (klass)->dispose = pv_sample_gutter_dispose;
  GTK_SOURCE_GUTTER_RENDERER_CLASS (klass)->query_data = pv_sample_gutter_query_data;
}

static void
pv_sample_gutter_init (PvSampleGutter *self)
{
  self->job = pv_job_new (count_lines, on_counted, free_counts, self);
  gtk_widget_set_visible (GTK_WIDGET (self), false);
}

void
pv_sample_gutter_show (PvSampleGutter *self, CaptureStats *scope, const char *file)
{
  if (pv_set_string (&self->file, file))
    {
      pv_job_cancel (self->job);
      gtk_widget_set_visible (GTK_WIDGET (self), false);
    }
  else if (scope == self->scope)
    {
      return;
    }

  g_clear_pointer (&self->scope, capture_stats_unref);
  self->scope = scope != nullptr ? capture_stats_ref (scope) : nullptr;
  if (scope != nullptr && file != nullptr &&
      capture_trace_get_info (capture_stats_get_trace (scope)).has_samples)
    pv_job_submit (self->job,
                   g_memdup2 (&(Counts){ capture_stats_ref (scope), g_strdup (file) }, sizeof (Counts)));
}
