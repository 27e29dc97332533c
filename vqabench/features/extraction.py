"""Describe a folder of pictures with a backbone, into a feature store."""

import glob
import hashlib
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from vqabench.errors import UsageError
from vqabench.features.backbone import Backbone, Prepared, RegionEncoder
from vqabench.features.photos import open_photo, photos_in
from vqabench.features.store import FeatureStore, open_store
from vqabench.features.writing import Spool, refuse_existing
from vqabench.io.storage import PathLike
from vqabench.progress import note, progress

_PIXELS_PER_BATCH = {"cpu": 8 * 224**2, "cuda": 128 * 224**2}


def extract_features(
    images: PathLike,
    out: PathLike,
    *,
    model: str = Backbone().model,
    size: int = Backbone().size,
    grid: int = Backbone().grid,
    device: str | None = None,
    overwrite: bool = False,
) -> FeatureStore:
    """Describe every picture under `images`. The same call continues after an interruption."""
    if not (32 <= size <= 2048 and 1 <= grid <= 64):
        raise UsageError("The size runs from 32 to 2048 pixels, and the grid from 1 to 64.")
    photos, out = photos_in(Path(images)), Path(out)
    refuse_existing(out, overwrite)
    backbone = Backbone(str(Path(model).resolve()) if Path(model).is_dir() else model, size, grid)
    encoder = RegionEncoder(backbone, device, fast=True)
    job = hashlib.sha256(repr((backbone, Path(images).resolve())).encode()).hexdigest()[:12]
    folder = out.resolve().with_name(f".{out.name}.{job}.partial")
    spool = Spool(folder, out)
    if spool.entries:
        started = (folder / "started").stat().st_mtime
        if any(key not in photos or photos[key].stat().st_ctime > started for key in spool.entries):
            spool.discard()
            spool = Spool(folder, out)
    if spool.entries:
        note(f"Continuing after {len(spool.entries):,} of {len(photos):,} pictures.")
    else:
        (folder / "started").touch()
    keys = [key for key in photos if key not in spool.entries]
    step = max(1, _PIXELS_PER_BATCH[encoder.device.type] // size**2)

    def load(key: str) -> Prepared:
        return encoder.prepare(open_photo(photos[key]))

    with ThreadPoolExecutor() as threads, progress("Extracting", len(keys)) as advance:
        upcoming = threads.map(load, keys[:step])
        for start in range(0, len(keys), step):
            batch = dict(zip(keys[start : start + step], upcoming, strict=True))
            upcoming = threads.map(load, keys[start + step : start + 2 * step])
            for picture in encoder.describe(batch):
                spool.add(picture, str(images))
            spool.flush()
            advance(len(batch))
    spool.finish(backbone.source)
    # What was begun for this store with other options will not be continued now.
    for abandoned in folder.parent.glob(f".{glob.escape(out.name)}.{'?' * len(job)}.partial"):
        shutil.rmtree(abandoned, ignore_errors=True)
    return open_store(out)
