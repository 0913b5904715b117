/* Tracy's C++ macros, which are its fastest. With no viewer, a thread's begins and ends stay in its queue. */
#pragma once

#include <tracy/Tracy.hpp>

#define ZONE(name) ZoneScopedN (name)
#define END_THREAD(n_zones) (tracy::GetToken ()->size_approx () >= 2 * (size_t) (n_zones))
