"""One step of gradient descent. On a GPU it is recorded as a CUDA graph, since launching its small kernels
one by one takes longer than running them."""

from collections import Counter
from collections.abc import Hashable

import torch
from torch import Tensor, distributed, nn

from ..tracking.network.contract import NetworkInput, NetworkOutput
from .batches import Batch
from .losses import Losses, frame_weights
from .muon import Muon
from .network import LampNet
from .performers import Performance

EARLY_BLOCK_WEIGHT = 0.1
STEPS_BEFORE_RECORDING = 3  # they compile, and let libraries allocate what they keep


class Step:
    """Muon for the blocks' matrices, and AdamW for the rest. Set `rate` in place."""

    def __init__(self, network: LampNet, device: torch.device) -> None:
        on_gpu = device.type == "cuda"
        network.bfloat16_blocks = on_gpu or bool(torch.cpu.get_capabilities().get("avx512_bf16"))
        self.network, self.losses, self.rate = network, Losses().to(device), torch.zeros((), device=device)
        matrices = [m.weight for m in network.blocks.modules() if isinstance(m, nn.Linear)]
        others = [p for p in network.parameters() if not any(p is matrix for matrix in matrices)]
        self.optimizers = [
            Muon(matrices, self.rate, torch.bfloat16 if network.bfloat16_blocks else torch.float32),
            torch.optim.AdamW(others, self.rate, (0.9, 0.98), weight_decay=0, fused=True, capturable=on_gpu),
        ]
        self._records = on_gpu and not distributed.is_initialized()
        self._calls = Counter[Hashable]()
        self._graphs: dict[Hashable, tuple[torch.cuda.CUDAGraph, list[Tensor], tuple[Tensor, ...]]] = {}

    def __call__(self, batch: Batch, draft: NetworkOutput | None) -> tuple[NetworkOutput, Tensor]:
        """The network's answer before the step, and its mean errors in the world and from the hips."""
        inputs = [*batch.given, *batch.truth, *(draft or ())]
        kind = batch.given.scores.shape, draft is None
        self._calls[kind] += 1
        if self._records and self._calls[kind] > STEPS_BEFORE_RECORDING:
            *answer, errors = self._replay(kind, inputs)
        else:
            *answer, errors = self._descend([x.clone(memory_format=torch.contiguous_format) for x in inputs])
        return NetworkOutput(*answer), errors

    def _replay(self, kind: Hashable, inputs: list[Tensor]) -> list[Tensor]:
        if kind not in self._graphs:
            graph, held = torch.cuda.CUDAGraph(), [x.new_empty(x.shape) for x in inputs]
            pool = next((other.pool() for other, _, _ in self._graphs.values()), None)
            with torch.cuda.graph(graph, pool, torch.cuda.current_stream()):
                self._graphs[kind] = graph, held, self._descend(held)
        graph, held, outputs = self._graphs[kind]
        for slot, value in zip(held, inputs, strict=True):
            slot.copy_(value)
        graph.replay()
        return [output.clone() for output in outputs]

    def _descend(self, inputs: list[Tensor]) -> tuple[Tensor, ...]:
        """Nothing here may copy between the host and the device, or wait for it."""
        values = iter(inputs)
        given = NetworkInput(*(next(values) for _ in NetworkInput._fields))
        batch = Batch(given, Performance(*(next(values) for _ in Performance._fields)))
        draft = list(values)
        outputs, weight = (
            self.network(batch.given, NetworkOutput(*draft) if draft else None),
            frame_weights(batch),
        )
        *early, (loss, errors) = (self.losses(output, batch, weight) for output in outputs)
        (loss + EARLY_BLOCK_WEIGHT * sum(part for part, _ in early)).backward()
        gradients = [p.grad for p in self.network.parameters() if p.grad is not None]
        flat = torch.cat([gradient.flatten() for gradient in gradients])
        if distributed.is_initialized():
            distributed.all_reduce(flat)
        # Steps have unit length, and one degenerate window cannot spoil the weights.
        flat = (flat / flat.norm()).nan_to_num(0.0, 0.0, 0.0)
        parts = flat.split([gradient.numel() for gradient in gradients])
        torch._foreach_copy_(gradients, [part.view_as(g) for part, g in zip(parts, gradients, strict=True)])
        for optimizer in self.optimizers:
            optimizer.step()
            optimizer.zero_grad()
        return (*(x.detach() for x in outputs[-1]), errors)
