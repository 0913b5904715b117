/* Tasks for C++: capture::Task for fibers and for the coroutines of any library, and in C++20
 * capture::TaskPromise for your own coroutine types. Include capture.hpp instead. */
#ifndef CAPTURE_TASK_HPP
#define CAPTURE_TASK_HPP

#if defined(__cpp_impl_coroutine) && __has_include(<coroutine>)
#include <coroutine>
#define CAPTURE_IMPL_HAS_COROUTINES 1
#else
#define CAPTURE_IMPL_HAS_COROUTINES 0
#endif

namespace capture
{
#if CAPTURE_IMPL_ENABLED
inline namespace v1
#else
inline namespace v1_off
#endif
{

#if CAPTURE_IMPL_HAS_COROUTINES
namespace impl
{

/* The awaiter that co_await would use for @awaitable. */
template <typename Awaitable>
CAPTURE_IMPL_METHOD decltype (auto)
get_awaiter (Awaitable &&awaitable)
{
  if constexpr (requires { std::forward<Awaitable> (awaitable).operator co_await(); })
    return std::forward<Awaitable> (awaitable).operator co_await();
  else if constexpr (requires { operator co_await(std::forward<Awaitable> (awaitable)); })
    return operator co_await(std::forward<Awaitable> (awaitable));
  else
    return static_cast<Awaitable &&> (awaitable);
}

/* The coroutine to which the calling thread's last suspension transferred control, and the task that it left.
 */
struct Transfer
{
  void *coroutine;
  std::uint64_t task_id;
};

/* Not inlined, since a compiler may reuse a thread-local address after the coroutine has changed threads. */
#if defined(__GNUC__) && defined(__ELF__)
__attribute__ ((noinline, no_instrument_function, visibility ("hidden")))
#elif CAPTURE_IMPL_IS_GNU
__attribute__ ((noinline, no_instrument_function))
#elif defined(_MSC_VER)
__declspec (noinline)
#endif
inline Transfer
exchange_transfer (Transfer next) noexcept
{
  static thread_local Transfer transfer;
  const Transfer previous = transfer;

  transfer = next;
  return previous;
}

/* Wraps @Awaiter, which may be a reference, to leave a task while the coroutine is suspended. */
template <typename Awaiter> struct TaskAwaiter
{
  Awaiter awaiter;
  std::uint64_t task_id;
  bool is_suspended = false;

  CAPTURE_IMPL_METHOD bool
  await_ready ()
  {
    return static_cast<bool> (awaiter.await_ready ());
  }

  /* Another thread may resume and destroy the coroutine as soon as the inner call has begun. */
  template <typename Promise>
  CAPTURE_IMPL_METHOD auto
  await_suspend (std::coroutine_handle<Promise> coroutine)
  {
    using Result = decltype (awaiter.await_suspend (coroutine));
    const std::uint64_t id = task_id;

    is_suspended = true;
    capture_task_leave ();
#ifdef __cpp_exceptions
    try
#endif
      {
        if constexpr (std::is_convertible_v<Result, std::coroutine_handle<>>)
          {
            Result next = awaiter.await_suspend (coroutine);

            exchange_transfer ({ next.address (), id });
            return next;
          }
        else
          return awaiter.await_suspend (coroutine);
      }
#ifdef __cpp_exceptions
    catch (...)
      {
        capture_task_enter (id);
        throw;
      }
#endif
  }

  CAPTURE_IMPL_METHOD decltype (auto)
  await_resume ()
  {
    if (is_suspended)
      capture_task_enter (task_id);
    return awaiter.await_resume ();
  }
};

template <typename Awaitable>
using TaskAwaiterFor = TaskAwaiter<decltype (get_awaiter (std::declval<Awaitable> ()))>;

} /* namespace impl */
#endif

/* A task that runs from the object's construction to its destruction, except where it is suspended:
 *
 *   capture::Task task ("session");
 *   {
 *     auto suspension = task.suspend ();
 *     co_await socket.async_read_some (buffer);      or a fiber's yield
 *   }
 */
class Task
{
public:
  /* Leaves the task until it is destroyed, on whichever thread. */
  class Suspension
  {
  public:
    [[nodiscard]] CAPTURE_IMPL_METHOD explicit Suspension (const Task &task) noexcept
        : task_id_ (task.get_id ())
    {
      capture_task_leave ();
    }
    CAPTURE_IMPL_METHOD ~Suspension () { capture_task_enter (task_id_); }

    Suspension (const Suspension &) = delete;
    Suspension &operator= (const Suspension &) = delete;

  private:
    std::uint64_t task_id_;
  };

  [[nodiscard]] CAPTURE_IMPL_METHOD explicit Task (const char *name = nullptr) noexcept
  {
    capture_task_begin (get_id (), name);
    capture_task_enter (get_id ());
  }
  CAPTURE_IMPL_METHOD ~Task () { capture_task_end (get_id ()); }

  Task (const Task &) = delete;
  Task &operator= (const Task &) = delete;

  CAPTURE_IMPL_METHOD std::uint64_t
  get_id () const noexcept
  {
    return reinterpret_cast<std::uintptr_t> (this);
  }

  [[nodiscard]] CAPTURE_IMPL_METHOD Suspension
  suspend () const noexcept
  {
    return Suspension (*this);
  }

#if CAPTURE_IMPL_HAS_COROUTINES
  /* co_await task.wrap (awaitable) is co_await awaitable, and leaves the task if it suspends. */
  template <typename Awaitable>
  [[nodiscard]] CAPTURE_IMPL_METHOD impl::TaskAwaiterFor<Awaitable>
  wrap (Awaitable &&awaitable) const
  {
    return { impl::get_awaiter (std::forward<Awaitable> (awaitable)), get_id () };
  }
#endif
};

#if CAPTURE_IMPL_HAS_COROUTINES
/* A base class for a promise type, which makes each of its coroutines a task, and leaves that at each
 * co_await. A coroutine that another one starts by symmetric transfer is part of that one's task instead.
 *
 *   struct promise_type : capture::TaskPromise
 *   {
 *     promise_type () : TaskPromise ("request") {}
 *     auto initial_suspend () { return wrap_initial (std::suspend_always ()); }
 *     auto final_suspend () noexcept { return wrap_final (std::suspend_never ()); }
 *     auto yield_value (int value) { ...; return wrap_yield (std::suspend_always ()); }
 *   };
 */
class TaskPromise
{
  template <typename Awaiter> struct InitialAwaiter
  {
    Awaiter awaiter;
    TaskPromise *promise;
    void *address = nullptr;

    CAPTURE_IMPL_METHOD bool
    await_ready ()
    {
      return static_cast<bool> (awaiter.await_ready ());
    }

    template <typename Promise>
    CAPTURE_IMPL_METHOD auto
    await_suspend (std::coroutine_handle<Promise> coroutine)
    {
      address = coroutine.address ();
      return awaiter.await_suspend (coroutine);
    }

    CAPTURE_IMPL_METHOD void
    await_resume ()
    {
      promise->start_task (address);
      awaiter.await_resume ();
    }
  };

public:
  /* @name must stay valid until the coroutine first runs. */
  CAPTURE_IMPL_METHOD explicit TaskPromise (const char *name = nullptr) noexcept : name_ (name) {}

  CAPTURE_IMPL_METHOD ~TaskPromise ()
  {
    if (owns_task_)
      capture_task_end (task_id_);
  }

  TaskPromise (const TaskPromise &) = delete;
  TaskPromise &operator= (const TaskPromise &) = delete;

  /* A promise type with its own await_transform() passes the result through this one. */
  template <typename Awaitable>
  CAPTURE_IMPL_METHOD impl::TaskAwaiterFor<Awaitable>
  await_transform (Awaitable &&awaitable) const
  {
    return { impl::get_awaiter (std::forward<Awaitable> (awaitable)), task_id_ };
  }

  template <typename Awaiter>
  CAPTURE_IMPL_METHOD InitialAwaiter<Awaiter>
  wrap_initial (Awaiter awaiter)
  {
    return { static_cast<Awaiter &&> (awaiter), this };
  }

  template <typename Awaiter>
  CAPTURE_IMPL_METHOD impl::TaskAwaiter<Awaiter>
  wrap_yield (Awaiter awaiter) const
  {
    return { static_cast<Awaiter &&> (awaiter), task_id_ };
  }

  template <typename Awaiter>
  CAPTURE_IMPL_METHOD Awaiter
  wrap_final (Awaiter awaiter) noexcept
  {
    if (owns_task_)
      capture_task_end (task_id_);
    else
      capture_task_leave ();
    owns_task_ = false;
    return awaiter;
  }

private:
  CAPTURE_IMPL_METHOD void
  start_task (void *coroutine) noexcept
  {
    const impl::Transfer transfer = impl::exchange_transfer ({});

    owns_task_ = coroutine == nullptr || transfer.coroutine != coroutine;
    task_id_ = owns_task_ ? reinterpret_cast<std::uintptr_t> (this) : transfer.task_id;
    if (owns_task_)
      capture_task_begin (task_id_, name_);
    capture_task_enter (task_id_);
  }

  const char *name_;
  std::uint64_t task_id_ = 0;
  bool owns_task_ = false;
};
#endif

} /* inline namespace */
} /* namespace capture */

#undef CAPTURE_IMPL_HAS_COROUTINES

#endif /* CAPTURE_TASK_HPP */
