/* Uses all of capture.hpp, and prints what its timers measured on a clock of its own. */
#define CAPTURE_GROUP "group"
#include <capture.hpp>
#include <cstdio>
#include <stdexcept>
#include <thread>
#include <vector>

using namespace std::chrono_literals;

static_assert (!std::is_move_constructible_v<capture::Zone>);
static_assert (std::is_nothrow_move_constructible_v<capture::Span>);
static_assert (std::is_nothrow_move_assignable_v<capture::Timer>);
static_assert (!std::is_copy_constructible_v<capture::Span> && !std::is_copy_constructible_v<capture::Timer>);

static std::int64_t now_ns;

static void
fail (capture::Timer &timer)
{
  capture::Zone zone ("thrower");
  capture::Span span ("thrown through");
  capture::Timer::Sample sample (timer);

  now_ns += 1000;
  {
    capture::Timer::Pause pause (timer);
    now_ns += 50000;
  }
  now_ns += 2000;
  throw std::runtime_error ("failed");
}

static void
run_zones ()
{
  const char unterminated[] = { 'v', 'i', 'e', 'w', '!' };
  const char *missing = nullptr;
  capture::Zone view (std::string_view (unterminated, 4));

  capture::work (6, 7);
  capture::data ("view", 11);
  {
    capture::ZoneAt<2> second (std::string ("level ") + "2");
    capture::ZoneAt<3> third ("level 3");
  }
  {
    CAPTURE_SCOPE ("macro");
    capture::Zone null (missing);
    capture::Zone other (capture::Name ("elsewhere", "other group"));
  }
}

static void
run_spans ()
{
  std::vector<capture::Span> spans;
  capture::Span kept;

  for (int i = 0; i < 5; i++)
    spans.emplace_back ("request");
  spans[0].data (22);
  spans[1].cancel ();
  kept = std::move (spans[2]);
  kept = std::move (spans[3]);
  kept.stop ();

  std::thread (
      [moved = std::move (spans)] () mutable
        {
          capture::set_thread_name (std::string_view ("worker!", 6));
          capture::Zone zone ("on worker");
          moved.clear ();
        })
      .join ();
}

int
main ()
{
  capture::Timer timer ("timer");
  capture::Timer more;

  capture_timer_set_clock (timer.get (), [] (void *) { return now_ns; }, nullptr);
  try
    {
      fail (timer);
    }
  catch (const std::exception &)
    {
      run_zones ();
    }
  run_spans ();

  capture::counter ("depth", 2.5);
  capture::mark ("moment");
  capture::frame ("frame");
  capture::frame ("frame", 16ms);
  capture::log ("channel", std::string_view ("100%s of it, and no more", 11));

  timer.start ();
  capture::Timer moved (std::move (timer));
  now_ns += 1000;
  moved.stop ();
  more.add_sample (5us);
  moved.merge (more);
  moved.start ();

  std::printf ("%s\n%s %g\n", moved.summary (more).c_str (), moved.format_total ().c_str (),
               moved.stddev ().count ());
}
