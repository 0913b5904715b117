/* The protocol by which a process registers with a collector. docs/formats.md specifies it.
 *
 * A session is the path of the collector's socket, whose file name is a secret. The collector also listens at
 * an abstract address, which a process can reach as another user or from another root directory. That address
 * is derived from the session's id, which is public. */
#pragma once

#include <stdbool.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "capture-run-marker.h"
#include "capture-segment.h"

/* The soft RLIMIT_LOCKS of a recording's processes is this plus the session's id. Linux does not enforce that
 * limit, and unlike a variable or a descriptor it is inherited by every descendant. */
#define CAPTURE_SESSION_MARKER (UINT64_C (0x43415054) << 32)

/* A session of which only the id is known is this character, and then the id's 8 hexadecimal digits. */
#define CAPTURE_SESSION_ID_PREFIX '@'
#define CAPTURE_SESSION_ID_TEXT_SIZE 10

typedef enum
{
  CAPTURE_REGISTRATION_LOCKED,   /* with a descriptor of the segment that holds the collector's lock */
  CAPTURE_REGISTRATION_UNLOCKED, /* with the program's own descriptor, which the collector must reopen */
  CAPTURE_REGISTRATION_FAILED,   /* with no descriptor: the process cannot be recorded */
} CaptureRegistrationKind;

/* A shorter message is padded with zeros. */
typedef struct
{
  uint8_t kind;
  uint8_t reserved[3];
  uint32_t error_number;
  char name[32];                   /* the program's */
  char session[CAPTURE_NAME_SIZE]; /* proves that the process inherited the session */
} CaptureRegistration;

static inline bool
capture_session_is_marker (uint64_t limit)
{
  return limit >> 32 == CAPTURE_SESSION_MARKER >> 32;
}

/* FNV-1a. */
static inline uint32_t
capture_session_get_id (const char *path)
{
  uint32_t hash = 2166136261U;

  for (; *path != '\0'; path++)
    hash = (hash ^ (unsigned char) *path) * 16777619U;

  return hash;
}

static inline void
capture_session_format_id (uint32_t id, char *text)
{
  *text++ = CAPTURE_SESSION_ID_PREFIX;
  for (int shift = 28; shift >= 0; shift -= 4)
    *text++ = "0123456789abcdef"[id >> shift & 15];
  *text = '\0';
}

/* @id_text is a result of capture_session_format_id(). Returns the length of @address. */
static inline socklen_t
capture_session_get_abstract_address (const char *id_text, struct sockaddr_un *address)
{
  static const char prefix[] = "\0libcapture";

  *address = (struct sockaddr_un) { .sun_family = AF_UNIX };
  memcpy (address->sun_path, prefix, sizeof prefix - 1);
  memcpy (address->sun_path + sizeof prefix - 1, id_text, CAPTURE_SESSION_ID_TEXT_SIZE - 1);

  return offsetof (struct sockaddr_un, sun_path) + sizeof prefix - 1 + CAPTURE_SESSION_ID_TEXT_SIZE - 1;
}

_Static_assert (sizeof (CaptureRegistration) == 168, "shared layout");
