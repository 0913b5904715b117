/* The probes and the stopwatch for C++17, as objects that end what they began, however the block is left.
 *
 *   capture::Zone zone ("parse");
 *
 * A name is any text, made at any time, and is copied. Nothing here throws or allocates, but for
 * Timer's strings. The macros of capture.h work too, and are slightly faster.
 * At CAPTURE_LEVEL 0 timers still measure, the rest does nothing, and the library need not be linked. */
#ifndef CAPTURE_HPP
#define CAPTURE_HPP

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "capture-timer.h"

/* <windows.h> may have defined these, and Timer has methods of those names. */
#pragma push_macro("min")
#pragma push_macro("max")
#undef min
#undef max

/* Inlined even at -O0, so that -finstrument-functions puts no zone around the begin or the end of ours. */
#ifdef __GNUC__
#define CAPTURE_IMPL_METHOD inline __attribute__ ((always_inline, no_instrument_function))
#else
#define CAPTURE_IMPL_METHOD inline
#endif

/* Default arguments, which the compiler fills in where the call is. */
#define CAPTURE_IMPL_CALLER                                                                                  \
  const char *group = "" CAPTURE_GROUP "", const char *file = __builtin_FILE (),                             \
             std::uint32_t line = __builtin_LINE (), const char *function = __builtin_FUNCTION ()

