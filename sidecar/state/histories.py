"""All that is filed under one bundle's key."""

from sidecar.state.database import Connection


def keys(db: Connection) -> list[str]:
    selects = " UNION ".join(f"SELECT DISTINCT bundle FROM {table}" for table in _tables(db))
    return [key for (key,) in db.execute(f"{selects} ORDER BY 1") if key]


def move(db: Connection, old: str, new: str) -> None:
    for table in _tables(db):
        db.execute(f"UPDATE OR REPLACE {table} SET bundle = ? WHERE bundle = ?", (new, old))


def _tables(db: Connection) -> list[str]:
    """Asked of the database, so that a table from a later version moves too."""
    query = """SELECT t.name FROM sqlite_master AS t, pragma_table_info(t.name) AS c
               WHERE t.type = 'table' AND c.name = 'bundle'"""
    return [f'"{name}"' for (name,) in db.execute(query)]
