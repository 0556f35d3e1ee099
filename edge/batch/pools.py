"""The workers: this machine's cores, or a Dask cluster. Both are plain executors."""

import asyncio
import gc
import logging
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, CancelledError, Executor, Future, ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

from edge.batch.worker import Order
from edge.errors import OrchardError
from edge.vision.model import Model
from edge.vision.scaling import warm_up_frame

_TIMEOUT_S = 15


@dataclass(frozen=True)
class Pool:
    executor: Executor
    slots: Callable[[], int]
    """How many tasks it can run at once."""


def _exit_with_parent() -> None:
    def wait_for_parent() -> None:
        parent = multiprocessing.parent_process()
        if parent:
            parent.join()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=wait_for_parent, daemon=True).start()


@contextmanager
def local_pool(model: Model, workers: int) -> Iterator[Pool]:
    """Workers are forked once the model is warm, so they start at once and share its memory. A GPU cannot be."""
    if workers == 1 or model.provider != "CPU":
        yield Pool(_SerialExecutor(), lambda: 1)
        return
    _ = model.segment(warm_up_frame()).fruit
    gc.freeze()  # or each worker's collector would touch, and so copy, all that they share
    others = set(multiprocessing.active_children())
    with ProcessPoolExecutor(workers, multiprocessing.get_context("fork"), _exit_with_parent) as executor:
        try:
            yield Pool(executor, lambda: workers)
        except BaseException as error:
            for child in set(multiprocessing.active_children()) - others:
                child.kill()
            if isinstance(error, BrokenExecutor):
                raise OrchardError(
                    "a worker was killed, perhaps for memory; run it again with fewer --workers"
                ) from error
            raise


class _SerialExecutor(Executor):
    """Does each task as it is given, where Ctrl-C can stop it."""

    def submit(self, task: Callable[..., Any], /, *arguments: Any, **named: Any) -> Future[Any]:
        future = Future[Any]()
        future.set_result(task(*arguments, **named))
        return future


def _what_a_worker_lacks(order: Order, probes: tuple[Path, ...]) -> str | None:
    if version("orchard-edge") != order.version:
        return f"orchard-edge {order.version}"
    for path in probes:
        if not path.exists():
            return f"{path.parent} under that same path"
    return None


@contextmanager
def cluster_pool(order: Order, address: str, an_input: Path) -> Iterator[Pool]:
    """Dask gives a dead worker's tasks to another, which finds the receipts of what had been finished."""
    try:
        from distributed import Client, KilledWorker
        from distributed.comm import CommClosedError
    except ImportError as error:
        raise OrchardError("--scheduler needs Dask; in the clone, run pip install '.[cluster]'") from error
    logging.getLogger("distributed").setLevel(logging.CRITICAL)  # its tracebacks would only repeat our one line
    try:
        client = Client(address, timeout=_TIMEOUT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise OrchardError(f"no Dask scheduler answers at {address}; start one, or check the address") from error

    def slots() -> int:
        """Also bounds the wait when the last worker has gone."""
        client.wait_for_workers(1, timeout=4 * _TIMEOUT_S)
        return int(sum(client.nthreads().values()))

    with client:
        try:
            slots()
            with NamedTemporaryFile(dir=order.out, prefix=".probe") as probe:
                lacks = client.run(_what_a_worker_lacks, order, (Path(probe.name), an_input))
            for worker, lack in lacks.items():
                if lack:
                    raise OrchardError(f"the worker {worker} needs {lack}; mend that, or stop it")
            yield Pool(client.get_executor(pure=False), slots)
        except (
            KilledWorker,
            CancelledError,
            TimeoutError,
            asyncio.TimeoutError,
            ConnectionError,
            CommClosedError,
        ) as error:
            raise OrchardError(
                f"the cluster at {address} was lost, or has no worker; mend it, and run again"
            ) from error
        except ImportError as error:
            raise OrchardError(f"part of the cluster lacks {error.name}; install orchard-edge on all of it") from error