namespace capture
{
/* Files built at level 0 and above it may be linked together, so their functions must differ in name. */
#if CAPTURE_IMPL_ENABLED
inline namespace v1
#else
inline namespace v1_off
#endif
{

#if CAPTURE_IMPL_ENABLED
/* Each module has its own cache, which is unloaded together with the module's file names. */
CAPTURE_IMPL_INLINE CaptureImplNamedSite **
impl_get_site_cache (std::size_t hash) noexcept
{
  static CaptureImplNamedSite *sites[1024];

  return &sites[hash % 1024];
}

/* Compares whole words where it can, which takes fewer branches. A site's name is padded with NULs. */
CAPTURE_IMPL_INLINE bool
impl_is_same_text (const char *padded, const char *text, std::size_t length) noexcept
{
  std::uint64_t expected = 0;
  std::uint64_t actual;

  if (length > sizeof actual)
    return CAPTURE_IMPL_BUILTIN (memcmp) (padded, text, length) == 0;

  CAPTURE_IMPL_BUILTIN (memcpy) (&expected, text, length);
  CAPTURE_IMPL_BUILTIN (memcpy) (&actual, padded, sizeof actual);
  return actual == expected;
}
#endif

/* An event's name, with the group, file and line of the code that wrote it. Text turns into one by itself.
 * Write it out to choose a group, or to keep your own line through emplace() or make_unique().
 * It only refers to its text, which needs no NUL at its end. */
class Name
{
public:
  CAPTURE_IMPL_METHOD
  Name (const char *text, CAPTURE_IMPL_CALLER) noexcept
      : text_ (text), length_ (SIZE_MAX), group_ (group), file_ (file), function_ (function), line_ (line)
  {
  }

  template <typename Text,
            typename = std::enable_if_t<std::is_convertible_v<const Text &, std::string_view> &&
                                        !std::is_convertible_v<const Text &, const char *>>>
  CAPTURE_IMPL_METHOD
  Name (const Text &text, CAPTURE_IMPL_CALLER) noexcept
      : Name ("", group, file, line, function)
  {
    const std::string_view view = text;

    if (!view.empty ())
      {
        text_ = view.data ();
        length_ = view.size ();
      }
  }

#if CAPTURE_IMPL_ENABLED
  /* A name that is known at compile time is compared inline with the cached site of its line. */
  CAPTURE_IMPL_METHOD CaptureImplNamedSite *
  impl_find_site (std::uint32_t kind) const noexcept
  {
    const char *group = group_ ? group_ : "";
    CaptureImplNamedSite **cache = impl_get_site_cache (line_ * 29 + kind);

    if (text_ && length_ == SIZE_MAX && CAPTURE_IMPL_IS_CONSTANT (CAPTURE_IMPL_BUILTIN (strlen) (text_)))
      {
        const std::size_t length = CAPTURE_IMPL_BUILTIN (strlen) (text_);
        CaptureImplNamedSite *named;

        cache = impl_get_site_cache (line_ * 29 + kind + length * 97);
        named = CAPTURE_IMPL_LOAD (CaptureImplNamedSite *, cache, ACQUIRE);
        if (CAPTURE_IMPL_LIKELY (named != nullptr) &&
            CAPTURE_IMPL_LIKELY (named->packed_fields ==
                                 capture_impl_pack_site_fields (kind, line_, group, length)) &&
            CAPTURE_IMPL_LIKELY (named->file_address == file_) &&
            CAPTURE_IMPL_LIKELY (impl_is_same_text (named->site.name, text_, length)) &&
            (*group == '\0' ||
             CAPTURE_IMPL_LIKELY (CAPTURE_IMPL_BUILTIN (strcmp) (named->site.group, group) == 0)))
          return named;
      }

    const CaptureImplSite model = { 0, kind, line_, group, "", file_, function_ };

    return capture_impl_v1_find_site (cache, &model, text_, length_);
  }
#endif

  template <typename Value>
  CAPTURE_IMPL_METHOD void
  impl_set_attribute ([[maybe_unused]] const CaptureImplSpan &span,
                      [[maybe_unused]] const Value &value) const noexcept
  {
#if CAPTURE_IMPL_ENABLED
    capture_impl_span_set_attribute (&span, text_, length_, capture_impl_make_value (value));
#endif
  }

private:
  friend class Timer;

  const char *text_;
  std::size_t length_;
  const char *group_;
  const char *file_;
  [[maybe_unused]] const char *function_;
  std::uint32_t line_;
};

#if CAPTURE_IMPL_ENABLED
#define CAPTURE_IMPL_IF_RECORDING(name, kind, statement)                                                     \
  do                                                                                                         \
    if (capture_impl_is_recording ())                                                                        \
      {                                                                                                      \
        CaptureImplSite *site = &(name).impl_find_site (CAPTURE_IMPL_SITE_##kind)->site;                     \
        (statement);                                                                                         \
      }                                                                                                      \
  while (0)
#else
#define CAPTURE_IMPL_IF_RECORDING(name, kind, statement) static_cast<void> (name)
#endif

/* Use Zone or ZoneAt. */
template <bool is_compiled_in> class BasicZone
{
public:
  [[nodiscard]] CAPTURE_IMPL_METHOD explicit BasicZone (const Name &name) noexcept
  {
    if (is_compiled_in)
      CAPTURE_IMPL_IF_RECORDING (name, SCOPE, scope_ = capture_impl_enter (site));
  }

  CAPTURE_IMPL_METHOD ~BasicZone ()
  {
#if CAPTURE_IMPL_ENABLED
    capture_impl_leave (&scope_);
#endif
  }

  BasicZone (const BasicZone &) = delete;
  BasicZone &operator= (const BasicZone &) = delete;

  /* Sets an attribute of this zone, even if it is not the innermost. */
  template <typename Value>
  CAPTURE_IMPL_METHOD void
  attribute ([[maybe_unused]] const Name &key, [[maybe_unused]] const Value &value) const noexcept
  {
#if CAPTURE_IMPL_ENABLED
    if (CAPTURE_IMPL_UNLIKELY (scope_.id.thread_id != 0))
      {
        const CaptureImplValue typed = capture_impl_make_value (value);
        const std::uint32_t kind =
            capture_impl_get_attribute_kind (CAPTURE_IMPL_SITE_ATTRIBUTE_INTEGER, typed);

        capture_impl_emit_scope_attribute (&key.impl_find_site (kind)->site, scope_, typed);
      }
#endif
  }

#if CAPTURE_IMPL_ENABLED
private:
  CaptureImplScope scope_ = { nullptr, { 0, 0 } };
#endif
};

/* A zone for as long as the object lives. It cannot be moved, but may live across a co_await. */
#if CAPTURE_IMPL_ENABLED && defined(CAPTURE_SCOREP)
/* A separate type, because files built with and without CAPTURE_SCOREP may be linked together. */
template <bool is_compiled_in>
class ScorepZone : private CaptureImplScorepNameGuard, public BasicZone<is_compiled_in>
{
public:
  [[nodiscard]] CAPTURE_IMPL_METHOD explicit ScorepZone (const Name &name) noexcept
      : CaptureImplScorepNameGuard (is_compiled_in ? name.impl_find_site (CAPTURE_IMPL_SITE_SCOPE)->site.name
                                                   : nullptr),
        BasicZone<is_compiled_in> (name)
  {
  }

  CAPTURE_IMPL_METHOD ~ScorepZone () {}
};

template <int level> using ZoneAt = ScorepZone<(level <= CAPTURE_LEVEL)>;
#else
template <int level> using ZoneAt = BasicZone<(level <= CAPTURE_LEVEL)>;
#endif
using Zone = ZoneAt<1>;

/* An async span, from its construction until stop() or its destruction. It may overlap others, and be moved
 * to any thread. */
class Span
{
public:
  Span () noexcept = default;

  [[nodiscard]] CAPTURE_IMPL_METHOD explicit Span (const Name &name) noexcept
  {
    CAPTURE_IMPL_IF_RECORDING (name, START_ID, capture_impl_span_start (&span_, site));
  }

  Span (Span &&other) noexcept : span_ (std::exchange (other.span_, {})) {}

  /* Stops the span that this held. */
  Span &
  operator= (Span &&other) noexcept
  {
    if (this != &other)
      {
        stop ();
        span_ = std::exchange (other.span_, {});
      }
    return *this;
  }

  ~Span () { stop (); }

  /* The span keeps every value that it is given. */
  template <typename Number = std::int64_t>
  void
  data ([[maybe_unused]] const Number &value) noexcept
  {
#if CAPTURE_IMPL_ENABLED
    const CaptureImplValue number = capture_impl_make_number (value);

    capture_impl_span_emit (&span_,
                            number.type == CAPTURE_IMPL_TYPE_REAL ? CAPTURE_IMPL_SITE_DATA_ID_REAL
                                                                  : CAPTURE_IMPL_SITE_DATA_ID,
                            static_cast<std::int64_t> (number.word));
#endif
  }

  template <typename Value>
  void
  attribute (const Name &key, const Value &value) const noexcept
  {
    key.impl_set_attribute (span_, value);
  }

  void
  stop () noexcept
  {
    CAPTURE_IMPL_SPAN_EMIT (&span_, STOP_ID, 0);
  }

  /* Leaves the span out of the recording. */
  void
  cancel () noexcept
  {
    CAPTURE_IMPL_SPAN_EMIT (&span_, CANCEL_ID, 0);
  }

private:
  CaptureImplSpan span_ = {};
};

/* These are as the macros of the same names. */

template <typename Value>
CAPTURE_IMPL_METHOD void
attribute ([[maybe_unused]] const Name &key, [[maybe_unused]] const Value &value) noexcept
{
#if CAPTURE_IMPL_ENABLED
  if (capture_impl_is_recording ())
    {
      const CaptureImplValue typed = capture_impl_make_value (value);
      CaptureImplSite *site =
          &key.impl_find_site (capture_impl_get_attribute_kind (CAPTURE_IMPL_SITE_ATTRIBUTE_INTEGER, typed))
               ->site;

      capture_impl_emit_attribute (site, site, site, typed);
    }
#endif
}

template <typename Number = std::int64_t>
CAPTURE_IMPL_METHOD void
data ([[maybe_unused]] const Name &name, [[maybe_unused]] const Number &value) noexcept
{
#if CAPTURE_IMPL_ENABLED
  if (capture_impl_is_recording ())
    {
      const CaptureImplValue number = capture_impl_make_number (value);
      CaptureImplNamedSite *named = name.impl_find_site (
          number.type == CAPTURE_IMPL_TYPE_REAL ? CAPTURE_IMPL_SITE_DATA_REAL : CAPTURE_IMPL_SITE_DATA);

      capture_impl_emit_data (&named->site, &named->site, number);
    }
#endif
}

template <typename Flops = std::uint64_t, typename Bytes = std::uint64_t>
CAPTURE_IMPL_METHOD void
work (const Flops &flops, const Bytes &bytes) noexcept
{
  CAPTURE_WORK (flops, bytes);
}

template <typename Id = std::uint64_t>
CAPTURE_IMPL_METHOD void
flow_out (const Id &id) noexcept
{
  CAPTURE_FLOW_OUT (id);
}

template <typename Id = std::uint64_t>
CAPTURE_IMPL_METHOD void
flow_in (const Id &id) noexcept
{
  CAPTURE_FLOW_IN (id);
}

CAPTURE_IMPL_METHOD void
counter (const Name &name, [[maybe_unused]] double value) noexcept
{
  CAPTURE_IMPL_IF_RECORDING (name, COUNTER, capture_impl_emit_real (site, value));
}

CAPTURE_IMPL_METHOD void
mark (const Name &name) noexcept
{
  CAPTURE_IMPL_IF_RECORDING (name, MARK, capture_impl_hit (site));
}

CAPTURE_IMPL_METHOD void
frame (const Name &name) noexcept
{
  CAPTURE_IMPL_IF_RECORDING (name, FRAME, capture_impl_hit (site));
}

CAPTURE_IMPL_METHOD void
frame (const Name &name, [[maybe_unused]] std::chrono::nanoseconds budget) noexcept
{
  CAPTURE_IMPL_IF_RECORDING (name, FRAME,
                             capture_impl_emit_word (site, static_cast<std::uint64_t> (budget.count ())));
}

/* @text is the line itself, and not a format. */
CAPTURE_IMPL_METHOD void
log (const Name &channel, [[maybe_unused]] std::string_view text) noexcept
{
  CAPTURE_IMPL_IF_RECORDING (
      channel, LOG, capture_impl_v1_emit_text (site, text.empty () ? "" : text.data (), text.size ()));
}

inline void
set_thread_name (std::string_view name) noexcept
{
  /* Longer than the library keeps, so that it can see where to truncate at a character boundary. */
  char copy[256] = "";

  name.copy (copy, sizeof copy - 1);
  capture_set_thread_name (copy);
}

/* The stopwatch of capture-timer.h, which defines the terms. A sample that is in progress when its timer is
 * destroyed is cancelled. */
class Timer
{
  template <void (Timer::*begin) () noexcept, typename Result, Result (Timer::*end) () noexcept> class Guard
  {
  public:
    [[nodiscard]] explicit Guard (Timer &timer) noexcept : timer_ (timer) { (timer_.*begin) (); }
    ~Guard () { (timer_.*end) (); }
    Guard (const Guard &) = delete;
    Guard &operator= (const Guard &) = delete;

  private:
    Timer &timer_;
  };

public:
  using Duration = std::chrono::nanoseconds;
  using RealDuration = std::chrono::duration<double, std::nano>;

  /* With no name, it stays out of recordings. */
  Timer () noexcept = default;

  explicit Timer (const Name &name) noexcept
  {
    capture_impl_timer_init (&timer_, name.text_, name.length_, name.group_ ? name.group_ : "", name.file_,
                             name.line_);
  }

  /* The sample in progress goes with the move. */
  Timer (Timer &&other) noexcept : timer_ (std::exchange (other.timer_, {})) {}

  Timer &
  operator= (Timer &&other) noexcept
  {
    if (this != &other)
      {
        cancel ();
        timer_ = std::exchange (other.timer_, {});
      }
    return *this;
  }

  ~Timer () { cancel (); }

  void
  start () noexcept
  {
    capture_timer_start (&timer_);
  }
  void
  pause () noexcept
  {
    capture_timer_pause (&timer_);
  }
  void
  resume () noexcept
  {
    capture_timer_continue (&timer_);
  }
  Duration
  stop () noexcept
  {
    return Duration (capture_timer_stop (&timer_));
  }
  void
  cancel () noexcept
  {
    capture_timer_cancel (&timer_);
  }
  void
  reset () noexcept
  {
    capture_timer_reset (&timer_);
  }
  void
  add_sample (Duration sample) noexcept
  {
    capture_timer_add_sample (&timer_, sample.count ());
  }
  void
  merge (const Timer &other) noexcept
  {
    capture_timer_merge (&timer_, &other.timer_);
  }

  /* Sets an attribute of the sample in progress. */
  template <typename Value>
  void
  attribute (const Name &key, const Value &value) const noexcept
  {
    key.impl_set_attribute (timer_.span, value);
  }

  /* A sample, and a pause, for as long as the object lives. */
  using Sample = Guard<&Timer::start, Duration, &Timer::stop>;
  using Pause = Guard<&Timer::pause, void, &Timer::resume>;

  std::string_view
  name () const noexcept
  {
    return capture_timer_get_name (&timer_);
  }
  CaptureTimerState
  state () const noexcept
  {
    return capture_timer_get_state (&timer_);
  }
  Duration
  current_lap () const noexcept
  {
    return Duration (capture_timer_get_current_lap_ns (&timer_));
  }
  Duration
  current_total () const noexcept
  {
    return Duration (capture_timer_get_current_total_ns (&timer_));
  }
  Duration
  elapsed () const noexcept
  {
    return Duration (capture_timer_get_elapsed_ns (&timer_));
  }
  Duration
  cumulative () const noexcept
  {
    return Duration (capture_timer_get_cumulative_ns (&timer_));
  }
  Duration
  accumulated () const noexcept
  {
    return Duration (capture_timer_get_accumulated_ns (&timer_));
  }
  std::uint64_t
  n_samples () const noexcept
  {
    return capture_timer_get_n_samples (&timer_);
  }
  Duration
  total () const noexcept
  {
    return Duration (capture_timer_get_total_ns (&timer_));
  }
  Duration
  min () const noexcept
  {
    return Duration (capture_timer_get_min_ns (&timer_));
  }
  Duration
  max () const noexcept
  {
    return Duration (capture_timer_get_max_ns (&timer_));
  }
  RealDuration
  mean () const noexcept
  {
    return RealDuration (capture_timer_get_mean_ns (&timer_));
  }
  RealDuration
  stddev () const noexcept
  {
    return RealDuration (capture_timer_get_stddev_ns (&timer_));
  }
  double
  variance () const noexcept
  {
    return capture_timer_get_variance (&timer_);
  }

  std::string
  format_total () const
  {
    char text[CAPTURE_TIMER_TEXT_SIZE];

    return capture_timer_format_total (&timer_, text, sizeof text);
  }

  std::string
  summary () const
  {
    return summary (Timer ());
  }

  std::string
  summary (const Timer &reference) const
  {
    char text[CAPTURE_TIMER_TEXT_SIZE];

    return capture_timer_format_summary (&timer_, &reference.timer_, text, sizeof text);
  }

  /* For the C functions. */
  CaptureTimer *
  get () noexcept
  {
    return &timer_;
  }
  const CaptureTimer *
  get () const noexcept
  {
    return &timer_;
  }

private:
  CaptureTimer timer_ = {};
};

} /* inline namespace */
} /* namespace capture */

#include "capture-task.hpp"

#undef CAPTURE_IMPL_CALLER
#undef CAPTURE_IMPL_IF_RECORDING
#undef CAPTURE_IMPL_METHOD

#pragma pop_macro("max")
#pragma pop_macro("min")

#endif /* CAPTURE_HPP */
