"""A team's tables: Parquet shards named by a manifest, which any process can query.

A DuckDB file would lock readers out while a loader writes. Here a write makes new shards and
then swaps the manifest, so a reader sees all of a change or none of it.
"""

import json
import os
import secrets
import tempfile
import time
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any, TypeVar

import duckdb
from filelock import FileLock

from warehouse.systems import labels
from warehouse.tables import JOBS, TABLES, TRIALS, VIEWS, VOTES, Row, Table, system_of

T = TypeVar("T")
Connection = duckdb.DuckDBPyConnection

FORMAT = 1  # A change of the tables raises it; the loader then rebuilds them.
SHARDS = 32
GRACE_SECONDS = 120


def rows_of(db: Connection, sql: str, *parameters: Any) -> list[Row]:
    cursor = db.execute(sql, parameters)
    names = [column[0] for column in cursor.description]
    return [dict(zip(names, row, strict=True)) for row in cursor.fetchall()]


def literal(text: str | Path) -> str:
    return "'" + str(text).replace("'", "''") + "'"


class Store:
    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self.lock = FileLock(folder / "loader.lock")

    @property
    def is_current(self) -> bool:
        return self._shards() is not None

    def read(self, query: Callable[[Connection], T]) -> T:
        """Runs a function on one consistent snapshot."""
        try:
            with self._connect(self._shards() or {}) as db:
                return query(db)
        except duckdb.IOException:  # The snapshot outlived its files.
            with self._connect(self._shards() or {}) as db:
                return query(db)

    def rows(self, sql: str, *parameters: Any) -> list[Row]:
        return self.read(lambda db: rows_of(db, sql, *parameters))

    def write(
        self,
        jobs: Sequence[Row] = (),
        trials: Iterable[Row] = (),
        votes: Iterable[Row] = (),
        *,
        whole_jobs: Collection[int] = (),
        from_scratch: bool = False,
    ) -> None:
        """Adds rows, each in place of those with its key, as one atomic change.

        The jobs in `whole_jobs` keep none of their earlier trials.
        """
        with self.lock, tempfile.TemporaryDirectory(dir=self.folder) as spool:
            previous = self._shards() or {}
            shards = {} if from_scratch else dict(previous)
            with _new_connection() as db:
                if jobs:
                    stored = rows_of(db, f"FROM {self._source(JOBS, shards)}")
                    jobs = _labelled({job["id"]: job for job in [*stored, *jobs]}.values())
                for table, rows in ((JOBS, jobs), (TRIALS, trials), (VOTES, votes)):
                    for shard, path in _spool(table, rows, Path(spool)).items():
                        kept = self._source(
                            table, {shard: shards[shard]} if shard in shards else {}
                        )
                        if table is TRIALS and whole_jobs:
                            kept = f"(FROM {kept} WHERE job NOT IN {list(whole_jobs)})"
                        shards[shard] = self._merge(db, table, shard, path, kept)
            self._publish(shards, previous)

    def _shards(self) -> dict[str, str] | None:
        try:
            manifest = json.loads((self.folder / "manifest.json").read_bytes())
        except (FileNotFoundError, ValueError):
            return None
        # The jobs table holds absolute paths, so a moved warehouse is out of date too.
        current = (manifest["format"], manifest["folder"]) == (FORMAT, str(self.folder))
        return dict(manifest["shards"]) if current else None

    def _source(self, table: Table, shards: dict[str, str]) -> str:
        paths = [self.folder / f for s, f in shards.items() if s.startswith(f"{table.name}-")]
        if paths:
            return f"read_parquet([{', '.join(map(literal, paths))}], hive_partitioning = false)"
        nulls = ", ".join(f"NULL::{kind} AS {name}" for name, kind in table.columns.items())
        return f"(SELECT {nulls} WHERE false)"

    def _connect(self, shards: dict[str, str]) -> Connection:
        db = _new_connection()
        for table in TABLES:
            db.execute(f"CREATE VIEW stored_{table.name} AS FROM {self._source(table, shards)}")
        for name, query in VIEWS.items():
            db.execute(f"CREATE VIEW {name} AS {query}")
        db.execute("SET allowed_paths = ?", [[str(self.folder / f) for f in shards.values()]])
        return db

    def _merge(self, db: Connection, table: Table, shard: str, rows: Path, kept: str) -> str:
        name = f"{shard}-{secrets.token_hex(6)}.parquet"
        db.execute(f"""
            COPY (
                WITH new AS MATERIALIZED (
                    FROM read_json({literal(rows)}, columns = {table.columns},
                                   format = 'newline_delimited', hive_partitioning = false)
                )
                FROM {kept} AS old ANTI JOIN new USING ({", ".join(table.key)})
                UNION ALL BY NAME FROM new
            ) TO {literal(self.folder / name)} (FORMAT parquet)
        """)
        _sync(self.folder / name)
        return name

    def _publish(self, shards: dict[str, str], previous: dict[str, str]) -> None:
        current = set(shards.values())
        for name in set(previous.values()) - current:
            (self.folder / name).touch()  # Its grace period starts now.
        draft = self.folder / "manifest.draft"
        draft.write_text(
            json.dumps({"format": FORMAT, "folder": str(self.folder), "shards": shards})
        )
        _sync(draft)
        draft.replace(self.folder / "manifest.json")
        _sync(self.folder)
        for path in self.folder.glob("*.parquet"):
            if path.name not in current and time.time() - path.stat().st_mtime > GRACE_SECONDS:
                path.unlink()


def _new_connection() -> Connection:
    offline = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    db = duckdb.connect(config={**offline, "temp_directory": ""})
    db.execute("SET enable_progress_bar = false")
    return db


def _labelled(jobs: Iterable[Row]) -> list[Row]:
    jobs = list(jobs)
    names = labels(map(system_of, jobs))
    return [job | {"system": names[job["system_id"]]} for job in jobs]


def _spool(table: Table, rows: Iterable[Row], folder: Path) -> dict[str, Path]:
    """Writes rows to one file a shard, for DuckDB to load in bulk."""
    streams: dict[str, IO[str]] = {}
    encode = json.JSONEncoder(default=str, ensure_ascii=False).encode
    with ExitStack() as stack:
        for row in rows:
            shard = f"{table.name}-{row[table.shard_by] % SHARDS if table.shard_by else 0}"
            if shard not in streams:
                stream = (folder / shard).open("w", encoding="utf-8", errors="replace")
                streams[shard] = stack.enter_context(stream)
            streams[shard].write(encode(row) + "\n")
    return {shard: folder / shard for shard in streams}


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
