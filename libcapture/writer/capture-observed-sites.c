/* Implements capture-observed-sites-private.h. */
#include "capture-observed-sites-private.h"

#include "format/capture-observed-event.h"

/* The number of distinct stalls that each level of detail may add. */
constexpr guint MAX_STALLS_PER_DETAIL = 16384;

typedef enum
{
  DETAIL_ALL,
  DETAIL_NO_PEERS,
  DETAIL_OWNER,
  DETAIL_CAUSE,
} StallDetail;

constexpr guint NO_SITE = G_MAXUINT;

typedef struct
{
  guint number; /* identifies the frame in `call_sites` */
  CaptureEvent event;
  guint definition_site;
  guint sample_site; /* NO_SITE until the frame is the innermost of a stack */
} FrameSites;

struct _CaptureObservedSites
{
  guint states[CAPTURE_N_THREAD_STATES]; /* the site plus 1 */
  GHashTable *stalls;                    /* from an encoded CaptureStall to its site plus 1 */
  CaptureBuffer stall_key;
  GHashTable *frames;    /* FrameSites, by the address of a CaptureStackFrame */
  CaptureMap call_sites; /* from the caller's FrameSites.number and the callee's event to the site plus 1 */
};

static const CaptureStackFrame truncated_frame = { CAPTURE_TRUNCATED_FRAME_NAME, "", "", "", 0, "" };

CaptureObservedSites *
capture_observed_sites_new (void)
{
  CaptureObservedSites *self = g_new0 (CaptureObservedSites, 1);

  self->stalls = g_hash_table_new_full (g_bytes_hash, g_bytes_equal, (GDestroyNotify) g_bytes_unref, nullptr);
  self->frames = g_hash_table_new_full (nullptr, nullptr, nullptr, g_free);

  return self;
}

void
capture_observed_sites_free (CaptureObservedSites *self)
{
  g_hash_table_unref (self->stalls);
  capture_buffer_clear (&self->stall_key);
  g_hash_table_unref (self->frames);
  capture_map_clear (&self->call_sites);
  g_free (self);
}

guint
capture_writer_intern_thread_state (CaptureWriter *self, CaptureThreadState state)
{
  guint *number = &self->observed_sites->states[state];

  if (*number == 0)
    *number = 1 + capture_writer_add_site (self, CAPTURE_EVENT_THREAD_STATE, "",
                                           capture_thread_state_get_name (state), "", 0, "");

  return *number - 1;
}

static void
reduce_detail (CaptureStall *stall, StallDetail detail)
{
  if (detail >= DETAIL_NO_PEERS)
    {
      stall->waker = (CaptureThreadRef){};
      if (stall->path != nullptr && *stall->path != '/')
        stall->path = nullptr;
    }
  if (detail >= DETAIL_OWNER)
    {
      stall->path = nullptr;
      stall->lock_address = 0;
    }
  if (detail >= DETAIL_CAUSE)
    {
      stall->lock_name = nullptr;
      stall->owner = (CaptureThreadRef){};
    }
}

guint
capture_writer_intern_stall (CaptureWriter *self, const CaptureStall *stall)
{
  CaptureObservedSites *sites = self->observed_sites;
  CaptureBuffer *key = &sites->stall_key;
  CaptureStall reduced = *stall;

  for (StallDetail detail = DETAIL_ALL;; detail++)
    {
      reduce_detail (&reduced, detail);
      key->size = 0;
      capture_catalog_encode_stall (key, 0, &reduced);

      g_autoptr (GBytes) bytes = g_bytes_new_static (key->data, key->size);
      guint number = GPOINTER_TO_UINT (g_hash_table_lookup (sites->stalls, bytes));
      if (number != 0)
        return number - 1;
      if (detail == DETAIL_CAUSE || g_hash_table_size (sites->stalls) < (detail + 1) * MAX_STALLS_PER_DETAIL)
        break;
    }

  CaptureEvent event = { 0, CAPTURE_EVENT_STALL, capture_writer_intern_text (self, ""),
                         capture_writer_intern_text (self, capture_cause_kind_get_name (reduced.kind)) };
  capture_writer_define_event (self, &event);
  capture_catalog_encode_stall (&self->definitions, event.id, &reduced);

  guint site = capture_writer_add_event_site (self, &event, "", 0, "");
  g_hash_table_insert (sites->stalls, g_bytes_new (key->data, key->size), GUINT_TO_POINTER (site + 1));
  return site;
}

