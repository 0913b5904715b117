/* Interns sites whose names are made at run time, in a lock-free, insert-only hash table. A forked child
 * inherits the table, as it does static sites.
 *
 * An entry is identified by its parent, its kind and one text. The parent of a named site is a location: an
 * entry without a parent, which holds the line, group, file and function that its children share. The parent
 * of a span's other sites is its START_ID site, and their text is an attribute's key or empty. */
#include "probe-private.h"

#include <string.h>

/* A slot is 0, or 1 plus an entry's position in units of ENTRY_ALIGNMENT, below some bits of its hash. Those
 * bits spare a lookup the cache misses of the entries that it skips. */
#define N_SLOTS (1U << 18)
#define POSITION_MASK ((1U << 21) - 1)
#define MAX_ENTRIES (N_SLOTS / 8 * 7)

#define ENTRY_ALIGNMENT 16
#define BLOCK_SIZE (128U * 1024)
#define MAX_BLOCKS 192

#define N_SITE_KINDS 64
#define HASH_MULTIPLIER UINT64_C (0x9e3779b97f4a7c15)

/* Its text precedes it in memory, so that a lookup usually reads one cache line. */
typedef struct Entry Entry;
struct Entry
{
  const Entry *parent;
  uint32_t hash;
  uint32_t text_length;
  CaptureImplNamedSite named;
};

typedef struct
{
  void *blocks[MAX_BLOCKS]; /* of entries; each is mapped when it is first needed */
  uint32_t n_used_bytes;
  uint32_t n_entries;
  uint32_t slots[N_SLOTS];
} Table;

typedef struct
{
  const Entry *parent;
  uint32_t kind;
  const char *text;
  size_t length;
} EntryKey;

static void *table;

/* They replace the entries that exceed the limit. Each is initialised at its first use. */
static Entry placeholders[N_SITE_KINDS];

static inline size_t
get_text_size (size_t length)
{
  return (length + ENTRY_ALIGNMENT) / ENTRY_ALIGNMENT * ENTRY_ALIGNMENT;
}

static inline const Entry *
get_entry (const CaptureImplSite *site)
{
  return (const Entry *) (const void *) ((const char *) site - offsetof (Entry, named));
}

static inline uint64_t
load_word (const char *bytes)
{
  uint64_t word;

  memcpy (&word, bytes, sizeof word);
  return word;
}

/* Returns a word that has the last 8 of @length bytes, or all of them if there are fewer. */
static inline uint64_t
load_tail (const char *text, size_t length)
{
  uint32_t halves[2];

  if (length >= sizeof (uint64_t))
    return load_word (text + length - sizeof (uint64_t));
  if (length < sizeof (uint32_t))
    return length == 0
               ? 0
               : (uint64_t) (unsigned char) text[0] << 16 | (uint64_t) (unsigned char) text[length / 2] << 8 |
                     (unsigned char) text[length - 1];

  memcpy (&halves[0], text, sizeof *halves);
  memcpy (&halves[1], text + length - sizeof *halves, sizeof *halves);
  return (uint64_t) halves[1] << 32 | halves[0];
}

static inline uint64_t
mix_word (uint64_t hash, uint64_t word)
{
  hash = (hash ^ word) * HASH_MULTIPLIER;
  return hash ^ hash >> 32;
}

static inline uint32_t
hash_text (uint64_t seed, const char *text, size_t length)
{
  uint64_t hash = (seed + length) * HASH_MULTIPLIER;

  for (size_t i = 0; i + sizeof hash < length; i += sizeof hash)
    hash = mix_word (hash, load_word (text + i));

  return (uint32_t) (mix_word (hash, load_tail (text, length)) * HASH_MULTIPLIER >> 32);
}

static inline bool
is_same_text (const char *a, const char *b, size_t length)
{
  for (size_t i = 0; i + sizeof (uint64_t) < length; i += sizeof (uint64_t))
    if (load_word (a + i) != load_word (b + i))
      return false;

  return load_tail (a, length) == load_tail (b, length);
}

static inline bool
is_same_string (const char *a, const char *b)
{
  return *a == *b && (*a == '\0' || strcmp (a, b) == 0);
}

/* Returns the next entry that may have @hash, from slot @index on, or NULL. */
static inline Entry *
find_candidate (const Table *self, uint32_t hash, uint32_t *index)
{
  for (uint32_t slot; (slot = __atomic_load_n (&self->slots[(*index)++ % N_SLOTS], __ATOMIC_ACQUIRE)) != 0;)
    if ((slot ^ hash) <= POSITION_MASK)
      {
        uint32_t offset = ((slot & POSITION_MASK) - 1) * ENTRY_ALIGNMENT;
        char *block = __atomic_load_n (&self->blocks[offset / BLOCK_SIZE], __ATOMIC_RELAXED);

        return (Entry *) (void *) (block + offset % BLOCK_SIZE);
      }

  return NULL;
}

