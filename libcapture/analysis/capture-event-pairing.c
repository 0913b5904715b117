/* Implements capture-event-pairing.h. Events are bucketed by their shortest name, which counterparts share.
 * Each trace is then paired with the representatives of the earlier ones, by rules of falling certainty. */
#include "capture-event-pairing.h"

#include "format/capture-event-name.h"
#include "trace/capture-trace-internal.h"

/* The inexact rules are quadratic in a bucket's size. Larger buckets are paired by name only. */
static constexpr guint MAX_INEXACT_BUCKET_SIZE = 2000;

typedef struct Entry Entry;
struct Entry
{
  const CaptureEvent *event;
  guint trace;
  bool is_function;
  CaptureFunctionId id;
  GPtrArray *files;    /* the base names of its sites' files */
  guint index_in_file; /* by line, among its trace's functions of the same name and file */
  guint n_in_file;
  guint n_homonyms;      /* its trace's functions of the same name, including itself */
  Entry *representative; /* null if it is one */
  guint last_trace;      /* for a representative: the last trace that has a counterpart */
};

typedef bool (*Rule) (const Entry *a, const Entry *b);

static void
free_entry (gpointer data)
{
  Entry *entry = data;

  g_ptr_array_unref (entry->files);
  g_free (entry);
}

static const char *
get_basename (const char *path)
{
  const char *slash = strrchr (path, '/');

  return slash != nullptr ? slash + 1 : path;
}

static bool
are_homonyms (const Entry *a, const Entry *b)
{
  return a->is_function && b->is_function && g_str_equal (a->id.name, b->id.name);
}

static bool
have_same_position (const Entry *a, const Entry *b)
{
  return a->n_in_file == b->n_in_file && a->index_in_file == b->index_in_file;
}

static bool
matches_path_and_position (const Entry *a, const Entry *b)
{
  return are_homonyms (a, b) && a->id.address == b->id.address && g_str_equal (a->id.file, b->id.file) &&
         g_str_equal (a->id.module, b->id.module) && have_same_position (a, b);
}

static bool
matches_name (const Entry *a, const Entry *b)
{
  return g_str_equal (a->event->name, b->event->name);
}

/* The runs may have been built in different directories. */
static bool
matches_basename (const Entry *a, const Entry *b)
{
  return are_homonyms (a, b) && *a->id.file != '\0' &&
         g_str_equal (get_basename (a->id.file), get_basename (b->id.file));
}

static bool
matches_basename_and_position (const Entry *a, const Entry *b)
{
  return matches_basename (a, b) && have_same_position (a, b);
}

static bool
matches_basename_and_line (const Entry *a, const Entry *b)
{
  return matches_basename (a, b) && a->id.line == b->id.line;
}

static bool
matches_as_only_function (const Entry *a, const Entry *b)
{
  return are_homonyms (a, b) && a->n_homonyms == 1 && b->n_homonyms == 1;
}

static bool
is_abbreviation (const Entry *named, const Entry *function)
{
  /* Release 1.0 gave the static functions of one name their files' base names. */
  g_autofree char *name_with_file =
      g_strdup_printf ("%s [%s]", function->id.name, get_basename (function->id.file));

  return capture_name_has_short_name (function->id.name, named->event->name) ||
         g_str_equal (name_with_file, named->event->name);
}

static Entry *
get_representative (Entry *entry)
{
  while (entry->representative != nullptr)
    entry = entry->representative;

  return entry;
}

static void
add_counterpart (Entry *representative, Entry *entry)
{
  entry->representative = representative;
  representative->last_trace = entry->trace;
}

/* Pairs each unpaired entry of @trace with the only available representative that @rule accepts. */
static void
apply_rule (const GPtrArray *bucket, guint trace, Rule rule)
{
  for (guint i = 0; i < bucket->len; i++)
    {
      Entry *entry = bucket->pdata[i];
      Entry *match = nullptr;
      guint n_matches = 0;

      for (guint j = 0; j < i && entry->trace == trace && entry->representative == nullptr; j++)
        {
          Entry *other = bucket->pdata[j];

          if (other->representative == nullptr && other->last_trace < trace && rule (entry, other))
            {
              match = other;
              n_matches++;
            }
        }

      if (n_matches == 1)
        add_counterpart (match, entry);
    }
}

static void
pair_by_name (const GPtrArray *bucket)
{
  g_autoptr (GHashTable) by_name = g_hash_table_new (g_str_hash, g_str_equal);

  for (guint i = 0; i < bucket->len; i++)
    {
      Entry *entry = bucket->pdata[i];
      Entry *other = g_hash_table_lookup (by_name, entry->event->name);

      if (other != nullptr)
        add_counterpart (other, entry);
      else
        g_hash_table_insert (by_name, (gpointer) entry->event->name, entry);
    }
}

static bool
has_counterpart_in (const GPtrArray *bucket, Entry *entry, guint trace)
{
  for (guint i = 0; i < bucket->len; i++)
    if (((Entry *) bucket->pdata[i])->trace == trace &&
        get_representative (bucket->pdata[i]) == get_representative (entry))
      return true;

  return false;
}

