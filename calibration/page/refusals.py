"""How an error reaches the phone. A status from 500 up tells it to keep its work and try again."""

from typing import Any

from pydantic import ValidationError
from werkzeug.exceptions import HTTPException, RequestEntityTooLarge

from calibration.rig.outputs import RewiringNeededError
from edge.errors import OrchardError, first_problem

MAX_UPLOAD_BYTES = 40 * 10**6
REFUSED_ERRORS = OrchardError, ValidationError, OSError, HTTPException


def refusal(error: Exception) -> tuple[dict[str, Any], int]:
    if isinstance(error, TimeoutError):
        return {"error": "the robot is busy; try again"}, 503
    if isinstance(error, RequestEntityTooLarge):
        return {"error": f"that is too large; a photo may have up to {MAX_UPLOAD_BYTES // 10**6} MB"}, 413
    if isinstance(error, HTTPException):
        return {"error": error.description}, error.code or 500
    if isinstance(error, OSError):
        return {"error": f"{error.strerror or error}; check the robot's disk and the folder's rights"}, 500
    if isinstance(error, RewiringNeededError):
        return {"error": str(error), "needs_rewiring": True}, 409
    if isinstance(error, ValidationError):
        return {"error": first_problem(error)}, 400
    is_from_the_system = isinstance(error.__cause__, OSError) and error.__cause__.errno is not None
    return {"error": str(error)}, 500 if is_from_the_system else 400
