"""A long task shows progress only on a terminal, and leaves no partial output when it is interrupted."""

import fcntl
import os
import pty
import random
import re
import select
import signal
import struct
import termios
import time

from harness import TIMEOUT_S, PROF_TRACE, CliTestCase, main, wait_until

ERASE = "\r\x1b[K"


class Terminal:
    def __init__(self, case, columns=80):
        self.master, self.slave = pty.openpty()
        fcntl.ioctl(self.slave, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
        case.addCleanup(os.close, self.master)
        case.addCleanup(os.close, self.slave)
        self.bytes = b""

    def read(self, timeout=0):
        while select.select([self.master], [], [], timeout)[0]:
            self.bytes += os.read(self.master, 4096)
            timeout = 0
        return self.bytes.decode(errors="replace")

    def expect(self, pattern, on_poll=lambda: None):
        deadline = time.monotonic() + TIMEOUT_S
        while not (match := re.search(pattern, self.read(0.05))):
            assert time.monotonic() < deadline, f"no /{pattern}/ in {self.bytes}"
            on_poll()
        return match


class Progress(CliTestCase):
    def write_spans(self, n_spans, n_lines=0):
        noise = random.Random(1)
        calls = [("process", 1, "app", "host"), ("thread", 0, 1, "main", 0)]
        for i in range(n_spans):
            calls += [("begin", 0, 10 * i, "", "step", 1), ("end", 0, 10 * i + 5, "", "step", 1)]
        calls += [("log", 0, i, "", "noise", str(noise.getrandbits(3000))) for i in range(n_lines)]
        self.write_trace("in.pvtrace", calls + [("finish", 10 * n_spans + n_lines)])

    def open_fifo(self):
        """The task cannot finish until the test has read what it writes."""
        os.mkfifo(self.directory / "fifo")
        fifo = os.open(self.directory / "fifo", os.O_RDWR | os.O_NONBLOCK)
        self.addCleanup(os.close, fifo)
        return lambda: select.select([fifo], [], [], 0.01)[0] and os.read(fifo, 1 << 16)

    def start_slow_export(self, stderr, term="xterm", output="out.svg"):
        """The export blocks until the file “go” exists."""
        dot = self.directory / "slow-dot"
        if not dot.exists():
            self.write_script(dot.name, "touch began; until [ -e go ]; do sleep 0.05; done; cat")
        process = self.start_process(PROF_TRACE, "export", "--format=graph-svg", "--dot", dot, "-o", output,
                                     "in.pvtrace", stderr=stderr, env={"TERM": term})
        wait_until((self.directory / "began").exists)
        return process

    def test_pack_shows_a_rising_percentage_and_erases_it(self):
        self.write_spans(1, n_lines=6000)
        read, terminal = self.open_fifo(), Terminal(self)
        process = self.start_process(PROF_TRACE, "pack", "-o", "fifo", "in.pvtrace", stderr=terminal.slave,
                                     env={"TERM": "xterm"})

        terminal.expect(r"  0 % \[\.{20}\] Saving the trace")
        n_read = 0
        while n_read < (1 << 20) + (1 << 17):
            n_read += len(read() or b"")
        percent = int(terminal.expect(r"(\d\d) % \[#+\.+\] Saving the trace")[1])
        size = (self.directory / "in.pvtrace").stat().st_size
        self.assertAlmostEqual(percent, 100 * (1 << 20) / size, delta=1)

        wait_until(lambda: not read() and process.poll() is not None)
        self.assertEqual(process.returncode, 0)
        terminal.expect(re.escape(ERASE) + "$")
        self.assertNotIn("\n", terminal.read())

    def test_work_of_unknown_length_shows_its_time_within_the_terminals_width(self):
        self.write_spans(1)
        terminal = Terminal(self, columns=20)
        process = self.start_slow_export(terminal.slave)

        terminal.expect(r"\d s Exporting: Ca\r")
        (self.directory / "go").touch()
        self.wait_for_exit(process)
        self.assertLess(max(map(len, terminal.read().split(ERASE))), 20)

    def test_nothing_is_shown_in_a_file_or_on_a_dumb_terminal(self):
        self.write_spans(1)
        reference, dumb = Terminal(self), Terminal(self)
        with open(self.directory / "errors", "w") as errors:
            processes = []
            for stderr, term in (errors, "xterm"), (dumb.slave, "dumb"), (reference.slave, "xterm"):
                processes.append(self.start_slow_export(stderr, term, f"{len(processes)}.svg"))
                (self.directory / "began").unlink()

        # The last to start has drawn twice, so the others would have drawn by now.
        reference.expect("Exporting.*Exporting")
        (self.directory / "go").touch()
        for process in processes:
            self.wait_for_exit(process)
        self.assertEqual((self.directory / "errors").read_text(), "")
        self.assertEqual(dumb.read(), "")

    def test_interrupt_erases_the_line_and_leaves_no_file(self):
        self.write_spans(40000)
        # A truncated file has its index rebuilt, by threads that must not take the signal later.
        os.truncate(self.directory / "in.pvtrace", (self.directory / "in.pvtrace").stat().st_size - 1)
        terminal = Terminal(self)
        process = self.start_slow_export(terminal.slave)

        terminal.expect("Exporting")
        process.send_signal(signal.SIGINT)
        self.wait_for_exit(process, status=130)
        terminal.expect(re.escape(ERASE) + "$")
        self.assertEqual(sorted(os.listdir(self.directory)), ["began", "in.pvtrace", "slow-dot"])


if __name__ == "__main__":
    main()
