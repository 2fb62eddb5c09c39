"""Passes a batch through a `DataLoader` in one piece.

Our datasets read a whole batch at once, but a `DataLoader` expects a list of samples, which it then
stacks. So it is given a `Row` for each sample, and collating those returns the batch itself.
"""

from collections import UserDict
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import torch
from torch.utils.data import default_collate, get_worker_info
from torch.utils.data._utils.collate import default_collate_fn_map  # Its documented way to extend.

Sample = dict[str, torch.Tensor]
"""Tensors by name, for one sample or for a batch."""

INLINE_BYTES = 2**16
"""A worker sends tensors under this size through its pipe.

Larger ones go through shared memory, which costs a millisecond for each tensor.
"""


class Row(UserDict[str, torch.Tensor]):
    """One sample of a batch. Its tensors are sliced out only if a user's code reads them."""

    batch: Sample
    index: int

    @cached_property
    def data(self) -> Sample:  # type: ignore[override]
        """The sample's tensors by name, which is where a `UserDict` looks for its content."""
        return {key: values[self.index] for key, values in self.batch.items()}

    def __copy__(self) -> Any:
        return dict(self.data)

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (self.data,)


def rows_of(batch: Sample) -> list[Row]:
    """Returns a `Row` for each sample of the batch, without slicing any tensor."""
    rows = [Row.__new__(Row) for _ in range(len(batch["pose"]))]
    for index, row in enumerate(rows):
        row.batch = batch
        row.index = index
    return rows


def _collate(rows: Sequence[Row], **_: object) -> Sample:
    """Stacks the rows, unless they are one whole batch, in order and unread, which it returns."""
    batch = getattr(rows[0], "batch", None)
    unread = [
        r.index for r in rows if type(r) is Row and "data" not in vars(r) and r.batch is batch
    ]
    if batch and len(unread) == len(rows) and unread == list(range(len(batch["pose"]))):
        return sendable(batch)
    return default_collate([dict(row) for row in rows])


default_collate_fn_map[Row] = _collate


class _WorkerBatch(dict[str, torch.Tensor]):
    """A batch whose small tensors are pickled as NumPy arrays. It unpickles as a plain dict."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpacked, ({key: _packed(value) for key, value in self.items()},)


def sendable(batch: Sample) -> Sample:
    """Returns the batch in a form that is quick to send, if this process is a loader's worker."""
    return _WorkerBatch(batch) if get_worker_info() else batch


def _packed(value: Any) -> Any:
    """Returns whether the value is a small tensor, and then its array, or else the value itself."""
    small = isinstance(value, torch.Tensor) and value.nbytes < INLINE_BYTES
    return (True, value.numpy()) if small else (False, value)


def _unpacked(values: dict[str, Any]) -> Sample:
    """Undoes `_packed` for each value of a batch."""
    return {
        key: torch.from_numpy(value) if small else value for key, (small, value) in values.items()
    }
