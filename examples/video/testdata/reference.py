"""Writes photos and videos into a folder, each beside what scikit-image makes of it, and prints the cases as JSON.

Usage: reference.py FOLDER [PHOTO...]. Without photos it makes up its own, in every form that the example reads.
"""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps
from skimage import color, exposure, measure, restoration, transform

folder = Path(sys.argv[1])
cases: list[dict[str, Any]] = []


def enhance(rgb: Any, denoise: float, saturation: float, gamma: float) -> Any:
    if denoise:
        # scikit-image divides a distance by the number of channels, where the example takes its root mean square.
        smooth = restoration.denoise_bilateral(rgb - rgb.min(), 5, denoise / 3**0.5, sigma_spatial=1e6, mode="edge", channel_axis=-1)
        rgb = smooth.reshape(rgb.shape) + rgb.min()  # it drops sides of 1
    if saturation == gamma == 1:
        return rgb
    grey = color.rgb2gray(rgb)[..., None]
    return exposure.adjust_gamma((grey + saturation * (rgb - grey)).clip(0, 1), gamma)


def add(path: Path, want: Any, size: tuple[int, int], settings: tuple[float, float, float], slack: float) -> None:
    saved = folder / f"{len(cases)}.float64"
    want.astype("<f8").tofile(saved)
    flags = [f"-{name}={value}" for name, value in zip(["denoise", "saturation", "gamma"], settings)]
    cases.append({"Args": [f"-size={size[0]}x{size[1]}", *flags, str(path)], "Want": str(saved), "Slack": slack})


def photo(path: Path, size: tuple[int, int], settings: tuple[float, float, float] = (0, 1, 1)) -> None:
    """Wants red, green, blue and alpha from 0 to 1, pixel by pixel."""
    upright = ImageOps.exif_transpose(Image.open(path))
    if deep := upright.mode == "I;16":
        rgba = color.gray2rgba(np.asarray(upright) / 65535)
    else:
        rgba = np.asarray(upright.convert("RGBA")) / 255
    alpha = transform.resize(rgba[..., 3:], size[::-1])
    rgb = transform.resize(rgba[..., :3] * rgba[..., 3:], size[::-1]) / alpha.clip(1e-12)
    slack = 3.5 / 255 if path.suffix == ".jpg" else 0.6 / (65535 if deep else 255)  # JPEG's decoders round differently
    add(path, np.dstack([enhance(rgb, *settings), alpha]), size, settings, slack)


def video(rgb: Any, tag: str, block: tuple[int, int], bits: int, size: tuple[int, int], settings: tuple[float, float, float]) -> None:
    """Wants the samples of two frames, plane by plane."""

    def subsample(ycbcr: Any) -> list[Any]:
        return [ycbcr[..., 0], *(measure.block_reduce(ycbcr[..., i], block, np.nanmean, np.nan) for i in (1, 2))]

    def resize(plane: Any, steps: tuple[int, int]) -> Any:
        for axis, side in enumerate(size[::-1]):
            if side == rgb.shape[axis]:  # a side that stays has its samples repeated
                plane = plane.take(np.arange(side) // steps[axis], axis)
        return transform.resize(plane, size[::-1])

    unit, path, want = 2 ** (bits - 8), folder / f"{len(cases)}.y4m", []
    data = f"YUV4MPEG2 W{rgb.shape[1]} H{rgb.shape[0]} F25:1 Ip A1:1 C{tag}\n".encode()
    for frame in rgb, rgb[::-1]:
        planes = [(p * unit).round() for p in subsample(color.rgb2ycbcr(frame))]
        data += b"FRAME\n" + b"".join(p.astype("u1" if bits == 8 else "<u2").tobytes() for p in planes)
        resized = np.dstack([resize(p / unit, steps) for p, steps in zip(planes, [(1, 1), block, block])])
        want += [p.ravel() * unit for p in subsample(color.rgb2ycbcr(enhance(color.ycbcr2rgb(resized), *settings)))]
    path.write_bytes(data)
    add(path, np.concatenate(want), size, settings, 0.5 + 0.1 * unit)


def save(name: str, image: Image.Image, **options: Any) -> Path:
    image.save(folder / name, **options)
    return folder / name


def made_up() -> None:
    y, x = np.mgrid[:45, :70]
    rgb = np.dstack([x / 80, y / 50, (x // 9 + y // 7) % 2 * 0.6]) + np.random.default_rng(1).uniform(0, 0.1, (45, 70, 3))
    image = Image.fromarray((rgb * 255).astype(np.uint8))
    for size in (70, 45), (33, 100), (3, 1):
        photo(save("rgb.png", image), size, (0.08, 1.4, 0.8))
    photo(save("dot.png", image.resize((1, 1))), (5, 4))
    for orientation in range(1, 9):
        exif = Image.Exif()
        exif[0x112] = orientation
        name = f"{orientation}.{'jpg' if orientation % 3 == 0 else 'png'}"
        photo(save(name, image, exif=exif, subsampling=0), (70, 45) if orientation < 5 else (45, 70))
    photo(save("cmyk.jpg", image.convert("CMYK")), (70, 45))
    photo(save("grey.png", image.convert("L")), (40, 40), (0.05, 2, 1.2))
    photo(save("deep.png", Image.fromarray((rgb[..., 0] * 65535).astype(np.uint16))), (40, 40))
    photo(save("palette.png", image.quantize(16), transparency=3), (35, 22))
    image.putalpha(Image.fromarray((x * 5 - 60).clip(0, 255).astype(np.uint8)))
    photo(save("alpha.png", image), (35, 22))
    photo(save("grey-alpha.png", image.convert("LA")), (35, 22))

    video(rgb[:, :69], "420mpeg2", (2, 2), 8, (37, 35), (0.08, 1.4, 0.8))
    video(rgb, "422p10", (1, 2), 10, (100, 20), (0.03, 0.5, 1.1))
    video(rgb, "420jpeg", (2, 2), 8, (70, 30), (0, 1.2, 1))
    video(rgb, "411", (1, 4), 8, (60, 45), (0, 1, 1))
    video(rgb, "444", (1, 1), 8, (70, 45), (0, 1, 1))


for argument in sys.argv[2:]:
    photo(Path(argument), (250, 160), (0.04, 1.2, 0.9))
if len(sys.argv) == 2:
    made_up()
print(json.dumps(cases))
