"""Video files: upright, at their real frame times, and in ordinary colour."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np
from av.container import InputContainer
from av.video.plane import VideoPlane
from av.video.reformatter import VideoReformatter

from retrail.core.errors import BadInput
from retrail.core.frame import MIN_SIDE_PX, Frame
from retrail.core.pictures import resize
from retrail.recordings import hdr
from retrail.recordings.picture_files import PICTURE_SUFFIXES
from retrail.recordings.recording import ReadOptions, Recording, require_few_enough

MAX_VIDEO_PIXELS = 8192 * 4352
# Left to itself, FFmpeg also plays text files as video and follows playlists to other files and hosts.
_CONTAINERS = "mov,matroska,avi,mpegts,mpeg,mpegvideo,flv,asf,ogg,gif,yuv4mpegpipe,ivf,mxf,dv,h264,hevc,mjpeg,jpeg_pipe"
_UNTIMED_CONTAINERS = {"h264", "hevc", "mjpeg", "jpeg_pipe"}
_DECODER_LIMITS = {"max_pixels": str(2 * MAX_VIDEO_PIXELS)}  # for a size that changes midway; FFmpeg counts its padding
_THREE_PLANES = {"yuv420p": "u1", "yuvj420p": "u1", "yuv420p10le": "<u2"}  # what phones record
_DURATION_SLACK_S = 0.3
_QUARTER_TURNS_LEFT = {1: cv2.ROTATE_90_COUNTERCLOCKWISE, 2: cv2.ROTATE_180, 3: cv2.ROTATE_90_CLOCKWISE}


class Video(Recording):
    kind = "video"

    @classmethod
    def recognises(cls, path: Path) -> bool:
        return path.is_file()

    def __init__(self, path: Path, options: ReadOptions) -> None:
        super().__init__(path, options)
        if path.suffix.lower() in PICTURE_SUFFIXES:
            raise BadInput(f"{path} is a single picture. Give the folder that holds the whole sequence.")
        with self._open() as container:
            stream = self._stream_of(container)
            codec = stream.codec_context
            self.details = {"codec": codec.name, "stored_size": [codec.width, codec.height]}
            self._transfer = codec.color_trc
            self._pixel_aspect = min(max(float(stream.sample_aspect_ratio or 1), 0.25), 4)
            ticks = self._scan(container, stream)
            self.count = len(ticks)
            known = sorted({tick for tick in ticks if tick is not None})
            self.timed = len(known) == len(ticks) and container.format.name not in _UNTIMED_CONTAINERS
            tick_s = float(stream.time_base or 0)
            self._times_s = [(tick - known[0]) * tick_s for tick in known] if self.timed else []
            # AVI stamps frames in decoding order, so there the stamp of a frame does not give its place.
            in_order = self.timed and container.format.name != "avi"
            self._index_of = {tick: index for index, tick in enumerate(known)} if in_order else {}

    def _open(self) -> InputContainer:
        allowed = {"format_whitelist": _CONTAINERS, "protocol_whitelist": "file"}
        options: dict[str, Any] = {"options": _DECODER_LIMITS, "container_options": allowed}
        try:
            try:
                return av.open(f"file:{self.path}", "r", **options)
            except UnicodeDecodeError:  # a tag that is not UTF-8; newer PyAV does not mind, and has no such option
                options["metadata_errors"] = "replace"
                return av.open(f"file:{self.path}", "r", **options)
        except av.FFmpegError as error:
            with self.path.open("rb") as file:
                is_mp4 = file.read(8)[4:] == b"ftyp"
            if is_mp4:
                raise BadInput(
                    f"{self.path} is cut short or damaged: its index is missing. Copy it from the camera again."
                ) from error
            raise BadInput(
                f"{self.path} is not a recording that retrail can read, or is damaged. "
                "Give a video, a folder of pictures, a ROS bag or a driving log."
            ) from error

    def _stream_of(self, container: InputContainer) -> av.VideoStream:
        stream = container.streams.best("video")
        if not isinstance(stream, av.VideoStream) or stream.codec_context is None:
            raise BadInput(f"{self.path} has no video track that can be decoded. Export it as H.264 in MP4.")
        width, height = stream.codec_context.width, stream.codec_context.height
        if min(width, height) < MIN_SIDE_PX or width * height > MAX_VIDEO_PIXELS:
            raise BadInput(
                f"{self.path} has {width}x{height} pictures, so it is damaged or outside retrail's range "
                f"of {MIN_SIDE_PX} pixels to 8K. Copy it again, or export it at another size."
            )
        return stream

    def _scan(self, container: InputContainer, stream: av.VideoStream) -> list[int | None]:
        """Each frame's stamp, without decoding. Refuses a file that is cut short, which would teach half a route."""
        is_avi = container.format.name == "avi"
        promised_s = (
            float(stream.frames * (stream.time_base or 0)) if is_avi else (container.duration or 0) / av.time_base
        )
        ticks, reached_s, torn = [], 0.0, False
        try:
            for packet in container.demux():
                tick = packet.dts if is_avi else packet.pts
                if tick is not None:
                    reached_s = max(reached_s, float((tick + (packet.duration or 0)) * packet.time_base))
                if packet.size and packet.stream is stream and not packet.is_discard:
                    ticks.append(tick)
                    require_few_enough(self.path, len(ticks))
                    torn = packet.is_corrupt
        except av.FFmpegError:
            torn = True
        stamped = any(tick is not None for tick in ticks)
        last_frame_s = reached_s / max(len(ticks), 1)  # not every container says how long it lasts
        if torn or not ticks or (stamped and reached_s + last_frame_s + _DURATION_SLACK_S < promised_s):
            raise BadInput(
                f"{self.path} is cut short: it ends after {reached_s:.1f} s of {promised_s:.1f} s. Copy it again, "
                "or keep the readable part with: ffmpeg -i VIDEO whole.mp4"
            )
        return ticks

    def _frames(self, longest_px: int | None) -> Iterator[Frame]:
        reformatter, index, time_s = VideoReformatter(), -1, 0.0
        for decoded in self._decode(longest_px):
            expected, index = index + 1, max(index + 1, self._index_of.get(decoded.pts or 0, 0))
            for lost in range(expected, index + decoded.is_corrupt):
                self.note("Frames skipped as damaged", f"frame {lost}")
            if index < len(self._times_s):
                time_s = self._times_s[index]
            else:
                time_s = time_s + 1 / self.options.fps if self.timed else index / self.options.fps
            if not decoded.is_corrupt:
                yield Frame(self._upright_rgb(decoded, reformatter, longest_px), time_s, index=index)
        for lost in range(index + 1, self.count or 0):
            self.note("Frames skipped as damaged", f"frame {lost}")

    def _decode(self, longest_px: int | None) -> Iterator[av.VideoFrame]:
        with self._open() as container:
            stream = self._stream_of(container)
            codec = stream.codec_context
            codec.thread_type, codec.options = "AUTO", dict(_DECODER_LIMITS)
            if longest_px and max(codec.width, codec.height) >= 3 * longest_px:
                # Shrinking smooths the blocks anyway, and no other frame is built on these.
                codec.options["skip_loop_filter"] = "noref"
            for packet in container.demux(stream):
                try:
                    yield from stream.decode(packet)
                except av.FFmpegError:
                    continue  # the gap in the frames' stamps reports it

    def _upright_rgb(self, frame: av.VideoFrame, reformatter: VideoReformatter, longest_px: int | None) -> np.ndarray:
        shown = (frame.width * self._pixel_aspect, frame.height)
        scale = min(1.0, longest_px / max(shown)) if longest_px else 1.0
        if (halved := 2.0 ** math.floor(math.log2(scale))) >= 0.75 * scale:
            scale = halved  # by far the fastest way to shrink
        width, height = (max(MIN_SIDE_PX, round(side * scale)) for side in shown)
        is_hdr = self._transfer in (hdr.PQ, hdr.HLG)
        pixels = "rgb48le" if is_hdr else "rgb24"
        shrinks = scale < 1 and width % 2 == height % 2 == 0 and frame.format.name in _THREE_PLANES
        source = _shrunk(frame, width, height) if shrinks else frame
        image = reformatter.reformat(source, width, height, pixels, interpolation="AREA").to_ndarray()
        if is_hdr:
            self.details["hdr"] = "PQ" if self._transfer == hdr.PQ else "HLG"
            image = hdr.tone_map(image, self._transfer)
        if quarter_turns := round(frame.rotation / 90) % 4:
            self.details["rotation_deg"] = frame.rotation
            return cv2.rotate(image, _QUARTER_TURNS_LEFT[quarter_turns])
        return np.ascontiguousarray(image)


def _shrunk(frame: av.VideoFrame, width: int, height: int) -> av.VideoFrame:
    """OpenCV shrinks the decoder's planes several times faster than FFmpeg does."""
    small, dtype = av.VideoFrame(width, height, frame.format.name), _THREE_PLANES[frame.format.name]
    small.colorspace, small.color_range = frame.colorspace, frame.color_range
    for source, target in zip(frame.planes, small.planes, strict=True):
        _pixels(target, dtype)[:] = resize(_pixels(source, dtype), target.width, target.height)
    return small


def _pixels(plane: VideoPlane, dtype: str) -> np.ndarray:
    return np.asarray(plane).view(dtype).reshape(plane.height, -1)[:, : plane.width]
