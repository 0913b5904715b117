/* The least that an import through YAJL could cost: it only counts the file's tokens. */
#include <stdio.h>
#include <stdlib.h>
#include <yajl/yajl_parse.h>

static int
count_number (void *count, const char *text, size_t size)
{
  return ++*(size_t *) count > 0;
}

static int
count_string (void *count, const unsigned char *text, size_t size)
{
  return ++*(size_t *) count > 0;
}

int
main (int argc, char **argv)
{
  static const yajl_callbacks callbacks = { .yajl_number = count_number,
                                            .yajl_string = count_string,
                                            .yajl_map_key = count_string };
  static unsigned char bytes[256 * 1024];
  FILE *file = argc == 2 ? fopen (argv[1], "rbe") : NULL;
  yajl_status status = yajl_status_ok;
  yajl_handle parser;
  size_t count = 0;

  if (file == NULL)
    return EXIT_FAILURE;

  parser = yajl_alloc (&callbacks, NULL, &count);
  yajl_config (parser, yajl_dont_validate_strings, 1);
  while (status == yajl_status_ok && !feof (file) && !ferror (file))
    status = yajl_parse (parser, bytes, fread (bytes, 1, sizeof bytes, file));
  if (status == yajl_status_ok)
    status = yajl_complete_parse (parser);

  yajl_free (parser);
  fclose (file);

  return status == yajl_status_ok && count > 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
