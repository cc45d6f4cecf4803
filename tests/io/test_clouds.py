import struct
import subprocess
import sys

import laspy
import lzf
import numpy as np
import pytest
import trimesh
from numpy.testing import assert_allclose, assert_array_equal

from whatwhere.errors import InputError
from whatwhere.io import CLOUD_SUFFIXES, read_cloud, write_cloud

RANDOM = np.random.default_rng(0)
POINTS = (RANDOM.uniform(-1, 1, (240, 3)) * (4, 3, 1) + (0, 0, 1)).astype(np.float32)
COLORS = RANDOM.integers(0, 256, (240, 3), np.uint8)
UTM = POINTS.astype(np.float64).round(3) + np.array([665_000, 5_648_000, 200])
XYZ = "property float x\nproperty float y\nproperty float z\n"


def ply(encoding, declarations, body):
    return f"ply\nformat {encoding} 1.0\ncomment café\n{declarations}end_header\n".encode() + body


def pcd(encoding, count=240):
    packed = COLORS.astype("<u4") @ np.array([1 << 16, 1 << 8, 1], "<u4")
    columns = [*POINTS.T, packed]
    if encoding == "ascii":
        body = "".join(f"{x} {y} {z} {rgb}\n" for x, y, z, rgb in zip(*columns, strict=True)).encode()
    elif encoding == "binary":
        body = np.rec.fromarrays(columns).tobytes()
    else:
        raw = b"".join(column.tobytes() for column in columns)
        stored = lzf.compress(raw, 2 * len(raw))
        body = struct.pack("<II", len(stored), len(raw)) + stored
    fields = "FIELDS x y z _ rgb\nSIZE 4 4 4 1 4\nTYPE F F F U F\nCOUNT 1 1 1 0 1"
    return (
        f"# PCD\nVERSION .5\n{fields}\nWIDTH 0\nHEIGHT 0\nPOINTS {count}\nDATA {encoding}\n".encode() + body
    )


def write_las(path, point_format=2):
    header = laspy.LasHeader(point_format=point_format)
    header.add_extra_dim(laspy.ExtraBytesParams("range", "u2"))
    header.offsets, header.scales = UTM.min(axis=0).round(), [0.001] * 3
    las = laspy.LasData(header)
    las.x, las.y, las.z = UTM.T
    las.red, las.green, las.blue = COLORS.T.astype(np.uint16) * 257
    las.write(path)


@pytest.fixture
def read(tmp_path):
    def read(name, content):
        (tmp_path / name).write_bytes(content)
        return read_cloud(tmp_path / name)

    return read


@pytest.mark.parametrize("name", ["salle à manger.PLY", "scan.NPY"])
@pytest.mark.parametrize("points", [POINTS, UTM])
def test_written_clouds_come_back_exactly(tmp_path, name, points):
    write_cloud(tmp_path / name, points, COLORS)
    cloud = read_cloud(tmp_path / name)
    assert_array_equal(cloud.points, points, strict=True)
    assert_array_equal(cloud.colors, COLORS, strict=True)


def test_another_library_reads_our_ply(tmp_path):
    write_cloud(tmp_path / "a.ply", UTM, COLORS)
    other = trimesh.load(tmp_path / "a.ply")
    assert_array_equal(other.vertices, UTM)
    assert_array_equal(other.colors[:, :3], COLORS)


def test_reading_a_ply_imports_no_format_library(tmp_path):
    write_cloud(tmp_path / "a.ply", POINTS)
    code = "import sys, whatwhere.io; whatwhere.io.read_cloud(sys.argv[1]); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code, tmp_path / "a.ply"], text=True).split()
    assert not {"torch", "numba", "trimesh", "laspy", "matplotlib"} & set(modules)


def test_big_endian_ply_after_another_element(read):
    declarations = f"element camera 1\nproperty double focal\nelement vertex 240\n{XYZ}"
    cloud = read("a.ply", ply("binary_big_endian", declarations, bytes(8) + POINTS.astype(">f4").tobytes()))
    assert_array_equal(cloud.points, POINTS, strict=True)


def test_ply_vertices_with_a_list(read):
    declarations = f"element vertex 2\nproperty list uchar int views\n{XYZ}"
    cloud = read("a.ply", ply("ascii", declarations, b"2 7 8 1 2 3\r\n0 4 5 6\r\n"))
    assert cloud.points.tolist() == [[1, 2, 3], [4, 5, 6]]


def test_splat_colours_come_from_the_zeroth_harmonic(read):
    declarations = f"element vertex 1\n{XYZ}" + "".join(f"property float f_dc_{i}\n" for i in range(3))
    cloud = read("a.ply", ply("ascii", declarations, b"1 2 3 -9 1 9\n"))
    assert cloud.colors.tolist() == [[0, 199, 255]]


