"""Which of onnxruntime's providers runs a network: a GPU where one works, and else the CPU."""

import contextlib
from collections.abc import Callable
from typing import Any

import onnxruntime

from edge.vision.model_file import start_session

_GPU_PROVIDERS = ("CUDAExecutionProvider", "TensorrtExecutionProvider")  # TensorRT needs minutes for each new size


def fastest_session_that(is_right: Callable[[Any], bool], content: bytes, threads: int, on_cpu: Any) -> Any:
    """On the first GPU provider that starts and gives right results, or else the given session."""
    for provider in _GPU_PROVIDERS:
        if provider in onnxruntime.get_available_providers():
            with contextlib.suppress(Exception):  # a build may list a provider whose libraries are missing
                session = start_session(content, threads, provider)
                if is_right(session) and session.get_providers()[0] == provider:
                    return session
    return on_cpu


def provider_of(session: Any) -> str:
    """Asked each time, since onnxruntime falls back to the CPU by itself when a provider fails."""
    return str(session.get_providers()[0]).removesuffix("ExecutionProvider")
