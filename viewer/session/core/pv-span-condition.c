#include "config.h"

#include "pv-span-condition.h"

#include <math.h>

#include "base/capture-json-reader.h"
#include "base/capture-text-matcher.h"
#include "base/capture-time-parser.h"
#include "format/capture-event-name.h"
#include "sql/capture-query.h"

/* Typographic quotes are accepted, since input methods and pasted text have them. */
#define QUOTED "\"[^\"]*\"|'[^']*'|“[^”]*”|„[^“]*“|‘[^’]*’"
#define AND_PATTERN "(?:" QUOTED ")(*SKIP)(*FAIL)|\\s+and\\s+|\\s*&&\\s*"

/* The last operator splits a term, since a C++ name may contain one. */
#define TERM_PATTERN "^(.*?)\\s*(==?|!=|<>|[<>]=?|≤|≥|≠)\\s*(?:(" QUOTED ")|([^\\s\"'“„‘=<>!≤≥≠][^=<>≤≥≠]*))$"

typedef struct
{
  GString *sql;
  char *name;
  bool has_comparison;
} Parser;

static char *
strip_quotes (const char *text)
{
  if (!g_regex_match_simple ("^(?:" QUOTED ")$", text, 0, 0))
    return g_strdup (text);

  return g_utf8_substring (text, 1, g_utf8_strlen (text, -1) - 1);
}

static const char *
get_sql_operator (const char *text)
{
  return g_str_equal (text, "≤")   ? "<="
         : g_str_equal (text, "≥") ? ">="
         : g_str_equal (text, "≠") ? "!="
                                   : text;
}

/* Returns false if another term has named another event. */
static bool
set_name (Parser *parser, const char *name)
{
  if (*name == '\0' || g_ascii_strcasecmp (name, "duration") == 0)
    return true;

  if (parser->name == nullptr)
    parser->name = g_strdup (name);

  return g_str_equal (parser->name, name);
}

static void
append_attribute (GString *sql, const char *key)
{
  capture_query_append_sql (sql, "attributes ->> '$.\"%q\"'", key);
}

/* An unquoted value also equals the string of its spelling, as `code = 404` does "404". */
static void
append_attribute_term (GString *sql, const char *key, const char *sign, const char *value, bool is_quoted)
{
  bool is_negated = g_str_equal (sign, "!=") || g_str_equal (sign, "<>");
  bool is_boolean = g_ascii_strcasecmp (value, "true") == 0 || g_ascii_strcasecmp (value, "false") == 0;
  double number;
  bool is_number = capture_json_parse_double (value, strlen (value), &number) && isfinite (number);

  g_string_append (sql, " AND ");
  append_attribute (sql, key);
  if (is_quoted || !(is_number || is_boolean))
    {
      capture_query_append_sql (sql, " %s %Q", sign, value);
    }
  else if (is_negated || *sign == '=')
    {
      capture_query_append_sql (sql, " %s (%s, %Q)", is_negated ? "NOT IN" : "IN", value, value);
    }
  else
    {
      /* SQLite orders every string after every number. */
      capture_query_append_sql (sql, " %s %s AND typeof(", sign, value);
      append_attribute (sql, key);
      g_string_append (sql, ") != 'text'");
    }
}

static bool
parse_term (Parser *parser, const char *term)
{
  g_autoptr (GRegex) regex = g_regex_new (TERM_PATTERN, 0, 0, nullptr);
  g_autoptr (GMatchInfo) match = nullptr;
  int64_t duration_ns;

  if (!g_regex_match (regex, term, 0, &match))
    {
      g_autofree char *name = strip_quotes (term);

      return set_name (parser, name);
    }

  g_autofree char *left = g_match_info_fetch (match, 1);
  g_autofree char *sign = g_match_info_fetch (match, 2);
  g_autofree char *quoted = g_match_info_fetch (match, 3);
  g_autofree char *value = *quoted != '\0' ? strip_quotes (quoted) : g_match_info_fetch (match, 4);
  g_autofree char *subject = strip_quotes (left);
  const char *sql_operator = get_sql_operator (sign);

  /* `ttl = 5s` compares an attribute with a string, since no duration is exact. */
  bool is_ordering = strchr ("<>", *sql_operator) != nullptr && !g_str_equal (sql_operator, "<>");

  parser->has_comparison = true;
  if (*quoted == '\0' && is_ordering && capture_time_parse (value, 0, &duration_ns) == nullptr)
    {
      capture_query_append_sql (parser->sql, " AND duration_ns %s %lld", sql_operator,
                                (long long) duration_ns);
      return set_name (parser, subject);
    }

  append_attribute_term (parser->sql, subject, sql_operator, value, *quoted != '\0');
  return *subject != '\0' && strchr (subject, '"') == nullptr;
}

