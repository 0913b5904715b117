#include "capture-zone-scan.h"

static bool
decode_open (CaptureZoneScan *self, CaptureCursor open, uint32_t n_open, int64_t from_ns)
{
  int64_t start_ns = 0;

  for (self->depth = 0; self->depth < n_open; self->depth++)
    {
      uint32_t call_path = capture_call_paths_enter (self->call_paths, self->stack[self->depth].call_path,
                                                     capture_get_at_most (&open, UINT32_MAX));

      start_ns += capture_get_time (&open);
      if (start_ns > from_ns)
        return false;
      self->stack[self->depth + 1] = (CaptureZoneFrame){ start_ns, call_path };
    }

  return !open.bad;
}

/* Moves @column to the loop's position @at, and fails it if the loop has overrun its end. */
static CaptureCursor *
restore_cursor (CaptureCursor *column, const uint8_t *at)
{
  column->at = at;
  if (at > column->end)
    capture_cursor_fail (column);

  return column;
}

int64_t
capture_zone_scan_read_long_delta (CaptureZoneScan *self, const uint8_t *high, uint8_t low, int64_t time_ns)
{
  uint64_t rest =
      MIN (capture_get_uint (restore_cursor (&self->high_deltas, high)), CAPTURE_MAX_TIME_NS >> 6);

  return capture_check_time (&self->high_deltas, (uint64_t) time_ns + (rest << 7 | (low & 0x7fU)));
}

/* Reads the opcode at @at with bounds checks. Returns its call path under @parent, or 0. */
uint32_t
capture_zone_scan_handle_cache_miss (CaptureZoneScan *self,
                                     CaptureLookupCacheEntry *entry,
                                     uint64_t key,
                                     const uint8_t *at,
                                     uint32_t parent)
{
  uint32_t opcode = capture_get_at_most (restore_cursor (&self->opcodes, at), UINT32_MAX);
  uint32_t call_path =
      opcode >= CAPTURE_OPCODE_BEGIN
          ? capture_call_paths_enter (self->call_paths, parent, opcode - CAPTURE_OPCODE_BEGIN)
          : 0;

  if (call_path != 0 && self->opcodes.at - at == 1 + (int) (key >> 31 & 1))
    *entry = (CaptureLookupCacheEntry){ key, call_path };

  return call_path;
}

/* Thread-local buffers. If they were freed after each block, the C library would return the pages to the
 * kernel, and faulting them in again would take as long as the decoding. */
typedef struct
{
  CaptureBuffer open;
  CaptureBuffer opcodes;
  CaptureBuffer low_deltas;
  CaptureBuffer high_deltas;
  CaptureBuffer stack;
  CaptureCallPaths call_paths;
} Scratch;

static void
free_scratch (gpointer data)
{
  Scratch *self = data;

  capture_buffer_clear (&self->open);
  capture_buffer_clear (&self->opcodes);
  capture_buffer_clear (&self->low_deltas);
  capture_buffer_clear (&self->high_deltas);
  capture_buffer_clear (&self->stack);
  capture_call_paths_clear (&self->call_paths);
  g_free (self);
}

static Scratch *
get_scratch (void)
{
  static GPrivate key = G_PRIVATE_INIT (free_scratch);

  if (g_private_get (&key) == nullptr)
    g_private_set (&key, g_new0 (Scratch, 1));

  return g_private_get (&key);
}

/* Returns a cursor on @column, with enough padding that an overrun by @n_bytes is harmless. */
static CaptureCursor
pad_column (CaptureBuffer *column, size_t n_bytes)
{
  *capture_buffer_reserve (column, n_bytes + 2) = 0;
  return capture_buffer_read (column);
}

bool
capture_zone_scan_start (CaptureZoneScan *self, CaptureCursor payload)
{
  Scratch *scratch = get_scratch ();

  *self = (CaptureZoneScan){ .call_paths = &scratch->call_paths,
                             .thread = capture_get_at_most (&payload, G_MAXUINT) };
  self->extent = capture_get_extent (&payload);
  uint32_t n_open = capture_get_at_most (&payload, CAPTURE_MAX_DEPTH);
  capture_get_at_most (&payload, CAPTURE_MAX_BLOCK_RECORDS);
  capture_get_column (&payload, &scratch->open);
  capture_get_column (&payload, &scratch->opcodes);
  capture_get_column (&payload, &scratch->low_deltas);
  capture_get_column (&payload, &scratch->high_deltas);
  size_t n_records = scratch->low_deltas.size;
  if (payload.bad || n_records > 2 * (size_t) CAPTURE_MAX_BLOCK_RECORDS)
    return false;

  self->n_records = (uint32_t) n_records;
  self->attributes = payload;
  self->opcodes = pad_column (&scratch->opcodes, 2 * n_records);
  self->low_deltas = pad_column (&scratch->low_deltas, 0);
  self->high_deltas = pad_column (&scratch->high_deltas, n_records);

  /* The worst case: every record is a begin. */
  self->stack = (CaptureZoneFrame *) (void *) capture_buffer_reserve (
      &scratch->stack, (n_open + n_records + 1) * sizeof (CaptureZoneFrame));
  self->stack[0] = (CaptureZoneFrame){ 0 };
  capture_call_paths_reset (self->call_paths);

  return decode_open (self, capture_buffer_read (&scratch->open), n_open, self->extent.from_ns);
}
