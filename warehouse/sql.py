"""Users' own queries: read-only, bounded, and confined to their team's tables."""

import math
import threading
from decimal import Decimal
from typing import Any

import duckdb

from warehouse.errors import RequestError
from warehouse.store import Connection, Store
from warehouse.tables import Row

MAX_SECONDS = 60
MAX_ROWS = 1_000_000


def run_query(store: Store, sql: str) -> list[Row]:
    try:
        return store.read(lambda db: _run(db, sql))
    except duckdb.InterruptException:
        raise RequestError(f"The query ran past the limit of {MAX_SECONDS} s.") from None
    except duckdb.Error as error:
        raise RequestError(f"The query failed: {error}") from None


def _run(db: Connection, sql: str) -> list[Row]:
    db.execute("SET memory_limit = '2GB'; SET enable_external_access = false")
    db.execute("SET lock_configuration = true")
    statements = db.extract_statements(sql)
    if len(statements) != 1 or statements[0].type != duckdb.StatementType.SELECT:
        raise RequestError("Give one SELECT statement, on the tables trials, jobs and votes.")
    timer = threading.Timer(MAX_SECONDS, db.interrupt)
    timer.start()
    try:
        cursor = db.execute(sql)
        rows = cursor.fetchmany(MAX_ROWS + 1)
    finally:
        timer.cancel()
    if len(rows) > MAX_ROWS:
        raise RequestError(f"The query gives more than {MAX_ROWS:,} rows. Add a LIMIT.")
    names = [column[0] for column in cursor.description]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise RequestError(f"Two columns are named '{repeated[0]}'. Rename one with AS.")
    return [dict(zip(names, map(_as_json, row), strict=True)) for row in rows]


def _as_json(value: Any) -> Any:
    if isinstance(value, float | Decimal):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, list | tuple):
        return [_as_json(item) for item in value]
    if isinstance(value, dict):
        return {str(key): _as_json(item) for key, item in value.items()}
    return value if value is None or isinstance(value, int | str) else str(value)
