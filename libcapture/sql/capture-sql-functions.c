/* The SQL functions that SQLite 3.40 lacks: percentiles, the standard deviation, REGEXP and
 * format_duration(). */
#include "config.h"

#include "capture-query-private.h"

#include "base/capture-text.h"

#include <glib/gi18n-lib.h>
#include <math.h>

typedef struct
{
  double value;
  int64_t count;
} Frequency;

/* Durations repeat, so a set takes memory for its distinct values only. */
typedef struct
{
  GArray *frequencies;
  CaptureMap indexes; /* the bits of a value → its index in @frequencies, plus 1 */
  int64_t count;
  double fraction;
  bool has_reals;
} Distribution;

typedef struct
{
  const char *name;
  int n_arguments;
  double max_argument; /* the argument that selects the greatest value */
  bool is_discrete;
} PercentileClass;

static const PercentileClass percentile_classes[] = {
  { "median", 1, 1 },
  { "percentile", 2, 100 },
  { "percentile_cont", 2, 1 },
  { "percentile_disc", 2, 1, true },
};

/* Welford's algorithm. */
typedef struct
{
  int64_t count;
  double mean;
  double squared_deviations;
} Moments;

G_GNUC_PRINTF (2, 3)
static void
set_error (sqlite3_context *context, const char *format, ...)
{
  va_list arguments;

  va_start (arguments, format);
  g_autofree char *message = g_strdup_vprintf (format, arguments);
  va_end (arguments);
  sqlite3_result_error (context, message, -1);
}

/* Returns false for NULL, which aggregates ignore, and also sets an error for a value that is not a number.
 */
static bool
check_number (sqlite3_context *context, const char *function, sqlite3_value *value)
{
  int type = sqlite3_value_numeric_type (value);

  if (type == SQLITE_TEXT || type == SQLITE_BLOB)
    set_error (context, _ ("%s() expects numbers, but got “%s”"), function,
               (const char *) sqlite3_value_text (value));

  return type == SQLITE_INTEGER || type == SQLITE_FLOAT;
}

static void
change_frequency (Distribution *self, double value, int64_t change)
{
  uint32_t bits[2];

  memcpy (bits, &value, sizeof bits);
  uint32_t position = capture_map_find (&self->indexes, bits[0], bits[1]);
  if (position == 0)
    {
      position = g_array_append_vals (self->frequencies, &(Frequency){ value }, 1)->len;
      capture_map_add (&self->indexes, bits[0], bits[1], position);
    }

  g_array_index (self->frequencies, Frequency, position - 1).count += change;
  self->count += change;
}

static void
update_distribution (sqlite3_context *context, sqlite3_value **argv, int change)
{
  const PercentileClass *class = sqlite3_user_data (context);
  Distribution *self = sqlite3_aggregate_context (context, sizeof *self);
  double fraction = 0.5;

  if (class->n_arguments == 2)
    {
      int type = sqlite3_value_numeric_type (argv[1]);

      fraction = type == SQLITE_INTEGER || type == SQLITE_FLOAT
                     ? sqlite3_value_double (argv[1]) / class->max_argument
                     : -1;
    }

  if (self == nullptr)
    sqlite3_result_error_nomem (context);
  else if (fraction < 0 || fraction > 1 || (self->frequencies != nullptr && fraction != self->fraction))
    set_error (context, _ ("The second argument of %s() must be a constant from 0 to %d"), class->name,
               (int) class->max_argument);
  else if (check_number (context, class->name, argv[0]))
    {
      if (self->frequencies == nullptr)
        self->frequencies = g_array_new (false, false, sizeof (Frequency));
      self->fraction = fraction;
      self->has_reals |= sqlite3_value_type (argv[0]) == SQLITE_FLOAT;
      change_frequency (self, sqlite3_value_double (argv[0]), change);
    }
}

static void
add_to_distribution (sqlite3_context *context, int argc, sqlite3_value **argv)
{
  update_distribution (context, argv, 1);
}

static void
remove_from_distribution (sqlite3_context *context, int argc, sqlite3_value **argv)
{
  update_distribution (context, argv, -1);
}

static int
compare_frequencies (gconstpointer a, gconstpointer b)
{
  return CAPTURE_COMPARE (((const Frequency *) a)->value, ((const Frequency *) b)->value);
}

/* Sorts the values, and drops those that have left a window. */
static void
sort_distribution (Distribution *self)
{
  g_autoptr (GArray) sorted = g_steal_pointer (&self->frequencies);

  g_array_sort (sorted, compare_frequencies);
  capture_map_clear (&self->indexes);
  self->indexes = (CaptureMap){};
  self->frequencies = g_array_new (false, false, sizeof (Frequency));
  self->count = 0;
  for (guint i = 0; i < sorted->len; i++)
    if (g_array_index (sorted, Frequency, i).count > 0)
      change_frequency (self, g_array_index (sorted, Frequency, i).value,
                        g_array_index (sorted, Frequency, i).count);
}

static double
get_ranked_value (const Distribution *self, int64_t rank)
{
  const Frequency *frequency = &g_array_index (self->frequencies, Frequency, 0);

  for (; rank >= frequency->count; frequency++)
    rank -= frequency->count;

  return frequency->value;
}

