"""Finds the notes that name an agent's tool call, by their `commands` and `paths`.

The agents' hook imports `tool_calls`, `action_list` and `matching` at every tool call, so those three import little.
`lookup` and `publishing` need the library of notes, and are imported only where it is loaded.
"""