@pytest.mark.parametrize("encoding", ["ascii", "binary", "binary_compressed"])
def test_pcd(read, encoding):
    cloud = read("a.pcd", pcd(encoding))
    assert_allclose(cloud.points, POINTS, atol=1e-6)
    assert_array_equal(cloud.colors, COLORS)


@pytest.mark.parametrize("name", ["a.las", "a.laz"])
@pytest.mark.parametrize("point_format", [2, 7, 8, 10])
def test_las_keeps_millimetres_at_utm_offsets(tmp_path, name, point_format):
    write_las(tmp_path / name, point_format)
    cloud = read_cloud(tmp_path / name)
    assert_allclose(cloud.points, UTM, rtol=0, atol=1e-6)
    assert_array_equal(cloud.colors, COLORS)


@pytest.mark.parametrize("point_format", [3, 7])
def test_withheld_las_points_are_left_out(tmp_path, point_format):
    las = laspy.create(point_format=point_format)
    las.x, las.y, las.z = np.arange(9.0).reshape(3, 3)
    las.withheld = [0, 1, 0]
    las.write(tmp_path / "a.las")
    np.testing.assert_allclose(read_cloud(tmp_path / "a.las").points, [[0, 3, 6], [2, 5, 8]])


def test_a_laz_table_without_chunks(tmp_path, read):
    write_las(tmp_path / "a.laz", 7)
    header, content = laspy.read(tmp_path / "a.laz").header, bytearray((tmp_path / "a.laz").read_bytes())
    table = int.from_bytes(content[header.offset_to_point_data :][:8], "little")
    content[table + 4 : table + 8] = bytes(4)
    with pytest.raises(InputError, match="table of compressed chunks"):
        read("a.laz", content)


def test_a_laz_layer_that_claims_gigabytes(tmp_path, read):
    write_las(tmp_path / "a.laz", 7)
    header, content = laspy.read(tmp_path / "a.laz").header, bytearray((tmp_path / "a.laz").read_bytes())
    struct.pack_into("<I", content, header.offset_to_point_data + 8 + header.point_format.size + 4, 2**31)
    with pytest.raises(InputError, match="promises"):
        read("a.laz", content)


def test_e57_scans_are_moved_by_their_poses(tmp_path):
    pye57 = pytest.importorskip("pye57")
    scan = {f"cartesian{axis}": POINTS[:, i].astype(float) for i, axis in enumerate("XYZ")}
    scan["cartesianInvalidState"] = np.int8([2] + [0] * 239)
    with pye57.E57(str(tmp_path / "a.e57"), "w") as file:
        file.write_scan_raw(scan)
        file.write_scan_raw(scan, rotation=np.sqrt([0.5, 0, 0, 0.5]), translation=np.array([10.0, 0, 0]))
    turned = POINTS[1:, [1, 0, 2]] * (-1, 1, 1) + (10, 0, 0)
    assert_allclose(read_cloud(tmp_path / "a.e57").points, np.vstack([POINTS[1:], turned]), atol=1e-5)


def test_a_missing_extra_is_named(read, monkeypatch):
    monkeypatch.setitem(sys.modules, "pye57", None)
    with pytest.raises(InputError, match=r"pip install 'whatwhere\[e57\]'"):
        read("a.e57", b"ASTM-E57")


@pytest.mark.parametrize("scale", [1 / 255, 1, 257])
def test_colour_ranges_and_nan_rows(tmp_path, scale):
    rows = np.hstack([POINTS, COLORS * float(scale)])
    np.save(tmp_path / "a.npy", np.insert(rows, [0, 9], [[np.nan], [np.inf]], axis=0))
    cloud = read_cloud(tmp_path / "a.npy")
    assert_array_equal(cloud.points, POINTS)
    assert_array_equal(cloud.colors, COLORS)


def test_normals_are_not_taken_for_colours(tmp_path):
    np.save(tmp_path / "a.npy", np.hstack([POINTS, np.tile([0, 0.6, 0.8], (240, 1))]))
    assert read_cloud(tmp_path / "a.npy").colors is None


@pytest.mark.parametrize("array", [POINTS.T, POINTS[None], POINTS.reshape(12, 20, 3)])
def test_array_shapes(tmp_path, array):
    np.save(tmp_path / "a.npy", array)
    assert_array_equal(read_cloud(tmp_path / "a.npy").points, POINTS)


def test_npz_needs_a_clear_choice(tmp_path):
    np.savez(tmp_path / "a.npz", normals=-POINTS, points=POINTS, colors=COLORS)
    assert_array_equal(read_cloud(tmp_path / "a.npz").colors, COLORS)
    np.savez(tmp_path / "a.npz", first=POINTS, second=POINTS)
    with pytest.raises(InputError, match="call one 'points'"):
        read_cloud(tmp_path / "a.npz")


