#include <capture.hpp>
#include <chrono>
#include <iostream>
#include <string>
#include <thread>

int
main ()
{
  capture::Zone zone ("main");
  capture::Timer loading ("loading");

  for (std::string file : { "a.png", "b.png" })
    {
      capture::Span request ("request");
      capture::Timer::Sample sample (loading);
      capture::Zone load ("load " + file);

      std::thread (
          [moved = std::move (request)] () mutable
            {
              std::this_thread::sleep_for (std::chrono::milliseconds (2));
              moved.stop ();
            })
          .join ();
    }

  std::cout << loading.summary () << '\n';
}
