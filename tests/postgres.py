"""A real PostgreSQL server on loopback, with a fresh database for each user of it."""

import itertools
import os
import shutil
import socket
import subprocess
import tempfile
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

    def new_database(self):
        """Gives its URL."""
        server, name = f"postgresql://owner:{PASSWORD}@127.0.0.1:{self.port}", f"queue{next(self._numbers)}"
        sql(f"{server}/postgres", f"CREATE DATABASE {name}")
        return f"{server}/{name}"

    def close(self):
        self.stop()
        shutil.rmtree(self._folder)

    def _run(self, *command):
        command = [*command, "-D", "data"]
        subprocess.run(command, cwd=self._folder, user=self._user, check=True, stdout=subprocess.DEVNULL)


def sql(url, query, *values):
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(query, values or None)
        return cursor.fetchall() if cursor.description else None
