"""Answers that are not pages: plain words, and redirects."""

from string import punctuation
from urllib.parse import quote

from flask import Response


def plain_text(status: int, words: object) -> Response:
    return Response(f"{words}\n", status, mimetype="text/plain")


def moved_to(path: str, query_string: bytes) -> Response:
    target = f"{path}?{quote(query_string, punctuation)}".removesuffix("?")
    return Response(status=308, headers={"Location": target})
