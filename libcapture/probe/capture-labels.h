/* Reads a process's labels from the environment: its rank in a parallel job, and its device id. A label is
 * stored as the number plus 1, or 0 if it is absent. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define CAPTURE_DEVICE_VARIABLE "CAPTURE_DEVICE_ID"

/* Returns 0 unless @text is a decimal integer in the range of int32_t. */
static inline uint32_t
capture_label_parse (const char *text)
{
  uint64_t number = 0;

  if (text == NULL || *text == '\0')
    return 0;

  for (; *text >= '0' && *text <= '9' && number <= INT32_MAX; text++)
    number = number * 10 + (uint64_t) (*text - '0');

  return *text == '\0' && number <= INT32_MAX ? (uint32_t) number + 1 : 0;
}

/* When launchers are nested, a process inherits the variables of each, and only the innermost rank is unique.
 * That launcher has started the most processes. Unless both process counts are known and differ, the order of
 * this table decides: frameworks, then MPI launchers, then schedulers. */
static inline uint32_t
capture_label_find_rank (const char *(*get_variable) (const char *name))
{
  static const struct
  {
    char rank[24];
    char process_count[24];
  } launchers[] = {
    { "RANK", "WORLD_SIZE" },
    { "HOROVOD_RANK", "HOROVOD_SIZE" },
    { "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE" },
    { "MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE" },
    { "PMI_RANK", "PMI_SIZE" },
    { "PMIX_RANK", "" },
    { "PALS_RANKID", "" },
    { "ALPS_APP_PE", "" },
    { "JSM_NAMESPACE_RANK", "JSM_NAMESPACE_SIZE" },
    { "FLUX_TASK_RANK", "FLUX_JOB_SIZE" },
    /* SLURM_NTASKS is also set in a batch script, where it counts the allocation. */
    { "SLURM_PROCID", "SLURM_STEP_NUM_TASKS" },
  };
  uint32_t rank_plus_1 = 0;
  uint32_t count_plus_1 = 0;

  for (size_t i = 0; i < sizeof launchers / sizeof *launchers; i++)
    {
      uint32_t rank = capture_label_parse (get_variable (launchers[i].rank));
      uint32_t count = rank != 0 ? capture_label_parse (get_variable (launchers[i].process_count)) : 0;

      /* A launcher that started a single process distinguishes nothing. */
      if (rank != 0 &&
          (rank_plus_1 == 0 || (count_plus_1 != 0 && count > count_plus_1) || count_plus_1 == 1 + 1))
        {
          rank_plus_1 = rank;
          count_plus_1 = count;
        }
    }

  return rank_plus_1;
}
