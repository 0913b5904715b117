/* What the unwinder needs of an address space. */
#pragma once

#include "capture-address-space.h"

/* Reads /proc/PID/maps again if that is due. Call it before a series of lookups. */
void capture_address_space_refresh (CaptureAddressSpace *self);

/* Like capture_address_space_locate_code(), but does not refresh. */
CaptureLocation capture_address_space_find_code (CaptureAddressSpace *self, uint64_t address);
