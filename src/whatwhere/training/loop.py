"""The one training loop."""

from __future__ import annotations

import logging
import math
import os
import time
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import torch
from lightning_fabric import Fabric
from lightning_fabric.plugins.environments import LightningEnvironment, TorchElasticEnvironment
from torch.utils.tensorboard import SummaryWriter

from whatwhere.errors import InputError
from whatwhere.geometry.blas import serial_blas
from whatwhere.progress import progress_bar
from whatwhere.training.checkpoints import Checkpoint, Clock
from whatwhere.training.feeding import feed
from whatwhere.training.optimizers import make_optimizers
from whatwhere.training.task import Task
from whatwhere.weights import FILE_IN_RUN, Schedule, flatten
from whatwhere.weights.devices import choose_device
from whatwhere.weights.processes import count

_CHECKPOINT_SECONDS = 60
_VALIDATIONS = 8
_LOG_STEPS = 10

log = logging.getLogger(__name__)


@serial_blas()
def train(
    task: Task,
    schedule: Schedule,
    run: Path,
    minutes: float | None = None,
    seed: int = 0,
    device: str | None = None,
) -> dict[str, float]:
    """Train into a run folder, resuming what it holds, and return the last validation's scores.

    With `minutes`, the schedule is squeezed to end by then; the time before a resumption counts.
    Under torchrun, every process calls this.
    """
    if minutes is not None and not minutes > 0:
        raise InputError(f"--minutes must be above 0, not {minutes}.")
    fabric = _launch(choose_device(device))
    task.objective.to(fabric.device)
    optimizers = make_optimizers(task.objective, schedule)
    checkpoint = Checkpoint(
        run, {**task.identity, **flatten(schedule), "seed": seed}, task.objective, optimizers
    )
    clock = checkpoint.restore()
    if clock.step:
        log.info("Resuming %s at step %d.", run, clock.step)
    run.mkdir(parents=True, exist_ok=True)
    objective = fabric.setup_module(task.objective)
    per_step = schedule.batch * schedule.accumulate * fabric.world_size
    steps = schedule.steps or math.ceil(schedule.epochs * task.size / per_step)
    batches = _batches(task, schedule, fabric, clock.step * per_step)
    writer = SummaryWriter(run / "logs", purge_step=clock.step + 1) if fabric.is_global_zero else None

    def progress() -> float:
        # Clocks differ between processes, and all must stop at the same step.
        return fabric.broadcast(max(clock.step / steps, clock.seconds / 60 / (minutes or math.inf)))

    def record(prefix: str, values: dict[str, float]) -> None:
        for name, value in values.items() if writer else ():
            writer.add_scalar(f"{prefix}/{name}", value, clock.step)  # type: ignore[union-attr]

    def store() -> None:
        if not all(weight.isfinite().all() for weight in task.objective.parameters()):
            raise InputError(
                f"{run}: training diverged by step {clock.step}. Start again with a lower --set rate."
            )
        if fabric.is_global_zero:
            checkpoint.save(clock)
            task.save(run / FILE_IN_RUN)

    def validate() -> dict[str, float]:
        task.objective.eval()
        with torch.no_grad():
            scores = task.validate()
        record("validation", scores)
        if scores and fabric.is_global_zero:
            log.info(
                "Step %d: %s", clock.step, ", ".join(f"{name} {value:.1f}" for name, value in scores.items())
            )
        return scores

    started, stored, done, note = time.monotonic() - clock.seconds, clock.seconds, progress(), ""
    with progress_bar("Training", 1.0, hidden=not fabric.is_global_zero) as show:
        while done < 1:
            objective.train()
            task.advance(clock.step, done)
            torch.manual_seed(hash((seed, clock.step, fabric.global_rank)))
            terms = _update(
                fabric, objective, optimizers, batches, schedule, schedule.rate * schedule.factor(done)
            )
            clock = Clock(clock.step + 1, time.monotonic() - started)
            if clock.step % _LOG_STEPS == 1:
                values = {name: term.item() for name, term in terms.items()}
                record("training", {**values, "rate": schedule.rate * schedule.factor(done)})
                note = f"loss {values['loss']:.3f}"
            before, done = done, progress()
            show(done, f"step {clock.step}, {note}")
            if done >= 1 or fabric.broadcast(clock.seconds - stored > _CHECKPOINT_SECONDS):
                store()
                stored = clock.seconds
            if (
                int(before * _VALIDATIONS) < int(done * _VALIDATIONS)
                and done < 1
                and fabric.broadcast(clock.seconds > 20 * done)
            ):
                validate()
    if fabric.is_global_zero:
        task.save(run / FILE_IN_RUN)
    scores = validate()
    if writer:
        writer.close()
    fabric.barrier()
    return scores


def _launch(device: torch.device) -> Fabric:
    logging.getLogger("lightning_fabric").setLevel(logging.ERROR)
    processes = count()
    here = int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    fabric = Fabric(
        accelerator=device.type,
        devices=here if processes > 1 or device.index is None else [device.index],
        num_nodes=processes // here,
        strategy="ddp" if processes > 1 else "auto",
        plugins=[TorchElasticEnvironment() if processes > 1 else LightningEnvironment()],
    )
    fabric.launch()
    return fabric


def _update(
    fabric: Fabric,
    objective: Any,
    optimizers: list[torch.optim.Optimizer],
    batches: Iterator[Any],
    schedule: Schedule,
    rate: float,
) -> dict[str, torch.Tensor]:
    # Fabric's own mixed precision would round a batch's coordinates too, by centimetres.
    mixed = (
        torch.autocast("cuda", torch.bfloat16)
        if schedule.mixed_precision and fabric.device.type == "cuda"
        else nullcontext()
    )
    for remaining in reversed(range(schedule.accumulate)):
        with fabric.no_backward_sync(objective, enabled=remaining > 0):
            batch = fabric.to_device(next(batches))
            with mixed:
                terms = objective(batch)
            loss = torch.stack([term for name, term in terms.items() if name.startswith("loss")]).sum()
            fabric.backward(loss / schedule.accumulate)
    if schedule.clip:
        torch.nn.utils.clip_grad_norm_(objective.parameters(), schedule.clip, foreach=True)
    for optimizer in optimizers:
        for group in optimizer.param_groups:
            group["lr"] = rate
        optimizer.step()
        optimizer.zero_grad()
    return {**terms, "loss": loss}


def _batches(task: Task, schedule: Schedule, fabric: Fabric, first: int) -> Iterator[Any]:
    # On a CPU the network has better use for the cores.
    cores = (os.cpu_count() or 1) // int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    workers = min(schedule.workers, cores // 4 if fabric.device.type == "cpu" else cores - 1)
    first, stride = first + fabric.global_rank * schedule.batch, fabric.world_size * schedule.batch
    return feed(task, range(first, first + schedule.batch), stride, workers, fabric.device.type == "cuda")
