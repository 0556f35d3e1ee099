"""What is being sprayed, and where, as the operator entered it. It lies beside the rig file, and the log copies it."""

import time
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, ConfigDict, StringConstraints, ValidationError

from edge.atomic import write_atomically
from edge.errors import OrchardError, first_problem

_Line = Annotated[str, StringConstraints(strip_whitespace=True, max_length=80, pattern=r"^[^\x00-\x1f\x7f]*$")]


class Job(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    block: _Line = ""
    product: _Line = ""
    rate: _Line = ""
    """As on the product's label, with its unit."""
    operator: _Line = ""
    entered: int = 0
    """In Unix seconds."""

    @property
    def is_blank(self) -> bool:
        return not (self.block or self.product or self.rate or self.operator)


def job_file_of(rig_file: Path) -> Path:
    return rig_file.with_suffix(".job.json")


def read_job(rig_file: Path) -> Job:
    """Blank if none has been entered."""
    path = job_file_of(rig_file)
    try:
        return Job.model_validate_json(path.read_bytes().removeprefix(b"\xef\xbb\xbf"))
    except FileNotFoundError:
        return Job()
    except OSError as error:
        raise OrchardError(f"{path}: {error.strerror}; enter the job again on the field page") from error
    except ValidationError as error:
        raise OrchardError(f"{path}: {first_problem(error)}; enter the job again on the field page") from error


def save_job(rig_file: Path, job: Job) -> Job:
    """Returns it with the time of entry."""
    stamped = job.model_copy(update={"entered": int(time.time())})
    write_atomically(job_file_of(rig_file), stamped.model_dump_json(indent=2).encode(), durable=True)
    return stamped
