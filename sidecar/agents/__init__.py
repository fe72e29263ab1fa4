"""The door for coding agents: the hook command, its socket and the installer."""
