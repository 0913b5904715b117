/* Gives each function an event of its own. Functions of one event kind, group and name are homonyms. Each
 * homonym's event gets the shortest suffix that distinguishes it, so that the names do not depend on the
 * order of the first calls. Naming n homonyms is O(n), so it is deferred to the next flush. */
#include "capture-writer-internal.h"

#include "base/capture-map.h"
#include "capture-observed-sites-private.h"
#include "format/capture-event-name.h"
#include "format/capture-observed-event.h"

typedef struct Function Function;
struct Function
{
  CaptureEvent event;
  CaptureFunctionId id;
  const char *path; /* id.file without "." and ".." components or a leading "/" */
  Function *next_in_bucket;
};

struct _CaptureFunctionTable
{
  GHashTable *by_event; /* owns the Function */
  GHashTable *buckets;  /* from a GBytes key to the first Function that may be identical */
  GHashTable *homonyms; /* from a GBytes key to a GPtrArray of Function */
  GPtrArray *unnamed;   /* the homonym arrays that have grown since the last flush */
  GHashTable *is_unnamed;
  CaptureMap
      short_name_matches; /* from the ids of a function's event and another, to 1 + whether they match */
};

CaptureFunctionTable *
capture_function_table_new (void)
{
  CaptureFunctionTable *self = g_new0 (CaptureFunctionTable, 1);

  self->by_event = g_hash_table_new_full (nullptr, nullptr, nullptr, g_free);
  self->buckets =
      g_hash_table_new_full (g_bytes_hash, g_bytes_equal, (GDestroyNotify) g_bytes_unref, nullptr);
  self->homonyms = g_hash_table_new_full (g_bytes_hash, g_bytes_equal, (GDestroyNotify) g_bytes_unref,
                                          (GDestroyNotify) g_ptr_array_unref);
  self->unnamed = g_ptr_array_new ();
  self->is_unnamed = g_hash_table_new (nullptr, nullptr);

  return self;
}

void
capture_function_table_free (CaptureFunctionTable *self)
{
  g_hash_table_unref (self->by_event);
  g_hash_table_unref (self->buckets);
  g_hash_table_unref (self->homonyms);
  g_ptr_array_unref (self->unnamed);
  g_hash_table_unref (self->is_unnamed);
  capture_map_clear (&self->short_name_matches);
  g_free (self);
}

static const char *
get_basename (const char *path)
{
  const char *slash = strrchr (path, '/');

  return slash != nullptr ? slash + 1 : path;
}

static bool
has_path_suffix (const char *path, const char *suffix)
{
  size_t offset = strlen (path) - strlen (suffix);

  return g_str_has_suffix (path, suffix) && (offset == 0 || path[offset - 1] == '/');
}

/* Translation units may include one header by different relative paths. */
static bool
is_header (const char *path)
{
  const char *extension = strrchr (path, '.');

  return extension != nullptr && extension[1] == 'h';
}

/* For two functions of one bucket, whose strings are interned. */
static bool
is_same_function (const Function *a, const Function *b)
{
  return (has_path_suffix (a->path, b->path) || has_path_suffix (b->path, a->path)) &&
         (a->id.module == b->id.module || (a->id.build_id == b->id.build_id && *a->id.build_id != '\0'));
}

static void
add_homonym (CaptureFunctionTable *self, Function *function)
{
  const uintptr_t key[] = { function->event.kind, (uintptr_t) function->event.group,
                            (uintptr_t) function->id.name };
  g_autoptr (GBytes) bytes = g_bytes_new (key, sizeof key);
  GPtrArray *homonyms = g_hash_table_lookup (self->homonyms, bytes);

  if (homonyms == nullptr)
    g_hash_table_insert (self->homonyms, g_steal_pointer (&bytes), homonyms = g_ptr_array_new ());

  g_ptr_array_add (homonyms, function);
  if (homonyms->len > 1 && g_hash_table_add (self->is_unnamed, homonyms))
    g_ptr_array_add (self->unnamed, homonyms);
}