/* Returns the events in @stats whose name or group contains @part, or all of them for "". */
static GPtrArray *
find_events_containing (const CaptureStats *stats, const char *part)
{
  CaptureTextMatcher *matcher = capture_text_matcher_new ();
  GPtrArray *events = g_ptr_array_new ();

  capture_text_matcher_set_text (matcher, part);
  for (guint i = 0; i < stats->n_events + stats->n_signals; i++)
    {
      const CaptureEventStats *row =
          i < stats->n_events ? stats->events[i] : stats->signals[i - stats->n_events];

      if (capture_text_matcher_matches_event (matcher, row->event))
        g_ptr_array_add (events, (gpointer) row->event);
    }

  capture_text_matcher_free (matcher);
  return events;
}

/* @name stands for the events that it names, or else for those that contain it. */
static void
append_name_term (GString *sql, const char *name, const CaptureStats *stats)
{
  g_autoptr (GPtrArray) all = find_events_containing (stats, "");
  g_autoptr (GPtrArray) named = capture_events_find_by_name (all, name);
  g_autoptr (GPtrArray) events =
      named->len > 0 ? g_steal_pointer (&named) : find_events_containing (stats, name);

  g_string_append (sql, " AND name IN (");
  for (guint i = 0; i < events->len; i++)
    capture_query_append_sql (sql, i > 0 ? ", %Q" : "%Q", ((const CaptureEvent *) events->pdata[i])->name);

  /* The first list is pushed down to the index. The second separates events of one name. */
  g_string_append (sql, ") AND (group_name, name) IN (VALUES (NULL, NULL)");
  for (guint i = 0; i < events->len; i++)
    capture_query_append_sql (sql, ", (%Q, %Q)", ((const CaptureEvent *) events->pdata[i])->group,
                              ((const CaptureEvent *) events->pdata[i])->name);
  g_string_append_c (sql, ')');
}

PvSpanCondition *
pv_span_condition_parse (const char *text, const CaptureStats *stats)
{
  g_auto (GStrv) terms = g_regex_split_simple (AND_PATTERN, text, G_REGEX_CASELESS, 0);
  g_autoptr (GString) sql =
      g_string_new ("SELECT name, duration_ns, start_ns, thread_id, attributes, id FROM spans WHERE true");
  Parser parser = { sql };
  bool is_valid = true;

  for (guint i = 0; terms != nullptr && terms[i] != nullptr && is_valid; i++)
    is_valid = parse_term (&parser, g_strstrip (terms[i]));

  g_autofree char *name = parser.name != nullptr ? parser.name : g_strdup ("");
  if (!is_valid || !parser.has_comparison)
    return nullptr;

  g_autoptr (GPtrArray) literal_matches = find_events_containing (stats, text);
  if (literal_matches->len > 0)
    return nullptr;

  if (*name != '\0')
    append_name_term (sql, name, stats);
  g_string_append (sql, " ORDER BY duration_ns DESC");

  PvSpanCondition condition = { g_steal_pointer (&name), g_string_free (g_steal_pointer (&sql), false) };
  return g_memdup2 (&condition, sizeof condition);
}

void
pv_span_condition_free (PvSpanCondition *self)
{
  g_free (self->name);
  g_free (self->sql);
  g_free (self);
}
