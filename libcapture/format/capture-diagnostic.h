/* A diagnostic is a code from capture-diagnostic-table.h with its arguments. It is translated when it is
 * shown, so a trace file is the same in every locale. It also carries its English text, which is shown if the
 * code is unknown to the reader. Diagnostics are immutable and reference-counted; any thread may use them. */
#pragma once

#include "base/capture-bytes.h"
#include "capture-trace.h"

typedef enum : guint
{
  CAPTURE_DIAGNOSTIC_TEXT = 0, /* has no code: its text is shown untranslated */
#define ROW(code, name, ...) CAPTURE_DIAGNOSTIC_##name = (code),
#include "capture-diagnostic-table.h"
#undef ROW
} CaptureDiagnosticCode;

typedef enum
{
  CAPTURE_DIAGNOSTIC_CLASS_UNKNOWN,    /* the code is not in the table */
  CAPTURE_DIAGNOSTIC_CLASS_CONTEXT,    /* only a part of another diagnostic */
  CAPTURE_DIAGNOSTIC_CLASS_INFO,       /* affects how the results are to be read */
  CAPTURE_DIAGNOSTIC_CLASS_USAGE,      /* the probes, the options or the imported events are inconsistent */
  CAPTURE_DIAGNOSTIC_CLASS_DATA_LOSS,  /* data was dropped or skipped */
  CAPTURE_DIAGNOSTIC_CLASS_CORRUPTION, /* the input is corrupt or truncated */
} CaptureDiagnosticClass;

/* Each value is the letter in the table and the type byte in the file. */
typedef enum : uint8_t
{
  CAPTURE_ARGUMENT_INTEGER = 'i',
  CAPTURE_ARGUMENT_COUNT = 'n',    /* an unsigned integer that selects the plural form */
  CAPTURE_ARGUMENT_DURATION = 't', /* in nanoseconds */
  CAPTURE_ARGUMENT_ERRNO = 'e',
  CAPTURE_ARGUMENT_STRING = 's',   /* never translated */
  CAPTURE_ARGUMENT_FRAGMENT = 'd', /* a diagnostic that is part of the sentence, such as a location */
  CAPTURE_ARGUMENT_WRAPPED = 'w',  /* the diagnostic to which this one only adds context */
} CaptureArgumentType;

typedef struct _CaptureDiagnostic CaptureDiagnostic;

/* Takes a code and then up to four arguments, as the code's row lists them: integers of any type, strings and
 * diagnostics. The arguments are copied. A mismatch with the row fails an assertion. */
#define capture_diagnostic_new(code, ...)                                                                    \
  capture_diagnostic_new_with_arguments (                                                                    \
      (code), (const CaptureArgument[]) { __VA_OPT__ (CAPTURE_ARGUMENTS_4 (__VA_ARGS__), ){} })

CaptureDiagnostic *capture_diagnostic_new_text (const char *text);
CaptureDiagnostic *capture_diagnostic_ref (const CaptureDiagnostic *self);
void capture_diagnostic_unref (CaptureDiagnostic *self);

/* Returns the message in the calling thread's locale, as valid UTF-8. */
char *capture_diagnostic_format (const CaptureDiagnostic *self);

/* These look through wrappers, so that repeating or merging a diagnostic does not change the result. The code
 * may be one that only a later version knows. */
CaptureDiagnosticCode capture_diagnostic_get_code (const CaptureDiagnostic *self);
CaptureDiagnosticClass capture_diagnostic_get_class (const CaptureDiagnostic *self);

/* For a GHashTable. */
guint capture_diagnostic_hash (gconstpointer self);
gboolean capture_diagnostic_equal (gconstpointer a, gconstpointer b);

/* The encoding is the English text and then, unless the code is 0, the code and the arguments. An empty text
 * with no code stands for nullptr. After decoding, check @fields for failure. An unknown code is encoded
 * again unchanged. */
void capture_diagnostic_encode (const CaptureDiagnostic *self, CaptureBuffer *out);
CaptureDiagnostic *capture_diagnostic_decode (CaptureCursor *fields);

/* Sets @error, in the CAPTURE_ERROR domain, to the translated message of a new diagnostic. The error keeps
 * the diagnostic, for a caller that continues and stores the failure as a warning. */
#define capture_set_diagnostic_error(error, error_code, ...)                                                 \
  capture_diagnostic_move_to_error (capture_diagnostic_new (__VA_ARGS__), (error), (error_code))

void capture_diagnostic_move_to_error (CaptureDiagnostic *self, GError **error, CaptureError error_code);

/* Returns the diagnostic that @error keeps, or else a text diagnostic of its message. */
CaptureDiagnostic *capture_diagnostic_new_from_error (const GError *error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (CaptureDiagnostic, capture_diagnostic_unref)

/* The rest implements capture_diagnostic_new(). A zeroed argument ends the list. */
typedef struct
{
  bool is_integer;
  int64_t integer;
  const char *string;
  const CaptureDiagnostic *diagnostic;
} CaptureArgument;

CaptureDiagnostic *capture_diagnostic_new_with_arguments (CaptureDiagnosticCode code,
                                                          const CaptureArgument *arguments);

/* clang-format off */
#define CAPTURE_ARGUMENT(value) {                                                                             \
    _Generic ((value), char *: false, const char *: false,                                                    \
              CaptureDiagnostic *: false, const CaptureDiagnostic *: false, default: true),                   \
    (int64_t) _Generic ((value), char *: 0, const char *: 0,                                                  \
                        CaptureDiagnostic *: 0, const CaptureDiagnostic *: 0, default: (value)),              \
    _Generic ((value), char *: (value), const char *: (value), default: nullptr),                             \
    _Generic ((value), CaptureDiagnostic *: (value), const CaptureDiagnostic *: (value), default: nullptr) }
#define CAPTURE_ARGUMENTS_2(first, ...) CAPTURE_ARGUMENT (first) __VA_OPT__ (, CAPTURE_ARGUMENT (__VA_ARGS__))
#define CAPTURE_ARGUMENTS_3(first, ...) CAPTURE_ARGUMENT (first) __VA_OPT__ (, CAPTURE_ARGUMENTS_2 (__VA_ARGS__))
#define CAPTURE_ARGUMENTS_4(first, ...) CAPTURE_ARGUMENT (first) __VA_OPT__ (, CAPTURE_ARGUMENTS_3 (__VA_ARGS__))
/* clang-format on */
