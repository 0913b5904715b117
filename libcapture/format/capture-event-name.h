/* Resolves the name that a user gives for an event. Every option that takes an event goes through
 * capture_events_find_by_name(). Thread-safe. */
#pragma once

#include "capture-trace.h"

/* Whether @short_name is @name after omitting any of: leading scopes, which end in "::" or "."; and, from the
 * end, bracketed suffixes, constraints, qualifiers, parameters and template arguments. So "query" and
 * "Index::query" are short names of "db::Index<int>::query(Key) const [index.cc]". */
bool capture_name_has_short_name (const char *name, const char *short_name);

/* Returns the shortest of the short names of @name, which all of its short names share. */
char *capture_name_dup_identifier (const char *name);

/* Returns those of @events (CaptureEvent) whose name or "GROUP/NAME" equals @name or, if there are none, that
 * have @name as a short name. */
GPtrArray *capture_events_find_by_name (const GPtrArray *events, const char *name);

/* Whether the events in @matches have more than one name. Events that differ only in group or kind do not. */
bool capture_events_differ_in_name (const GPtrArray *matches);

/* Returns the quoted names of the first few @events, separated by commas. */
char *capture_events_format_names (const GPtrArray *events);

/* Returns false, with an error that lists @matches, if they differ in name. */
bool capture_events_check_unambiguous (const GPtrArray *matches, const char *name, GError **error);
