"""Training rows that are encoded, and perhaps distorted, a chunk at a time."""

from collections.abc import Iterator

import numpy as np

from deltaprop.engines.interface import Rows
from deltaprop.models.encodings import Encoder, Encoding
from deltaprop.training.batches import Batches, batch_stops


def _distorter(x: np.ndarray, strength: float, random: np.random.Generator) -> tuple[Encoder, Encoder]:
    from deltaprop.images.distortion import Distortion
    from deltaprop.images.glyphs import Glyphs

    glyphs, distortion = Glyphs(x), Distortion(x.shape[1:], strength, random)
    return glyphs.features, lambda chosen: glyphs.features(chosen, distortion.draw(len(chosen)))


class ImageBatchSource:
    def __init__(
        self, x: np.ndarray, y: np.ndarray, encoding: Encoding, distortion: float, random: np.random.Generator
    ) -> None:
        self._y, self._random, self._rows = y, random, encoding.chunk_rows
        self._encode, self._vary = (
            _distorter(x, distortion, random) if distortion else [encoding.encoder(x)] * 2
        )

    def __len__(self) -> int:
        return len(self._y)

    def sample(self) -> np.ndarray:
        return self._encode(np.arange(0, len(self), max(1, len(self) // 32)))

    def chunks(self, batch: int, epochs: int) -> Iterator[Batches]:
        rows = max(1, self._rows // batch) * batch
        for _ in range(epochs):
            for chosen in np.split(self._random.permutation(len(self)), range(rows, len(self), rows)):
                order = np.arange(len(chosen), dtype=np.int64)
                yield Batches(
                    Rows(self._vary(chosen), self._y[chosen]), order, batch_stops(len(chosen), batch)
                )

    def skip(self, epochs: int) -> None:
        pass

    def whole(self) -> Rows:
        return Rows(self._encode(np.arange(len(self))), self._y)