static FrameSites *
intern_frame (CaptureWriter *self, const CaptureStackFrame *frame)
{
  GHashTable *frames = self->observed_sites->frames;
  FrameSites *sites = g_hash_table_lookup (frames, frame);

  if (sites != nullptr)
    return sites;

  /* A function with a source location is the same whether it is inlined or not. */
  bool has_file = frame->function_file != nullptr && *frame->function_file != '\0';
  const char *module = frame->module != nullptr ? frame->module : "";
  const char *slash = strrchr (module, '/');
  const CaptureFunctionId id = { .name = frame->function,
                                 .file = frame->function_file,
                                 .line = frame->function_line,
                                 .module = module,
                                 .build_id = frame->build_id,
                                 .address = has_file ? 0 : frame->function_address };
  guint site = capture_writer_add_function_site_of_kind (
      self, CAPTURE_EVENT_STACK_FRAME, slash != nullptr ? slash + 1 : module, frame->function, &id, "");

  sites = g_new (FrameSites, 1);
  *sites = (FrameSites){ g_hash_table_size (frames),
                         { capture_writer_get_site (self, site)->event, CAPTURE_EVENT_STACK_FRAME },
                         site,
                         NO_SITE };
  g_hash_table_insert (frames, (gpointer) frame, sites);
  return sites;
}

static guint
intern_call_site (CaptureWriter *self,
                  const CaptureStackFrame *caller,
                  const FrameSites *caller_sites,
                  const FrameSites *callee_sites)
{
  CaptureMap *call_sites = &self->observed_sites->call_sites;
  guint number = capture_map_find (call_sites, caller_sites->number, callee_sites->event.id);

  if (number == 0)
    {
      number = 1 + capture_writer_add_event_site (self, &callee_sites->event, caller->file, caller->line, "");
      capture_map_add (call_sites, caller_sites->number, callee_sites->event.id, number);
    }

  return number - 1;
}

/* The index sums by event and not by site, so each source line has its own event. */
static guint
intern_sample_site (CaptureWriter *self, const char *file, guint line)
{
  char name[16];

  g_snprintf (name, sizeof name, "%u", line);
  return capture_writer_add_site (self, CAPTURE_EVENT_SAMPLE, file, name, file, line, "");
}

void
capture_writer_intern_stack (CaptureWriter *self, const CaptureStack *stack, GArray *sites)
{
  guint n_frames = MIN (stack->n_frames, CAPTURE_MAX_STACK_FRAMES);
  bool is_truncated = stack->is_truncated || n_frames < stack->n_frames;
  const CaptureStackFrame *caller = nullptr;
  FrameSites *caller_sites = nullptr;
  guint site;

  for (guint i = n_frames + is_truncated; i-- > 0;)
    {
      const CaptureStackFrame *frame = i < n_frames ? stack->frames[i] : &truncated_frame;
      FrameSites *frame_sites = intern_frame (self, frame);

      site = caller != nullptr ? intern_call_site (self, caller, caller_sites, frame_sites)
                               : frame_sites->definition_site;
      g_array_append_val (sites, site);
      caller = frame;
      caller_sites = frame_sites;
    }

  if (caller != nullptr && caller_sites->sample_site == NO_SITE)
    caller_sites->sample_site = intern_sample_site (self, caller->file, caller->line);
  site = caller != nullptr ? caller_sites->sample_site : intern_sample_site (self, "", 0);
  g_array_append_val (sites, site);
}