static void
compute_percentile (sqlite3_context *context)
{
  const PercentileClass *class = sqlite3_user_data (context);
  Distribution *self = sqlite3_aggregate_context (context, 0);

  if (self == nullptr || self->count == 0)
    return;

  sort_distribution (self);
  if (class->is_discrete)
    {
      /* The nearest rank. The factor absorbs the rounding in a product such as 0.07 × 100. */
      int64_t rank = (int64_t) ceil (self->fraction * (double) self->count * (1 - 0x1p-50));
      double value = get_ranked_value (self, MAX (rank - 1, 0));

      if (self->has_reals || fabs (value) >= 0x1p53)
        sqlite3_result_double (context, value);
      else
        sqlite3_result_int64 (context, (int64_t) value);
      return;
    }

  double position = self->fraction * (double) (self->count - 1);
  double low = get_ranked_value (self, (int64_t) position);
  double high = get_ranked_value (self, (int64_t) ceil (position));
  sqlite3_result_double (context, low == high ? low : low + (high - low) * (position - floor (position)));
}

static void
finish_percentile (sqlite3_context *context)
{
  Distribution *self = sqlite3_aggregate_context (context, 0);

  compute_percentile (context);
  if (self != nullptr)
    {
      g_clear_pointer (&self->frequencies, g_array_unref);
      capture_map_clear (&self->indexes);
    }
}

static void
update_moments (sqlite3_context *context, sqlite3_value *argument, int change)
{
  Moments *self = sqlite3_aggregate_context (context, sizeof *self);

  if (self == nullptr)
    sqlite3_result_error_nomem (context);
  if (self == nullptr || !check_number (context, sqlite3_user_data (context), argument))
    return;

  double value = sqlite3_value_double (argument);
  double deviation = value - self->mean;
  self->count += change;
  self->mean = self->count > 0 ? self->mean + change * deviation / (double) self->count : 0;
  self->squared_deviations =
      self->count > 1 ? self->squared_deviations + change * deviation * (value - self->mean) : 0;
}

static void
add_to_moments (sqlite3_context *context, int argc, sqlite3_value **argv)
{
  update_moments (context, argv[0], 1);
}

static void
remove_from_moments (sqlite3_context *context, int argc, sqlite3_value **argv)
{
  update_moments (context, argv[0], -1);
}

static void
compute_spread (sqlite3_context *context)
{
  const Moments *self = sqlite3_aggregate_context (context, 0);

  if (self == nullptr || self->count < 2)
    return;

  double variance = MAX (self->squared_deviations, 0) / (double) (self->count - 1);
  sqlite3_result_double (context,
                         g_str_equal (sqlite3_user_data (context), "variance") ? variance : sqrt (variance));
}

static void
match_regex (sqlite3_context *context, int argc, sqlite3_value **argv)
{
  const char *pattern = (const char *) sqlite3_value_text (argv[0]);
  const char *text = (const char *) sqlite3_value_text (argv[1]);
  GRegex *cached = sqlite3_get_auxdata (context, 0);
  g_autoptr (GError) error = nullptr;

  if (pattern == nullptr || text == nullptr)
    return;

  g_autofree char *valid_pattern = cached == nullptr ? g_utf8_make_valid (pattern, -1) : nullptr;
  GRegex *regex = cached != nullptr ? cached : g_regex_new (valid_pattern, 0, 0, &error);
  if (regex == nullptr)
    {
      sqlite3_result_error (context, error->message, -1);
      return;
    }

  sqlite3_result_int (context,
                      g_utf8_validate (text, -1, nullptr) && g_regex_match (regex, text, 0, nullptr));
  if (cached == nullptr)
    sqlite3_set_auxdata (context, 0, regex, (GDestroyNotify) g_regex_unref);
}

static void
format_duration (sqlite3_context *context, int argc, sqlite3_value **argv)
{
  if (check_number (context, "format_duration", argv[0]))
    sqlite3_result_text (context, capture_text_format_duration (sqlite3_value_double (argv[0])), -1, g_free);
}

int
capture_sql_create_functions (sqlite3 *database)
{
  constexpr int flags = SQLITE_UTF8 | SQLITE_DETERMINISTIC;
  static const char *const spread_names[] = { "stddev", "variance" };
  int status = SQLITE_OK;

  for (guint i = 0; i < G_N_ELEMENTS (percentile_classes) && status == SQLITE_OK; i++)
    status = sqlite3_create_window_function (
        database, percentile_classes[i].name, percentile_classes[i].n_arguments, flags,
        (void *) &percentile_classes[i], add_to_distribution, finish_percentile, compute_percentile,
        remove_from_distribution, nullptr);
  for (guint i = 0; i < G_N_ELEMENTS (spread_names) && status == SQLITE_OK; i++)
    status = sqlite3_create_window_function (database, spread_names[i], 1, flags, (void *) spread_names[i],
                                             add_to_moments, compute_spread, compute_spread,
                                             remove_from_moments, nullptr);

  if (status == SQLITE_OK)
    status = sqlite3_create_function (database, "regexp", 2, flags, nullptr, match_regex, nullptr, nullptr);
  if (status == SQLITE_OK)
    status = sqlite3_create_function (database, "format_duration", 1, flags, nullptr, format_duration,
                                      nullptr, nullptr);

  return status;
}
