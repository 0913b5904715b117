/* How the catalog stores a site that has a parent. */
#pragma once

#include "capture-trace.h"

typedef struct
{
  CaptureSite public;
  guint base_id;
  guint parent_id;
} CaptureTaskSite;

/* @site must be a catalog's, and have a parent. */
static inline guint
capture_site_get_parent_id (const CaptureSite *site)
{
  return ((const CaptureTaskSite *) site)->parent_id;
}
