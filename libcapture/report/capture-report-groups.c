/* CSV and JSON list every value, and may gain columns and fields. The table lists each event's first few. */
#include "config.h"

#include "capture-report-groups.h"

#include "base/capture-io.h"
#include "base/capture-locale.h"
#include "base/capture-progress-monitor.h"
#include "capture-attribute-description.h"
#include "capture-table-cells.h"
#include "query/capture-attribute-keys.h"
#include "query/capture-processes.h"

#include <glib/gi18n-lib.h>

#define CSV_HEADER                                                                                           \
  "group,name,kind,attribute,type,value,count,total_ns,min_ns,mean_ns,max_ns,stddev_ns,p50_ns,p90_ns,p99_"   \
  "ns\n"

constexpr int JSON_VERSION = 1;
constexpr guint MAX_TABLE_VALUES = 20;
constexpr guint MAX_LISTED_KEYS = 40;
constexpr guint MAX_LISTED_KEY_LENGTH = 60;

typedef struct
{
  const CaptureAttributeGroups *groups;
  CaptureValueOrder order;
  FILE *out;
  GCancellable *cancellable;
  CaptureTable *table;
  CaptureJsonWriter *json;
} Writer;

static const char *
get_type_name (const CaptureValueRow *row)
{
  static const char *const names[] = {
    [CAPTURE_VALUE_INTEGER] = "integer",
    [CAPTURE_VALUE_REAL] = "real",
    [CAPTURE_VALUE_STRING] = "string",
    [CAPTURE_VALUE_JSON] = "json",
  };

  if (row->kind == CAPTURE_VALUE_ROW_VALUE)
    return names[row->value.type];

  return row->kind == CAPTURE_VALUE_ROW_UNSET ? "unset" : "others";
}

static const CaptureProcess *
get_process (const CaptureFilteredStats *part)
{
  return part->options.per_process ? part->process : nullptr;
}

static bool
should_continue (const Writer *self)
{
  return !ferror (self->out) && !g_cancellable_is_cancelled (self->cancellable);
}

static bool
add_table_row (const CaptureValueRow *row, gpointer user_data)
{
  Writer *self = user_data;
  g_autofree char *value = capture_describe_value_row (row);

  capture_table_add_row (self->table);
  capture_table_take (self->table, CAPTURE_COLUMN_NAME, capture_report_indent_name (1, value));
  capture_cell_set_durations (self->table, &row->figures);
  return true;
}

static void
write_table (Writer *self, const CaptureFilteredStats *part)
{
  g_autoptr (CaptureTable) table = capture_table_new (capture_report_columns, CAPTURE_N_COLUMNS);
  g_autoptr (GArray) events = capture_sort_events (part, "total");
  const char *key = capture_attribute_groups_get_key (self->groups);
  guint n_omitted = 0;

  self->table = table;
  for (guint i = 0; i < events->len && should_continue (self); i++)
    {
      const CaptureEventStats *stats = &g_array_index (events, CaptureEventStats, i);

      if (!capture_attribute_groups_has_values (self->groups, stats->event, get_process (part)))
        {
          n_omitted++;
          continue;
        }

      capture_table_add_row (table);
      capture_table_set (table, CAPTURE_COLUMN_NAME, stats->event->name);
      capture_table_set (table, CAPTURE_COLUMN_GROUP, stats->event->group);
      capture_cell_set_durations (table, &stats->figures);
      capture_attribute_groups_foreach_row (self->groups, stats->event, get_process (part), &self->order,
                                            add_table_row, self);
    }
  self->table = nullptr;

  capture_report_write_heading (part, self->out);
  fputc ('\n', self->out);
  if (n_omitted == events->len)
    {
      capture_report_write_line (self->out, _ ("None of these spans has the attribute “%s”."), key);
      return;
    }

  /* Translators: an attribute's name. */
  capture_report_write_line (self->out, _ ("Grouped by %s"), key);
  capture_table_write (table, self->out);
  if (n_omitted == 0)
    return;

  fputc ('\n', self->out);
  capture_report_write_line (self->out,
                             g_dngettext (GETTEXT_PACKAGE, "%'u event without this attribute is omitted.",
                                          "%'u events without this attribute are omitted.", n_omitted),
                             n_omitted);
}

static void
write_csv_value (FILE *out, const CaptureValue *value)
{
  char digits[G_ASCII_DTOSTR_BUF_SIZE];

  if (capture_value_is_number (value))
    fputs (capture_value_format (value, digits), out);
  else
    capture_report_write_csv_text (out, value->text);
}