static const Function *
intern_function (CaptureWriter *writer, Function function)
{
  CaptureFunctionTable *self = writer->functions;
  const char *file_key = is_header (function.path)
                             ? capture_writer_intern_text (writer, get_basename (function.path))
                             : function.path;
  const uintptr_t key[] = { function.event.kind,
                            (uintptr_t) function.event.group,
                            (uintptr_t) function.id.name,
                            (uintptr_t) file_key,
                            function.id.line,
                            function.id.column };
  g_autoptr (GBytes) bytes = g_bytes_new (key, sizeof key);

  function.next_in_bucket = g_hash_table_lookup (self->buckets, bytes);
  for (const Function *other = function.next_in_bucket; other != nullptr; other = other->next_in_bucket)
    if (is_same_function (other, &function))
      return other;

  /* The first function of a name shares the event of the zones that the program gave that name. */
  capture_writer_intern_event (writer, &function.event);
  if (g_hash_table_contains (self->by_event, GUINT_TO_POINTER (function.event.id)))
    capture_writer_define_event (writer, &function.event);
  capture_catalog_encode_function (&writer->definitions, &function.event, &function.id);

  Function *copy = g_memdup2 (&function, sizeof function);
  g_hash_table_insert (self->by_event, GUINT_TO_POINTER (copy->event.id), copy);
  g_hash_table_insert (self->buckets, g_steal_pointer (&bytes), copy);
  add_homonym (self, copy);

  return copy;
}

guint
capture_writer_add_function_site_of_kind (CaptureWriter *self,
                                          CaptureEventKind kind,
                                          const char *group,
                                          const char *name,
                                          const CaptureFunctionId *id,
                                          const char *function)
{
  const char *file = capture_writer_intern_text (self, id->file);
  g_autofree char *absolute_path = g_canonicalize_filename (file, "/");
  Function candidate = {
    .event = { 0, kind, capture_writer_intern_text (self, group), capture_writer_intern_text (self, name) },
    .id = { capture_writer_intern_text (self, id->name), file, id->line, id->column,
            capture_writer_intern_text (self, id->module), capture_writer_intern_text (self, id->build_id),
            id->address },
    .path = capture_writer_intern_text (self, absolute_path + strspn (absolute_path, "/")),
  };

  if (id->address != 0)
    {
      g_autofree char *location =
          g_strdup_printf ("%s+0x%" G_GINT64_MODIFIER "x", candidate.event.group, id->address);

      candidate.path = capture_writer_intern_text (self, location);
    }

  return capture_writer_add_event_site (self, &intern_function (self, candidate)->event, file, id->line,
                                        function);
}

guint
capture_writer_add_function_site (CaptureWriter *self,
                                  const char *group,
                                  const char *name,
                                  const CaptureFunctionId *id,
                                  const char *function)
{
  return capture_writer_add_function_site_of_kind (self, CAPTURE_EVENT_ZONE, group, name, id, function);
}

guint
capture_writer_copy_site (CaptureWriter *self, CaptureCatalog *catalog, const CaptureSite *site)
{
  const CaptureEvent *event = site->event;
  const CaptureStall *stall = capture_catalog_get_stall (catalog, event->id);
  CaptureFunctionId id;

  if (site->parent != nullptr)
    {
      guint parent_site = capture_writer_copy_site (self, catalog, site->parent);
      CaptureSite base = { event, site->file, site->function, site->line };

      return capture_writer_add_task_site (self, capture_writer_copy_site (self, catalog, &base),
                                           parent_site);
    }
  if (stall != nullptr)
    return capture_writer_intern_stall (self, stall);
  if ((event->kind != CAPTURE_EVENT_ZONE && event->kind != CAPTURE_EVENT_STACK_FRAME) ||
      !capture_catalog_get_function (catalog, event->id, &id))
    return capture_writer_add_site (self, event->kind, event->group, event->name, site->file, site->line,
                                    site->function);

  guint definition = capture_writer_add_function_site_of_kind (self, event->kind, event->group, event->name,
                                                               &id, site->function);
  return capture_writer_add_event_site (
      self, &(CaptureEvent){ capture_writer_get_site (self, definition)->event, event->kind }, site->file,
      site->line, site->function);
}

bool
capture_writer_is_short_name_of (CaptureWriter *self, guint site, guint function_event)
{
  CaptureFunctionTable *table = self->functions;
  const Function *function = g_hash_table_lookup (table->by_event, GUINT_TO_POINTER (function_event));
  guint event = capture_writer_get_site (self, site)->event;

  if (function == nullptr)
    return false;

  guint result = capture_map_find (&table->short_name_matches, function_event, event);
  if (result == 0)
    {
      const CaptureEvent *named = &g_array_index (self->events, CaptureEvent, event);

      result = 1 + (named->group == function->event.group &&
                    capture_name_has_short_name (function->id.name, named->name));
      capture_map_add (&table->short_name_matches, function_event, event, result);
    }

  return result > 1;
}

