/* Lets a C inline function call the headers' static functions without a warning. Internal: each header
 * includes this after it has defined them, so there is no include guard.
 *
 * They are static so that a program can take their addresses without linking a library, and every translation
 * unit's copy behaves alike. GCC has no option for the warning, but omits it for a name that a system
 * header's macro produces. */
#if defined(__GNUC__) && !defined(__cplusplus)
#if __INCLUDE_LEVEL__ > 0
#pragma GCC system_header
#endif

/* clang-format off */
#ifdef __clang__
#define CAPTURE_IMPL_USE_STATIC(name)                                                                        \
  _Pragma ("clang diagnostic push") _Pragma ("clang diagnostic ignored \"-Wstatic-in-inline\"")              \
  name _Pragma ("clang diagnostic pop")
#else
#define CAPTURE_IMPL_USE_STATIC(name) name
#endif
/* clang-format on */

#if defined(CAPTURE_IMPL_ENABLED) && !CAPTURE_IMPL_ENABLED
#define capture_snapshot CAPTURE_IMPL_USE_STATIC (capture_snapshot)
#define capture_clock_get_ticks CAPTURE_IMPL_USE_STATIC (capture_clock_get_ticks)
#define capture_clock_get_frequency CAPTURE_IMPL_USE_STATIC (capture_clock_get_frequency)
#define capture_clock_override CAPTURE_IMPL_USE_STATIC (capture_clock_override)
#endif

#ifdef CAPTURE_TIMER_TEXT_H
#define capture_timer_set_clock CAPTURE_IMPL_USE_STATIC (capture_timer_set_clock)
#define capture_timer_start CAPTURE_IMPL_USE_STATIC (capture_timer_start)
#define capture_timer_pause CAPTURE_IMPL_USE_STATIC (capture_timer_pause)
#define capture_timer_continue CAPTURE_IMPL_USE_STATIC (capture_timer_continue)
#define capture_timer_stop CAPTURE_IMPL_USE_STATIC (capture_timer_stop)
#define capture_timer_cancel CAPTURE_IMPL_USE_STATIC (capture_timer_cancel)
#define capture_timer_reset CAPTURE_IMPL_USE_STATIC (capture_timer_reset)
#define capture_timer_add_sample CAPTURE_IMPL_USE_STATIC (capture_timer_add_sample)
#define capture_timer_merge CAPTURE_IMPL_USE_STATIC (capture_timer_merge)
#define capture_timer_get_name CAPTURE_IMPL_USE_STATIC (capture_timer_get_name)
#define capture_timer_get_state CAPTURE_IMPL_USE_STATIC (capture_timer_get_state)
#define capture_timer_get_current_lap_ns CAPTURE_IMPL_USE_STATIC (capture_timer_get_current_lap_ns)
#define capture_timer_get_current_total_ns CAPTURE_IMPL_USE_STATIC (capture_timer_get_current_total_ns)
#define capture_timer_get_elapsed_ns CAPTURE_IMPL_USE_STATIC (capture_timer_get_elapsed_ns)
#define capture_timer_get_cumulative_ns CAPTURE_IMPL_USE_STATIC (capture_timer_get_cumulative_ns)
#define capture_timer_get_accumulated_ns CAPTURE_IMPL_USE_STATIC (capture_timer_get_accumulated_ns)
#define capture_timer_get_n_samples CAPTURE_IMPL_USE_STATIC (capture_timer_get_n_samples)
#define capture_timer_get_total_ns CAPTURE_IMPL_USE_STATIC (capture_timer_get_total_ns)
#define capture_timer_get_min_ns CAPTURE_IMPL_USE_STATIC (capture_timer_get_min_ns)
#define capture_timer_get_max_ns CAPTURE_IMPL_USE_STATIC (capture_timer_get_max_ns)
#define capture_timer_get_mean_ns CAPTURE_IMPL_USE_STATIC (capture_timer_get_mean_ns)
#define capture_timer_get_variance CAPTURE_IMPL_USE_STATIC (capture_timer_get_variance)
#define capture_timer_get_stddev_ns CAPTURE_IMPL_USE_STATIC (capture_timer_get_stddev_ns)
#define capture_timer_format_ns CAPTURE_IMPL_USE_STATIC (capture_timer_format_ns)
#define capture_timer_format_total CAPTURE_IMPL_USE_STATIC (capture_timer_format_total)
#define capture_timer_format_summary CAPTURE_IMPL_USE_STATIC (capture_timer_format_summary)
#define capture_timer_print CAPTURE_IMPL_USE_STATIC (capture_timer_print)
#define capture_timer_format_figures CAPTURE_IMPL_USE_STATIC (capture_timer_format_figures)
#define capture_impl_timer_init CAPTURE_IMPL_USE_STATIC (capture_impl_timer_init)
#endif
#endif
