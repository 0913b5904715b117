"""A real sshd on loopback, with keys and a configuration that last for one test.

Nothing of ~/.ssh is read or written: `env` puts an `ssh` on the PATH that is the real one with `-F`. Every
host name leads to loopback, but for one that no resolver can put into a query."""

import os
import pwd
import select
import shlex
import shutil
import socket
import subprocess
import threading
import time
from pathlib import Path

SSHD = shutil.which("sshd", path=f"{os.environ['PATH']}:/usr/sbin")
PASSPHRASE = "open sesame"
BANNER = "Connection timed out? Ask the help desk."


def get_skip_reason():
    if None in (SSHD, shutil.which("ssh"), shutil.which("ssh-keygen")):
        return "OpenSSH's server and client are not both installed"
    if os.path.basename(pwd.getpwuid(os.getuid()).pw_shell) in ("nologin", "false"):
        return "this user has no login shell"


def reserve_port():
    reservation = socket.socket()
    reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    reservation.bind(("127.0.0.1", 0))
    return reservation


class TcpProxy(threading.Thread):
    """Forwards one connection to `port`. cut() closes it; `is_stalled` silently stops forwarding."""

    def __init__(self, port):
        super().__init__(daemon=True)
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.port = port
        self.is_stalled = self.is_closed = False
        self.start()

    def run(self):
        while not self.is_closed and not select.select([self.listener], [], [], 0.02)[0]:
            pass
        if self.is_closed:
            return
        with self.listener.accept()[0] as client, socket.create_connection(("127.0.0.1",
                                                                            self.port)) as server:
            while not self.is_closed:
                for end in select.select([] if self.is_stalled else [client, server], [], [], 0.02)[0]:
                    if self.is_stalled or self.is_closed:
                        break
                    try:
                        data = end.recv(65536)
                        (server if end is client else client).sendall(data)
                    except OSError:
                        return
                    if not data:
                        return

    def cut(self):
        self.is_closed = True
        self.join()
        self.listener.close()


class Sshd:
    """The hosts: `far`, with prof-trace on its PATH; `proxied`, the same through `proxy`; `jumped`, through
    `far`; `locked`, whose key has PASSPHRASE; and those that fail, which are `nowhere`, `closed`,
    `jumped-closed`, `wrong-key`, `changed`, `stranger` and `password`. Each shows BANNER first."""

    def __init__(self, directory, prof_trace):
        self.directory = Path(directory) / "sshd"
        self.home = self.directory / "home"
        for name in ("home", "bin", "far-bin"):
            (self.directory / name).mkdir(parents=True)
        for name in ("host", "user", "other"):
            subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", self.directory / name],
                           check=True)

        shutil.copy(self.directory / "user", self.directory / "locked")
        subprocess.run(["ssh-keygen", "-p", "-a", "1", "-N", PASSPHRASE, "-f", self.directory / "locked"],
                       check=True, stdout=subprocess.DEVNULL)

        self.prof_trace = self.directory / "far-bin/prof-trace"
        self.prof_trace.symlink_to(prof_trace)
        self.set_login_shell("sh")
        self.server_reservation, self.closed_reservation = reserve_port(), reserve_port()
        self.port = self.server_reservation.getsockname()[1]
        self.proxy = TcpProxy(self.port)
        self.configure_client()
        self.start_server()
        self.env = {"PATH": f"{self.directory}/bin:{os.environ['PATH']}"}

    def set_login_shell(self, shell, startup_script=""):
        """sshd takes the login shell from the system's accounts, so a forced command emulates it."""
        exports = "".join(f"export {name}={shlex.quote(value)}\n" for name, value in os.environ.items()
                          if name.endswith("SAN_OPTIONS") or name in ("G_SLICE", "LC_ALL"))
        (self.directory / "login").write_text(
            f"{exports}shell=$(command -v {shell})\nPATH={self.directory}/far-bin\ncd\n{startup_script}\n"
            'exec "$shell" -c "$SSH_ORIGINAL_COMMAND"\n')

    def configure_client(self):
        directory = self.directory
        (directory / "known").write_text(f"right {(directory / 'host.pub').read_text()}"
                                         f"changed {(directory / 'other.pub').read_text()}")
        (directory / "ssh_config").write_text(f"""
            Host nowhere
              HostName no..such..host
            Host jumped*
              ProxyJump far
            Host locked
              IdentityFile {directory}/locked
            Host closed jumped-closed
              Port {self.closed_reservation.getsockname()[1]}
            Host proxied
              Port {self.proxy.listener.getsockname()[1]}
            Host changed stranger
              HostKeyAlias changed
            Host wrong-key
              IdentityFile {directory}/other
            Host password
              PreferredAuthentications password
            Host * !wrong-key !locked
              IdentityFile {directory}/user
            Host * !password
              PreferredAuthentications publickey
            Host stranger
              UserKnownHostsFile {directory}/empty
            Host *
              HostName 127.0.0.1
              Port {self.port}
              HostKeyAlias right
              UserKnownHostsFile {directory}/known
              GlobalKnownHostsFile /dev/null
              IdentityAgent none
              IdentitiesOnly yes
              UpdateHostKeys no
              KexAlgorithms curve25519-sha256
              RequestTTY force
              RemoteCommand exit 9
            """)
        (directory / "bin/ssh").write_text(
            f'#!/bin/sh\nexec {shutil.which("ssh")} -F {directory}/ssh_config "$@"\n')
        (directory / "bin/ssh").chmod(0o755)

    def prepend_client_config(self, lines):
        configuration = self.directory / "ssh_config"
        configuration.write_text(f"{lines}\n{configuration.read_text()}")

    def start_server(self):
        directory = self.directory
        (directory / "banner").write_text(f"{BANNER}\n")
        (directory / "sshd_config").write_text(f"""
            ListenAddress 127.0.0.1:{self.port}
            HostKey {directory}/host
            AuthorizedKeysFile {directory}/user.pub
            Banner {directory}/banner
            PidFile none
            StrictModes no
            UsePAM no
            UseDNS no
            PermitUserRC no
            SetEnv HOME={self.home}
            ForceCommand exec /bin/sh {directory}/login
            """)

        # Root's sshd requires this empty directory, which the system's service otherwise creates.
        if os.getuid() == 0:
            os.makedirs("/run/sshd", mode=0o755, exist_ok=True)

        log = directory / "log"
        log.touch()
        self.process = subprocess.Popen([SSHD, "-D", "-f", directory / "sshd_config", "-E", log],
                                        stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
        while "Server listening" not in log.read_text():
            assert self.process.poll() is None, log.read_text()
            time.sleep(0.005)

    def close(self):
        self.proxy.cut()
        self.process.terminate()
        self.process.wait()
        self.server_reservation.close()
        self.closed_reservation.close()

    def __enter__(self):
        return self

    def __exit__(self, *unused):
        self.close()
