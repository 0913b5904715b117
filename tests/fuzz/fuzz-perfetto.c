/* Fuzz target: Perfetto's protobuf traces. */
#include "fuzz.h"

/* Three tracks, an incremental clock, interned names, args, a flow, a counter, a log line and a legacy event.
 * "protoc --decode=Trace" with tests/import/perfetto-subset.proto shows it as text. */
static const char seed[] =
    "ChHiAw4IASIKCAUQBioEbWFpbgoO4gMLCAIaBwgFMgNhcHAKEuIDDwgDEgNzdW0oAkIEIAIoAQojMhAKBAgGEAkKCAhAEAcYASAK"
    "UAFoAdoDCloFWAH4AQPQA0AKdUABUAFaPhoBASIFCAGIAQEiIlIBZFoVUgRsaXN0YgkpmpmZmZmZuT9iAhABWgY4/wFSAXBIAVAB"
    "YAL5AgcAAAAAAAAAYi0KBQgBEgFnEgoIARIGY2FuYXJ5GgUIARIBa6IBCAgBEgRsaW5l6gEFCAESAXZoAgoTQAFQAVoNSAOqAQIQ"
    "AboBA2xvZwoYQAJQAVoSIg4g/f//////////AVIBbkgCChpAAVABWhRIAVgCugEDam9igQMHAAAAAAAAAAoKQAFQAVoESAJYAgoQ"
    "QAFQAVoKMgQQWBgCugEBeA==";

void
fuzz_make_seeds (GPtrArray *seeds)
{
  gsize size;
  guchar *bytes = g_base64_decode (seed, &size);

  g_ptr_array_add (seeds, g_bytes_new_take (bytes, size));
}

CaptureTrace *
fuzz_read (const uint8_t *data, size_t size)
{
  return fuzz_open (data, size);
}
