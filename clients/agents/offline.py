"""Run a command in a network namespace that has only loopback, where the machine allows one."""

import fcntl
import os
import shutil
import socket
import struct
import subprocess
import sys

UNSHARE = ["unshare", "--map-root-user", "--net"]
SET_FLAGS, UP = 0x8914, 0x1


def main() -> None:
    command = sys.argv[1:]
    if command[0] == "--inside":
        with socket.socket() as handle:
            fcntl.ioctl(handle, SET_FLAGS, struct.pack("16sH22x", b"lo", UP))
        command = command[1:]
    elif shutil.which("unshare") and subprocess.run([*UNSHARE, "true"]).returncode == 0:
        command = [*UNSHARE, sys.executable, __file__, "--inside", *command]
    else:
        print("No network namespace here. Only their settings keep the agents off the network.", file=sys.stderr)
    os.execvp(command[0], command)


if __name__ == "__main__":
    main()
