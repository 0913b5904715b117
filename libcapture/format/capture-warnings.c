/* Converts a catalog's warnings to diagnostics, and formats them in the reader's language. */
#include "capture-catalog.h"

static const char *
get_site_name (const CaptureSite *site)
{
  return site != nullptr ? site->event->name : "?";
}

static CaptureDiagnostic *
new_site_location (const CaptureSite *site)
{
  if (site == nullptr || *site->file == '\0')
    return capture_diagnostic_new (CAPTURE_DIAGNOSTIC_UNKNOWN_LOCATION);

  g_autofree char *location = g_strdup_printf ("%s:%u", site->file, site->line);
  return capture_diagnostic_new_text (location);
}

/* Two groups can have an event of the same name, and then the names alone do not explain a mismatch. */
static bool
differ_in_group_only (const CaptureSite *a, const CaptureSite *b)
{
  return a != nullptr && b != nullptr && a->event != b->event && g_str_equal (a->event->name, b->event->name);
}

/* The diagnostic for one occurrence of @warning. */
static CaptureDiagnostic *
new_single_diagnostic (CaptureCatalog *self, const CaptureWarning *warning)
{
  const CaptureSite *site = capture_catalog_get_site (self, warning->site);
  const CaptureSite *other = capture_catalog_get_site (self, warning->other_site);
  g_autoptr (CaptureDiagnostic) location = new_site_location (site);
  g_autoptr (CaptureDiagnostic) other_location = new_site_location (other);
  const char *name = get_site_name (site);
  CaptureDiagnosticCode code = warning->kind;

  if (warning->kind == CAPTURE_WARNING_END_MISMATCH && differ_in_group_only (site, other))
    return capture_diagnostic_new (CAPTURE_DIAGNOSTIC_END_GROUP_MISMATCH, name, location, other_location);

  switch (warning->kind)
    {
    case CAPTURE_WARNING_END_CUTS:
    case CAPTURE_WARNING_END_MISMATCH:
      return capture_diagnostic_new (code, name, location, get_site_name (other), other_location);
    case CAPTURE_WARNING_END_UNMATCHED:
    case CAPTURE_WARNING_STOP_UNMATCHED:
    case CAPTURE_WARNING_DATA_UNMATCHED:
    case CAPTURE_WARNING_TOO_DEEP:
    case CAPTURE_WARNING_TOO_MANY_OPEN:
    case CAPTURE_WARNING_TOO_MUCH_DATA:
    case CAPTURE_WARNING_NOT_FINITE:
      return capture_diagnostic_new (code, name, location);
    case CAPTURE_WARNING_ATTRIBUTE_UNMATCHED:
    case CAPTURE_WARNING_TOO_MANY_ATTRIBUTES:
      return capture_diagnostic_new (code, site != nullptr ? site->function : name, location);
    case CAPTURE_WARNING_WORK_UNMATCHED:
      return capture_diagnostic_new (code, location);
    case CAPTURE_WARNING_TOO_MANY_WARNINGS:
      return capture_diagnostic_new (code);
    default:
      return warning->diagnostic != nullptr ? capture_diagnostic_ref (warning->diagnostic)
                                            : capture_diagnostic_new (CAPTURE_DIAGNOSTIC_UNKNOWN_KIND);
    }
}

static CaptureDiagnostic *
new_diagnostic (CaptureCatalog *self, const CaptureWarning *warning)
{
  g_autoptr (CaptureDiagnostic) single = new_single_diagnostic (self, warning);

  return warning->count > 1 ? capture_diagnostic_new (CAPTURE_DIAGNOSTIC_REPEATED, single, warning->count)
                            : g_steal_pointer (&single);
}

/* Returns an empty array if the buffer never overflowed. Spans past the limits on depth and on open spans are
 * not counted: a larger buffer would not keep them, and they have warnings of their own. */
