/* Matches what a user typed against a list of keywords, such as format names and sort keys. Thread-safe. */
#pragma once

/* Returns the one of @keywords that @text means, as an interned string, or nullptr. @keywords is separated by
 * ", ", as in a message. The match ignores case, treats "_" and " " as "-", and accepts synonyms such as
 * "avg" for "mean", a plural for a singular, and a JSON field such as "mean_ns". */
const char *capture_keyword_find (const char *text, const char *keywords);
