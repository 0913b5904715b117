/* Fuzz target: the segment that a program shares with its collector. The input is the whole segment. */
#include "fuzz.h"

#include <fcntl.h>
#include <unistd.h>

#include "fuzz-recording.h"
#include "base/platform/capture-platform.h"
#include "record/linux/capture-procfs-private.h"
#include "record/sources/capture-segment-reader-private.h"

#define N_SPARE_CHUNKS 1

static CaptureSegmentLayout
plan_layout (const FuzzRecording *recording)
{
  CaptureSegmentLayout layout = { .states_offset = sizeof (CaptureSegmentHeader),
                                  .sites_offset = sizeof (CaptureSegmentHeader) + CAPTURE_RAW_ALIGN,
                                  .sites_size = capture_raw_align (recording->sites->len),
                                  .n_small = recording->chunks->len,
                                  .n_large = N_SPARE_CHUNKS };

  for (guint i = 0; i < recording->chunks->len; i++)
    layout.small_size = MAX (layout.small_size, (uint32_t) g_bytes_get_size (recording->chunks->pdata[i]));

  layout.large_size = layout.small_size;
  layout.chunks_offset = layout.sites_offset + layout.sites_size;
  layout.size = MAX (capture_layout_get_chunk_offset (&layout, layout.n_small + layout.n_large),
                     CAPTURE_SEGMENT_HEADER_SIZE);

  return layout;
}

static GBytes *
make_segment (const FuzzRecording *recording, bool has_own_clock, bool has_gap)
{
  CaptureSegmentLayout layout = plan_layout (recording);
  char *memory = g_malloc0 (layout.size);

  *(CaptureSegmentHeader *) (void *) memory =
      (CaptureSegmentHeader){ CAPTURE_SEGMENT_MAGIC,
                              CAPTURE_SEGMENT_VERSION,
                              .clock = recording->header.clock,
                              .custom_frequency = has_own_clock ? recording->header.frequency : 0,
                              .layout = layout,
                              .name = "app",
                              .active_epoch = 1,
                              .last_epoch = 1,
                              .flight_ticks =
                                  recording->header.is_snapshot ? recording->header.origin.ticks : 0,
                              .oldest_ticks = recording->header.oldest_ticks };
  memcpy (memory + layout.sites_offset, recording->sites->data, recording->sites->len);

  for (guint i = 0; i < recording->chunks->len; i++)
    {
      CaptureChunk *chunk = (void *) (memory + capture_layout_get_chunk_offset (&layout, i));

      memcpy (chunk, g_bytes_get_data (recording->chunks->pdata[i], nullptr),
              g_bytes_get_size (recording->chunks->pdata[i]));
      memory[layout.states_offset + i] = chunk->end_ticks != 0 ? CAPTURE_CHUNK_RETIRED : CAPTURE_CHUNK_ACTIVE;

      if (has_gap && i == 0)
        {
          chunk->n_records--;
          chunk->n_held = chunk->n_ends_dropped = chunk->n_begins_dropped = 1;
          chunk->n_lost = 2;
          chunk->overflow_ticks = chunk->end_ticks = recording->header.end.ticks;
        }
    }

  return g_bytes_new_take (memory, layout.size);
}

void
fuzz_make_seeds (GPtrArray *seeds)
{
  g_auto (FuzzRecording) recording = fuzz_recording_make (false);
  g_auto (FuzzRecording) flight = fuzz_recording_make (true);

  /* By the collector's clock these records are all from before the attach, and so at time 0. */
  g_ptr_array_add (seeds, make_segment (&recording, true, false));
  g_ptr_array_add (seeds, make_segment (&recording, true, true));
  g_ptr_array_add (seeds, make_segment (&recording, false, false));
  g_ptr_array_add (seeds, make_segment (&flight, true, false));
  g_ptr_array_add (seeds, make_segment (&flight, true, true));
}

CaptureTrace *
fuzz_read (const uint8_t *data, size_t size)
{
  /* Reused, because a new clock sleeps to calibrate the counter. */
  static CaptureClock *clock;
  CaptureSegmentView *segment =
      capture_segment_view_new (fuzz_make_file (data, size), getpid (), false, nullptr);
  g_autoptr (CaptureWriter) writer = nullptr;
  g_autoptr (CaptureSpiller) spiller = capture_spiller_new ();
  g_autofree char *link = nullptr;
  CaptureDataSource *source;
  int program_fd;

  if (segment == nullptr)
    return nullptr;
  if (clock == nullptr)
    clock = capture_clock_new ();

  /* Without the program's lock, the first poll would find that the program has exited. */
  link = capture_procfs_get_own_descriptor_link (segment->fd);
  program_fd = open (link, O_RDWR | O_CLOEXEC);
  g_assert_cmpint (capture_platform_lock_byte (program_fd, CAPTURE_LOCK_PROGRAM), ==,
                   CAPTURE_LOCK_RESULT_ACQUIRED);

  writer = capture_writer_new (nullptr, nullptr);
  source = capture_segment_reader_new (segment, true, nullptr, spiller, clock, writer);
  source->klass->start (source);
  for (guint round = 0; round < 2; round++)
    {
      capture_clock_update (clock);
      source->klass->poll (source);
      g_assert_true (capture_writer_flush (writer, 0, nullptr));
    }

  source->klass->stop (source);
  source->klass->finish (source);
  source->klass->free (source);
  close (program_fd);
  g_assert_true (capture_writer_finish (writer, 0, nullptr));

  return fuzz_check_written (capture_trace_ref (capture_writer_get_trace (writer)));
}
