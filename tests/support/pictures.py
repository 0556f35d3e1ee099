import cv2
import numpy as np
from PIL import Image

# What a camera does to an upright picture before it stores it with that EXIF orientation.
STORED_AS = {
    1: lambda a: a,
    2: lambda a: a[:, ::-1],
    3: lambda a: a[::-1, ::-1],
    4: lambda a: a[::-1],
    5: lambda a: a.swapaxes(0, 1),
    6: lambda a: np.rot90(a, 1),
    7: lambda a: a.swapaxes(0, 1)[::-1, ::-1],
    8: lambda a: np.rot90(a, -1),
}


def write_turned(path, frame, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(STORED_AS[orientation](frame[..., ::-1]).copy()).save(path, exif=exif, quality=98, subsampling=0)


def write_labelled(folder, pairs):
    for part in ("images", "masks"):
        (folder / part).mkdir(parents=True)
    for number, (frame, mask) in enumerate(pairs):
        cv2.imwrite(str(folder / "images" / f"{number}.png"), frame)
        cv2.imwrite(str(folder / "masks" / f"{number}.png"), mask)
    return folder


def write_video(path, frames, fps=30, codec="MJPG"):
    writer = None
    for frame in frames:
        writer = writer or cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*codec), fps, frame.shape[1::-1])
        writer.write(frame)
    writer.release()


def iou(one, other):
    return (one & other).sum() / max((one | other).sum(), 1)
