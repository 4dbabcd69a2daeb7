"""The published JSON Schema of `model.json`. `python -m lossprint.models.loss.schema` prints it."""

import json
from typing import Any

from lossprint.models.loss.file import ModelFile


def model_schema() -> dict[str, Any]:
    """The schema, as docs/formats/model.schema.json holds it."""
    schema = ModelFile.model_json_schema()
    schema["properties"]["$schema"] = {"type": "string", "description": "For editors. lossprint ignores it."}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **schema,
        "title": "lossprint model.json",
        "required": ["format_version", "family"],
    }


if __name__ == "__main__":
    print(json.dumps(model_schema(), indent=2))
