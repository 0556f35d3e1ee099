"""The self-describing ONNX file: its description, its onnxruntime session and its self-check."""

import json
import math
import re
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
MAX_BYTES = 512 << 20
HOW_TO_EXPORT = "`yolo export model=best.pt format=onnx`"
CPU = "CPUExecutionProvider"
_TOLERANCE = 2e-3
EIGHT_BIT_TOLERANCE = 0.4  # processors round differently, and a step's difference grows from layer to layer

_OTHER_FORMATS = {
    **dict.fromkeys((".pt", ".pth", ".ckpt"), "a PyTorch checkpoint"),
    **dict.fromkeys((".engine", ".trt"), "a TensorRT engine"),
    **dict.fromkeys((".yaml", ".yml"), "a YAML file, without weights"),
    ".torchscript": "a TorchScript file",
    ".tflite": "a TensorFlow Lite file",
    ".hef": "a Hailo file",
}
_PYTORCH_STARTS = b"PK\x03\x04", b"\x80\x02"  # a zip of pickles, or in old files a bare pickle
# As protobuf writes a tensor's `external_data` with the key "location". onnxruntime would look in the working folder.
_EXTERNAL_WEIGHTS = re.compile(rb"\x6a[\x80-\xff]?[\x00-\x7f]\x0a\x08location\x12")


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
_Fields = TypeVar("_Fields", bound=Record)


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


def _cannot_start(name: str, error: Exception) -> OrchardError:
    if re.search("opset|IR version", str(error)) and "Missing opset" not in str(error):
        return OrchardError(
            f"{name} is too new for onnxruntime {onnxruntime.__version__}; upgrade that, or export with opset=17"
        )
    return OrchardError(f"{name} is not a whole ONNX file; copy it again")


@dataclass(frozen=True)
class ModelFile:
    name: str
    content: bytes
    threads: int
    session: Any
    fields: dict[str, Any]
    """Of our description. An Ultralytics export has none until it is imported."""

    @classmethod
    def from_path(cls, path: Path, threads: int) -> "ModelFile":
        other_format = "a folder" if path.is_dir() else _OTHER_FORMATS.get(path.suffix.lower())
        if other_format is not None:
            raise OrchardError(f"{path} is {other_format}, not an ONNX file; make one with {HOW_TO_EXPORT}")
        if path.stat().st_size > MAX_BYTES:
            raise OrchardError(f"{path} is over the {MAX_BYTES >> 20} MB limit for a model; use a smaller one")
        return cls.from_bytes(str(path), path.read_bytes(), threads)

    @classmethod
    def from_bytes(cls, name: str, content: bytes, threads: int) -> "ModelFile":
        if content.startswith(_PYTORCH_STARTS):
            raise OrchardError(
                f"{name} is a PyTorch checkpoint or another archive, not an ONNX file; make one with {HOW_TO_EXPORT}"
            )
        if _EXTERNAL_WEIGHTS.search(content):
            raise OrchardError(
                f"{name} keeps its weights in an external file; export it as one file, with {HOW_TO_EXPORT}"
            )
        try:
            session = start_session(content, threads)
        except Exception as error:  # onnxruntime's errors share no narrower base
            raise _cannot_start(name, error) from error
        metadata = session.get_modelmeta().custom_metadata_map
        if METADATA_KEY not in metadata and "names" in metadata:
            return cls(name, content, threads, session, {})
        try:
            fields = json.loads(metadata[METADATA_KEY])
            version = fields["format_version"]
        except (KeyError, TypeError, ValueError) as error:
            raise OrchardError(
                f"{name} is no orchard-edge model, and lacks the metadata of an Ultralytics export; "
                f"make one with `orchard calibrate fit`, or with {HOW_TO_EXPORT}"
            ) from error
        if version != FORMAT_VERSION:
            raise OrchardError(f"{name} has model format {version}, not {FORMAT_VERSION}; upgrade orchard-edge")
        return cls(name, content, threads, session, fields)

    def read_fields(self, kind: type[_Fields]) -> _Fields:
        try:
            return kind.model_validate(self.fields)
        except ValidationError as error:
            raise OrchardError(f"{self.name} is damaged ({first_problem(error)}); copy it again") from error

    def describe(self, kind: type[_Kind]) -> _Kind:
        """The description, once the graph has been seen to reproduce its reference."""
        description = self.read_fields(kind)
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
