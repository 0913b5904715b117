/* The workloads of probe-kinds.c through the classes and functions of capture.hpp. */
#include "probe-kinds.h"

#include <capture.hpp>
#include <cinttypes>

static capture::Span open_spans[KINDS_N_OPEN_SPANS];
static capture::Timer timer ("timer");

static const char *
get_name (std::uint64_t index, std::uint32_t n_names)
{
  return kinds_names[static_cast<std::uint32_t> (kinds_get_value (index)) % n_names];
}

/* clang-format off */
KINDS_DEFINE (run_zone, capture::Zone zone ("zone"))
KINDS_DEFINE (run_data, capture::Zone zone ("zone"); capture::data ("zone", kinds_get_value (i)))
KINDS_DEFINE (run_work, capture::Zone zone ("zone"); capture::work (kinds_get_value (i), 64))
KINDS_DEFINE (run_integer, capture::Zone zone ("zone"); zone.attribute ("key", kinds_get_value (i)))
KINDS_DEFINE (run_real, capture::Zone zone ("zone"); zone.attribute ("key", static_cast<double> (kinds_get_value (i)) / 4))
KINDS_DEFINE (run_text, capture::Zone zone ("zone"); zone.attribute ("key", get_name (i, 1000)))
KINDS_DEFINE (run_counter, capture::counter ("counter", static_cast<double> (kinds_get_value (i))))
KINDS_DEFINE (run_mark, capture::mark ("mark"))
KINDS_DEFINE (run_frame, capture::frame ("frame"))
KINDS_DEFINE (run_span, capture::Span span ("span"))
KINDS_DEFINE (run_open_spans, open_spans[i % KINDS_N_OPEN_SPANS] = capture::Span ("span"))
KINDS_DEFINE (run_span_attribute, capture::Span span ("span"); span.attribute ("key", kinds_get_value (i)))
KINDS_DEFINE (run_timer, capture::Timer::Sample sample (timer))
KINDS_DEFINE (run_flow, capture::flow_out (kinds_get_id (i)); capture::flow_in (kinds_get_id (i)))
KINDS_DEFINE (run_log, CAPTURE_LOG ("log", "read %" PRId64 " bytes from slot %d", kinds_get_value (i), static_cast<int> (i % 64)))
KINDS_DEFINE (run_few_names, capture::Zone zone (get_name (i, 10)))
KINDS_DEFINE (run_many_names, capture::Zone zone (get_name (i, KINDS_N_NAMES)))

const KindsWorkload kinds_cpp_workloads[] = {
  { "zone", run_zone }, { "data", run_data }, { "work", run_work }, { "integer", run_integer },
  { "real", run_real }, { "text", run_text }, { "counter", run_counter }, { "mark", run_mark },
  { "frame", run_frame }, { "span", run_span }, { "open-spans", run_open_spans },
  { "span-attribute", run_span_attribute }, { "timer", run_timer }, { "flow", run_flow }, { "log", run_log },
  { "few-names", run_few_names }, { "many-names", run_many_names }, { nullptr, nullptr },
};
/* clang-format on */
