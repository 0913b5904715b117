/* Converts a perf sample to a stack of locations. */
#pragma once

#include "capture-perf-events-private.h"
#include "symbols/capture-unwinder.h"

/* Returns the kernel frames of @sample and then, unless @space is nullptr, its user frames. The result refers
 * to
 * @locations, an array of CaptureLocation that is overwritten. */
CaptureUnwindResult capture_perf_sample_unwind (const CapturePerfSample *sample,
                                                int64_t time_ns,
                                                CaptureBinaryCache *binaries,
                                                CaptureAddressSpace *space,
                                                CaptureUnwinder *unwinder,
                                                GArray *locations);
