"""Kinds of value that sweep files and the flags of `govern` are checked against."""

from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, PlainValidator

LARGEST = 1e12


def _command(given: Any) -> list[str]:
    if not isinstance(given, list) or not given:
        raise ValueError(
            'expected a list of arguments, such as ["wrk", "-d", "10"]. No shell runs.'
        )
    for argument in given:
        if type(argument) not in (str, int, float) or "\0" in str(argument):
            raise ValueError(f"{argument!r} cannot be an argument.")
    return list(map(str, given))


def _name(text: str) -> str:
    if not text.strip():
        raise ValueError("a name cannot be empty.")
    return text


def _file_name(text: str) -> str:
    if not text or "\0" in text:
        raise ValueError(f"{text!r} cannot be a file's name.")
    return text


FileName = Annotated[str, AfterValidator(_file_name)]
Command = Annotated[list[str], PlainValidator(_command)]
Name = Annotated[str, AfterValidator(_name)]


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)
