/* Each class of capture.hpp, with no threads, which not every cross compiler's library has. */
#include <capture.hpp>
#include <iostream>

int
main ()
{
  capture::Zone zone ("main");
  capture::Timer loading ("loading");

  for (int i = 0; i < 2; i++)
    {
      capture::Span request ("request");
      capture::Timer::Sample sample (loading);

      request.data (i);
      capture::log ("loader", "one more");
    }

  std::cout << loading.summary () << '\n';
}
