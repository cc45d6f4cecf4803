import struct
import sys

import av
import numpy as np
import pytest

from whatwhere import InputError, open_recording


def write_video(path, codec="mpeg4"):
    """Twelve frames whose red brightens, with a blue corner at the top left."""
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, 25, {"bf": "2"}, width=64, height=48)
        for number in range(12):
            pixels = np.full((48, 64, 3), (20 * number, 0, 0), np.uint8)
            pixels[:16, :16] = (0, 0, 255)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels)))
        container.mux(stream.encode())
    return path


@pytest.mark.parametrize(("name", "codec"), [("a é.MP4", "h264"), ("b.avi", "mpeg4"), ("c.mkv", "mpeg4")])
def test_frames_come_in_any_order(tmp_path, name, codec):
    shots = open_recording(write_video(tmp_path / name, codec)).shots
    assert [shot.name for shot in shots] == [f"{number:06}" for number in range(12)]
    for number in (0, 1, 7, 7, 11, 3):
        assert shots[number].read().image[30, 40].tolist() == pytest.approx((20 * number, 0, 0), abs=6)


def test_a_phones_portrait_video_stands_upright(tmp_path):
    data = write_video(tmp_path / "a.mov").read_bytes()
    # The track header's matrix for a quarter turn clockwise, as QuickTime defines it.
    start = data.index(b"tkhd") + 44
    turn = struct.pack(">9i", 0, 1 << 16, 0, -1 << 16, 0, 0, 0, 0, 1 << 30)
    (tmp_path / "a.mov").write_bytes(data[:start] + turn + data[start + 36 :])
    image = open_recording(tmp_path / "a.mov").shots[0].read().image
    assert image.shape == (64, 48, 3)
    assert image[5, -5, 2] > 200


def test_bad_videos_are_refused(tmp_path, monkeypatch):
    data = write_video(tmp_path / "a.mp4").read_bytes()
    for content in (data[: len(data) // 2], b"ffconcat version 1.0\nfile a.mp4\n"):
        (tmp_path / "b.mp4").write_bytes(content)
        with pytest.raises(InputError, match=r"b\.mp4: .*export it again"):
            open_recording(tmp_path / "b.mp4")
    monkeypatch.setitem(sys.modules, "av", None)
    with pytest.raises(InputError, match=r"pip install 'whatwhere\[video\]'"):
        open_recording(tmp_path / "a.mp4")
