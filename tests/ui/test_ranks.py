"""A trace of several ranks: its lanes and tables by process, and the Imbalance tab."""

from screen import xdotool

MS = 1000000


def write_job(fixture, solve_ms):
    """Each rank solves for its own time, and then waits until 100 ms."""
    calls = []
    for rank, ms in enumerate(solve_ms):
        calls += [f"process {100 + rank} app node{rank // 2}", f"rank {rank} {rank}",
                  f"thread {rank} {100 + rank} main 0",
                  f"begin {rank} 0 app solve 1", f"end {rank} {ms * MS} app solve 1",
                  f"begin {rank} {ms * MS} app barrier 2", f"end {rank} {100 * MS} app barrier 2"]
    script = "\n".join([*calls, f"finish {100 * MS}\n"]).replace(" ", "\t")
    fixture.run_tool("tests/fixtures/write-trace", "job.pvtrace", stdin_text=script)
    return "job.pvtrace"


def choose_last(viewer, label):
    viewer.click(viewer.find("label", label))
    viewer.expect_text("^By process$")
    xdotool("key", "End", "Return")


def test_imbalance_names_the_straggler_within_the_scope(fixture):
    viewer = fixture.start_viewer(write_job(fixture, [20, 20, 80, 40]))
    viewer.press_button("Imbalance")
    viewer.expect_text("^The straggler is rank 2 on node1: it was busy for 80.0 ms against a mean of 40.0 ms")
    viewer.wait_until("the rows", lambda: viewer.read_table("Imbalance") == [
        ["solve", "app", "20.0 ms", "40.0 ms", "80.0 ms", "2.00×", "40.0 ms", "rank 2 on node1", ""],
        ["barrier", "app", "20.0 ms", "60.0 ms", "80.0 ms", "1.33×", "", "rank 2 on node1", "waiting"]])

    lanes = viewer.capture_lanes()
    lanes.move_pointer(0, 3)
    xdotool("mousedown", 1)
    lanes.move_pointer(0, 9)
    lanes.move_pointer(0, 15)
    viewer.release_mouse_button(1)
    viewer.expect_text("^There is no straggler")
    viewer.press_keys("Escape")
    viewer.expect_text("^The straggler is")

    viewer.press_button("Show the Straggler")
    viewer.find("image", "Thread lanes")
    viewer.expect_description("Lane labels", "rank 2 on node1")


def test_lanes_and_tables_split_by_process(fixture):
    viewer = fixture.start_viewer(write_job(fixture, [20, 80]))
    viewer.expect_text("^2 processes$")
    viewer.press_button("Lanes by Process")
    viewer.expect_lanes("each rank's lanes", lambda lanes: [bars for _, bars in lanes.rows] == [
        [(0, 20)], [(20, 100)], [(0, 80)], [(80, 100)]])

    choose_last(viewer, "By thread")
    viewer.find_row("rank 1, app, pid 101")
    viewer.press_button("Statistics")
    choose_last(viewer, "Merged")
    viewer.wait_until("a row for each rank", lambda: [
        (row[0], text[:6]) for row in viewer.read_table("Statistics") for text in row
        if text.startswith("rank")
    ] == [("solve", "rank 1"), ("barrier", "rank 0"), ("solve", "rank 0"), ("barrier", "rank 1")])


def test_one_process_has_no_imbalance(fixture):
    viewer = fixture.start_viewer("plain.pvtrace")
    viewer.find_row("compress")
    assert not {"Imbalance", "Lanes by Process"} & set(viewer.list_texts())
