"""Work out from a query's text which runs' traces it can touch, before any file is opened.

Each condition that can be tested on the catalog alone narrows the set. One that cannot is ignored,
which only ever keeps more traces, so the answer never depends on this module.
"""

import json
from collections.abc import Iterator
from typing import Any

import duckdb

TRACE_VIEWS = ("events", "samples")
# A table with the run fields that the trace views carry, a row per traced run.
TRACED_RUNS = "traced_runs"

Node = dict[str, Any]


def _walk(tree: Any) -> Iterator[Node]:
    if isinstance(tree, dict):
        yield tree
    for child in (
        tree.values() if isinstance(tree, dict) else tree if isinstance(tree, list) else ()
    ):
        yield from _walk(child)


def _is_trace_view(node: Node) -> bool:
    return node.get("type") == "BASE_TABLE" and node["table_name"].lower() in TRACE_VIEWS


def parse_sql(database: duckdb.DuckDBPyConnection, sql: str) -> Node:
    """Give DuckDB's parse tree. For anything but SELECTs, its `error` is true."""
    return dict(
        json.loads(database.execute("SELECT json_serialize_sql(?)", [sql]).fetchall()[0][0])
    )


def runs_touched(database: duckdb.DuckDBPyConnection, sql: str) -> dict[str, set[str] | None]:
    """For each trace view that the query names, the run ids that it needs; None for all."""
    tree = parse_sql(database, sql)
    nodes = list(_walk(tree))
    own_names = {e["key"].lower() for n in nodes for e in n.get("cte_map", {}).get("map", [])}
    is_opaque = tree["error"] or any(
        node.get("type") == "SHOW_REF" or node.get("function_name") in ("query", "query_table")
        for node in nodes
    )
    if is_opaque or own_names & {*TRACE_VIEWS, "runs", TRACED_RUNS}:
        return {view: None for view in TRACE_VIEWS if view in sql.lower()}
    narrowed: dict[int, set[str] | None] = {}
    for select in (node for node in nodes if node.get("type") == "SELECT_NODE"):
        tables, conditions = _flatten(select["from_table"])
        for table in filter(_is_trace_view, tables):
            where = [*conditions, *_conjuncts(select.get("where_clause"))]
            if not select.get("sample") and not table.get("sample"):
                narrowed[id(table)] = _probe(database, select["from_table"], table, where)
    touched: dict[str, set[str] | None] = {}
    for table in filter(_is_trace_view, nodes):
        view, run_ids = table["table_name"].lower(), narrowed.get(id(table))
        known = touched.get(view, set())
        touched[view] = None if run_ids is None or known is None else known | run_ids
    return touched


def _conjuncts(condition: Node | None) -> list[Node]:
    if condition and condition["type"] == "CONJUNCTION_AND":
        return [part for child in condition["children"] for part in _conjuncts(child)]
    return [condition] if condition else []


def _flatten(source: Node) -> tuple[list[Node], list[Node]]:
    """The tables of plain inner joins, and their ON conditions."""
    if not _is_inner_join(source):
        return [source], []
    (left, left_on), (right, right_on) = _flatten(source["left"]), _flatten(source["right"])
    return left + right, [*left_on, *right_on, *_conjuncts(source.get("condition"))]


def _is_inner_join(source: Node) -> bool:
    is_join = source["type"] == "JOIN"
    return is_join and source["join_type"] == "INNER" and source["ref_type"] in ("REGULAR", "CROSS")


def _stand_in(source: Node, template: Node) -> Node:
    """The FROM clause with a row per run in place of each trace view, and without ON conditions."""
    if _is_trace_view(source) and not source.get("column_name_alias"):
        return template | {"alias": source["alias"] or source["table_name"]}
    if not _is_inner_join(source):
        return source
    sides = {side: _stand_in(source[side], template) for side in ("left", "right")}
    crossed = {"condition": None, "ref_type": "CROSS"} if source.get("condition") else {}
    return source | sides | crossed


def _depends_on_rows(tree: Any) -> bool:
    return any(
        _is_trace_view(node) or node.get("function_name") == "random" or node.get("sample")
        for node in _walk(tree)
    )


def _probe(
    database: duckdb.DuckDBPyConnection, source: Node, table: Node, conditions: list[Node]
) -> set[str] | None:
    probe = parse_sql(database, f"SELECT DISTINCT t.run_id FROM {TRACED_RUNS} WHERE true AND true")
    select = probe["statements"][0]["node"]
    select["select_list"][0]["column_names"][0] = table["alias"] or table["table_name"]
    template, always = select["from_table"], select["where_clause"]["children"]

    def text(parts: list[Node]) -> str | None:
        select["where_clause"]["children"] = [*always, *parts]
        try:
            rendered = database.execute("SELECT json_deserialize_sql(?)", [json.dumps(probe)])
            sql: str = rendered.fetchall()[0][0]
            database.execute(f"DESCRIBE {sql}").fetchall()
        except duckdb.Error:
            return None
        return sql

    # Try with the joined tables; failing that, by the trace view's own columns alone.
    for candidate in (source, table):
        select["from_table"] = _stand_in(candidate, template)
        if not _depends_on_rows(select["from_table"]) and text([]):
            usable = [part for part in conditions if not _depends_on_rows(part) and text([part])]
            try:
                return {run_id for (run_id,) in database.execute(text(usable) or "").fetchall()}
            except duckdb.Error:
                return None
    return None
