"""The training loop: on a GPU if there is one, across processes under torchrun, and resumable."""

import itertools
import logging
import os
import pickle
import shutil
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, distributed

from ..capture import Camera
from ..errors import InputError
from ..files import replacing
from ..progress import Progress, silent
from ..tracking.network.contract import NetworkOutput
from ..tracking.network.mirror import mirror_output
from .batches import KNOWN_SHARES, Batch, as_draft, simulate
from .export import read_onnx, write_onnx
from .library import Library, load_libraries
from .losses import frame_weights
from .network import SIZES, LampNet
from .rigs import FEW_CAMERAS
from .sampler import TorchSampler
from .step import Step

# Several batches are simulated at once, since the simulator is many small operations.
BATCHES_AT_ONCE = {"cpu": 3, "cuda": 9}
DEFAULT_BATCH, WARM_UP_STEPS, VALIDATION_WINDOWS = (
    {"cpu": a, "cuda": b} for a, b in ((8, 384), (10, 150), (24, 1024))
)
MANY_CAMERAS, MANY_CAMERAS_EVERY = 12, 8  # one lot in eight has large rigs, and a third as many batches
CHECKPOINT_VERSION = 2
DECAY_SHARE = 0.7  # the learning rate falls to zero over the last part of the run
REPORT_EVERY_S = 60  # and a checkpoint
COMPILE_FROM_MINUTES = {"cpu": 10, "cuda": 4}  # compiling takes a few minutes, and a C++ compiler

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TrainSettings:
    motion: tuple[Path, ...]
    minutes: float
    init: Path | None = None  # weights to start from; without them, a new network of `size`
    size: str = "default"
    rig: tuple[Camera, ...] = ()  # without one, random rigs
    batch: int | None = None  # windows a step in each process; by default to suit the device
    learning_rate: float | None = None  # by default, gentle when starting from weights
    seed: int = 0


def checkpoint_path(out: Path) -> Path:
    return out.with_suffix(".checkpoint")


def train(settings: TrainSettings, out: Path, progress: Progress = silent) -> None:
    """Write weights to `out`. An interrupted run goes on from the checkpoint beside it."""
    rank, device = _join_group()
    torch.manual_seed(settings.seed)
    network = (read_onnx(settings.init) if settings.init else LampNet(SIZES[settings.size])).to(device)
    (library, held_out), step = load_libraries(settings.motion, device), Step(network, device)
    identity = repr(
        (
            CHECKPOINT_VERSION,
            asdict(network.size),
            settings.init,
            settings.motion,
            [c.name for c in settings.rig],
        )
    )
    holders = [network, *step.optimizers]
    count, spent_s = _resume(checkpoint_path(out), identity, holders)
    step.optimizers[-1].param_groups[0]["lr"] = step.rate  # loading a checkpoint replaces it
    if settings.minutes >= COMPILE_FROM_MINUTES[device.type] and shutil.which("g++"):
        for module in (step.losses, *network.readers, *network.blocks, *network.heads):
            module.compile(dynamic=False)
    steps = _steps(step, library, settings, TorchSampler(hash((settings.seed, rank, count)) % 2**63, device))
    validation = simulate(
        held_out, VALIDATION_WINDOWS[device.type], FEW_CAMERAS, settings.rig, TorchSampler(0, device)
    )
    peak_rate = settings.learning_rate or (1e-4 if settings.init else 2e-3)
    first, recent, reported_s, started = count, [], spent_s, time.monotonic() - spent_s

    while (share := _agree(spent_s / (60 * settings.minutes), device)) < 1:
        count += 1
        step.rate.fill_(
            peak_rate * min((count - first) / WARM_UP_STEPS[device.type], 1, (1 - share) / DECAY_SHARE)
        )
        recent.append(next(steps))
        spent_s = time.monotonic() - started
        progress("Training", share)
        is_due = spent_s - reported_s >= min(REPORT_EVERY_S, 15 * settings.minutes)
        if rank == 0 and (is_due or spent_s >= 60 * settings.minutes):
            errors = (_describe(recent), _describe(_validate(step, validation)))
            log.info("step {}, {:.0f} s. Training: {}. Validation: {}".format(count, spent_s, *errors))
            state = [holder.state_dict() for holder in holders]
            with replacing(checkpoint_path(out)) as scratch:
                torch.save({"identity": identity, "step": count, "spent_s": spent_s, "state": state}, scratch)
            recent, reported_s = [], spent_s
    if rank == 0:
        write_onnx(network.state_dict(), network.size, out)
        checkpoint_path(out).unlink(missing_ok=True)
    if distributed.is_initialized():
        # A process that exits straight after an exchange can abort, and torchrun then kills the one writing.
        distributed.barrier()
        distributed.destroy_process_group()


