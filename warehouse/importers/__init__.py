"""Reads other people's files. The kind of a table is found from its columns."""

from warehouse.importers.columns import Options
from warehouse.importers.rows import read_table
from warehouse.importers.scores import ScoreTable, read_scores
from warehouse.importers.votes import VoteTable, holds_votes, read_votes


def read_file(data: bytes, path: str, options: Options) -> ScoreTable | VoteTable:
    """Raises FileError, with the line and the cause, unless the whole table is sound."""
    table = read_table(data, path, options)
    reader = read_votes if holds_votes(table, options) else read_scores
    return reader(table, options)
