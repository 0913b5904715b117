#include "capture-keyword.h"

#include <glib.h>

/* A synonym applies only where it is not itself a keyword. */
/* clang-format off */
static const struct
{
  const char *synonym;
  const char *keyword;
} synonyms[] = {
  /* Formats */
  { "text", "tree" }, { "txt", "tree" }, { "plain", "tree" }, { "txt", "text" }, { "plain", "text" },
  { "table", "text" }, { "md", "markdown" }, { "htm", "html" }, { "gv", "dot" }, { "graphviz", "dot" },
  { "pftrace", "perfetto" }, { "collapsed", "folded" }, { "timer", "timers" },
  /* Metrics */
  { "avg", "mean" }, { "average", "mean" }, { "median", "p50" }, { "p99.9", "p999" }, { "minimum", "min" },
  { "maximum", "max" }, { "calls", "count" }, { "sum", "total" }, { "self-time", "self" },
  { "exclusive", "self" }, { "total-time", "total" }, { "std-dev", "stddev" }, { "stdev", "stddev" },
  { "std", "stddev" }, { "flop/s", "flop-rate" }, { "flops-per-s", "flop-rate" }, { "bytes/s", "byte-rate" },
  { "bytes-per-s", "byte-rate" },
  /* Kinds */
  { "async", "free" }, { "warn", "warning" },
};
/* clang-format on */

static const char *
find_normalized (const char *word, const char *const *keywords)
{
  if (g_strv_contains (keywords, word))
    return g_intern_string (word);

  for (guint i = 0; i < G_N_ELEMENTS (synonyms); i++)
    if (g_str_equal (word, synonyms[i].synonym) && g_strv_contains (keywords, synonyms[i].keyword))
      return g_intern_static_string (synonyms[i].keyword);

  return nullptr;
}

const char *
capture_keyword_find (const char *text, const char *keywords)
{
  static const char *const optional_suffixes[] = { "", "-ns", "s" };
  g_auto (GStrv) list = g_strsplit (keywords, ", ", -1);
  g_autofree char *word = g_strdelimit (g_strstrip (g_ascii_strdown (text, -1)), "_ ", '-');
  const char *keyword = nullptr;

  for (guint i = 0; i < G_N_ELEMENTS (optional_suffixes) && keyword == nullptr; i++)
    if (g_str_has_suffix (word, optional_suffixes[i]))
      {
        g_autofree char *stem = g_strndup (word, strlen (word) - strlen (optional_suffixes[i]));

        keyword = find_normalized (stem, (const char *const *) list);
      }

  return keyword;
}
