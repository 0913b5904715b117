#include "config.h"

#include "capture-input-decoder.h"

#include <errno.h>
#include <glib/gi18n-lib.h>
#include <inttypes.h>
#include <poll.h>
#include <unistd.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "base/capture-io.h"
#include "base/capture-progress-monitor.h"

/* A crafted file can decompress to itself. */
#define MAX_ENCODING_DEPTH 4

#define MAGIC_SIZE 4
#define CANCEL_POLL_MS 50

typedef enum
{
  ENCODING_GZIP,
  ENCODING_ZSTD,
  ENCODING_TEXT,
} EncodingKind;

typedef struct
{
  const char *magic;
  size_t magic_size;
  EncodingKind kind;
  const char *name;
} Encoding;

static const Encoding encodings[] = {
  { "\x1f\x8b\x08", 3, ENCODING_GZIP, "gzip" },     { "\x28\xb5\x2f\xfd", 4, ENCODING_ZSTD, "zstd" },
  { "\x50\x2a\x4d\x18", 4, ENCODING_ZSTD, "zstd" }, { "\xff\xfe\0\0", 4, ENCODING_TEXT, "UTF-32LE" },
  { "\0\0\xfe\xff", 4, ENCODING_TEXT, "UTF-32BE" }, { "\xff\xfe", 2, ENCODING_TEXT, "UTF-16LE" },
  { "\xfe\xff", 2, ENCODING_TEXT, "UTF-16BE" },
};

/* The file itself, or the output of one decoder. */
typedef struct _Layer Layer;
struct _Layer
{
  Layer *outer; /* nullptr for the file */
  const Encoding *encoding;
  GConverter *converter;
  ZSTD_DStream *zstd;
  bool is_between_frames;
  bool has_ended;

  /* Output that the next layer has not yet consumed. */
  char *bytes;
  size_t start;
  size_t end;
};

struct _CaptureInputDecoder
{
  const CaptureInput *input;
  GCancellable *cancellable;
  size_t buffer_size;
  uint64_t offset;
  Layer *innermost;
  bool is_truncated;
};

static bool fill_layer (CaptureInputDecoder *self, Layer *layer, size_t size, GError **error);

static gssize
read_file (CaptureInputDecoder *self, char *out, size_t size, GError **error)
{
  const CaptureInput *input = self->input;

  if (input->read_ahead != nullptr && self->offset < g_bytes_get_size (input->read_ahead))
    {
      size = MIN (size, g_bytes_get_size (input->read_ahead) - (size_t) self->offset);
      memcpy (out, (const char *) g_bytes_get_data (input->read_ahead, nullptr) + self->offset, size);
      self->offset += size;
      return (gssize) size;
    }

  while (!g_cancellable_set_error_if_cancelled (self->cancellable, error))
    {
      if (input->is_stream &&
          poll (&(struct pollfd){ .fd = input->fd, .events = POLLIN }, 1, CANCEL_POLL_MS) <= 0)
        continue;

      gssize n =
          input->is_stream ? read (input->fd, out, size) : pread (input->fd, out, size, (off_t) self->offset);
      if (n >= 0)
        {
          self->offset += (uint64_t) n;
          capture_progress_monitor_set_done (self->cancellable, self->offset);
          return n;
        }
      if (errno != EINTR && errno != EAGAIN)
        {
          capture_set_errno_error (error, errno, _ ("Cannot read “%s”"), input->name);
          break;
        }
    }

  return -1;
}

static gssize
set_decode_error (CaptureInputDecoder *self, const Layer *layer, const char *cause, GError **error)
{
  g_autofree char *offset = g_strdup_printf ("%" PRIu64, self->offset);

  g_set_error (error, CAPTURE_ERROR, CAPTURE_ERROR_FILE_DAMAGED,
               /* Translators: the second is gzip, zstd or an encoding. */
               _ ("“%s” cannot be read as %s, somewhere before byte %s: %s."), self->input->name,
               layer->encoding->name, offset, cause);
  return -1;
}