/* Returns a zeroed entry that follows a copy of @text, and is followed by @extra_size bytes. Sets @offset to
 * its position in the blocks. */
static Entry *
allocate_entry (Table *self, const char *text, size_t length, size_t extra_size, uint32_t *offset)
{
  size_t size = get_text_size (length) + get_text_size (sizeof (Entry) + extra_size - 1);
  uint32_t n_used = __atomic_load_n (&self->n_used_bytes, __ATOMIC_RELAXED);
  uint32_t start;
  Entry *entry;
  char *block;

  /* Under a guard, this is a probe in the program's own mmap() or the like, and will not be recorded. */
  if (capture_probe_is_guarded () || size > BLOCK_SIZE ||
      __atomic_load_n (&self->n_entries, __ATOMIC_RELAXED) >= MAX_ENTRIES)
    return NULL;

  do
    {
      start = n_used % BLOCK_SIZE + size <= BLOCK_SIZE ? n_used : (n_used / BLOCK_SIZE + 1) * BLOCK_SIZE;
      if (start / BLOCK_SIZE >= MAX_BLOCKS ||
          (block = capture_probe_map_once (&self->blocks[start / BLOCK_SIZE], BLOCK_SIZE,
                                           capture_probe_allocate_inherited)) == NULL)
        return NULL;
    }
  while (!__atomic_compare_exchange_n (&self->n_used_bytes, &n_used, start + (uint32_t) size, true,
                                       __ATOMIC_RELAXED, __ATOMIC_RELAXED));

  __atomic_fetch_add (&self->n_entries, 1, __ATOMIC_RELAXED);
  memcpy (block + start % BLOCK_SIZE, text, length);
  *offset = start + (uint32_t) get_text_size (length);
  entry = (Entry *) (void *) (block + *offset % BLOCK_SIZE);
  entry->text_length = (uint32_t) length;
  return entry;
}

static inline const char *
get_text (const Entry *entry)
{
  return (const char *) entry - get_text_size (entry->text_length);
}

/* Two threads may insert the same name. The collector merges identical sites. */
static Entry *
insert_entry (Table *self, Entry *entry, uint32_t offset, uint32_t hash)
{
  uint32_t slot = (hash & ~POSITION_MASK) | (offset / ENTRY_ALIGNMENT + 1);

  entry->hash = hash;
  for (uint32_t index = hash;; index++)
    if (__atomic_compare_exchange_n (&self->slots[index % N_SLOTS], &(uint32_t){ 0 }, slot, false,
                                     __ATOMIC_RELEASE, __ATOMIC_RELAXED))
      return entry;
}

static bool
has_key (uint32_t kind)
{
  return kind >= CAPTURE_IMPL_SITE_ATTRIBUTE_ID_INTEGER && kind <= CAPTURE_IMPL_SITE_ATTRIBUTE_ID_TEXT;
}

static CaptureImplNamedSite *
get_placeholder_site (uint32_t kind)
{
  CaptureImplNamedSite *named = &placeholders[kind < N_SITE_KINDS ? kind : 0].named;

  /* Threads that race store the same values. */
  if (__atomic_load_n (&named->site.name, __ATOMIC_ACQUIRE) == NULL)
    {
      __atomic_store_n (&named->site.kind, kind < N_SITE_KINDS ? kind : 0, __ATOMIC_RELAXED);
      __atomic_store_n (&named->site.group, "", __ATOMIC_RELAXED);
      __atomic_store_n (&named->site.file, "", __ATOMIC_RELAXED);
      __atomic_store_n (&named->site.function, has_key (kind) ? CAPTURE_PLACEHOLDER_NAME : "",
                        __ATOMIC_RELAXED);
      __atomic_store_n (&named->site.name, CAPTURE_PLACEHOLDER_NAME, __ATOMIC_RELEASE);
    }

  return named;
}

/* Compares strings rather than addresses, which another plug-in may reuse after this one is unloaded. Returns
 * NULL without memory. */
