"""The shape of a request, and the OpenAPI document and the page that describe one model's API.

Both are made from `ModelFacts` alone, so neither can list an id or a rare level.
"""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import jinja2
import msgspec

import vecinos
from vecinos.server.settings import MOST_ROWS
from vecinos.workflows.public_facts import ColumnFacts, ModelFacts

Schema = dict[str, Any]


def _about(description: str, **limits: Any) -> msgspec.Meta:
    return msgspec.Meta(description=description, **limits)


class Question(msgspec.Struct, forbid_unknown_fields=True):
    """The body of every POST. A route ignores the options that do not concern it."""

    rows: Annotated[
        list[dict[str, Any]], _about("The rows. A null is a blank.", max_length=MOST_ROWS)
    ]
    coverage: (
        Annotated[float, _about("Adds an interval, or a set of classes.", gt=0, lt=1)] | None
    ) = None
    top: Annotated[int, _about("How many neighbours to list for each row.", ge=1)] | None = None
    flag_far: Annotated[bool, _about("Adds far_from_training to /predict.")] = False
    adjustments: Annotated[bool, _about("Itemises each adjustment in /explain.")] = False


# For each type of column: the JSON types that it takes, and a sentence about it.
_CELLS = {
    "number": (["number", "string"], "A number, or text as the training file had it."),
    "boolean": (["boolean", "number", "string"], "True or false."),
    "date": (["string"], "A date: 2024-03-01, or as the training file had it."),
    "duration": (["string"], "A time, such as 08:30."),
    "label": (["string", "number", "boolean"], "A label. It need not be one of the examples."),
    "text": (["string"], "Free text."),
    "vector": (["array"], "A list of numbers."),
}
_SUMMARIES = {
    "/predict": "Each row with its prediction",
    "/explain": "The training rows that voted for each prediction",
    "/neighbors": "The training rows that are most like each row",
    "/model": "The model's version and columns",
    "/health": "Whether the server is ready",
}


def _object(**properties: Schema) -> Schema:
    return {"type": "object", "properties": properties}


def _of(*types: str) -> Schema:
    return {"type": types[0] if len(types) == 1 else list(types)}


def _array(items: Schema) -> Schema:
    return {"type": "array", "items": items}


def _named(name: str) -> Schema:
    return {"$ref": f"#/components/schemas/{name}"}


def _content(schema: Schema, **more: Any) -> Schema:
    return {"content": {"application/json": {"schema": schema, **more}}}


def _cell(column: ColumnFacts) -> Schema:
    types, description = _CELLS[column.type]
    schema = _of(*types, "null") | {"description": description}
    if column.unit:
        schema["description"] += f" Its unit is {column.unit}."
    if column.type == "vector":
        schema["items"] = _of("number")
    examples = column.levels or ([] if column.example is None else [column.example])
    return schema | ({"examples": examples} if examples else {})


def _answers(facts: ModelFacts) -> dict[str, Schema]:
    """Describe the keys of each route's rows, apart from those that are the table's own."""
    number, flag = _of("number", "null"), _of("boolean")
    if facts.task == "regression":
        results = {"prediction": number, "lower": number, "upper": number}
    else:
        label = _of("string", "number", "boolean", "null") | {"examples": facts.classes}
        results = {"prediction": label, "prediction_set": _of("string", "null")}
    predicted = _object(**results, far_from_training=flag)
    if facts.task == "classification":
        predicted["patternProperties"] = {"^probability_": number}
    voter = _object(row=_of("integer"), distance=number, weight=number, values=_of("object"))
    return {
        "/predict": predicted,
        "/explain": _object(
            **results, far_from_training=flag, rule=_of("string"), neighbours=_array(voter)
        ),
        "/neighbors": _object(query=_of("integer"), rank=_of("integer"), distance=number),
    }


def openapi(facts: ModelFacts, version: str, routes: Sequence[str], has_token: bool) -> Schema:
    template = _named("{name}")["$ref"]
    schemas = msgspec.json.schema_components([Question, ModelFacts], ref_template=template)[1]
    schemas["Question"]["properties"]["rows"]["items"] = _named("Row")
    schemas["ModelFacts"]["properties"] |= {
        "version": _of("string"),
        "routes": _array(_of("string")),
    }
    cells = {column.name: _cell(column) for column in facts.columns}
    schemas["Row"] = {"type": "object", "properties": cells}
    text, count = _of("string"), _of("integer")
    schemas["Notice"] = _object(
        kind=text, message=text, columns=_array(text), rows=_array(count), count=count
    )
    schemas["Refusal"] = _object(error=text, kind=text)

    def operation(path: str, reply: Schema, **more: Any) -> Schema:
        replies = {
            "200": {"description": _SUMMARIES[path], **_content(reply)},
            "default": {"description": "A refusal", **_content(_named("Refusal"))},
        }
        return {"operationId": path[1:], "summary": _SUMMARIES[path], "responses": replies, **more}

    body = {"required": True, **_content(_named("Question"), example={"rows": [facts.example]})}
    paths = {
        path: {
            "post": operation(
                path, _object(rows=_array(row), notices=_array(_named("Notice"))), requestBody=body
            )
        }
        for path, row in _answers(facts).items()
        if path in routes
    }
    status = _object(status={"enum": ["ok", "stale"]})
    paths["/model"] = {"get": operation("/model", _named("ModelFacts"))}
    paths["/health"] = {"get": operation("/health", status, security=[])}
    document: Schema = {
        "openapi": "3.1.0",
        "info": {
            "title": f"vecinos: {facts.target}" if facts.target else "vecinos",
            "description": f"A model of {facts.n_rows:,} rows, on vecinos {vecinos.__version__}.",
            "version": version,
        },
        "paths": paths,
        "components": {"schemas": schemas},
    }
    if has_token:
        document["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        document["security"] = [{"token": []}]
    return document


_PAGE = jinja2.Template(Path(__file__).with_name("docs.html").read_text("utf-8"), autoescape=True)


def page(document: Schema, facts: ModelFacts) -> str:
    """Show an OpenAPI document as a page that has no script, and loads nothing."""
    example = json.dumps({"rows": [facts.example]}, ensure_ascii=False, indent=2)
    return _PAGE.render(document=document, example=example)
