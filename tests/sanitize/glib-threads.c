/* Shows ThreadSanitizer the order that GLib's locks, pools and reference counts put threads in.
 *
 * GLib is not instrumented, and waits on futexes of its own, so otherwise all that a GMutex guards would look
 * like a race. This library comes before GLib in every program of that build, and so also gets the calls that
 * GIO and GObject make. It declares only orderings that GLib really provides: none of our code is excused. */
#include <glib-object.h>
#include <sanitizer/tsan_interface.h>

#include "interpose.h"

/* NOLINTBEGIN(bugprone-macro-parentheses): a type cannot have them. */
#define DEFINE_LOCK(name, Type)                                                                              \
  void name##_lock (Type *lock)                                                                              \
  {                                                                                                          \
    REAL (name##_lock) (lock);                                                                               \
    __tsan_acquire (lock);                                                                                   \
  }                                                                                                          \
  gboolean name##_trylock (Type *lock)                                                                       \
  {                                                                                                          \
    if (!REAL (name##_trylock) (lock))                                                                       \
      return FALSE;                                                                                          \
    __tsan_acquire (lock);                                                                                   \
    return TRUE;                                                                                             \
  }                                                                                                          \
  void name##_unlock (Type *lock)                                                                            \
  {                                                                                                          \
    __tsan_release (lock);                                                                                   \
    REAL (name##_unlock) (lock);                                                                             \
  }
/* NOLINTEND(bugprone-macro-parentheses) */

DEFINE_LOCK (g_mutex, GMutex)
DEFINE_LOCK (g_rec_mutex, GRecMutex)
DEFINE_LOCK (g_rw_lock_reader, GRWLock)
DEFINE_LOCK (g_rw_lock_writer, GRWLock)

void
g_cond_wait (GCond *cond, GMutex *mutex)
{
  __tsan_release (mutex);
  REAL (g_cond_wait) (cond, mutex);
  __tsan_acquire (mutex);
}

gboolean
g_cond_wait_until (GCond *cond, GMutex *mutex, gint64 end_time)
{
  gboolean was_signalled;

  __tsan_release (mutex);
  was_signalled = REAL (g_cond_wait_until) (cond, mutex, end_time);
  __tsan_acquire (mutex);

  return was_signalled;
}

#undef g_once_init_enter
#undef g_once_init_leave

gboolean
g_once_init_enter (volatile void *location)
{
  gboolean is_first = REAL (g_once_init_enter) (location);

  __tsan_acquire ((void *) location);
  return is_first;
}

void
g_once_init_leave (volatile void *location, gsize result)
{
  __tsan_release ((void *) location);
  REAL (g_once_init_leave) (location, result);
}

/* A pool's work comes after its push, and before the end of a g_thread_pool_free() that waits. */
typedef struct
{
  GFunc func;
  gpointer user_data;
} Pool;

static void
run_in_pool (gpointer data, gpointer user_data)
{
  Pool *pool = user_data;

  __tsan_acquire (data);
  pool->func (data, pool->user_data);
  __tsan_release (pool);
}

GThreadPool *
g_thread_pool_new (GFunc func, gpointer user_data, int max_threads, gboolean exclusive, GError **error)
{
  Pool *pool = g_new (Pool, 1);

  *pool = (Pool){ func, user_data };
  return REAL (g_thread_pool_new) (run_in_pool, pool, max_threads, exclusive, error);
}

gboolean
g_thread_pool_push (GThreadPool *pool, gpointer data, GError **error)
{
  __tsan_release (data);
  return REAL (g_thread_pool_push) (pool, data, error);
}

void
g_thread_pool_free (GThreadPool *pool, gboolean immediate, gboolean wait)
{
  Pool *wrapper = pool->func == run_in_pool ? pool->user_data : NULL;

  REAL (g_thread_pool_free) (pool, immediate, wait);
  if (wait && wrapper != NULL)
    {
      __tsan_acquire (wrapper);
      g_free (wrapper);
    }
}

/* Both of these take the context's lock. A GTask calls the first to return, and the second just before its
 * callback. */
guint
g_source_attach (GSource *source, GMainContext *context)
{
  __tsan_release (context != NULL ? context : g_main_context_default ());
  return REAL (g_source_attach) (source, context);
}

void
g_main_context_push_thread_default (GMainContext *context)
{
  REAL (g_main_context_push_thread_default) (context);
  __tsan_acquire (context != NULL ? context : g_main_context_default ());
}

/* Whoever drops the last reference comes after all who dropped one before. */
static _Thread_local GDestroyNotify clear_box;

static void
clear_last_reference (gpointer box)
{
  __tsan_acquire (box);
  if (clear_box != NULL)
    clear_box (box);
}

void
g_atomic_rc_box_release_full (gpointer mem_block, GDestroyNotify clear)
{
  clear_box = clear;
  __tsan_release (mem_block);
  REAL (g_atomic_rc_box_release_full) (mem_block, clear_last_reference);
}

/* There is no call between GObject's last decrement and dispose(), so the others are made here, in sight. */
void
g_object_unref (gpointer object)
{
  guint *count = &((GObject *) object)->ref_count;
  guint seen = __atomic_load_n (count, __ATOMIC_ACQUIRE);

  while (seen > 1)
    if (__atomic_compare_exchange_n (count, &seen, seen - 1, FALSE, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
      return;

  REAL (g_object_unref) (object);
}
