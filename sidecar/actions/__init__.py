"""Finds the notes that name an agent's tool call, by their `commands` and `paths`.

The agents' hook imports `tool_calls`, `action_list`, `matching` and `programs` at every tool call, so those import
little. `shell_line`, `command` and `entries` read a command, and are imported only for one that may match.
`lookup` and `publishing` need the library of notes, and are imported only where it is loaded.
"""
