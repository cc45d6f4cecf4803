import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from whatwhere import InputError
from whatwhere.geometry.poses import Pose
from whatwhere.io.folders import natural_order
from whatwhere.io.frames import as_frame
from whatwhere.io.images import read_image, unproject
from whatwhere.io.poses import read_poses, write_poses
from whatwhere.io.recordings import open_recording

quick = settings(max_examples=40, deadline=None, derandomize=True)
GREY = (np.arange(16 * 24).reshape(16, 24) * 255 // 383).astype(np.uint8)
CAMERA = np.array([[20, 0, 12], [0, 20, 8], [0, 0, 1]])


@pytest.fixture
def folder(tmp_path):
    for kind in ("images", "clouds", "depth"):
        (tmp_path / kind).mkdir()
    for number in (2, 10):
        Image.fromarray(GREY).save(tmp_path / f"images/{number:03}.PNG")
        np.save(tmp_path / f"clouds/{number:03}.npy", np.full((5, 3), float(number)))
        Image.fromarray(np.where(GREY > 0, 1500, 65535).astype(np.uint16)).save(
            tmp_path / f"depth/{number:03}.png"
        )
    (tmp_path / "images/._002.PNG").write_bytes(b"left by a Mac")
    np.savetxt(tmp_path / "intrinsics.txt", CAMERA)
    return tmp_path


def test_a_folder_pairs_its_files_by_name(folder):
    (folder / "poses.csv").write_text("name,x,y,z\n010.png,4,5,6\n2,620455.9522,5735197.7635,0\n")
    first, second = open_recording(folder)
    assert (first.name, first.pose) == ("002", Pose((620455.9522, 5735197.7635, 0)))
    frame = second.read()
    assert second.pose == Pose((4, 5, 6))
    assert (frame.cloud == 10).all()
    assert (frame.image == GREY[..., None]).all()
    assert np.array_equal(frame.depth, np.where(GREY > 0, 1.5, 0))
    assert unproject(frame.depth, frame.intrinsics)[12, 2] == pytest.approx((-0.75, 0.3, 1.5))


def test_bare_folders_and_loose_files_are_recordings(folder):
    assert [shot.read().cloud[0, 0] for shot in open_recording(folder / "clouds")] == [2, 10]
    (shot,) = open_recording([folder / "images/002.PNG", folder / "depth/002.png"])
    assert shot.read().depth.max() == 1.5
    assert shot.read().image.max() == 255


def test_frames_are_read_only_when_asked_for(folder):
    (folder / "images/010.PNG").write_bytes(b"cut off")
    good, bad = open_recording(folder)
    assert good.read().image.shape == (16, 24, 3)
    with pytest.raises(InputError, match=r"010\.PNG"):
        bad.read()


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("poses.csv", "name,x,y,z\nother,1,2,3\n", "names no frame"),
        ("poses.csv", "name,x,y,z\n002,1,2,3\n002,1,2,4\n", "two rows"),
        ("poses.csv", "name,x,y,z,yaw\n002,1,2,3,90\n", "qx, qy, qz and qw"),
        ("poses.csv", "name,x,y,z,qx,qy,qz,qw\n002,1,2,3,0,0,0,0\n", "quaternion"),
        ("poses.csv", "002,1,2,3\n", "no header"),
        ("intrinsics.txt", "20 0 0\n0 20 0\n12 8 1\n", "camera matrix"),
        ("intrinsics.txt", "585 0 320\n0 585 240\n0 0 1\n", "scale them"),
        ("images/002.jpg", "x", "same frame name"),
    ],
)
def test_mistakes_are_named(folder, name, text, message):
    (folder / name).write_text(text)
    with pytest.raises(InputError, match=message):
        open_recording(folder).shots[0].read()


def test_names_are_matched_as_spreadsheets_and_macs_respell_them(tmp_path, notes):
    for name in ("cafe\u0301", "17.250", "18.000", "lost"):
        np.save(tmp_path / f"{name}.npy", np.ones((5, 3)))
    rows = "name;x;y;z\ncaf\u00e9;1;0;0\n17,25;2;0;0\nlost;;;\n18;3;0;0\n"
    (tmp_path / "poses.csv").write_text(rows, "utf-8")
    assert [shot.pose and shot.pose.position[0] for shot in open_recording(tmp_path)] == [2, 3, 1, None]
    assert "no pose, the first being lost" in notes.text


def test_poses_as_a_spreadsheet_saves_them(tmp_path):
    text = (
        "\ufeffDrive 3;;;;;;;\r\nQW;qx;qy;qz;Name;X (m);Y (m);Z (m)\r\n1;0;0;0;café;1,5;2,25;3\r\n;;;;;;;\r\n"
    )
    (tmp_path / "poses.csv").write_bytes(text.encode())
    assert read_poses(tmp_path / "poses.csv") == {"café": Pose((1.5, 2.25, 3), (0, 0, 0, 1))}


@quick
@given(
    st.dictionaries(
        st.from_regex(r"[a-f0-9][a-f0-9_.]{0,8}", fullmatch=True),
        st.tuples(*[st.floats(-1e7, 1e7)] * 3),
        min_size=1,
    )
)
def test_written_poses_are_read_back_exactly(tmp_path_factory, positions):
    path, poses = tmp_path_factory.mktemp("p") / "poses.csv", {k: Pose(v) for k, v in positions.items()}
    write_poses(path, poses)
    assert read_poses(path) == poses


@quick
@given(st.lists(st.integers(0, 10**7), unique=True))
def test_names_sort_by_their_numbers(numbers):
    for spell in ("frame{}".format, lambda number: str(number / 1000)):
        assert sorted(map(spell, numbers), key=natural_order) == list(map(spell, sorted(numbers)))


def test_an_image_of_an_absurd_size_is_refused_unread(tmp_path):
    (tmp_path / "a.pgm").write_bytes(b"P5 32 2000000 255 ")
    with pytest.raises(InputError, match="claims 32×2000000"):
        read_image(tmp_path / "a.pgm")


def test_odd_images_become_the_same_pixels(tmp_path):
    turned = Image.Exif()
    turned[0x0112] = 6
    Image.fromarray(np.rot90(GREY)).save(tmp_path / "turned.png", exif=turned)
    Image.fromarray(GREY.astype(np.uint16) * 257).save(tmp_path / "16 bits.png")
    Image.fromarray(GREY.astype(np.uint16) * 16).save(tmp_path / "12 bits.tif")
    Image.fromarray(GREY).convert("LA").save(tmp_path / "alpha.png")
    Image.fromarray(GREY).convert("P").save(tmp_path / "palette.png")
    images = [*map(read_image, tmp_path.iterdir()), as_frame(image=GREY / 255).image]
    assert np.abs(np.array(images, int) - GREY[..., None]).max() <= 1