static const Entry *
find_location (const CaptureImplSite *model)
{
  Table *self = capture_probe_is_guarded ()
                    ? NULL
                    : capture_probe_map_once (&table, sizeof *self, capture_probe_allocate_inherited);
  size_t file_length = strlen (model->file);
  size_t group_length = strlen (model->group);
  uint32_t hash =
      hash_text ((uint64_t) model->line << 32 | hash_text (model->kind, model->group, group_length),
                 model->file, file_length);
  uint32_t offset;
  Entry *entry;

  if (self == NULL)
    return NULL;

  for (uint32_t index = hash; (entry = find_candidate (self, hash, &index)) != NULL;)
    if (entry->hash == hash && entry->parent == NULL && entry->named.site.kind == model->kind &&
        entry->named.site.line == model->line && entry->text_length == file_length &&
        is_same_text (get_text (entry), model->file, file_length) &&
        is_same_string (entry->named.site.group, model->group))
      return entry;

  capture_sanitizer_suspend ();
  entry = allocate_entry (self, model->file, file_length, group_length + 1 + strlen (model->function) + 1,
                          &offset);
  if (entry != NULL)
    {
      char *group = (char *) (entry + 1);
      char *function = stpcpy (group, model->group) + 1;

      stpcpy (function, model->function);
      entry->named.site =
          (CaptureImplSite){ 0, model->kind, model->line, group, "", get_text (entry), function };
      entry->named.file_address = model->file;
    }
  capture_sanitizer_resume ();

  return entry != NULL ? insert_entry (self, entry, offset, hash) : NULL;
}

__attribute__ ((noinline)) static CaptureImplNamedSite *
add_child (Table *self, const EntryKey *key, uint32_t hash)
{
  const CaptureImplSite *parent = &key->parent->named.site;
  bool is_name = key->parent->parent == NULL;
  uint32_t offset;
  Entry *entry;

  capture_sanitizer_suspend ();
  entry = allocate_entry (self, key->text, key->length, 0, &offset);
  capture_sanitizer_resume ();
  if (entry == NULL)
    return get_placeholder_site (key->kind);

  entry->parent = key->parent;
  entry->named.site =
      (CaptureImplSite){ 0,
                         key->kind,
                         parent->line,
                         parent->group,
                         is_name ? get_text (entry) : parent->name,
                         parent->file,
                         !is_name && has_key (key->kind) ? get_text (entry) : parent->function };
  entry->named.file_address = key->parent->named.file_address;
  if (is_name)
    entry->named.packed_fields =
        capture_impl_pack_site_fields (key->kind, parent->line, parent->group, key->length);
  return &insert_entry (self, entry, offset, hash)->named;
}

__attribute__ ((always_inline)) static inline CaptureImplNamedSite *
find_child (const Entry *parent, uint32_t kind, const char *name, size_t max_length)
{
  Table *self = __atomic_load_n (&table, __ATOMIC_RELAXED);
  const char *text = name != NULL ? name : "(null)";

  /* One byte more than a site can hold, so that truncation is detected. */
  size_t length = strnlen (
      text, name != NULL && max_length <= PROBE_MAX_TEXT_LENGTH ? max_length : PROBE_MAX_TEXT_LENGTH + 1);
  uint32_t hash = hash_text ((uint64_t) parent->hash << 32 | kind << 16, text, length);
  Entry *entry;

  for (uint32_t index = hash; (entry = find_candidate (self, hash, &index)) != NULL;)
    if (entry->hash == hash && entry->parent == parent && entry->named.site.kind == kind &&
        entry->text_length == length &&
        is_same_text ((const char *) entry - get_text_size (length), text, length))
      return &entry->named;

  return add_child (self, &(EntryKey){ parent, kind, text, length }, hash);
}

CaptureImplSite *
capture_impl_v1_name_site (const CaptureImplSite *model, const char *name, size_t length)
{
  const Entry *location = find_location (model);

  return location != NULL ? &find_child (location, model->kind, name, length)->site
                          : &get_placeholder_site (model->kind)->site;
}

CaptureImplNamedSite *
capture_impl_v1_find_site (CaptureImplNamedSite **cache,
                           const CaptureImplSite *model,
                           const char *name,
                           size_t length)
{
  CaptureImplNamedSite *named = __atomic_load_n (cache, __ATOMIC_ACQUIRE);

  if (CAPTURE_IMPL_LIKELY (
          named != NULL && named->site.line == model->line && named->site.kind == model->kind &&
          (named->file_address == model->file || strcmp (named->site.file, model->file) == 0) &&
          is_same_string (named->site.group, model->group)))
    return find_child (get_entry (&named->site)->parent, model->kind, name, length);

  named = (CaptureImplNamedSite *) capture_impl_v1_name_site (model, name, length);
  if (get_entry (&named->site)->parent != NULL)
    __atomic_store_n (cache, named, __ATOMIC_RELEASE);
  return named;
}

CaptureImplSite *
capture_impl_v1_find_span_site (CaptureImplNamedSite *start, uint32_t kind, const char *key, size_t length)
{
  const Entry *parent = get_entry (&start->site);
  CaptureImplNamedSite *named =
      parent->parent != NULL ? find_child (parent, kind, key, length) : get_placeholder_site (kind);

  if (kind == CAPTURE_IMPL_SITE_STOP_ID && get_entry (&named->site)->parent != NULL)
    __atomic_store_n (&start->stop_site, &named->site, __ATOMIC_RELEASE);
  return &named->site;
}