static bool
write_csv_row (const CaptureValueRow *row, gpointer user_data)
{
  Writer *self = user_data;
  FILE *out = self->out;

  if (row->process != nullptr)
    capture_report_write_csv_process (out, row->process);
  capture_report_write_csv_text (out, row->event->group);
  fputc (',', out);
  capture_report_write_csv_text (out, row->event->name);
  fprintf (out, ",%s,", capture_event_get_class (row->event)->name);
  capture_report_write_csv_text (out, capture_attribute_groups_get_key (self->groups));
  fprintf (out, ",%s,", get_type_name (row));
  if (row->kind == CAPTURE_VALUE_ROW_VALUE)
    write_csv_value (out, &row->value);
  capture_report_add_csv_durations (out, &row->figures, true);
  fputc ('\n', out);

  return should_continue (self);
}

static void
write_csv_rows (Writer *self, const CaptureFilteredStats *part)
{
  g_autoptr (GArray) events = capture_sort_events (part, "first");

  for (guint i = 0; i < events->len && should_continue (self); i++)
    capture_attribute_groups_foreach_row (self->groups, g_array_index (events, CaptureEventStats, i).event,
                                          get_process (part), &self->order, write_csv_row, self);
}

static bool
add_json_row (const CaptureValueRow *row, gpointer user_data)
{
  Writer *self = user_data;

  capture_json_break_line (self->json, 3);
  capture_json_begin_object (self->json, nullptr);
  capture_json_add_string (self->json, "type", get_type_name (row));
  if (row->kind == CAPTURE_VALUE_ROW_VALUE)
    capture_json_add_value (self->json, "value", &row->value);
  else
    capture_json_add_null (self->json, "value");
  capture_json_add_uint (self->json, "count", row->figures.count);
  capture_report_add_json_durations (self->json, &row->figures, true);
  capture_json_end_object (self->json);

  return should_continue (self);
}

static void
add_json_events (Writer *self, const CaptureFilteredStats *part)
{
  g_autoptr (GArray) events = capture_sort_events (part, "first");
  CaptureJsonWriter *json = self->json;

  for (guint i = 0; i < events->len && should_continue (self); i++)
    {
      const CaptureEventStats *stats = &g_array_index (events, CaptureEventStats, i);

      capture_json_break_line (json, 2);
      capture_report_begin_json_event (json, nullptr, stats->event);
      capture_json_add_string (json, "kind", capture_event_get_class (stats->event)->name);
      if (get_process (part) != nullptr)
        capture_json_add_uint (json, "process",
                               capture_stats_get_process_position (part->stats, part->process));
      capture_json_add_uint (json, "count", stats->figures.count);
      capture_report_add_json_durations (json, &stats->figures, true);
      capture_json_begin_array (json, "values");
      capture_attribute_groups_foreach_row (self->groups, stats->event, get_process (part), &self->order,
                                            add_json_row, self);
      capture_json_end_array (json);
      capture_json_end_object (json);
    }
}

static guint
count_parts (const CaptureFilteredStats *filtered)
{
  return filtered->parts != nullptr ? filtered->parts->len : 1;
}

static const CaptureFilteredStats *
get_part (const CaptureFilteredStats *filtered, guint index)
{
  return filtered->parts != nullptr ? filtered->parts->pdata[index] : filtered;
}

static void
write_json (Writer *self, const CaptureFilteredStats *filtered)
{
  g_auto (CaptureLocaleScope) scope = capture_locale_enter_c ();
  g_auto (CaptureJsonWriter) json = capture_json_writer_for_file (self->out, CAPTURE_JSON_DEFAULT);

  self->json = &json;
  capture_json_begin_object (&json, nullptr);
  capture_json_add_int (&json, "version", JSON_VERSION);
  capture_json_add_string (&json, "group_by", capture_attribute_groups_get_key (self->groups));
  capture_report_add_json_summary (&json, filtered);
  capture_json_break_line (&json, 1);
  capture_json_begin_array (&json, "events");
  for (guint i = 0; i < count_parts (filtered); i++)
    add_json_events (self, get_part (filtered, i));
  capture_json_end_array (&json);
  capture_json_end_document (&json);
  self->json = nullptr;
}

