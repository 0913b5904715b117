/* Keeps the executable mappings as sorted, disjoint regions. Lookup is O(log regions). */
#include "capture-address-space-private.h"
#include "capture-binary-private.h"

/* The time between reads of /proc/PID/maps is at least a minimum, and a multiple of the last read's cost. */
static constexpr int64_t MIN_MISS_INTERVAL_US = 10000;
static constexpr int64_t MISS_COST_FACTOR = 200;
static constexpr int64_t MIN_REFRESH_INTERVAL_US = 250000;
static constexpr int64_t REFRESH_COST_FACTOR = 1000;

typedef struct
{
  uint64_t start;
  uint64_t end;
  uint64_t bias;         /* an address in the process, minus that in the binary */
  CaptureBinary *binary; /* nullptr for generated code */
} Region;

struct _CaptureAddressSpace
{
  CaptureBinaryCache *cache;
  int pid;
  const char *root;
  bool is_root_current; /* otherwise it is the parent's, or from before exec() */
  GArray *regions;
  guint last_index;   /* of the region that was found last */
  CaptureBinary *jit; /* created on first use */
  bool is_polled;     /* nobody reports new mappings */
  int64_t next_miss_read_us;
  int64_t next_refresh_us;
};

CaptureAddressSpace *
capture_address_space_new (CaptureBinaryCache *cache, int pid)
{
  CaptureAddressSpace *self = g_new (CaptureAddressSpace, 1);

  *self = (CaptureAddressSpace){ cache, pid, "", .regions = g_array_new (false, false, sizeof (Region)) };
  return self;
}

CaptureAddressSpace *
capture_address_space_fork (CaptureAddressSpace *self, int pid)
{
  CaptureAddressSpace *child = capture_address_space_new (self->cache, pid);

  child->root = self->root;
  g_array_append_vals (child->regions, self->regions->data, self->regions->len);
  return child;
}

void
capture_address_space_free (CaptureAddressSpace *self)
{
  g_array_unref (self->regions);
  g_free (self);
}

void
capture_address_space_clear (CaptureAddressSpace *self)
{
  g_array_set_size (self->regions, 0);
  self->is_root_current = false;
  self->jit = nullptr;
  self->next_miss_read_us = 0;
}

static const char *
get_root (CaptureAddressSpace *self)
{
  const char *root =
      self->is_root_current ? nullptr : capture_binary_cache_find_root (self->cache, self->pid);

  self->is_root_current = true;
  if (root != nullptr)
    self->root = root;
  return self->root;
}

static Region *
get_region (CaptureAddressSpace *self, guint index)
{
  return &g_array_index (self->regions, Region, index);
}

/* Returns the index of the first region that ends after @address. */
static guint
search_regions (CaptureAddressSpace *self, uint64_t address)
{
  guint low = 0;

  for (guint high = self->regions->len; low < high;)
    {
      guint middle = low + (high - low) / 2;

      if (get_region (self, middle)->end <= address)
        low = middle + 1;
      else
        high = middle;
    }

  return low;
}

/* Returns the index at which a region for the range belongs. */
static guint
remove_range (CaptureAddressSpace *self, uint64_t start, uint64_t end)
{
  guint index = search_regions (self, start);

  if (index < self->regions->len && get_region (self, index)->start < start)
    {
      Region before = *get_region (self, index);

      before.end = start;
      get_region (self, index)->start = start;
      g_array_insert_val (self->regions, index, before);
      index++;
    }

  while (index < self->regions->len && get_region (self, index)->end <= end)
    g_array_remove_index (self->regions, index);
  if (index < self->regions->len)
    get_region (self, index)->start = MAX (get_region (self, index)->start, end);

  return index;
}

static uint64_t
compute_bias (const CaptureBinary *binary, const CaptureMapping *mapping)
{
  uint64_t bias = mapping->start - mapping->file_offset;

  for (guint i = 0; i < binary->segments->len; i++)
    {
      const CaptureLoadSegment *segment = &g_array_index (binary->segments, CaptureLoadSegment, i);

      if (segment->is_executable && segment->file_offset < mapping->file_offset + mapping->size &&
          mapping->file_offset < segment->file_offset + segment->file_size)
        return bias + segment->file_offset - segment->address;
    }

  return bias;
}

/* @all_mappings is nullptr unless they are the process's present ones. */
static void
insert_mapping (CaptureAddressSpace *self, const CaptureMapping *mapping, const GArray *all_mappings)
{
  Region region = { mapping->start, mapping->start + mapping->size };
  guint index;

  if (region.end <= region.start)
    return;

  index = remove_range (self, region.start, region.end);
  if (!mapping->is_executable)
    return;

  region.binary = capture_binary_cache_find_mapped (self->cache, self->pid, get_root (self), mapping);
  if (region.binary != nullptr && region.binary->kind == CAPTURE_BINARY_MISSING && all_mappings != nullptr)
    region.binary =
        capture_binary_cache_recover_missing (self->cache, region.binary, self->pid, mapping, all_mappings);
  if (region.binary != nullptr)
    region.bias = compute_bias (region.binary, mapping);

  g_array_insert_val (self->regions, index, region);
}

void
capture_address_space_add_mapping (CaptureAddressSpace *self, const CaptureMapping *mapping)
{
  self->is_polled = false;
  insert_mapping (self, mapping, nullptr);
}

