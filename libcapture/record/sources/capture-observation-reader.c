#include "capture-observation-reader-private.h"

#include "writer/capture-writer-observed.h"

/* Nothing is written for this long after a launch, unless a probe runs. A program that replaces its clock
 * does so as it starts, and must not be observed in another time base. */
static constexpr int64_t START_UP_NS = 500'000'000;

struct _CaptureObservationReader
{
  CaptureObserver *observer;
  CaptureThreadRegistry *registry;
  CaptureClock *clock;
  int64_t offset_ns;     /* from CLOCK_MONOTONIC to trace time */
  int64_t hold_until_ns; /* the end of the start-up */
  int64_t watermark_ns;
  bool is_abandoned;
};

CaptureObservationReader *
capture_observation_reader_new (const CaptureObserverOptions *options,
                                bool is_launch,
                                CaptureClock *clock,
                                CaptureWriter *writer)
{
  if (!capture_observer_options_request_any (options))
    return nullptr;

  CaptureObservationReader *self = g_new0 (CaptureObservationReader, 1);

  self->observer = capture_observer_new (options);
  self->registry = capture_thread_registry_new (writer);
  if (options->has_thread_states)
    capture_writer_expect_thread_states (writer);
  self->clock = clock;
  self->hold_until_ns = is_launch ? capture_clock_get_now (clock) + START_UP_NS : 0;
  return self;
}

void
capture_observation_reader_free (CaptureObservationReader *self)
{
  capture_observer_free (self->observer);
  capture_thread_registry_free (self->registry);
  g_free (self);
}

CaptureObserver *
capture_observation_reader_get_observer (CaptureObservationReader *self)
{
  return self->observer;
}

CaptureThreadRegistry *
capture_observation_reader_get_registry (CaptureObservationReader *self)
{
  return self->registry;
}

static void
add_observation (const CaptureObservation *observation, gpointer user_data)
{
  const CaptureObservationReader *self = user_data;

  capture_thread_registry_add_observation (self->registry, observation,
                                           observation->time_ns + self->offset_ns);
}

static void
read_until (CaptureObservationReader *self, int64_t until_ns)
{
  int64_t wall_ns;
  int64_t origin_ns;

  capture_clock_get_origin (self->clock, &wall_ns, &origin_ns);
  self->offset_ns = capture_clock_get_suspended_ns (self->clock) - origin_ns;

  int64_t complete_ns =
      capture_observer_read (self->observer, until_ns - self->offset_ns, add_observation, self);
  self->watermark_ns = CLAMP (complete_ns, -self->offset_ns, until_ns - self->offset_ns) + self->offset_ns;
}

/* Observations cannot be related to the spans of a custom clock. */
static bool
abandon_if_clock_is_custom (CaptureObservationReader *self)
{
  if (!self->is_abandoned && capture_thread_registry_has_custom_clock (self->registry))
    {
      capture_observer_stop (self->observer);
      capture_thread_registry_end_states (self->registry, self->watermark_ns);
      self->is_abandoned = true;
    }

  return self->is_abandoned;
}

int64_t
capture_observation_reader_poll (CaptureObservationReader *self, int64_t watermark_ns)
{
  if (abandon_if_clock_is_custom (self))
    return watermark_ns;

  if (watermark_ns >= self->hold_until_ns || capture_thread_registry_has_probed_thread (self->registry))
    read_until (self, watermark_ns);

  return self->watermark_ns;
}

void
capture_observation_reader_stop (CaptureObservationReader *self)
{
  if (!self->is_abandoned)
    capture_observer_stop (self->observer);
}

void
capture_observation_reader_finish (CaptureObservationReader *self, int64_t end_ns)
{
  if (!capture_thread_registry_has_custom_clock (self->registry))
    read_until (self, end_ns);
}
