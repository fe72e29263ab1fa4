"""A real PostgreSQL server on loopback, with a fresh database for each user of it."""

import itertools
import os
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import psycopg

PASSWORD = "hunter2-quokka"


class Cluster:
    def __init__(self, is_durable=False):
        self._folder = Path(tempfile.mkdtemp(prefix="sidecar-postgres-"))
        self._user = "nobody" if os.name == "posix" and os.geteuid() == 0 else None  # PostgreSQL refuses to run as root
        self._numbers = itertools.count()
        (self._folder / "password").write_text(PASSWORD)
        if self._user:
            shutil.chown(self._folder, self._user)
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self._server = f"postgresql://owner:{PASSWORD}@127.0.0.1:{self.port}"
        self._run("initdb", "-U", "owner", "--pwfile", "password", "-A", "password", "-E", "UTF8", "--no-sync")
        settings = f"port={self.port}\nlisten_addresses='127.0.0.1'\nunix_socket_directories=''\nmax_connections=300\n"
        with (self._folder / "data/postgresql.conf").open("a") as stream:
            stream.write(settings + ("" if is_durable else "fsync=off\n"))
        self.start()

    def start(self):
        self._run("pg_ctl", "start", "-l", "log")

    def stop(self):
        """As in a crash."""
        self._run("pg_ctl", "stop", "-m", "immediate")

    @contextmanager
    def frozen(self):
        """Stops every process of this server, so that connections stay open and nothing is answered."""
        postmaster = int((self._folder / "data/postmaster.pid").read_text().split()[0])
        stopped = [postmaster]
        try:
            with psycopg.connect(f"{self._server}/postgres") as connection:
                _signal_all(stopped, signal.SIGSTOP)
                others = connection.execute("SELECT pid FROM pg_stat_activity WHERE pid <> pg_backend_pid()")
                stopped += [pid for (pid,) in others]
            _signal_all(stopped, signal.SIGSTOP)
            yield
        finally:
            _signal_all(stopped, signal.SIGCONT)

    def new_database(self, encoding="UTF8"):
        """Gives its URL."""
        name = f"queue{next(self._numbers)}"
        sql(f"{self._server}/postgres", f"CREATE DATABASE {name} ENCODING '{encoding}' LOCALE 'C' TEMPLATE template0")
        return f"{self._server}/{name}"

    def close(self):
        self.stop()
        shutil.rmtree(self._folder)

    def _run(self, *command):
        command = [*command, "-D", "data"]
        subprocess.run(command, cwd=self._folder, user=self._user, check=True, stdout=subprocess.DEVNULL)


def _signal_all(pids, number):
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, number)


def dump(url):
    return subprocess.run(["pg_dump", "--clean", url], check=True, capture_output=True).stdout


def restore(url, dumped):
    command = ["psql", "--no-psqlrc", "--single-transaction", "--set", "ON_ERROR_STOP=1", url]
    subprocess.run(command, input=dumped, check=True, stdout=subprocess.DEVNULL)


def sql(url, query, *values):
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(query, values or None)
        return cursor.fetchall() if cursor.description else None