static gssize
decode_zstd (CaptureInputDecoder *self, Layer *layer, char *out, size_t size, GError **error)
{
  Layer *outer = layer->outer;
  ZSTD_inBuffer from = { outer->bytes, outer->end, outer->start };
  ZSTD_outBuffer to = { out, size, 0 };
  size_t result = ZSTD_decompressStream (layer->zstd, &to, &from);

  if (ZSTD_getErrorCode (result) == ZSTD_error_memory_allocation)
    {
      capture_set_errno_error (error, ENOMEM, _ ("Cannot read “%s”"), self->input->name);
      return -1;
    }
  if (ZSTD_isError (result))
    return set_decode_error (self, layer, ZSTD_getErrorName (result), error);

  outer->start = from.pos;
  layer->is_between_frames = result == 0;

  return (gssize) to.pos;
}

static gssize
decode_with_converter (CaptureInputDecoder *self, Layer *layer, char *out, size_t size, GError **error)
{
  g_autoptr (GError) cause = nullptr;
  Layer *outer = layer->outer;
  gsize n_read = 0;
  gsize n_written = 0;
  GConverterResult result =
      g_converter_convert (layer->converter, outer->bytes + outer->start, outer->end - outer->start, out,
                           size, G_CONVERTER_NO_FLAGS, &n_read, &n_written, &cause);

  if (result == G_CONVERTER_ERROR)
    return g_error_matches (cause, G_IO_ERROR, G_IO_ERROR_PARTIAL_INPUT)
               ? 0
               : set_decode_error (self, layer, cause->message, error);

  outer->start += n_read;
  layer->is_between_frames = result == G_CONVERTER_FINISHED || layer->encoding->kind == ENCODING_TEXT;
  if (result == G_CONVERTER_FINISHED)
    g_converter_reset (layer->converter);

  return (gssize) n_written;
}

/* Skips zero padding after the last member, as gzip does. */
static void
skip_padding (const Layer *layer)
{
  Layer *outer = layer->outer;

  while (layer->encoding->kind == ENCODING_GZIP && layer->is_between_frames && outer->start < outer->end &&
         outer->bytes[outer->start] == '\0')
    outer->start++;
}

/* The recursion depth is at most MAX_ENCODING_DEPTH. NOLINTBEGIN(misc-no-recursion) */
static gssize
read_layer (CaptureInputDecoder *self, Layer *layer, char *out, size_t size, GError **error)
{
  Layer *outer = layer->outer;

  if (outer == nullptr)
    return read_file (self, out, size, error);

  for (;;)
    {
      if (g_cancellable_set_error_if_cancelled (self->cancellable, error) ||
          !fill_layer (self, outer, MAGIC_SIZE, error))
        return -1;

      skip_padding (layer);
      size_t start = outer->start;
      if (start == outer->end && layer->is_between_frames)
        {
          if (outer->has_ended)
            return 0;
          continue;
        }

      gssize n =
          (layer->zstd != nullptr ? decode_zstd : decode_with_converter) (self, layer, out, size, error);
      if (n != 0)
        return n;

      if (outer->start == start && outer->has_ended)
        {
          self->is_truncated |= !layer->is_between_frames;
          return 0;
        }
    }
}

/* Reads until the layer buffers @size bytes, or ends. */
static bool
fill_layer (CaptureInputDecoder *self, Layer *layer, size_t size, GError **error)
{
  while (layer->end - layer->start < size && !layer->has_ended)
    {
      memmove (layer->bytes, layer->bytes + layer->start, layer->end - layer->start);
      layer->end -= layer->start;
      layer->start = 0;

      gssize n = read_layer (self, layer, layer->bytes + layer->end, self->buffer_size - layer->end, error);
      if (n < 0)
        return false;

      layer->end += (size_t) n;
      layer->bytes[layer->end] = '\0';
      layer->has_ended = n == 0;
    }

  return true;
}
/* NOLINTEND(misc-no-recursion) */

static Layer *
add_layer (CaptureInputDecoder *self, const Encoding *encoding)
{
  Layer *layer = g_new0 (Layer, 1);

  layer->outer = self->innermost;
  layer->encoding = encoding;
  layer->bytes = g_malloc (self->buffer_size + 1);

  return self->innermost = layer;
}

