"""Three real databases. Each takes a frame and an expression, and gives the expression's value for every row."""

import os
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pytest

_TYPES = {
    "floating": "double precision", "integer": "bigint", "boolean": "boolean", "decimal": "numeric",
    "datetime64": "timestamp", "date": "date",
}  # fmt: skip


def _name(text):
    return '"' + text.replace('"', '""') + '"'


def _cell(value):
    return "NULL" if pd.isna(value) else "'" + str(value).replace("'", "''") + "'"


def _table(frame):
    """As SQL for DuckDB and PostgreSQL, with each column in the type that a user would give it."""

    def type_of(cells):
        cells = cells.astype(object) if cells.dtype == "category" else cells
        return "real" if cells.dtype == "float32" else _TYPES.get(pd.api.types.infer_dtype(cells), "text")

    frame = frame.assign(place=np.arange(len(frame)))
    columns = ", ".join(f"{_name(name)} {type_of(cells)}" for name, cells in frame.items())
    rows = ", ".join(f"({', '.join(map(_cell, row))})" for row in frame.astype(object).to_numpy())
    return f"create temporary table t ({columns}); insert into t values {rows};"


def in_sqlite(frame, expression):
    decimals = {name: float for name, cells in frame.items() if pd.api.types.infer_dtype(cells) == "decimal"}
    with closing(sqlite3.connect(":memory:")) as database:
        frame.astype(decimals).copy().assign(place=np.arange(len(frame))).to_sql("t", database, index=False)
        return [value for [value] in database.execute(f"select {expression} from t order by place")]


def in_duckdb(frame, expression):
    with duckdb.connect(config={"threads": 1}) as database:
        database.execute(_table(frame))
        return [value for [value] in database.execute(f"select {expression} from t order by place").fetchall()]


@contextmanager
def postgresql():
    """A server of our own, on a socket in a temporary folder. It refuses to run as root."""
    initdb = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if initdb is None:
        pytest.skip("PostgreSQL is not installed")
    programs = Path(initdb).resolve().parent
    user = "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments, text=None):
            command = [programs / program, *arguments]
            environment = {"PGCLIENTENCODING": "UTF8", "LC_ALL": "C"}
            done = subprocess.run(command, input=text, capture_output=True, cwd=folder, user=user, env=environment)
            assert done.returncode == 0, done.stderr.decode()
            return done.stdout.decode()

        def in_postgresql(frame, expression):
            script = f"{_table(frame)} select {expression} from t order by place;"
            options = ["-h", folder, "-U", "test", "-d", "postgres", "-XAtq", "-v", "ON_ERROR_STOP=1"]
            return [float(line) if line else None for line in run("psql", *options, text=script.encode()).splitlines()]

        run("initdb", "-D", "data", "-U", "test", "-A", "trust", "-E", "UTF8", "--no-sync")
        run("pg_ctl", "start", "-D", "data", "-l", "log", "-o", f"-k {folder} -c listen_addresses= -c fsync=off")
        try:
            yield in_postgresql
        finally:
            run("pg_ctl", "stop", "-D", "data", "-m", "immediate")