def _join_group() -> tuple[int, torch.device]:
    """This process's rank under torchrun (0 without it), and its device."""
    on_gpu = torch.cuda.is_available()
    device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0))) if on_gpu else torch.device("cpu")
    if on_gpu:
        torch.cuda.set_device(device)
        torch.cuda.set_stream(torch.cuda.Stream())  # a graph cannot be recorded on the default one
    if not distributed.is_torchelastic_launched():
        return 0, device
    distributed.init_process_group("nccl" if on_gpu else "gloo")
    log.info(f"joined {distributed.get_world_size()} processes as number {distributed.get_rank()}")
    return distributed.get_rank(), device


def _agree(value: float, device: torch.device) -> float:
    """The first process's value, so that all take the same steps."""
    if not distributed.is_initialized():
        return value
    shared = torch.tensor(value, device=device)
    distributed.broadcast(shared, 0)
    return shared.item()


def _resume(path: Path, identity: str, holders: list[Any]) -> tuple[int, float]:
    """Load the checkpoint, if there is one; return its steps and seconds."""
    if not path.exists():
        return 0, 0.0
    try:
        saved = torch.load(path, map_location="cpu", weights_only=True)
    except (RuntimeError, EOFError, OSError, pickle.UnpicklingError) as error:
        raise InputError(path, "is not a readable checkpoint", "Delete it to start again") from error
    if saved.get("identity") != identity:
        cause = "belongs to an unfinished run with other motion, weights or rig"
        raise InputError(path, cause, "Finish that run, delete this file or choose another output")
    for holder, state in zip(holders, saved["state"], strict=True):
        holder.load_state_dict(state)
    log.info(f"going on from step {saved['step']}")
    return saved["step"], saved["spent_s"]


def _steps(step: Step, library: Library, settings: TrainSettings, sampler: TorchSampler) -> Iterator[Tensor]:
    """Take steps without end, giving the errors of each."""
    size, at_once = settings.batch or DEFAULT_BATCH[sampler.device.type], BATCHES_AT_ONCE[sampler.device.type]
    for number in itertools.count(1):
        slots, batches = (
            (FEW_CAMERAS, at_once) if number % MANY_CAMERAS_EVERY else (MANY_CAMERAS, at_once // 3)
        )
        yield from _passes(step, simulate(library, size * batches, slots, settings.rig, sampler), size)


def _passes(
    fit: Callable[[Batch, NetworkOutput | None], tuple[NetworkOutput, Tensor]], windows: Batch, size: int
) -> Iterator[Tensor]:
    """Fit windows as tracking does, `size` at a time, giving the errors of each batch: once for each pass,
    mirrored in turn and with the last answer as the draft. That also spreads the cost of simulating them."""
    draft = None
    for number in range(len(KNOWN_SHARES)):
        told, answers = windows.at_pass(number, draft), []
        for rows in (slice(start, start + size) for start in range(0, len(told.given.scores), size)):
            answer, errors = fit(told.rows(rows), draft and NetworkOutput(*(x[rows] for x in draft)))
            answers.append(answer)
            yield errors
        answer = NetworkOutput(*map(torch.cat, zip(*answers, strict=True)))
        windows, draft = windows.mirrored(), mirror_output(as_draft(answer, told.given))


def _validate(step: Step, windows: Batch) -> list[Tensor]:
    """The errors of each pass."""

    def fit(batch: Batch, draft: NetworkOutput | None) -> tuple[NetworkOutput, Tensor]:
        answer = step.network(batch.given, draft)[-1]
        return answer, step.losses(answer, batch, frame_weights(batch))[1]

    with torch.no_grad(), torch.compiler.set_stance("force_eager"):
        return list(_passes(fit, windows, len(windows.given.scores)))


def _describe(errors: list[Tensor]) -> str:
    world, local = (1e3 * torch.stack(errors).nanmean(0)).tolist()
    return f"{world:.1f} mm in the world, {local:.1f} from the hips"
