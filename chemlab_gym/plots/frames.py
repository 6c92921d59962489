"""The picture of an episode as a frame of video.

Matplotlib spends nearly all its time on text, and little text changes from one frame to the next. So the blank
sheet and each piece drawn on it are kept as pixels.
"""

import threading
from collections.abc import Hashable
from functools import lru_cache
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from chemlab_gym.declaration.family import Family
from chemlab_gym.lab import Lab
from chemlab_gym.plots.episode import scenes_of
from chemlab_gym.plots.sheet import Blank, Piece, Sheet, blanks

_KEPT_PIECES = 256
_lock = threading.Lock()


def frame(lab: Lab) -> NDArray[np.uint8]:
    """A (480, 960, 3) array, or (800, 960, 3) for a laboratory with more than one number to read."""
    scenes = scenes_of(lab, lab.grade, steady=True)
    with _lock:
        easel = _easel(lab.family, blanks(scenes))
        easel.canvas.restore_region(easel.blank)
        for piece in easel.sheet.pieces(lab, scenes):
            easel.paint(piece)
        rgba = np.asarray(easel.canvas.buffer_rgba())
        return np.stack([rgba[..., channel] for channel in range(3)], axis=-1)  # faster than copying one slice


class _Easel:
    def __init__(self, family: Family, charts: tuple[Blank, ...]) -> None:
        self.sheet = Sheet(family, charts, dpi=100)
        self.canvas = cast(Any, self.sheet.figure.canvas)
        self.canvas.draw()
        self.blank = self.canvas.copy_from_bbox(self.sheet.figure.bbox)
        self._pixels: dict[Hashable, Any] = {}  # the least recently used first

    def paint(self, piece: Piece) -> None:
        key = piece.axes, piece.key
        if key in self._pixels:
            self._pixels[key] = self._pixels.pop(key)
            self.canvas.restore_region(self._pixels[key])
            return
        fixed = set(piece.axes.get_children())
        piece.draw(piece.axes)
        added = [artist for artist in piece.axes.get_children() if artist not in fixed]
        for artist in sorted(added, key=lambda artist: artist.get_zorder()):
            piece.axes.draw_artist(artist)
            artist.remove()
        if piece.key is not None:
            self._pixels[key] = self.canvas.copy_from_bbox(piece.extent)
            if len(self._pixels) > _KEPT_PIECES:
                del self._pixels[next(iter(self._pixels))]


_easel = lru_cache(12)(_Easel)
