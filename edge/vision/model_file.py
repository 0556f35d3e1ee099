"""The self-describing ONNX file: its description, its onnxruntime session and its self-check."""

import json
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, TypeVar

import numpy as np
import onnxruntime
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from edge.arrays import Array
from edge.errors import OrchardError, first_problem
from edge.vision.classes import BUILT_IN, OTHER, ClassTable, Role

FORMAT_VERSION = 1
METADATA_KEY = "orchard"
MAX_BYTES = 64 << 20
CPU = "CPUExecutionProvider"
_TOLERANCE = 2e-3
EIGHT_BIT_TOLERANCE = 0.4  # processors round differently, and a step's difference grows from layer to layer


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


class Tensor(Record):
    shape: tuple[int, ...]
    values: tuple[float, ...]

    @classmethod
    def from_array(cls, array: Array, decimals: int = 12) -> "Tensor":
        return cls(shape=array.shape, values=tuple(np.round(array.ravel().astype(float), decimals).tolist()))

    @model_validator(mode="after")
    def _is_whole(self) -> "Tensor":
        if math.prod(self.shape) != len(self.values):
            raise ValueError("its values do not fill its shape")
        return self

    def array(self) -> Array:
        return np.array(self.values, np.float32).reshape(self.shape)


class Reference(Record):
    """An input, and what the library that trained the model made of it."""

    input: Tensor
    outputs: dict[str, Tensor] = Field(min_length=1)
    tolerance: Annotated[float, Field(gt=0, le=1)] = _TOLERANCE


class Checkable(Record):
    """What every model file says about itself. Each kind of model adds its own fields."""

    format_version: int = FORMAT_VERSION
    kind: str
    provenance: dict[str, Any]
    reference: Reference


class OwnClass(Record):
    name: str
    role: Role


def own_classes_of(table: ClassTable) -> tuple[OwnClass, ...]:
    """What a model file must declare to have this table."""
    return tuple(OwnClass(name=one.name, role=one.role) for one in table.own)


def table_with(own_classes: tuple[OwnClass, ...]) -> ClassTable:
    """For use inside a record's validation, which takes a ValueError to mean a damaged file."""
    table = BUILT_IN
    try:
        for one in own_classes:
            table = table.with_class(one.name, one.role)
    except OrchardError as error:
        raise ValueError(str(error)) from error
    if len(table.own) != len(own_classes):
        raise ValueError("two of its classes have one name")
    return table


class Description(Checkable):
    """Of a model that segments."""

    classes: tuple[str, ...] = Field(min_length=2)
    """The names of those that it finds, with "other"."""
    own_classes: tuple[OwnClass, ...] = ()
    """They have the ids from 4 up, in this order."""
    threshold: Annotated[float, Field(gt=0, lt=1)]

    @model_validator(mode="after")
    def _declares_its_classes(self) -> "Description":
        undeclared = set(self.classes) - set(self.class_table.names)
        if undeclared:
            raise ValueError(f"the class {min(undeclared)!r} is neither built in nor among its own_classes")
        return self

    @property
    def class_table(self) -> ClassTable:
        return table_with(self.own_classes)

    @property
    def class_ids(self) -> tuple[int, ...]:
        """Of those that it finds, without "other", in order."""
        return tuple(one.id for one in self.class_table if one.name in self.classes and one.id != OTHER)


_Kind = TypeVar("_Kind", bound=Checkable)


def start_session(content: bytes, threads: int, provider: str = CPU) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.inter_op_num_threads = 1
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.log_severity_level = 4  # its failures reach the user as exceptions
    # TF32 keeps ten bits of each number, too few to pass the self-check.
    settings = {"use_tf32": "0"} if provider == "CUDAExecutionProvider" else {}
    return onnxruntime.InferenceSession(content, options, providers=[provider], provider_options=[settings])


def takes_bytes(session: Any) -> bool:
    return bool(session.get_inputs()[0].type == "tensor(uint8)")


@dataclass(frozen=True)
class ModelFile:
    name: str
    content: bytes
    threads: int
    session: Any
    fields: dict[str, Any]

    @classmethod
    def from_path(cls, path: Path, threads: int) -> "ModelFile":
        if path.stat().st_size > MAX_BYTES:
            raise OrchardError(f"{path} is over the {MAX_BYTES >> 20} MB limit for a model")
        return cls.from_bytes(str(path), path.read_bytes(), threads)

    @classmethod
    def from_bytes(cls, name: str, content: bytes, threads: int) -> "ModelFile":
        try:
            session = start_session(content, threads)
        except Exception as error:  # onnxruntime's errors share no narrower base
            raise OrchardError(f"{name} is not a whole ONNX file; copy it again") from error
        try:
            fields = json.loads(session.get_modelmeta().custom_metadata_map[METADATA_KEY])
            version = fields["format_version"]
        except (KeyError, TypeError, ValueError) as error:
            raise OrchardError(f"{name} is no orchard-edge model; make one with `orchard calibrate fit`") from error
        if version != FORMAT_VERSION:
            raise OrchardError(f"{name} has model format {version}, not {FORMAT_VERSION}; upgrade orchard-edge")
        return cls(name, content, threads, session, fields)

    def describe(self, kind: type[_Kind]) -> _Kind:
        """The description, once the graph has been seen to reproduce its reference."""
        try:
            description = kind.model_validate(self.fields)
        except ValidationError as error:
            raise OrchardError(f"{self.name} is damaged ({first_problem(error)}); copy it again") from error
        self.check(self.session, description.reference)
        return description

    def check(self, session: Any, reference: Reference) -> None:
        try:
            values = reference.input.array().astype(np.uint8 if takes_bytes(session) else np.float32)
            outputs = session.run(list(reference.outputs), {session.get_inputs()[0].name: values})
        except Exception as error:
            raise self.failed_check() from error
        for got, wanted in zip(outputs, reference.outputs.values(), strict=True):
            if np.shape(got) != wanted.shape or not np.allclose(got, wanted.array(), _TOLERANCE, reference.tolerance):
                raise self.failed_check()

    def failed_check(self) -> OrchardError:
        return OrchardError(
            f"{self.name} failed its self-check under onnxruntime {onnxruntime.__version__}; "
            "copy the file again, or install another onnxruntime release"
        )
