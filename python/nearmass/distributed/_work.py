"""Runs the stages of a job on whichever Dask scheduler is current."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import dask
import numpy as np
from dask.callbacks import Callback
from dask.delayed import Delayed, delayed
from dask.sizeof import sizeof
from dask.task_spec import DataNode
from distributed import as_completed, futures_of

from .._progress import Meter


class Sized:
    """A record of arrays whose size Dask can see, so that it knows when to spill it."""

    def __sizeof__(self) -> int:
        return sum(map(sizeof, vars(self).values()))

    def __setstate__(self, fields: dict[str, Any]) -> None:
        for name, value in fields.items():
            setattr(self, name, aligned(value) if isinstance(value, np.ndarray) else value)


@dataclass
class Mail:
    """What one task has for others: a letter for each address."""

    letters: Mapping[Any, Any]

    def __sizeof__(self) -> int:
        return sum(map(sizeof, self.letters.values()))


@dataclass
class Work:
    """How a job runs."""

    n_jobs: int | None
    """The threads of each task."""
    part_size: Callable[[int, int], int]
    """The most points of a part, from the cloud's count and dimension."""
    meter: Meter

    def keep(self, stage: str, tasks: Sequence[Delayed]) -> list[Delayed]:
        """Does the tasks now, and leaves their results with the workers."""
        self.meter.start(stage, len(tasks))
        wanted = {task.key for task in tasks}
        # A cluster reports through futures, and the other schedulers through a callback.
        with Callback(posttask=lambda key, *_: self.meter.advance(key in wanted)):
            kept = list(dask.persist(*tasks, optimize_graph=False))
        if futures := futures_of(kept):
            for future in as_completed(futures):
                if future.status != "finished":
                    future.result()
                self.meter.advance()
        return kept

    def fetch(self, stage: str, tasks: Sequence[Delayed]) -> list[Any]:
        """Does the tasks now, and returns their results."""
        return values_of(self.keep(stage, tasks))

    def keep_and_describe(
        self, stage: str, tasks: Sequence[Delayed], describe: Callable[[Any], Any]
    ) -> tuple[list[Delayed], list[Any]]:
        """`keep`, and a few figures of each result, taken before it can be spilled."""
        kept = self.keep(stage, [*tasks, *(task(describe, result) for result in tasks)])
        return kept[: len(tasks)], values_of(kept[len(tasks) :])

    def exchange(
        self, stage: str, senders: Sequence[Delayed], foreseen: Sequence[Sequence[Any]] = ()
    ) -> dict[Any, list[Delayed]]:
        """A shuffle. Each sender gives `Mail`; this returns each address's letters, in order.

        A letter is a result of its own, so that no receiver loads what is meant for others. Where
        some of each sender's addresses are `foreseen`, those letters are taken out at once, which
        saves them a trip to disk and back.
        """
        early = _letters(senders, foreseen)
        if foreseen:
            senders = [task(_without, *pair) for pair in zip(senders, foreseen, strict=True)]
        listings = [task(_addresses, sender) for sender in senders]
        count = len(senders)
        kept = self.keep(stage, [*senders, *listings, *early.values()])
        late = _letters(kept[:count], values_of(kept[count : 2 * count]))
        letters = [*kept[2 * count :], *self.keep("exchanging", list(late.values()))]

        inboxes = defaultdict(list)
        by_route = dict(zip([*early, *late], letters, strict=True))
        for sender, address in sorted(by_route):
            inboxes[address].append(by_route[sender, address])
        return inboxes


def task(function: Callable[..., Any], *arguments: Any) -> Delayed:
    """A call for later. Only arguments that are themselves `Delayed` are computed first."""
    return delayed(function)(*map(_opaque, arguments))


def aligned(array: Any) -> Any:
    """An array from the network or from disk may start at any byte. The crate needs better."""
    return np.require(array, requirements="A")


def values_of(tasks: Sequence[Delayed]) -> list[Any]:
    return list(dask.compute(*tasks, optimize_graph=False))


def _opaque(argument: Any) -> Any:
    """Dask would search a container for tasks, and take a dataclass apart."""
    is_plain = argument is None or isinstance(argument, Delayed | int | float)
    return argument if is_plain else DataNode(None, argument)


def _addresses(mail: Mail) -> list[Hashable]:
    return list(mail.letters)


def _letters(
    mails: Sequence[Delayed], address_lists: Sequence[Sequence[Any]]
) -> dict[tuple[int, Any], Delayed]:
    """The letters by their route: the sender's number, and the address."""
    return {
        (sender, address): task(_letter, mails[sender], address)
        for sender, addresses in enumerate(address_lists)
        for address in addresses
    }


def _without(mail: Mail, addresses: Sequence[Any]) -> Mail:
    return Mail({address: mail.letters[address] for address in mail.letters.keys() - addresses})


def _letter(mail: Mail, address: Hashable) -> Any:
    return mail.letters[address]
