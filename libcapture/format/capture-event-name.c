/* Implements capture-event-name.h. A name is shortened in stages, from its end, and compared after each. */
#include "config.h"

#include "capture-event-name.h"

#include <glib/gi18n-lib.h>

#include "base/capture-io.h"

static constexpr guint MAX_LISTED_NAMES = 10;

/* Returns the offset of the @open that matches the last character of @text, or 0 if that is not @close. */
static size_t
find_opening_bracket (const GString *text, char open, char close)
{
  int depth = 0;

  for (size_t i = text->len; i-- > 0 && text->str[text->len - 1] == close;)
    if ((depth += (text->str[i] == close) - (text->str[i] == open)) == 0)
      return i;

  return 0;
}

static void
truncate_unless_empty (GString *text, size_t length)
{
  if (length > 0)
    g_string_truncate (text, length);
}

/* Such as " [sort.c]", " [with T = int]", " [clone .actor]" and "[abi:cxx11]", but not "operator[]". */
static void
remove_bracketed_suffixes (GString *text)
{
  size_t offset;

  while ((offset = find_opening_bracket (text, '[', ']')) > 0 &&
         (text->str[offset - 1] == ' ' || g_str_has_prefix (text->str + offset, "[abi:")))
    g_string_truncate (text, offset - (text->str[offset - 1] == ' '));
}

static void
remove_constraints (GString *text)
{
  const char *clause = strstr (text->str, " requires ");

  if (clause != nullptr && memchr (text->str, ')', (size_t) (clause - text->str)) != nullptr)
    g_string_truncate (text, (size_t) (clause - text->str));
}

static void
remove_qualifiers (GString *text)
{
  static const char *const qualifiers[] = { " noexcept", " &&", " &", " volatile", " const" };

  for (guint i = 0; i < G_N_ELEMENTS (qualifiers); i++)
    if (g_str_has_suffix (text->str, qualifiers[i]))
      g_string_truncate (text, text->len - strlen (qualifiers[i]));
}

static void
remove_parameters (GString *text)
{
  if (!g_str_has_suffix (text->str, "operator()"))
    truncate_unless_empty (text, find_opening_bracket (text, '(', ')'));
}

/* Python's "<lambda>" and GCC's "<lambda(int)>" follow a separator, unlike template arguments. */
static bool
starts_template_arguments (const char *text, size_t offset)
{
  return offset > 0 && text[offset] == '<' && strchr (":.", text[offset - 1]) == nullptr;
}

static void
remove_last_template_arguments (GString *text)
{
  size_t offset = find_opening_bracket (text, '<', '>');

  if (starts_template_arguments (text->str, offset) && !g_str_has_suffix (text->str, "operator<=>"))
    g_string_truncate (text, offset - (text->str[offset - 1] == ' '));
}

static void
remove_class_template_arguments (GString *text)
{
  const char *operator_name = strstr (text->str, "::operator");
  size_t end = g_str_has_prefix (text->str, "operator") ? 0
               : operator_name != nullptr               ? (size_t) (operator_name - text->str)
                                                        : text->len;
  size_t length = 0;
  int depth = 0;

  for (size_t i = 0; i < end; i++)
    if (depth > 0 || starts_template_arguments (text->str, i))
      depth += (text->str[i] == '<') - (text->str[i] == '>');
    else
      text->str[length++] = text->str[i];

  g_string_erase (text, (gssize) length, (gssize) (end - length));
}

static void (*const stages[]) (GString *text) = {
  remove_bracketed_suffixes,
  remove_constraints,
  remove_qualifiers,
  remove_parameters,
  remove_last_template_arguments,
  remove_bracketed_suffixes,
  remove_class_template_arguments,
};

/* Returns the part of @text after its last scope separator. */
static const char *
skip_scopes (const char *text)
{
  for (const char *c = text; *c != '\0'; c++)
    if (*c == '.' || (*c == ':' && c > text && c[-1] == ':'))
      text = c + 1;

  return text;
}

static bool
ends_with_scoped_name (const GString *text, const char *short_name)
{
  if (!g_str_has_suffix (text->str, short_name))
    return false;

  size_t offset = text->len - strlen (short_name);
  return offset == 0 || text->str[offset - 1] == '.' ||
         (offset >= 2 && g_str_has_prefix (text->str + offset - 2, "::"));
}

bool
capture_name_has_short_name (const char *name, const char *short_name)
{
  if (*short_name == '\0' || strstr (name, skip_scopes (short_name)) == nullptr)
    return false;

  g_autoptr (GString) text = g_string_new (name);
  for (guint i = 0; !ends_with_scoped_name (text, short_name); i++)
    {
      if (i == G_N_ELEMENTS (stages))
        return false;
      stages[i](text);
    }

  return true;
}

char *
capture_name_dup_identifier (const char *name)
{
  g_autoptr (GString) text = g_string_new (name);

  for (guint i = 0; i < G_N_ELEMENTS (stages); i++)
    stages[i](text);

  return g_strdup (skip_scopes (text->str));
}

/* Returns the text after "GROUP/", or @name if it does not start with that. */
static const char *
skip_group (const CaptureEvent *event, const char *name)
{
  size_t length = strlen (event->group);

  return strncmp (name, event->group, length) == 0 && name[length] == '/' ? name + length + 1 : name;
}

static bool
is_exact_name (const char *name, const char *expected)
{
  return g_str_equal (name, expected);
}

GPtrArray *
capture_events_find_by_name (const GPtrArray *events, const char *name)
{
  static bool (*const matchers[]) (const char *, const char *) = { is_exact_name,
                                                                   capture_name_has_short_name };
  GPtrArray *matches = g_ptr_array_new ();

  for (guint pass = 0; pass < G_N_ELEMENTS (matchers) && matches->len == 0; pass++)
    for (guint i = 0; i < events->len; i++)
      {
        const CaptureEvent *event = events->pdata[i];
        const char *without_group = skip_group (event, name);

        if (matchers[pass](event->name, name) ||
            (without_group != name && matchers[pass](event->name, without_group)))
          g_ptr_array_add (matches, (gpointer) event);
      }

  return matches;
}

static const char *
get_name (const GPtrArray *events, guint index)
{
  return ((const CaptureEvent *) events->pdata[index])->name;
}

bool
capture_events_differ_in_name (const GPtrArray *matches)
{
  for (guint i = 1; i < matches->len; i++)
    if (!g_str_equal (get_name (matches, i), get_name (matches, 0)))
      return true;

  return false;
}

char *
capture_events_format_names (const GPtrArray *events)
{
  GString *text = g_string_new (nullptr);

  for (guint i = 0; i < MIN (events->len, MAX_LISTED_NAMES); i++)
    {
      g_string_append (text, i > 0 ? ", " : "");
      g_string_append_printf (text, _ ("“%s”"), get_name (events, i));
    }

  g_string_append (text, events->len > MAX_LISTED_NAMES ? ", …" : "");
  return g_string_free (text, false);
}

bool
capture_events_check_unambiguous (const GPtrArray *matches, const char *name, GError **error)
{
  if (!capture_events_differ_in_name (matches))
    return true;

  g_autofree char *candidates = capture_events_format_names (matches);
  return capture_set_failed_error (error, _ ("More than one event is named “%s”. Choose with one of: %s."),
                                   name, candidates);
}