static GPtrArray *
list_loss_diagnostics (CaptureCatalog *self, const GArray *warnings)
{
  GPtrArray *diagnostics = g_ptr_array_new_with_free_func ((GDestroyNotify) capture_diagnostic_unref);
  CaptureTotals totals = capture_catalog_get_totals (self);
  uint64_t n_lost_records = capture_lost_records_sum (&totals.lost_records);
  uint64_t n_lost = totals.n_lost;

  for (guint i = 0; i < warnings->len; i++)
    {
      const CaptureWarning *warning = &g_array_index (warnings, CaptureWarning, i);

      if (warning->kind == CAPTURE_WARNING_TOO_DEEP || warning->kind == CAPTURE_WARNING_TOO_MANY_OPEN)
        n_lost -= MIN (warning->count, n_lost);
    }

  if (n_lost > 0)
    g_ptr_array_add (diagnostics, capture_diagnostic_new (CAPTURE_DIAGNOSTIC_SPANS_LOST, n_lost));
  if (n_lost_records > 0)
    g_ptr_array_add (diagnostics, capture_diagnostic_new (CAPTURE_DIAGNOSTIC_RECORDS_LOST, n_lost_records));

  return diagnostics;
}

/* Counts one more of @code in @counts, and returns how many came before it. */
static guint
count_code (GHashTable *counts, CaptureDiagnosticCode code)
{
  guint n_earlier = GPOINTER_TO_UINT (g_hash_table_lookup (counts, GUINT_TO_POINTER (code)));

  g_hash_table_insert (counts, GUINT_TO_POINTER (code), GUINT_TO_POINTER (n_earlier + 1));
  return n_earlier;
}

static GPtrArray *
list_diagnostics (CaptureCatalog *self, guint max_per_code, guint *n_omitted)
{
  g_autoptr (GArray) warnings = capture_catalog_list_warnings (self);
  g_autoptr (GHashTable) counts = g_hash_table_new (nullptr, nullptr);
  GPtrArray *diagnostics = list_loss_diagnostics (self, warnings);

  *n_omitted = 0;
  for (guint i = 0; i < warnings->len; i++)
    {
      const CaptureWarning *warning = &g_array_index (warnings, CaptureWarning, i);
      g_autoptr (CaptureDiagnostic) diagnostic = new_diagnostic (self, warning);
      CaptureDiagnosticCode code = capture_diagnostic_get_code (diagnostic);

      /* Without a code, it is not known which warnings are similar. */
      if (count_code (counts, code) < max_per_code || code == CAPTURE_DIAGNOSTIC_TEXT ||
          warning->is_from_reader)
        g_ptr_array_add (diagnostics, g_steal_pointer (&diagnostic));
      else
        ++*n_omitted;
    }

  return diagnostics;
}

GPtrArray *
capture_catalog_list_diagnostics (CaptureCatalog *self)
{
  return list_diagnostics (self, G_MAXUINT, &(guint){});
}

static GStrv
format_diagnostics (const GPtrArray *diagnostics)
{
  GStrv messages = g_new0 (char *, diagnostics->len + 1);

  for (guint i = 0; i < diagnostics->len; i++)
    messages[i] = capture_diagnostic_format (g_ptr_array_index (diagnostics, i));

  return messages;
}

GStrv
capture_catalog_abridge_warnings (CaptureCatalog *self, guint max_per_code, guint *n_omitted)
{
  g_autoptr (GPtrArray) diagnostics = list_diagnostics (self, max_per_code, n_omitted);

  return format_diagnostics (diagnostics);
}

GStrv
capture_catalog_describe_losses (CaptureCatalog *self)
{
  g_autoptr (GArray) warnings = capture_catalog_list_warnings (self);
  g_autoptr (GPtrArray) diagnostics = list_loss_diagnostics (self, warnings);

  return format_diagnostics (diagnostics);
}

char *
capture_catalog_describe_warning (CaptureCatalog *self, const CaptureWarning *warning)
{
  g_autoptr (CaptureDiagnostic) diagnostic = new_diagnostic (self, warning);

  return capture_diagnostic_format (diagnostic);
}
