"""A folder of pictures, in the natural order of their names."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from statistics import median_low

from retrail.core.errors import BadInput
from retrail.core.frame import Frame
from retrail.recordings.picture_files import PICTURE_SUFFIXES, UNREADABLE, files_in, read_picture
from retrail.recordings.recording import ReadOptions, Recording, require_few_enough

_SHAPE_VOTERS = 5
_SHAPE_TOLERANCE = 0.03
_UNSUPPORTED_SUFFIXES = {".heic", ".heif", ".dng"}


class PictureFolder(Recording):
    kind = "folder of pictures"

    @classmethod
    def recognises(cls, path: Path) -> bool:
        return path.is_dir()

    def __init__(self, path: Path, options: ReadOptions) -> None:
        super().__init__(path, options)
        pictures = files_in(path)
        require_few_enough(path, len(pictures))
        if not pictures:
            raise BadInput(_why_no_pictures(path))
        # RGB-D data sets keep each depth map beside its colour picture.
        depth_maps = {file for file in pictures if "depth" in file.stem.lower() and file.suffix.lower() == ".png"}
        self._files = [file for file in pictures if file not in depth_maps] or pictures
        self.count, self.timed = len(self._files), False
        for file in files_in(path, _UNSUPPORTED_SUFFIXES):
            self.note("Photos left out because they need converting to JPEG", file.name)

    def _frames(self, longest_px: int | None) -> Iterator[Frame]:
        usual_shape = self._usual_shape()
        for index, file in enumerate(self._files):
            if (image := read_picture(file, longest_px)) is None:
                self.note(UNREADABLE, file.name)
            elif usual_shape and abs(image.shape[1] / image.shape[0] / usual_shape - 1) > _SHAPE_TOLERANCE:
                self.note(
                    "Pictures skipped because their shape, and so their field of view, is not the rest's", file.name
                )
            else:
                yield Frame(image, index / self.options.fps, index=index)

    def _usual_shape(self) -> float | None:
        voters = self._files[:: max(1, len(self._files) // _SHAPE_VOTERS)]
        images = (read_picture(file, 640) for file in voters)
        shapes = [image.shape[1] / image.shape[0] for image in images if image is not None]
        return median_low(shapes) if shapes else None


def _why_no_pictures(folder: Path) -> str:
    entries = sorted(entry for entry in folder.iterdir() if not entry.name.startswith("."))
    if not entries:
        return f"The folder {folder} is empty. Give a folder of pictures, a video, a bag or a driving log."
    if inner := [entry.name for entry in entries[:100] if entry.is_dir() and files_in(entry)]:
        return f"{folder} holds no pictures itself, but its folders do: {', '.join(inner[:8])}. Give one of those."
    kinds = Counter("folder" if entry.is_dir() else entry.suffix.lower() or "other" for entry in entries)
    if _UNSUPPORTED_SUFFIXES & set(kinds):
        return f"{folder} holds HEIC or raw photos, which retrail cannot decode. Export them as JPEG."
    found = ", ".join(f"{count} {kind}" for kind, count in kinds.most_common(5))
    return (
        f"{folder} is not a bag or a driving log, and holds no pictures ({' '.join(sorted(PICTURE_SUFFIXES))}). "
        f"Found: {found}. To read a video or a bag inside it, give that file."
    )