@pytest.mark.parametrize("name", ["a.npy", "a.npz"])
def test_pickles_are_refused(tmp_path, name):
    (np.save if name == "a.npy" else np.savez)(tmp_path / name, POINTS.astype(object))
    with pytest.raises(InputError, match=r"(?i)object"):
        read_cloud(tmp_path / name)


@pytest.mark.parametrize("extra", [COLORS[:, :0], COLORS[:, :1] / 255, COLORS[:, :2], COLORS, COLORS / 255])
def test_the_width_of_bin_rows_is_found(read, extra):
    content = np.hstack([POINTS, extra]).astype("<f4").tobytes()
    assert_array_equal(read("a.bin", content).points, POINTS)
    with pytest.raises(InputError, match="cut off"):
        read("a.bin", content[:-4])


def test_bin_of_other_numbers_is_refused(read):
    with pytest.raises(InputError, match="float32"):
        read("a.bin", np.arange(240).tobytes())


@pytest.mark.parametrize("name", ["a.obj", "a.glb", "a.ply"])
def test_coarse_meshes_are_sampled_evenly_and_repeatably(tmp_path, name):
    trimesh.creation.box((1, 2, 4)).export(tmp_path / name)
    points = read_cloud(tmp_path / name).points
    on_face = np.isclose(np.abs(points), (0.5, 1, 2))
    assert on_face.any(axis=1).all()
    assert_allclose(on_face.mean(axis=0), np.array([8, 4, 2]) / 14, atol=0.001)
    assert_array_equal(read_cloud(tmp_path / name).points, points)


def test_glb_nodes_place_their_meshes(tmp_path):
    scene = trimesh.Scene()
    scene.add_geometry(
        trimesh.creation.box(), transform=trimesh.transformations.translation_matrix((5, 0, 0))
    )
    scene.export(tmp_path / "a.glb")
    assert_allclose(read_cloud(tmp_path / "a.glb").points.min(axis=0), (4.5, -0.5, -0.5))


def test_ply_with_triangles_and_quads(read):
    vertices = np.array([(0, 0, 0), (1, 0, 0), (1, 1, 0), (0, 1, 0), (2, 0, 0)], "<f4").tobytes()
    faces = struct.pack("<B4iB3i", 4, 0, 1, 2, 3, 3, 1, 4, 2)
    declarations = f"element vertex 5\n{XYZ}element face 2\nproperty list uchar int vertex_indices\n"
    content = ply("binary_little_endian", declarations, vertices + faces)
    assert np.mean(read("a.ply", content).points[:, 0] < 1) == pytest.approx(2 / 3, abs=0.001)
    with pytest.raises(InputError, match="cut off"):
        read("a.ply", content[:-3])


def test_a_dense_mesh_gives_its_vertices(tmp_path):
    mesh = trimesh.creation.icosphere(5)
    mesh.export(tmp_path / "a.ply")
    assert_allclose(read_cloud(tmp_path / "a.ply").points, mesh.vertices, atol=1e-6)


@pytest.mark.parametrize("count", [241, 90_000_000_000])
@pytest.mark.parametrize("encoding", ["ascii", "binary", "binary_compressed", "ply", "binary_little_endian"])
def test_a_header_that_promises_too_much(read, encoding, count):
    declarations = f"element vertex {count}\n{XYZ}"
    name, content = {
        "ply": ("a.ply", ply("ascii", declarations, b"1 2 3\n" * 240)),
        "binary_little_endian": ("a.ply", ply(encoding, declarations, POINTS.tobytes())),
    }.get(encoding, ("a.pcd", pcd(encoding, count)))
    with pytest.raises(InputError, match=f"promises {count:,} points but it holds 240"):
        read(name, content)


@pytest.mark.parametrize("name", ["a.las", "a.laz", "a.npy", "a.ply"])
def test_cut_off_files(tmp_path, read, name):
    write_las(tmp_path / name) if "la" in name else write_cloud(tmp_path / name, POINTS)
    with pytest.raises(InputError, match="export it again"):
        read(name, (tmp_path / name).read_bytes()[:-300])


@pytest.mark.parametrize("suffix", [*CLOUD_SUFFIXES, ".docx"])
@pytest.mark.parametrize("content", [None, b"", b"<html>Sign in to download this</html>\n" * 9, bytes(999)])
def test_missing_empty_and_mislabelled_files_get_one_line(tmp_path, suffix, content):
    path = tmp_path / f"scan{suffix}"
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(InputError, match=rf"^[^\n]*scan\{suffix}: [^\n]+; [^\n]+$"):
        read_cloud(path)
