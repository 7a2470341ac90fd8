"""Lays examples out as the network's tensors, a batch at a time."""

import numpy as np
import torch

from studpred.features.examples import Examples
from studpred.features.streams import CHANNELS, Streams
from studpred.models.dapamt.inputs import HIDDEN_UNITS, WINDOW_DAYS, pad_history
from studpred.models.dapamt.network import Batch, Layout


class Batches:
    """Each stream gives its counts and a flag for the days on which it is known."""

    def __init__(
        self,
        examples: Examples,
        streams: list[str],
        profile: np.ndarray,
        context: np.ndarray,
        history_range: np.ndarray,
    ) -> None:
        """`context` is [rows, tasks, width]. `history_range` holds each task's values for 0 and for 1."""
        self.events, self.streams = Streams(examples), streams
        low, high = history_range
        history = torch.tensor((pad_history(examples) - low) / (high - low), dtype=torch.float32)
        self.history, self.history_length = history.nan_to_num(), (~history.isnan()).sum(1)
        self.profile = torch.as_tensor(profile, dtype=torch.float32)
        self.context = torch.as_tensor(context, dtype=torch.float32).expand(-1, history.shape[2], -1)
        # Moodle counts are in units of a classmate's average day.
        class_rate = examples.rows["class_activity"].to_numpy(float) / self.events.count_known_days("moodle")
        self.moodle_unit = np.where(class_rate > 0, class_rate, 1).astype(np.float32)

    def describe(self) -> Layout:
        streams = tuple((len(CHANNELS[stream]) + 1, HIDDEN_UNITS[stream]) for stream in self.streams)
        return Layout(self.profile.shape[1], self.context.shape[2], streams)

    def cut_days(self, rows: np.ndarray) -> torch.Tensor:
        counts, known = self.events.cut_days(rows, WINDOW_DAYS)
        moodle = CHANNELS["moodle"].start
        counts[..., moodle] = np.log1p(counts[..., moodle] / self.moodle_unit[rows, None])
        blocks = [counts[..., :0]]
        for stream in self.streams:
            blocks += [counts[..., CHANNELS[stream].start : CHANNELS[stream].stop], known[stream][..., None]]
        return torch.from_numpy(np.concatenate(blocks, axis=2))

    def build(self, rows: np.ndarray) -> Batch:
        is_in_term = self.events.stop_day[rows, None] + np.arange(-WINDOW_DAYS, 0) >= 0
        chosen = torch.from_numpy(rows)
        return Batch(
            self.profile[chosen],
            self.cut_days(rows),
            torch.from_numpy(is_in_term),
            self.history[chosen],
            self.history_length[chosen],
            self.context[chosen],
        )
