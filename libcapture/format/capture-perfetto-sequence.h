/* The convention that the Perfetto exporter and importer share. */
#pragma once

#include <stdint.h>

/* The trusted_packet_sequence_id of exported thread states and stack samples. The importer skips it, since
 * its slices would become spans. Perfetto's tracing service numbers its sequences from 1. */
constexpr uint32_t CAPTURE_PERFETTO_OBSERVED_SEQUENCE = 0x505653;