static bool
add_decoding_layer (CaptureInputDecoder *self, const Encoding *encoding, GError **error)
{
  Layer *layer = add_layer (self, encoding);

  if (encoding->kind == ENCODING_ZSTD)
    layer->zstd = ZSTD_createDStream ();
  else if (encoding->kind == ENCODING_GZIP)
    layer->converter = (GConverter *) g_zlib_decompressor_new (G_ZLIB_COMPRESSOR_FORMAT_GZIP);
  else
    layer->converter = (GConverter *) g_charset_converter_new ("UTF-8", encoding->name, error);

  layer->is_between_frames = encoding->kind == ENCODING_TEXT;
  if (encoding->kind == ENCODING_ZSTD && layer->zstd == nullptr)
    return capture_set_errno_error (error, ENOMEM, _ ("Cannot read “%s”"), self->input->name);

  /* By default zstd refuses the windows of over 128 MB that “zstd --long” writes. */
  if (layer->zstd != nullptr)
    ZSTD_DCtx_setParameter (layer->zstd, ZSTD_d_windowLogMax,
                            ZSTD_dParam_getBounds (ZSTD_d_windowLogMax).upperBound);

  return layer->zstd != nullptr || layer->converter != nullptr;
}

static bool
starts_with (const Layer *layer, const char *magic, size_t size)
{
  return layer->end - layer->start >= size && memcmp (layer->bytes + layer->start, magic, size) == 0;
}

static const Encoding *
detect_encoding (const Layer *layer)
{
  for (guint i = 0; i < G_N_ELEMENTS (encodings); i++)
    if (starts_with (layer, encodings[i].magic, encodings[i].magic_size))
      return &encodings[i];

  return nullptr;
}

CaptureInputDecoder *
capture_input_decoder_new (const CaptureInput *input,
                           size_t head_size,
                           GCancellable *cancellable,
                           GError **error)
{
  g_autoptr (CaptureInputDecoder) self = g_new0 (CaptureInputDecoder, 1);

  *self = (CaptureInputDecoder){ .input = input, .cancellable = cancellable, .buffer_size = 2 * head_size };
  add_layer (self, nullptr);

  for (guint depth = 0;; depth++)
    {
      if (!fill_layer (self, self->innermost, MAGIC_SIZE, error))
        return nullptr;
      const Encoding *encoding = detect_encoding (self->innermost);
      if (encoding == nullptr)
        break;

      if (depth == MAX_ENCODING_DEPTH)
        {
          g_set_error (error, CAPTURE_ERROR, CAPTURE_ERROR_FILE_FOREIGN,
                       _ ("“%s” has more nested layers of compression than the limit of %d."), input->name,
                       MAX_ENCODING_DEPTH);
          return nullptr;
        }
      if (!add_decoding_layer (self, encoding, error))
        return nullptr;
    }

  if (starts_with (self->innermost, "\xef\xbb\xbf", 3))
    self->innermost->start += 3;

  return fill_layer (self, self->innermost, head_size, error) ? g_steal_pointer (&self) : nullptr;
}

void
capture_input_decoder_free (CaptureInputDecoder *self)
{
  while (self->innermost != nullptr)
    {
      Layer *layer = self->innermost;

      self->innermost = layer->outer;
      g_clear_object (&layer->converter);
      ZSTD_freeDStream (layer->zstd);
      g_free (layer->bytes);
      g_free (layer);
    }

  g_free (self);
}

const char *
capture_input_decoder_get_head (CaptureInputDecoder *self, size_t *size)
{
  *size = self->innermost->end - self->innermost->start;

  return self->innermost->bytes + self->innermost->start;
}

gssize
capture_input_decoder_read (CaptureInputDecoder *self, char *out, size_t size, GError **error)
{
  Layer *layer = self->innermost;

  /* A converter cannot write a partial character, so a small read goes through the layer's buffer. */
  if (layer->start == layer->end && !layer->has_ended && size >= MAGIC_SIZE)
    return read_layer (self, layer, out, size, error);
  if (!fill_layer (self, layer, 1, error))
    return -1;

  size = MIN (size, layer->end - layer->start);
  memcpy (out, layer->bytes + layer->start, size);
  layer->start += size;

  return (gssize) size;
}

bool
capture_input_decoder_is_encoded (CaptureInputDecoder *self)
{
  return self->innermost->outer != nullptr;
}

bool
capture_input_decoder_is_truncated (CaptureInputDecoder *self)
{
  return self->is_truncated;
}