/* Parses "start-end perms offset major:minor inode path". The result points into @line. */
static bool
parse_mapping (char *line, CaptureMapping *mapping)
{
  char *at = line;

  *mapping = (CaptureMapping){ .start = g_ascii_strtoull (at, &at, 16) };
  if (*at != '-')
    return false;

  mapping->size = g_ascii_strtoull (at + 1, &at, 16) - mapping->start;
  if (strnlen (at, 6) < 6)
    return false;

  mapping->is_executable = at[3] == 'x';
  mapping->file_offset = g_ascii_strtoull (at + 6, &at, 16);
  mapping->device_major = (uint32_t) g_ascii_strtoull (at, &at, 16);
  if (*at != ':')
    return false;

  mapping->device_minor = (uint32_t) g_ascii_strtoull (at + 1, &at, 16);
  mapping->inode = g_ascii_strtoull (at, &at, 10);
  mapping->path = at + strspn (at, " ");
  return true;
}

/* Unless @replaces_all, keeps the known regions: the file may be newer than the stacks yet to be unwound. */
static bool
read_maps (CaptureAddressSpace *self, bool replaces_all)
{
  g_autofree char *path = g_strdup_printf ("/proc/%d/maps", self->pid);
  g_autoptr (GArray) mappings = g_array_new (false, false, sizeof (CaptureMapping));
  g_autofree char *text = nullptr;
  int64_t start_us = g_get_monotonic_time ();
  struct timespec cpu_start;
  struct timespec cpu_end;
  CaptureMapping mapping;
  int64_t cost_us;
  char *rest;

  clock_gettime (CLOCK_THREAD_CPUTIME_ID, &cpu_start);
  if (g_file_get_contents (path, &text, nullptr, nullptr))
    for (char *line = strtok_r (text, "\n", &rest); line != nullptr; line = strtok_r (nullptr, "\n", &rest))
      if (parse_mapping (line, &mapping))
        g_array_append_val (mappings, mapping);
  clock_gettime (CLOCK_THREAD_CPUTIME_ID, &cpu_end);

  cost_us = (int64_t) (cpu_end.tv_sec - cpu_start.tv_sec) * G_USEC_PER_SEC +
            (cpu_end.tv_nsec - cpu_start.tv_nsec) / 1000;
  self->next_miss_read_us = start_us + MAX (MIN_MISS_INTERVAL_US, cost_us * MISS_COST_FACTOR);
  self->next_refresh_us = start_us + MAX (MIN_REFRESH_INTERVAL_US, cost_us * REFRESH_COST_FACTOR);

  /* A zombie's file is empty. */
  if (mappings->len == 0)
    return false;

  self->is_root_current = false;
  if (replaces_all)
    g_array_set_size (self->regions, 0);

  for (guint i = 0; i < mappings->len; i++)
    {
      const CaptureMapping *next = &g_array_index (mappings, CaptureMapping, i);
      guint index = search_regions (self, next->start);

      if (next->is_executable &&
          (index == self->regions->len || get_region (self, index)->start >= next->start + next->size ||
           (next->inode == 0 && get_region (self, index)->binary == nullptr)))
        insert_mapping (self, next, mappings);
    }

  return true;
}

bool
capture_address_space_load (CaptureAddressSpace *self)
{
  self->is_polled = true;
  return read_maps (self, true);
}

void
capture_address_space_refresh (CaptureAddressSpace *self)
{
  if (self->is_polled && g_get_monotonic_time () >= self->next_refresh_us)
    read_maps (self, true);
}

static const Region *
find_region (CaptureAddressSpace *self, uint64_t address)
{
  guint index = self->last_index;

  if (index >= self->regions->len || address < get_region (self, index)->start ||
      address >= get_region (self, index)->end)
    index = self->last_index = search_regions (self, address);

  return index < self->regions->len && get_region (self, index)->start <= address ? get_region (self, index)
                                                                                  : nullptr;
}

static bool
read_maps_after_miss (CaptureAddressSpace *self)
{
  if (self->regions->len == 0)
    self->is_polled = true;

  return g_get_monotonic_time () >= self->next_miss_read_us && read_maps (self, self->is_polled);
}

CaptureLocation
capture_address_space_find_code (CaptureAddressSpace *self, uint64_t address)
{
  const Region *region = find_region (self, address);

  if (region == nullptr && read_maps_after_miss (self))
    region = find_region (self, address);
  if (region == nullptr)
    return (CaptureLocation){ capture_binary_cache_get_unknown (self->cache), 0 };
  if (region->binary != nullptr)
    return (CaptureLocation){ region->binary, address - region->bias };

  if (self->jit == nullptr)
    self->jit = capture_binary_cache_add_jit (self->cache, self->pid, get_root (self));
  return (CaptureLocation){ self->jit, address };
}

CaptureLocation
capture_address_space_locate_code (CaptureAddressSpace *self, uint64_t address)
{
  capture_address_space_refresh (self);
  return capture_address_space_find_code (self, address);
}

/* A binary's data has the same bias as its code, and includes .bss, which no file backs. */
CaptureLocation
capture_address_space_locate_data (CaptureAddressSpace *self, uint64_t address)
{
  capture_address_space_refresh (self);
  if (self->regions->len == 0)
    read_maps_after_miss (self);

  for (guint i = search_regions (self, address); i-- > 0;)
    {
      const Region *region = get_region (self, i);

      for (guint j = 0; region->binary != nullptr && j < region->binary->segments->len; j++)
        {
          const CaptureLoadSegment *segment =
              &g_array_index (region->binary->segments, CaptureLoadSegment, j);

          if (address - region->bias - segment->address < segment->memory_size)
            return (CaptureLocation){ region->binary, address - region->bias };
        }
    }

  return (CaptureLocation){ capture_binary_cache_get_unknown (self->cache), 0 };
}