/* Makes @named the representative of the functions that it abbreviates and that its own trace lacks: those in
 * its files or, if there is no counterpart otherwise, the only one. */
static void
absorb_functions (const GPtrArray *bucket, Entry *named)
{
  Entry *candidate = nullptr;
  guint n_candidates = 0;
  bool has_counterpart = false;

  for (guint i = 0; i < bucket->len; i++)
    {
      Entry *function = bucket->pdata[i];

      if (function->trace != named->trace && get_representative (function) == get_representative (named))
        has_counterpart = true;
      else if (function->trace != named->trace && function->is_function &&
               function->representative == nullptr && is_abbreviation (named, function) &&
               !has_counterpart_in (bucket, function, named->trace))
        {
          candidate = function;
          n_candidates++;
          if (g_ptr_array_find_with_equal_func (named->files, get_basename (function->id.file), g_str_equal,
                                                nullptr))
            {
              function->representative = named;
              has_counterpart = true;
            }
        }
    }

  if (!has_counterpart && n_candidates == 1)
    candidate->representative = named;
}

static void
compute_positions (const GPtrArray *bucket)
{
  for (guint i = 0; i < bucket->len; i++)
    for (guint j = 0; j < bucket->len; j++)
      {
        Entry *entry = bucket->pdata[i];
        const Entry *other = bucket->pdata[j];

        if (entry->trace != other->trace || !are_homonyms (entry, other))
          continue;

        entry->n_homonyms++;
        if (!g_str_equal (entry->id.file, other->id.file) ||
            !g_str_equal (entry->id.module, other->id.module))
          continue;

        entry->n_in_file++;
        entry->index_in_file += other->id.line != entry->id.line ? other->id.line < entry->id.line
                                                                 : other->id.column < entry->id.column;
      }
}

static void
pair_bucket (const GPtrArray *bucket, guint n_traces)
{
  static const Rule rules[] = { matches_path_and_position, matches_basename_and_position, matches_name,
                                matches_basename_and_line, matches_as_only_function };

  if (bucket->len > MAX_INEXACT_BUCKET_SIZE)
    {
      pair_by_name (bucket);
      return;
    }

  compute_positions (bucket);
  for (guint trace = 1; trace < n_traces; trace++)
    for (guint i = 0; i < G_N_ELEMENTS (rules); i++)
      apply_rule (bucket, trace, rules[i]);

  for (guint i = 0; i < bucket->len; i++)
    if (!((Entry *) bucket->pdata[i])->is_function)
      absorb_functions (bucket, bucket->pdata[i]);
}

static void
add_entries (GHashTable *buckets, CaptureCatalog *catalog, guint trace)
{
  g_autoptr (GPtrArray) entries = g_ptr_array_new ();
  const CaptureEvent *event;
  const CaptureSite *site;

  while ((event = capture_catalog_get_event (catalog, entries->len)) != nullptr)
    {
      Entry *entry = g_new (Entry, 1);
      g_autofree char *identifier = capture_name_dup_identifier (event->name);
      g_autofree char *key =
          g_strdup_printf ("%u %zu %s%s", event->kind, strlen (event->group), event->group, identifier);
      GPtrArray *bucket = g_hash_table_lookup (buckets, key);

      *entry = (Entry){ event, trace, .files = g_ptr_array_new (), .last_trace = trace };
      entry->is_function = capture_catalog_get_function (catalog, event->id, &entry->id);
      if (bucket == nullptr)
        g_hash_table_insert (buckets, g_steal_pointer (&key),
                             bucket = g_ptr_array_new_with_free_func (free_entry));
      g_ptr_array_add (bucket, entry);
      g_ptr_array_add (entries, entry);
    }

  for (guint id = 0; (site = capture_catalog_get_site (catalog, id)) != nullptr; id++)
    if (site->event->id < entries->len)
      g_ptr_array_add (((Entry *) entries->pdata[site->event->id])->files,
                       (gpointer) get_basename (site->file));
}

GHashTable *
capture_pair_events (CaptureTrace *const *traces, guint n_traces)
{
  g_autoptr (GHashTable) buckets =
      g_hash_table_new_full (g_str_hash, g_str_equal, g_free, (GDestroyNotify) g_ptr_array_unref);
  g_autoptr (GHashTable) seen_traces = g_hash_table_new (nullptr, nullptr);
  GHashTable *representatives = g_hash_table_new (nullptr, nullptr);
  GHashTableIter iterator;
  GPtrArray *bucket;

  for (guint i = 0; i < n_traces; i++)
    if (g_hash_table_add (seen_traces, traces[i]))
      add_entries (buckets, traces[i]->catalog, i);

  g_hash_table_iter_init (&iterator, buckets);
  while (g_hash_table_iter_next (&iterator, nullptr, (gpointer *) &bucket))
    {
      pair_bucket (bucket, n_traces);
      for (guint i = 0; i < bucket->len; i++)
        g_hash_table_insert (representatives, (gpointer) ((Entry *) bucket->pdata[i])->event,
                             (gpointer) get_representative (bucket->pdata[i])->event);
    }

  return representatives;
}
