#include "capture-demangle.h"

/* The demangler rejects longer symbols, to bound its recursion. */
static constexpr size_t MAX_SYMBOL_LENGTH = 1024;

/* A constraint can be inside a template argument list, inside a nested name. Each is closed by an "E". */
static constexpr int MAX_OPEN_LISTS = 2;

/* NOLINTNEXTLINE(bugprone-reserved-identifier): the C++ ABI's name */
char *__cxa_demangle (const char *symbol, char *buffer, size_t *size, int *status);

/* Demangles the first @length bytes of @encoding (a symbol after its "_Z") followed by @terminator, without
 * the return type. Returns nullptr if that is not a valid encoding.
 *
 * __cxa_demangle() has no options, but it omits the return type of the function that encloses a local name.
 * So this demangles a local variable "x" of the function. */
static char *
demangle_encoding (const char *encoding, size_t length, const char *terminator)
{
  g_autofree char *local = g_strdup_printf ("_ZZ%.*s%sE1x", (int) length, encoding, terminator);
  char *text = __cxa_demangle (local, nullptr, nullptr, nullptr);

  if (text != nullptr && g_str_has_suffix (text, "::x"))
    text[strlen (text) - strlen ("::x")] = '\0';

  return text;
}

/* Demangles the first @length bytes of @encoding, after closing any lists that are open there. For a local
 * name whose own name is not in that prefix, the result is the enclosing function. */
static char *
demangle_prefix (const char *encoding, size_t length)
{
  for (size_t start = 0; start < length && (start == 0 || encoding[start - 1] == 'Z'); start++)
    for (int n_lists = 0; n_lists <= MAX_OPEN_LISTS; n_lists++)
      {
        g_autofree char *terminator = g_strnfill ((gsize) n_lists, 'E');
        g_autofree char *text = demangle_encoding (encoding + start, length - start, terminator);
        g_autofree char *control = nullptr;

        if (text == nullptr)
          continue;

        /* If any other character works too, the prefix ends inside an identifier, which consumed it. */
        if (n_lists > 0)
          {
            terminator[0] = '$';
            control = demangle_encoding (encoding + start, length - start, terminator);
          }
        if (control == nullptr)
          return g_steal_pointer (&text);
      }

  return nullptr;
}

/* Demangles @encoding up to its first constraint ("Q") or, if that fails, up to the last template argument
 * list ("I") before which it is valid. Sets @length to the number of bytes used. */
static char *
demangle_unconstrained_prefix (const char *encoding, size_t *length)
{
  size_t limit = strnlen (encoding, MAX_SYMBOL_LENGTH);
  char *text;

  for (*length = 1; *length < limit; ++*length)
    if (encoding[*length] == 'Q' && (text = demangle_prefix (encoding, *length)) != nullptr)
      return text;

  while (--*length > 0)
    if (encoding[*length] == 'I' && (text = demangle_prefix (encoding, *length)) != nullptr)
      return text;

  return nullptr;
}

/* Returns @name up to its last parameter list. */
static char *
remove_parameters (const char *name)
{
  int depth = 0;

  /* In a template without a parameter list, any parentheses are in the template arguments. */
  if (!g_str_has_suffix (name, ">"))
    for (const char *c = strrchr (name, ')'); c != nullptr && c > name; c--)
      {
        depth += (*c == ')') - (*c == '(');
        if (depth == 0)
          return g_strndup (name, (gsize) (c - name));
      }

  return g_strdup (name);
}

/* Sets the name and the bare name of @self from @encoding, as far as that can be demangled. */
static void
set_short_names (CaptureDemangledName *self, const char *encoding)
{
  g_autofree char *name = demangle_encoding (encoding, strlen (encoding), "");
  g_autofree char *prefix = nullptr;
  size_t length = 0;

  if (name == nullptr || strstr (name, " requires ") != nullptr)
    prefix = demangle_unconstrained_prefix (encoding, &length);

  if (name == nullptr && prefix != nullptr)
    self->name = g_strdup_printf ("%s [%s]", prefix, encoding + length);
  else if (prefix != nullptr && strstr (name, prefix) != nullptr)
    /* The demangler does print the return type of a function with a trailing constraint. */
    self->name = g_strdup (strstr (name, prefix));
  else
    self->name = g_strdup (name != nullptr ? name : self->full);

  self->bare = remove_parameters (prefix != nullptr ? prefix : self->name);
}

CaptureDemangledName
capture_demangle_symbol (const char *symbol)
{
  size_t length = strcspn (symbol, ".@");
  g_autofree char *stem = g_strndup (symbol, length > 0 ? length : strlen (symbol));
  CaptureDemangledName self = {};

  if (!g_str_has_prefix (stem, "_Z"))
    return (CaptureDemangledName){ g_strdup (stem), g_strdup (stem), g_strdup (stem) };

  self.full = __cxa_demangle (stem, nullptr, nullptr, nullptr);

  /* For the body of a coroutine, the first "." is in a parameter's type, and the suffix is significant. */
  if (self.full == nullptr && (self.full = __cxa_demangle (symbol, nullptr, nullptr, nullptr)) != nullptr)
    return (CaptureDemangledName){ self.full, g_strdup (self.full), remove_parameters (self.full) };

  if (self.full == nullptr)
    self.full = g_strdup (stem);
  set_short_names (&self, stem + strlen ("_Z"));

  return self;
}

void
capture_demangled_name_clear (CaptureDemangledName *self)
{
  g_clear_pointer (&self->full, g_free);
  g_clear_pointer (&self->name, g_free);
  g_clear_pointer (&self->bare, g_free);
}