static void
increment_count (GHashTable *counts, const char *key)
{
  g_hash_table_insert (counts, (gpointer) key,
                       GUINT_TO_POINTER (GPOINTER_TO_UINT (g_hash_table_lookup (counts, key)) + 1));
}

static bool
is_unique (GHashTable *counts, const char *key)
{
  return GPOINTER_TO_UINT (g_hash_table_lookup (counts, key)) == 1;
}

/* Replaces each of @paths, which are interned, by its shortest suffix that no different path has. */
static void
shorten_paths (const char **paths, guint n_paths)
{
  g_autoptr (GHashTable) seen = g_hash_table_new (nullptr, nullptr);
  g_autoptr (GHashTable) counts = g_hash_table_new (g_str_hash, g_str_equal);

  for (guint i = 0; i < n_paths; i++)
    if (g_hash_table_add (seen, (gpointer) paths[i]))
      for (const char *c = paths[i]; *c != '\0'; c++)
        if (c == paths[i] || c[-1] == '/')
          increment_count (counts, c);

  for (guint i = 0; i < n_paths; i++)
    for (const char *c = paths[i]; *c != '\0'; c++)
      if (c > paths[i] && c[-1] == '/' && is_unique (counts, c))
        paths[i] = c;
}

typedef enum
{
  LABEL_LINE,
  LABEL_COLUMN,
  LABEL_MODULE,
  N_LABEL_PARTS,
} LabelPart;

/* Appends @part to those of @labels that are not unique. */
static void
extend_labels (char **labels, const GPtrArray *homonyms, const char **modules, LabelPart part)
{
  g_autoptr (GHashTable) counts = g_hash_table_new (g_str_hash, g_str_equal);
  g_autoptr (GPtrArray) replaced = g_ptr_array_new_with_free_func (g_free);

  for (guint i = 0; i < homonyms->len; i++)
    increment_count (counts, labels[i]);

  for (guint i = 0; i < homonyms->len; i++)
    {
      const CaptureFunctionId *id = &((const Function *) homonyms->pdata[i])->id;
      guint number = part == LABEL_LINE ? id->line : id->column;

      if (is_unique (counts, labels[i]) || (part == LABEL_MODULE ? *modules[i] == '\0' : number == 0))
        continue;

      g_ptr_array_add (replaced, labels[i]);
      labels[i] = part == LABEL_MODULE
                      ? g_strconcat (labels[i], *labels[i] != '\0' ? ", " : "", modules[i], nullptr)
                      : g_strdup_printf ("%s:%u", labels[i], number);
    }
}

static void
name_homonyms (CaptureWriter *self, const GPtrArray *homonyms)
{
  g_autofree const char **paths = g_new (const char *, homonyms->len);
  g_autofree const char **modules = g_new (const char *, homonyms->len);
  g_auto (GStrv) labels = g_new0 (char *, homonyms->len + 1);

  for (guint i = 0; i < homonyms->len; i++)
    {
      paths[i] = ((const Function *) homonyms->pdata[i])->path;
      modules[i] = ((const Function *) homonyms->pdata[i])->id.module;
    }

  shorten_paths (paths, homonyms->len);
  shorten_paths (modules, homonyms->len);
  for (guint i = 0; i < homonyms->len; i++)
    labels[i] = g_strdup (paths[i]);
  for (LabelPart part = 0; part < N_LABEL_PARTS; part++)
    extend_labels (labels, homonyms, modules, part);

  for (guint i = 0; i < homonyms->len; i++)
    {
      Function *function = homonyms->pdata[i];
      g_autofree char *name = *labels[i] != '\0' ? g_strdup_printf ("%s [%s]", function->id.name, labels[i])
                                                 : g_strdup (function->id.name);

      if (g_str_equal (name, function->event.name))
        continue;

      function->event.name = capture_writer_intern_text (self, name);
      capture_writer_rename_function (self, &function->event, &function->id);
    }
}

void
capture_writer_name_functions (CaptureWriter *self)
{
  CaptureFunctionTable *table = self->functions;

  for (guint i = 0; i < table->unnamed->len; i++)
    name_homonyms (self, table->unnamed->pdata[i]);

  g_ptr_array_set_size (table->unnamed, 0);
  g_hash_table_remove_all (table->is_unnamed);
}
