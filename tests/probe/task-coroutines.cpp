// C++20 coroutines as tasks, for test_tasks.py. With -DWITH_ASIO they are those of Boost.Asio.
#include <capture.hpp>
#include <coroutine>
#include <deque>
#include <thread>
#include <vector>

constexpr int N_REQUESTS = 50;

#ifdef WITH_ASIO
#include <boost/asio.hpp>

namespace asio = boost::asio;

static asio::awaitable<void>
run_query (capture::Task &task)
{
  CAPTURE_SCOPE ("query");
  asio::steady_timer timer (co_await asio::this_coro::executor, std::chrono::milliseconds (1));
  auto suspension = task.suspend ();
  co_await timer.async_wait (asio::use_awaitable);
}

static asio::awaitable<void>
serve_request ()
{
  capture::Task task ("connection");
  CAPTURE_SCOPE ("request");
  co_await run_query (task);
  co_await run_query (task);
}

int
main ()
{
  asio::thread_pool pool (3);

  for (int i = 0; i < N_REQUESTS; i++)
    asio::co_spawn (pool, serve_request (), asio::detached);
  pool.join ();
}
#else
static std::deque<std::coroutine_handle<>> ready;

struct Reschedule : std::suspend_always
{
  void
  await_suspend (std::coroutine_handle<> coroutine) const
  {
    ready.push_back (coroutine);
  }
};

// A lazy coroutine, which resumes the one that awaits it.
struct Lazy
{
  struct promise_type : capture::TaskPromise
  {
    struct Continue : std::suspend_always
    {
      std::coroutine_handle<>
      await_suspend (std::coroutine_handle<promise_type> coroutine) const noexcept
      {
        return coroutine.promise ().continuation;
      }
    };

    promise_type () : TaskPromise ("connection") {}
    Lazy
    get_return_object ()
    {
      return Lazy (std::coroutine_handle<promise_type>::from_promise (*this));
    }
    auto
    initial_suspend ()
    {
      return wrap_initial (std::suspend_always ());
    }
    auto
    final_suspend () noexcept
    {
      return wrap_final (Continue ());
    }
    void
    return_void ()
    {
    }
    void
    unhandled_exception ()
    {
    }

    std::coroutine_handle<> continuation = std::noop_coroutine ();
  };

  explicit Lazy (std::coroutine_handle<promise_type> handle) : coroutine (handle) {}
  Lazy (Lazy &&other) noexcept : coroutine (std::exchange (other.coroutine, nullptr)) {}
  ~Lazy ()
  {
    if (coroutine)
      coroutine.destroy ();
  }

  bool
  await_ready () const
  {
    return false;
  }
  void
  await_resume () const
  {
  }

  std::coroutine_handle<>
  await_suspend (std::coroutine_handle<> continuation) const
  {
    coroutine.promise ().continuation = continuation;
    return coroutine;
  }

  std::coroutine_handle<promise_type> coroutine;
};

static Lazy
run_query ()
{
  capture::Zone zone ("query");
  co_await std::suspend_never ();
  co_await Reschedule ();
}

static Lazy
serve_request ()
{
  CAPTURE_SCOPE ("request");
  co_await run_query ();
  co_await run_query ();
}

// Resumes each ready coroutine once, on a new thread.
static void
run_round ()
{
  std::thread (
      []
        {
          for (auto coroutine : std::exchange (ready, {}))
            coroutine.resume ();
        })
      .join ();
}

int
main ()
{
  std::vector<Lazy> requests;

  for (int i = 0; i < N_REQUESTS; i++)
    ready.push_back (requests.emplace_back (serve_request ()).coroutine);
  run_round ();
  run_round ();

  // Half of the requests are destroyed while they are suspended in their second query.
  ready.resize (N_REQUESTS / 2);
  run_round ();
}
#endif
