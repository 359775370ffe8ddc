"""What all resource models share."""

from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator
from pydantic.alias_generators import to_camel

from scalers.limits import MESSAGE
from scalers.parameters import requirement

INT32_MAX = 2**31 - 1

Count = Annotated[int, Field(ge=0, le=INT32_MAX)]
Positive = Annotated[int, Field(ge=1, le=INT32_MAX)]


class ManifestError(Exception):
    """A resource that the API server accepted and we cannot."""


def cel(*rules: tuple[str, str]) -> dict[str, Any]:
    """Schema keywords for pairs of a CEL rule and its message.

    Each rule has a validator as its twin, since the daemon may run on CRDs that lack the rule.
    """
    return {"x-kubernetes-validations": [{"rule": rule, "message": message} for rule, message in rules]}


class Model(BaseModel):
    """Fields are camelCase in manifests, and their docstrings are the CRD's descriptions."""

    model_config = ConfigDict(frozen=True, alias_generator=to_camel, use_attribute_docstrings=True)

    @model_validator(mode="before")
    @classmethod
    def _empty_is_absent(cls, data: object) -> object:
        if isinstance(data, dict):
            return {key: value for key, value in data.items() if value not in ("", None)}
        return data

    @classmethod
    def parse(cls, document: object, where: str = "spec") -> Self:
        try:
            return cls.model_validate(document)
        except ValidationError as error:
            faults = []
            for detail in error.errors():
                steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in detail["loc"])
                separator = ": " if detail["type"] == "value_error" else " "
                got = f", got {detail['input']}" if detail["type"].endswith("_than_equal") else ""
                faults.append(f"{where}{''.join(steps)}{separator}{requirement(detail)}{got}")
            raise ManifestError(MESSAGE.clip("; ".join(faults))) from None
