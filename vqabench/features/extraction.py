"""Region features from a pretrained backbone: its last map, pooled to a grid of cells."""

import hashlib
import math
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import msgspec
import numpy as np
import torch
from PIL import Image

from vqabench.devices import choose_device, mixed_precision
from vqabench.errors import UsageError
from vqabench.features.photos import open_photo, photos_in
from vqabench.features.store import FeatureStore, Picture, open_store
from vqabench.features.writing import Spool, refuse_existing
from vqabench.hub import load_pretrained
from vqabench.io.storage import PathLike
from vqabench.progress import note, progress

_PIXELS_PER_BATCH = {"cpu": 8 * 224**2, "cuda": 128 * 224**2}
_IMAGENET = {"image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225]}


class Backbone(msgspec.Struct, frozen=True):
    """As JSON, this is the `source` of an extracted store."""

    model: str = "microsoft/resnet-50"
    size: int = 224
    grid: int = 6

    @property
    def source(self) -> str:
        return msgspec.json.encode(self).decode()


class Extractor:
    def __init__(self, backbone: Backbone, device: str | None = None) -> None:
        from transformers import AutoModel
        from transformers.image_processing_base import ImageProcessingMixin

        self.backbone, self.device = backbone, choose_device(device)
        self.network = load_pretrained(AutoModel.from_pretrained, backbone.model).eval()
        if self.network.main_input_name != "pixel_values":
            raise UsageError(f"{backbone.model} is not an image backbone.")
        self.network.to(self.device, memory_format=torch.channels_last)
        scaling = _IMAGENET
        if not Path(backbone.model).is_dir() or any(Path(backbone.model).glob("preprocessor*")):
            read = ImageProcessingMixin.get_image_processor_dict
            scaling = scaling | load_pretrained(read, backbone.model)[0]
        self.mean, self.spread = (
            255 * torch.tensor(scaling[key], device=self.device) for key in _IMAGENET
        )

    def resized(self, photo: Image.Image) -> tuple[Image.Image, tuple[int, int]]:
        side = self.backbone.size
        return photo.resize((side, side), Image.Resampling.BICUBIC), photo.size

    @torch.inference_mode()
    def describe(self, photos: dict[str, tuple[Image.Image, tuple[int, int]]]) -> list[Picture]:
        pixels = torch.from_numpy(np.stack([np.asarray(small) for small, _ in photos.values()]))
        pixels = ((pixels.to(self.device) - self.mean) / self.spread).permute(0, 3, 1, 2)
        with mixed_precision(self.device, wanted=self.device.type == "cuda"):
            maps = self.network(pixel_values=pixels).last_hidden_state.float()
        if maps.ndim == 3:  # a Transformer's patches, after its class and register tokens
            side = math.isqrt(maps.shape[1])
            maps = maps[:, -side * side :].transpose(1, 2).unflatten(2, (side, side))
        grid = min(self.backbone.grid, maps.shape[-1])
        regions = torch.nn.functional.adaptive_avg_pool2d(maps, grid).flatten(2).transpose(1, 2)
        y, x = np.divmod(np.arange(grid * grid), grid)
        cells = np.stack([x, y, x + 1, y + 1], axis=1) / grid
        return [
            Picture(key, features, cells * (size * 2), size)
            for (key, (_, size)), features in zip(
                photos.items(), regions.cpu().numpy(), strict=True
            )
        ]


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
    extractor = Extractor(backbone, device)
    job = hashlib.sha256(repr((backbone, Path(images).resolve())).encode()).hexdigest()[:12]
    folder = out.resolve().with_name(f".{out.name}.{job}.partial")
    spool = Spool(folder, out)
    if spool.entries:
        started = min(file.stat().st_mtime for file in folder.glob("started"))
        if any(key not in photos or photos[key].stat().st_ctime > started for key in spool.entries):
            spool.discard()
            spool = Spool(folder, out)
    if spool.entries:
        note(f"Continuing after {len(spool.entries):,} of {len(photos):,} pictures.")
    else:
        (folder / "started").touch()
    keys = [key for key in photos if key not in spool.entries]
    step = max(1, _PIXELS_PER_BATCH.get(extractor.device.type, 0) // size**2)

    def load(key: str) -> tuple[Image.Image, tuple[int, int]]:
        return extractor.resized(open_photo(photos[key]))

    with ThreadPoolExecutor() as threads, progress("Extracting", len(keys)) as advance:
        upcoming = threads.map(load, keys[:step])
        for start in range(0, len(keys), step):
            batch = dict(zip(keys[start : start + step], upcoming, strict=True))
            upcoming = threads.map(load, keys[start + step : start + 2 * step])
            for picture in extractor.describe(batch):
                spool.add(picture, str(images))
            spool.flush()
            advance(len(batch))
    spool.finish(backbone.source)
    return open_store(out)
