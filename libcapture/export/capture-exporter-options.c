/* Implements capture-exporter-options.h. */
#include "config.h"

#include "capture-exporter-options.h"

#include <glib/gi18n-lib.h>

#include "base/capture-io.h"
#include "base/capture-keyword.h"
#include "query/capture-metrics.h"

static bool
set_option (CaptureReportOptions *self, const char *key, GVariant *value)
{
  const struct
  {
    const char *key;
    const char *format;
    void *field;
  } fields[] = {
    { "bottom_up", "b", &self->bottom_up },       { "focus", "&s", (void *) &self->focus },
    { "from_ns", "x", &self->from_ns },           { "hot_path", "b", &self->hot_path },
    { "match", "&s", (void *) &self->match },     { "merge_threads", "b", &self->merge_threads },
    { "per_process", "b", &self->per_process },   { "percentiles", "b", &self->percentiles },
    { "process", "&s", (void *) &self->process }, { "reverse", "b", &self->reverse },
    { "samples", "b", &self->samples },           { "sort", "&s", (void *) &self->sort },
    { "thread", "&s", (void *) &self->thread },   { "to_ns", "x", &self->to_ns },
  };

  if (g_str_equal (key, "depth") && g_variant_is_of_type (value, G_VARIANT_TYPE_INT64))
    {
      self->max_depth = (int) CLAMP (g_variant_get_int64 (value), 0, G_MAXINT);
      return self->max_depth > 0;
    }

  if (g_str_equal (key, "min_share") && g_variant_is_of_type (value, G_VARIANT_TYPE_DOUBLE))
    {
      self->has_min_share = true;
      self->min_share = g_variant_get_double (value);
      return self->min_share >= 0 && self->min_share <= 100;
    }

  for (guint i = 0; i < G_N_ELEMENTS (fields); i++)
    if (g_str_equal (key, fields[i].key) && g_variant_check_format_string (value, fields[i].format, false))
      {
        g_variant_get (value, fields[i].format, fields[i].field);
        return true;
      }

  return false;
}

bool
capture_report_options_parse (CaptureReportOptions *self, GVariant *dictionary, GError **error)
{
  g_autofree char *keys = capture_sort_list_keys ();

  g_return_val_if_fail (g_variant_is_of_type (dictionary, G_VARIANT_TYPE_VARDICT), false);

  /* Serializing it makes its strings outlive the references to its children. */
  g_variant_get_data (dictionary);
  for (gsize i = 0; i < g_variant_n_children (dictionary); i++)
    {
      g_autoptr (GVariant) value = nullptr;
      const char *key;

      g_variant_get_child (dictionary, i, "{&sv}", &key, &value);
      if (!set_option (self, key, value))
        {
          g_autofree char *text = g_variant_print (value, false);

          return capture_set_failed_error (error, _ ("The report option “%s” is unknown, or cannot be %s."),
                                           key, text);
        }
    }

  const char *sort = self->sort;
  if (sort != nullptr && (self->sort = capture_keyword_find (sort, keys)) == nullptr)
    return capture_set_failed_error (error, _ ("Cannot sort by “%s”. Choose one of: %s."), sort, keys);

  return true;
}

bool
capture_exporter_check_options (const CaptureExporter *self,
                                const CaptureReportOptions *options,
                                GError **error)
{
  if (options->hot_path && options->match != nullptr)
    return capture_set_failed_error (
        error, _ ("--hot-path and --match are mutually exclusive. Use --focus with --hot-path."));

  if (!(self->flags & CAPTURE_EXPORTER_TREE_OPTIONS) &&
      (options->merge_threads || options->bottom_up || options->hot_path || options->focus != nullptr ||
       options->max_depth > 0 ||
       (options->has_min_share &&
        (!(self->flags & CAPTURE_EXPORTER_SAMPLES) || (self->flags & CAPTURE_EXPORTER_THIRD_PARTY)))))
    return capture_set_failed_error (
        error, _ ("Only the formats “tree” and “json” can change the shape of the call tree."));

  if (!(self->flags & CAPTURE_EXPORTER_PER_PROCESS) && options->per_process)
    return capture_set_failed_error (
        error, _ ("Only the formats “tree”, “table”, “timers”, “csv” and “json” support --per-process."));

  if (!(self->flags & CAPTURE_EXPORTER_SAMPLES) && options->samples)
    return capture_set_failed_error (error, _ ("The format “%s” does not support --samples."), self->name);

  return true;
}