static CaptureValueOrder
choose_order (const CaptureReportOptions *options, CaptureGroupsFormat format)
{
  CaptureValueOrder order = { g_strcmp0 (options->sort, "name") == 0, CAPTURE_METRIC_TOTAL, options->reverse,
                              format == CAPTURE_GROUPS_TABLE ? MAX_TABLE_VALUES : G_MAXUINT };

  for (CaptureMetric metric = 0; options->sort != nullptr && metric < CAPTURE_N_METRICS; metric++)
    if (g_strcmp0 (capture_metric_get_class (metric)->sort_key, options->sort) == 0)
      order.metric = metric;

  return order;
}

static bool
is_selected_event (const CaptureEvent *event, gpointer filtered)
{
  return capture_event_get_class (event)->is_span && capture_filtered_stats_has_event (filtered, event);
}

static bool
has_any_value (const CaptureAttributeGroups *groups, const CaptureFilteredStats *filtered)
{
  for (guint i = 0; i < count_parts (filtered); i++)
    {
      const CaptureFilteredStats *part = get_part (filtered, i);

      for (guint j = 0; j < part->events->len; j++)
        if (capture_attribute_groups_has_values (
                groups, g_array_index (part->events, CaptureEventStats, j).event, get_process (part)))
          return true;
    }

  return false;
}

static bool
check_key_exists (CaptureTrace *trace, const char *key, GCancellable *cancellable, GError **error)
{
  g_autoptr (CaptureStats) whole =
      capture_trace_query_stats (trace, CAPTURE_TIME_MIN, CAPTURE_TIME_MAX, cancellable, error);

  if (whole == nullptr)
    return false;

  g_auto (GStrv) keys = capture_stats_list_attribute_keys (whole, 0, UINT64_MAX, cancellable);
  g_autoptr (GString) list = g_string_new (nullptr);
  g_autofree char *printable = capture_describe_truncated_text (key, MAX_LISTED_KEY_LENGTH);
  guint n_keys = g_strv_length (keys);

  if (g_cancellable_set_error_if_cancelled (cancellable, error))
    return false;
  if (g_strv_contains ((const char *const *) keys, key))
    return true;
  if (n_keys == 0)
    return capture_set_failed_error (
        error,
        _ ("No attribute is named “%s”: no finished span has attributes. Set them with CAPTURE_ATTRIBUTE."),
        printable);

  for (guint i = 0; i < MIN (n_keys, MAX_LISTED_KEYS); i++)
    {
      g_autofree char *name = capture_describe_truncated_text (keys[i], MAX_LISTED_KEY_LENGTH);

      g_string_append_printf (list, "%s%s", i > 0 ? ", " : "", name);
    }
  g_string_append (list, n_keys > MAX_LISTED_KEYS ? ", …" : "");

  return capture_set_failed_error (error, _ ("No attribute is named “%s”. Choose one of: %s."), printable,
                                   list->str);
}

bool
capture_report_write_groups (const CaptureFilteredStats *filtered,
                             const char *key,
                             CaptureGroupsFormat format,
                             FILE *out,
                             GCancellable *cancellable,
                             GError **error)
{
  g_autoptr (CaptureEventSet) events =
      capture_event_set_new (filtered->stats, is_selected_event, (gpointer) filtered);

  capture_progress_monitor_begin_stage (cancellable, _ ("Grouping the spans"), 0);
  g_autoptr (CaptureAttributeGroups) groups =
      capture_attribute_groups_new (filtered->stats, events, key, filtered->options.per_process, cancellable);
  if (groups == nullptr)
    return !g_cancellable_set_error_if_cancelled (cancellable, error);
  if (!has_any_value (groups, filtered) && !check_key_exists (events->trace, key, cancellable, error))
    return false;

  Writer self = { groups, choose_order (&filtered->options, format), out, cancellable };
  capture_progress_monitor_begin_stage (cancellable, _ ("Writing the report"), 0);
  if (format == CAPTURE_GROUPS_JSON)
    write_json (&self, filtered);
  else if (format == CAPTURE_GROUPS_CSV)
    fputs (filtered->parts != nullptr ? "process,pid,rank,host," CSV_HEADER : CSV_HEADER, out);

  for (guint i = 0; format != CAPTURE_GROUPS_JSON && i < count_parts (filtered); i++)
    {
      fputs (format == CAPTURE_GROUPS_TABLE && i > 0 ? "\n" : "", out);
      (format == CAPTURE_GROUPS_TABLE ? write_table : write_csv_rows) (&self, get_part (filtered, i));
    }

  return !g_cancellable_set_error_if_cancelled (cancellable, error);
}
