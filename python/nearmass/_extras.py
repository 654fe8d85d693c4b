"""Names the extra that brings a missing library."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def needs(extra: str) -> Iterator[None]:
    """Wraps the imports of one extra's libraries."""
    try:
        yield
    except ImportError as error:
        raise ImportError(
            f"this needs the '{extra}' extra of nearmass ({error}): "
            f'pip install "nearmass[{extra}]"',
            name=error.name,
        ) from error
