/* The importers, one for each format. capture-detect.c has the order in which they are probed. */
#pragma once

#include "capture-import.h"

extern const CaptureImporter capture_chrome_importer;
extern const CaptureImporter capture_data_log_importer;
extern const CaptureImporter capture_folded_importer;
extern const CaptureImporter capture_pstats_importer;
extern const CaptureImporter capture_perfetto_importer;
extern const CaptureImporter capture_speedscope_importer;
