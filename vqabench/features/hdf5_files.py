"""The UpDn, BAN and VisDial HDF5 layouts, and stores that are merged."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from vqabench.errors import FileError, a_few
from vqabench.features.store import ImageRegions, is_store, open_store
from vqabench.features.writing import refuse_large_regions
from vqabench.io.columns import as_id
from vqabench.io.pickles import load_plain_pickle
from vqabench.io.records import refuse_large_table
from vqabench.io.source import read_content


def index_name(path: Path) -> str:
    return f"{path.stem}_imgid2idx.pkl"


def read_hdf5(path: Path, index: Path | None) -> Iterator[ImageRegions]:
    with h5py.File(path) as file:
        if is_store(file):
            store = open_store(path)
            yield from map(store.picture, range(len(store)))
        elif "image_features" in file:
            yield from _read_updn(path, file, index or path.with_name(index_name(path)))
        elif "features" in file and ("image_id" in file or "image_ids" in file):
            yield from _read_visdial(path, file)
        else:
            raise FileError(f"{path} is in no known layout. It holds: {a_few(file, 10)}.")


def _read_visdial(path: Path, file: Any) -> Iterator[ImageRegions]:
    ids, features = file["image_id" if "image_id" in file else "image_ids"], file["features"]
    refuse_large_regions(str(path), features.shape[1:])
    refuse_large_table(str(path), ids.size, 1)
    if len(ids) != len(features):
        raise FileError(f"{path} has {len(ids):,} ids for {len(features):,} images.")
    values = (ids.asstr() if ids.dtype.kind in "OS" else ids)[:].reshape(-1).tolist()
    if ids.dtype == np.float32 and max(values, default=0) > 2**24:
        raise FileError(f"{path} stores ids in float32, which has rounded those above 16,777,216.")
    for row, image in enumerate(values):
        yield ImageRegions(as_id(image), features[row])


def _read_updn(path: Path, file: Any, index: Path) -> Iterator[ImageRegions]:
    if not index.is_file():
        raise FileError(f"{path} holds no image ids. Put its index beside it, as {index.name}.")
    rows = load_plain_pickle(str(index), read_content(index))
    features = file["image_features"]
    refuse_large_table(str(path), len(file.get("pos_boxes", features)), 1)
    spans = file["pos_boxes"][:] if "pos_boxes" in file else None
    total = len(features if spans is None else spans)
    if not isinstance(rows, dict) or sorted(rows.values()) != list(range(total)):
        raise FileError(
            f"{index} does not map an image id to each of the {total:,} rows of {path}."
        )
    for image, row in sorted(rows.items(), key=lambda pair: pair[1]):
        if spans is None:  # every image has the same number of regions
            part, shape = row, features.shape[1:]
        else:
            start, stop = map(int, spans[row])
            part, shape = slice(start, stop), (stop - start, *features.shape[1:])
        refuse_large_regions(str(path), shape)
        boxes = file["image_bb"][part] if "image_bb" in file else None
        size = (0.0, 0.0)
        if boxes is not None and "spatial_features" in file:  # the boxes over the image's size
            scaled = file["spatial_features"][part][:, 2:4].max(axis=0)
            width, height = np.rint(boxes[:, 2:].max(axis=0) / np.where(scaled > 0, scaled, np.inf))
            size = (float(width), float(height))
        yield ImageRegions(as_id(image), features[part], boxes, size)
