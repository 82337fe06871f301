"""The training loop: on a GPU if there is one, across processes under torchrun, and resumable."""

import itertools
import logging
import os
import pickle
import shutil
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch
from torch import distributed, nn

from ..capture import Camera
from ..errors import InputError
from ..files import replacing
from ..progress import Progress, silent
from ..tracking.network.contract import NetworkInput, NetworkOutput
from ..tracking.network.mirror import mirror_input, mirror_output
from .batches import KNOWN_SHARES, Batch, as_draft, simulate
from .export import read_onnx, write_onnx
from .library import Library, load_library
from .losses import Losses, frame_weights
from .network import SIZES, LampNet
from .performers import Performance
from .rigs import FEW_CAMERAS
from .sampler import TorchSampler

BATCHES_AT_ONCE = 3
MANY_CAMERAS, MANY_CAMERAS_EVERY = 16, 10  # one lot in ten is a single batch of large rigs
WARM_UP_STEPS, DECAY_SHARE = 100, 0.7  # the learning rate falls to zero over the last part of the run
EARLY_BLOCK_WEIGHT = 0.1
REPORT_EVERY_S = 30  # and a checkpoint
COMPILE_FROM_MINUTES = 10  # compiling takes a few minutes, and a C++ compiler
LONGEST_STEP_S = 5.0  # time spent compiling or asleep is not training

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
    library, losses = load_library(settings.motion, device), Losses().to(device)
    optimizers = _optimizers(network)
    identity = repr((asdict(network.size), settings.init, settings.motion, [c.name for c in settings.rig]))
    step, spent_s = _resume(checkpoint_path(out), identity, network, optimizers)
    network.bfloat16_blocks = device.type == "cuda" or bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    if settings.minutes >= COMPILE_FROM_MINUTES and shutil.which("g++"):
        for module in (losses, *network.readers, *network.blocks, *network.heads):
            module.compile(dynamic=False)
    sampler = TorchSampler(hash((settings.seed, rank, step)) % 2**63, device)
    lessons = _lessons(network, library, settings, sampler)
    peak_rate = settings.learning_rate or (1e-4 if settings.init else 2e-3)
    first_step, recent, reported_s = step, [], spent_s

    while (share := _agree(spent_s / (60 * settings.minutes), device)) < 1:
        started, step = time.monotonic(), step + 1
        rate = peak_rate * min((step - first_step) / _warm_up_steps(device), 1, (1 - share) / DECAY_SHARE)
        recent.append(_step(network, losses, optimizers, next(lessons), rate))
        spent_s += min(time.monotonic() - started, LONGEST_STEP_S)
        progress("Training", share)
        if spent_s - reported_s >= min(REPORT_EVERY_S, 6 * settings.minutes) and rank == 0:
            world, local = (1e3 * torch.stack(recent).nanmean(0)).tolist()
            log.info(
                f"step {step}, {spent_s:.0f} s: {world:.1f} mm in the world, {local:.1f} mm from the hips"
            )
            state = [network.state_dict(), *(optimizer.state_dict() for optimizer in optimizers)]
            with replacing(checkpoint_path(out)) as scratch:
                torch.save({"identity": identity, "step": step, "spent_s": spent_s, "state": state}, scratch)
            recent, reported_s = [], spent_s
    if rank == 0:
        write_onnx(network.state_dict(), network.size, out)
        checkpoint_path(out).unlink(missing_ok=True)
    if distributed.is_initialized():
        # A process that exits straight after an exchange can abort, and torchrun then kills the one writing.
        distributed.barrier()
        distributed.destroy_process_group()


def _warm_up_steps(device: torch.device) -> int:
    return WARM_UP_STEPS if device.type == "cuda" else WARM_UP_STEPS // 10


def _join_group() -> tuple[int, torch.device]:
    """This process's rank under torchrun (0 without it), and its device."""
    on_gpu = torch.cuda.is_available()
    device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0))) if on_gpu else torch.device("cpu")
    if not distributed.is_torchelastic_launched():
        return 0, device
    if on_gpu:
        torch.cuda.set_device(device)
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


def _optimizers(network: LampNet) -> list[torch.optim.Optimizer]:
    """Muon for the blocks' matrices and AdamW for the rest."""
    matrices = [m.weight for m in network.blocks.modules() if isinstance(m, nn.Linear)]
    others = [p for p in network.parameters() if not any(p is matrix for matrix in matrices)]
    return [
        torch.optim.Muon(matrices, weight_decay=0.05, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(others, betas=(0.9, 0.98), weight_decay=0.0, fused=True),
    ]


def _resume(
    path: Path, identity: str, network: LampNet, optimizers: list[torch.optim.Optimizer]
) -> tuple[int, float]:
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
    holders: list[Any] = [network, *optimizers]
    for holder, state in zip(holders, saved["state"], strict=True):
        holder.load_state_dict(state)
    log.info(f"going on from step {saved['step']}")
    return saved["step"], saved["spent_s"]


def _lessons(
    network: LampNet, library: Library, settings: TrainSettings, sampler: TorchSampler
) -> Iterator[tuple[Batch, list[NetworkOutput]]]:
    """Batches, each with the network's estimates. A batch comes once for each pass, mirrored in turn and with
    the last answer as its draft. That also spreads the cost of simulating it."""
    count = settings.batch or (256 if sampler.device.type == "cuda" else 8)
    for lot in itertools.count(1):
        # Several at once, since the simulator is many small operations.
        slots, at_once = (FEW_CAMERAS, BATCHES_AT_ONCE) if lot % MANY_CAMERAS_EVERY else (MANY_CAMERAS, 1)
        given, truth = simulate(library, count * at_once, slots, settings.rig, sampler)
        drafts = dict[int, NetworkOutput]()
        for number, start in itertools.product(range(len(KNOWN_SHARES)), range(0, count * at_once, count)):
            rows = slice(start, start + count)
            batch = Batch(NetworkInput(*(x[rows] for x in given)), Performance(*(x[rows] for x in truth)))
            draft = drafts.get(start)
            batch = batch.at_pass(number, draft)
            if number % 2:
                images = network(mirror_input(batch.given), draft and mirror_output(draft))
                outputs = [mirror_output(image) for image in images]
            else:
                outputs = network(batch.given, draft)
            drafts[start] = as_draft(outputs[-1], batch.given)
            yield batch, outputs


def _step(
    network: LampNet,
    losses: Losses,
    optimizers: list[torch.optim.Optimizer],
    lesson: tuple[Batch, list[NetworkOutput]],
    rate: float,
) -> torch.Tensor:
    batch, outputs = lesson
    weight = frame_weights(batch)
    *early, (loss, errors) = (losses(output, batch, weight) for output in outputs)
    (loss + EARLY_BLOCK_WEIGHT * sum(part for part, _ in early)).backward()
    gradients = [p.grad for p in network.parameters() if p.grad is not None]
    flat = torch.cat([gradient.flatten() for gradient in gradients])
    if distributed.is_initialized():
        distributed.all_reduce(flat)
    # Steps have unit length, and one degenerate window cannot spoil the weights.
    flat = (flat / flat.norm()).nan_to_num(0.0, 0.0, 0.0)
    parts = flat.split([gradient.numel() for gradient in gradients])
    torch._foreach_copy_(gradients, [part.view_as(g) for part, g in zip(parts, gradients, strict=True)])
    for optimizer in optimizers:
        optimizer.param_groups[0]["lr"] = rate
        optimizer.step()
        optimizer.zero_grad()
    return errors
