"""Hands each command's options to its job, which returns the summary."""

import sys
from argparse import Namespace
from typing import Any

from .. import jobs
from ..jobs import _pictures
from ..jobs._summary import Summary


def demo(options: Namespace) -> Summary:
    return _pictures.demo(options.output, options.force, options.jobs)


def denoise(options: Namespace) -> Summary:
    return jobs.denoise(
        options.inputs,
        options.output,
        q=options.q,
        keep=options.keep,
        threshold=options.threshold,
        score=options.score,
        viewpoint=options.viewpoint,
        each=options.each,
        drop=options.drop,
        scores=options.scores,
        ignore_classes=options.ignore_class,
        noise_class=options.noise_class,
        plot=options.plot,
        **_shared(options),
    )


def fit(options: Namespace) -> Summary:
    return jobs.fit(
        options.inputs,
        options.output,
        k=options.k,
        q=options.q,
        keep=options.keep,
        ellipsoids=options.ellipsoids,
        max_iter=options.max_iter,
        random_state=options.seed,
        topology=options.topology,
        mesh=options.mesh,
        plot=options.plot,
        **_shared(options),
    )


def score(options: Namespace) -> Summary:
    return jobs.score(options.model, options.inputs, options.output, **_shared(options))


def compare(options: Namespace) -> Summary:
    return jobs.compare(
        options.before, options.after, options.output, plot=options.plot, **_shared(options)
    )


def features(options: Namespace) -> Summary:
    return jobs.features(
        options.inputs, options.output, q=options.q, viewpoint=options.viewpoint, **_shared(options)
    )


def _shared(options: Namespace) -> dict[str, Any]:
    return {
        "columns": options.columns,
        "memory": options.memory,
        "scheduler": options.scheduler,
        "overwrite": options.force,
        "n_jobs": options.jobs,
        "progress": sys.stderr.isatty() and not options.quiet,
    }
