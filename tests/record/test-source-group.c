/* Tests the call order that a CaptureDataSource can rely on, with sources that log their calls. */
#include "record/sources/capture-source-group-private.h"

typedef struct
{
  CaptureDataSource parent;
  char name;
  CapturePollFlags flags;
  int64_t time_ns; /* both its watermark and its end */
} FakeSource;

static GString *calls;

static FakeSource *
log_call (CaptureDataSource *source, const char *method)
{
  FakeSource *self = (FakeSource *) source;

  g_string_append_printf (calls, "%s%c.%s", calls->len > 0 ? " " : "", self->name, method);
  return self;
}

static void
start_source (CaptureDataSource *source)
{
  log_call (source, "start");
}

static CapturePollFlags
poll_source (CaptureDataSource *source)
{
  return log_call (source, "poll")->flags;
}

static int64_t
get_watermark_ns (CaptureDataSource *source)
{
  return ((FakeSource *) source)->time_ns;
}

static void
stop_source (CaptureDataSource *source)
{
  log_call (source, "stop");
}

static int64_t
finish_source (CaptureDataSource *source)
{
  return log_call (source, "finish")->time_ns;
}

static void
free_source (CaptureDataSource *source)
{
  log_call (source, "free");
}

static const CaptureDataSourceClass fake_class = {
  start_source, poll_source, get_watermark_ns, stop_source, finish_source, free_source,
};

static void
assert_calls (const char *expected)
{
  g_assert_cmpstr (calls->str, ==, expected);
  g_string_truncate (calls, 0);
}

static void
store_tag (int tag, gpointer user_data)
{
  *(int *) user_data = tag;
}

static void
test_stops_all_sources_before_finishing_any (void)
{
  FakeSource first = { { &fake_class }, 'a', CAPTURE_POLL_BUSY, 30 };
  FakeSource second = { { &fake_class }, 'b', CAPTURE_POLL_BACKLOG, 20 };
  g_autoptr (CaptureSourceGroup) group = capture_source_group_new (nullptr, nullptr);

  capture_source_group_add (group, &first.parent, 0);
  capture_source_group_add (group, &second.parent, 0);
  g_assert_cmpuint (capture_source_group_poll (group), ==, CAPTURE_POLL_BUSY | CAPTURE_POLL_BACKLOG);
  g_assert_cmpint (capture_source_group_get_watermark_ns (group), ==, 20);
  assert_calls ("a.start b.start b.poll a.poll");

  capture_source_group_stop (group);
  g_assert_cmpint (capture_source_group_finish (group), ==, 30);
  assert_calls ("a.stop b.stop a.finish a.free b.finish b.free");
}

static void
test_removes_finished_sources (void)
{
  FakeSource first = { { &fake_class }, 'a', CAPTURE_POLL_FINISHED, 10 };
  FakeSource second = { { &fake_class }, 'b', CAPTURE_POLL_IDLE, 20 };
  int finished_tag = 0;
  g_autoptr (CaptureSourceGroup) group = capture_source_group_new (store_tag, &finished_tag);

  capture_source_group_add (group, &first.parent, 1);
  capture_source_group_add (group, &second.parent, 2);
  g_assert_cmpuint (capture_source_group_poll (group), ==, CAPTURE_POLL_IDLE);
  g_assert_cmpint (capture_source_group_get_watermark_ns (group), ==, 20);
  g_assert_cmpint (finished_tag, ==, 1);
  assert_calls ("a.start b.start b.poll a.poll a.finish a.free");

  second.flags = CAPTURE_POLL_FINISHED;
  g_assert_cmpuint (capture_source_group_poll (group), ==, CAPTURE_POLL_FINISHED);
  capture_source_group_stop (group);
  g_assert_cmpint (capture_source_group_finish (group), ==, 20);
  assert_calls ("b.poll b.finish b.free");
}

static int64_t
prepare_wait (CaptureDataSource *source, GArray *poll_fds)
{
  const FakeSource *self = (FakeSource *) source;

  g_array_append_vals (poll_fds, &(GPollFD){ self->name, G_IO_IN }, 1);
  return self->time_ns;
}

static void
test_wait_timeout (void)
{
  CaptureDataSourceClass waiting_class = fake_class;
  FakeSource first = { { &waiting_class }, 'a', .time_ns = 30 };
  FakeSource second = { { &waiting_class }, 'b', .time_ns = 20 };
  FakeSource periodic = { { &fake_class }, 'c', .time_ns = 40 };
  g_autoptr (CaptureSourceGroup) group = capture_source_group_new (nullptr, nullptr);
  g_autoptr (GArray) poll_fds = g_array_new (false, false, sizeof (GPollFD));

  waiting_class.prepare_wait = prepare_wait;
  capture_source_group_add_started (group, &first.parent, 0);
  capture_source_group_add_started (group, &second.parent, 0);
  g_assert_cmpint (capture_source_group_prepare_wait (group, poll_fds), ==, 20);
  g_assert_cmpuint (poll_fds->len, ==, 2);

  capture_source_group_add_started (group, &periodic.parent, 0);
  g_assert_cmpint (capture_source_group_prepare_wait (group, poll_fds), ==, 0);

  capture_source_group_finish (group);
  assert_calls ("a.finish a.free b.finish b.free c.finish c.free");
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, nullptr);
  calls = g_string_new (nullptr);
  g_test_add_func ("/source-group/stops-all-sources-before-finishing-any",
                   test_stops_all_sources_before_finishing_any);
  g_test_add_func ("/source-group/removes-finished-sources", test_removes_finished_sources);
  g_test_add_func ("/source-group/waits-for-the-shortest-timeout", test_wait_timeout);

  return g_test_run ();
}
