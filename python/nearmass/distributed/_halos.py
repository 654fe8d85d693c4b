"""Carries the questions and answers by which parts find their halos. `parts::Border` asks them."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from dask.delayed import Delayed

from .. import _core
from .._convert import Bools, Floats, how
from ._parts import Part, Parts, Sides, joined
from ._work import Mail, Sized, Work, task

# The kinds of address, each of which comes with a part's number.
_QUESTIONS, _HALO, _SKIN = "questions", "halo", "skin"


@dataclass
class _Questions(Sized):
    by_asker: dict[int, Floats]


def halos(parts: Parts, reach: tuple[int, int], work: Work) -> list[list[Delayed]]:
    """For each part, pieces of the others that hold all that is within `reach` of its points.

    `reach` is (hops, count): so many links, from each distinct point to its count nearest.
    """
    pieces: list[list[Delayed]] = [[] for _ in parts.parts]
    if len(parts.parts) == 1:
        return pieces
    setting = parts.boxes, reach, work.n_jobs
    senders = [task(_ask, part, number, *setting) for number, part in enumerate(parts.parts)]
    inboxes = work.exchange("finding halos", senders)
    # The first questions go to whole parts. What those answers hold, a part's skin, is enough
    # for all later ones, which have fewer hops in each round.
    answerers, is_first = dict(enumerate(parts.parts)), True
    while senders := [
        task(_answer, answerers[number], number, *setting, is_first, *letters)
        for number, letters in _of_kind(_QUESTIONS, inboxes).items()
        if number in answerers
    ]:
        inboxes = work.exchange("finding halos", senders)
        for number, letters in _of_kind(_HALO, inboxes).items():
            pieces[number] += letters
        if is_first:
            answerers = {number: skin for number, (skin,) in _of_kind(_SKIN, inboxes).items()}
            is_first = False
    return pieces


def with_halo(part: Part, *pieces: Part) -> tuple[Floats, Bools]:
    """The points of a part and of its halo, and which are its own.

    They are in the order of the whole cloud, so that ties between neighbours fall as they do there.
    """
    if not pieces:
        return part.points, np.ones(len(part.rows), bool)
    halo = joined(*pieces)
    rows, firsts = np.unique(halo.rows, return_index=True)
    is_own = np.ones(len(part.rows) + len(rows), bool)
    is_own[np.searchsorted(part.rows, rows) + np.arange(len(rows))] = False
    points = np.empty((len(is_own), part.points.shape[1]))
    # NumPy moves whole rows faster as records.
    record = np.dtype((np.void, points.shape[1] * points.itemsize))
    records = points.view(record).ravel()
    records[is_own] = part.points.view(record).ravel()
    records[~is_own] = halo.points.view(record).ravel()[firsts]
    return points, is_own


def _of_kind(kind: str, inboxes: dict[tuple[str, int], list[Delayed]]) -> dict[int, list[Delayed]]:
    return {address[1]: letters for address, letters in inboxes.items() if address[0] == kind}


def _ask(
    part: Part, number: int, boxes: list[Sides], reach: tuple[int, int], n_jobs: int | None
) -> Mail:
    tables = _core.halo_questions(part.points, number, boxes, reach, how(n_jobs))
    return Mail({(_QUESTIONS, to): _Questions({number: table}) for to, table in tables.items()})


def _answer(
    part: Part,
    number: int,
    boxes: list[Sides],
    reach: tuple[int, int],
    n_jobs: int | None,
    keeps_skin: bool,
    *letters: _Questions,
) -> Mail:
    tables = defaultdict(list)
    for letter in letters:
        for asker, table in letter.by_asker.items():
            tables[asker].append(table)
    asked = [(asker, np.concatenate(each)) for asker, each in tables.items()]
    answers = _core.halo_answers(part.points, number, boxes, reach, asked, how(n_jobs))

    pieces, referred = {}, defaultdict[int, dict[int, Floats]](dict)
    for asker, (places, referrals) in zip(tables, answers, strict=True):
        if len(places):
            pieces[_HALO, asker] = Part(part.points[places], part.rows[places])
        for to, table in referrals.items():
            referred[to][asker] = table
    if keeps_skin and pieces:
        skin = np.unique(np.concatenate([places for places, _ in answers]))
        pieces[_SKIN, number] = Part(part.points[skin], part.rows[skin])
    questions = {(_QUESTIONS, to): _Questions(by_asker) for to, by_asker in referred.items()}
    return Mail({**pieces, **questions})
