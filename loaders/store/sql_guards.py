"""Confine a query that a visitor wrote. Either of the two guards would keep it from other files.

`check_query` reads DuckDB's own parse tree, and lets through only what it knows. `lock_down` has
DuckDB refuse every file but those listed, every extension, and every change of setting.
"""

from collections.abc import Sequence
from typing import Any

import duckdb

from jouletrace.loaders.store.database import without_wildcards
from jouletrace.loaders.store.sql_pruning import TRACE_VIEWS, Node, parse_sql
from jouletrace.models.errors import UserError
from jouletrace.models.labels import listed

TABLES = ("runs", *TRACE_VIEWS)

# A WITH clause can also hold INSERT, UPDATE, DELETE or COPY, and still be part of a SELECT.
_READING_NODES = ("SELECT_NODE", "SET_OPERATION_NODE", "RECURSIVE_CTE_NODE")
# These make rows of their arguments. Others read files, settings or secrets, or run text as SQL.
_TABLE_FUNCTIONS = ("range", "generate_series", "unnest")
# These change DuckDB's state or show it, or bind SQL that was never checked.
_BARRED_FUNCTIONS = (
    *("current_setting", "getenv", "getvariable", "nextval", "setval", "write_log"),
    *("json_serialize_plan", "format_type", "get_block_size", "pg_get_constraintdef"),
    "pg_get_viewdef",
)
_ONLY_SELECT = "A query here must be one SELECT, which changes nothing."


def check_query(database: duckdb.DuckDBPyConnection, sql: str) -> None:
    """Refuse anything but one SELECT over our three tables. Nothing is bound or run."""
    tree = parse_sql(database, sql)
    if tree["error"] and tree["error_type"] == "parser":
        raise UserError(f"Parser Error: {tree['error_message']}")
    if tree["error"] or len(tree["statements"]) != 1:
        advice = " A PIVOT needs its values listed with IN." if "pivot" in sql.lower() else ""
        raise UserError(_ONLY_SELECT + advice)
    _check(tree["statements"], frozenset(TABLES))


def _check(tree: Any, tables: frozenset[str]) -> None:
    """`tables` holds the names that are in scope. Any other would reach a file or a system view."""
    if isinstance(tree, list):
        for child in tree:
            _check(child, tables)
    if not isinstance(tree, dict):
        return
    for entry in tree.get("cte_map", {}).get("map", []):
        _check(entry["value"], tables)
        tables |= {entry["key"]}
    _check_node(tree, tables)
    for key, child in tree.items():
        is_recursive = key == "right" and tree.get("type") == "RECURSIVE_CTE_NODE"
        if key != "cte_map":
            _check(child, tables | {tree["cte_name"]} if is_recursive else tables)


def _check_node(node: Node, tables: frozenset[str]) -> None:
    kind = str(node.get("type"))
    if kind.endswith("_NODE") and kind not in _READING_NODES:
        raise UserError(_ONLY_SELECT)
    if kind == "BASE_TABLE" or (kind == "SHOW_REF" and not node.get("query")):
        name = ".".join(node["qualified_name"].get("path", ()))
        is_plain = kind == "BASE_TABLE" and len(node["qualified_name"]["path"]) == 1
        if not is_plain or _folded(name) not in map(_folded, tables):
            raise UserError(f"There is no table {name!r} here. The tables are {listed(TABLES)}.")
    if (
        kind == "TABLE_FUNCTION"
        and _folded(name := _called(node["function"])) not in _TABLE_FUNCTIONS
    ):
        raise UserError(
            f"{name}() cannot be used here. Rows come from {listed(TABLES)}, or from "
            f"{listed([f'{own}()' for own in _TABLE_FUNCTIONS], 'or')}."
        )
    if _folded(_called(node)) in _BARRED_FUNCTIONS:
        raise UserError(f"{node['function_name']}() cannot be used here.")


def _called(node: Node) -> str:
    return str(node.get("function_name", ""))


def _folded(name: str) -> str:
    """DuckDB ignores the case of ASCII letters only."""
    return name.encode().lower().decode()


def lock_down(database: duckdb.DuckDBPyConnection, files: Sequence[str] = ()) -> None:
    """Leave a connection able to reach only these files. This cannot be undone."""
    # A name with a wildcard in it is checked both as a pattern and as the file that it finds.
    database.execute("SET allowed_paths = ?", [[*{*files, *map(without_wildcards, files)}]])
    for name in (
        *("autoload_known_extensions", "allow_community_extensions", "allow_persistent_secrets"),
        *("python_enable_replacements", "enable_external_access"),
    ):
        database.execute(f"SET GLOBAL {name} = false")
    database.execute("SET lock_configuration = true")
