"""Bags that rosbags and mcap write, of a robot whose true poses are known."""

import struct
import sys
from functools import cache
from io import BytesIO
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mcap.writer import Writer as McapWriter
from PIL import Image
from rosbags import rosbag1, rosbag2
from rosbags.interfaces import Nodetype
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from scipy.spatial.transform import Rotation

from whatwhere import InputError, open_recording
from whatwhere.geometry.poses import planar, rigid, transform
from whatwhere.io.ros_messages import to_pixels, to_points

TF, START = "tf2_msgs/msg/TFMessage", 1_700_000_000
CONTAINERS = ["a.bag", "sqlite", "mcap", "ros1.mcap"]
LANDMARKS = np.random.default_rng(0).uniform(-20, 20, (50, 3))
BASE_FROM_LIDAR = rigid(Rotation.from_euler("yz", (10, 90), degrees=True).as_matrix(), (0.5, 0, 1.5))
MAP_FROM_ODOM = planar(1.0, (620455.95, 5735197.76, 0))
COLOURS = np.random.default_rng(1).integers(0, 256, (8, 10, 3), np.uint8)


@cache
def typestore(ros1):
    store = get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.ROS2_HUMBLE)
    if ros1:
        store.register(get_types_from_msg("geometry_msgs/TransformStamped[] transforms", TF))
    return store


def build(store, kind, values):
    """A message from nested dictionaries. Fields that are left out are zero."""
    fields = {}
    for name, (node, detail) in store.fielddefs[kind][1]:
        value = values.get(name.lower())
        if node == Nodetype.NAME:
            fields[name] = build(store, detail, value or {})
        elif node == Nodetype.BASE:
            fields[name] = value or ("" if detail[0] == "string" else 0)
        elif detail[0][0] == Nodetype.NAME:
            fields[name] = [build(store, detail[0][1], item) for item in value or ()]
        else:
            fields[name] = np.array([0] * detail[1] if value is None else value, detail[0][1][0]).ravel()
    return store.types[kind](**fields)


def write_bag(path, messages):
    """`messages` are seconds after the start, a topic, a type and its values."""
    ros1 = path.name in ("a.bag", "ros1.mcap")
    store, channels = typestore(ros1), {}
    encode = store.serialize_ros1 if ros1 else store.serialize_cdr
    records = [
        (topic, kind, START * 10**9 + round(time * 1e9), bytes(encode(build(store, kind, values), kind)))
        for time, topic, kind, values in sorted(messages, key=lambda message: message[0])
    ]
    if path.name == "ros1.mcap":
        with path.open("wb") as file:
            writer = McapWriter(file)
            writer.start("ros1")
            for topic, kind, time, data in records:
                if topic not in channels:
                    schema = writer.register_schema(kind.replace("/msg", ""), "ros1msg", b"")
                    channels[topic] = writer.register_channel(topic, "ros1", schema)
                writer.add_message(channels[topic], time, data, time)
            writer.finish()
        return path
    plugin = rosbag2.StoragePlugin.MCAP if path.name == "mcap" else rosbag2.StoragePlugin.SQLITE3
    with rosbag1.Writer(path) if ros1 else rosbag2.Writer(path, version=9, storage_plugin=plugin) as writer:
        for topic, kind, time, data in records:
            if topic not in channels:
                channels[topic] = writer.add_connection(topic, kind, typestore=store)
            writer.write(channels[topic], time, data)
    return path


def header(time, frame, epoch=START):
    seconds, nanoseconds = divmod(epoch * 10**9 + round(time * 1e9), 10**9)
    return {"header": {"stamp": {"sec": seconds, "nanosec": nanoseconds}, "frame_id": frame}}


def parts(matrix):
    quaternion = Rotation.from_matrix(matrix[:3, :3]).as_quat()
    return dict(zip("xyz", matrix[:3, 3], strict=True)), dict(zip("xyzw", quaternion, strict=True))


def tf(time, parent, child, matrix, topic="/tf"):
    link = dict(zip(("translation", "rotation"), parts(matrix), strict=True))
    return (
        time,
        topic,
        TF,
        {"transforms": [header(time, parent) | {"child_frame_id": child, "transform": link}]},
    )


def odom_from_base(time):
    return planar(0.5 * time, (4 * time, 0, 0))


def odometry(topic="/odom", child="base_link"):
    for time in np.arange(-0.03, 0.4, 0.04):
        pose = {"pose": dict(zip(("position", "orientation"), parts(odom_from_base(time)), strict=True))}
        yield (
            time,
            topic,
            "nav_msgs/msg/Odometry",
            header(time, "odom") | {"child_frame_id": child, "pose": pose},
        )


def clouds(topic="/points", frame="/lidar", epoch=START, late=0.05):
    """Of landmarks that stand still in the odometry's frame. They are logged late."""
    for time in (0, 0.1, 0.2):
        points = transform(np.linalg.inv(odom_from_base(time) @ BASE_FROM_LIDAR), LANDMARKS).astype("<f4")
        fields = [
            {"name": axis, "offset": 4 * at, "datatype": 7, "count": 1} for at, axis in enumerate("xyz")
        ]
        layout = {
            "height": 1,
            "width": 50,
            "fields": fields,
            "point_step": 12,
            "data": points.ravel().view("u1"),
        }
        yield time + late, topic, "sensor_msgs/msg/PointCloud2", header(time, frame, epoch) | layout


def images(topic, encoding, pixels):
    for number in range(9):
        data = pixels(number)
        layout = {
            "height": 8,
            "width": 10,
            "encoding": encoding,
            "step": data[0].nbytes,
            "data": data.view("u1"),
        }
        yield (
            number / 30,
            topic,
            "sensor_msgs/msg/Image",
            header(number / 30, "camera_optical_frame") | layout,
        )


def colour(topic="/camera/image"):
    return images(topic, "bgr8", lambda number: np.full((8, 10, 3), (number, 0, 200), np.uint8))


MOUNTING = tf(-1, "base_link", "lidar", BASE_FROM_LIDAR, "/tf_static")


def assert_landmarks(recording, world_from_odom=None):
    assert len(recording) == 3
    expected = LANDMARKS if world_from_odom is None else transform(world_from_odom, LANDMARKS)
    for shot in recording.shots[::-1]:
        assert np.allclose(transform(shot.pose.matrix, shot.read().cloud), expected, rtol=0, atol=1e-3)


@pytest.mark.parametrize("container", CONTAINERS)
def test_clouds_get_their_images_and_the_lidars_own_poses(tmp_path, container, notes):
    recording = open_recording(write_bag(tmp_path / container, [*clouds(), *colour(), *odometry(), MOUNTING]))
    assert_landmarks(recording)
    assert recording.shots[1].name == "1700000000.100000000"
    assert [shot.read().image[0, 0].tolist() for shot in recording] == [[200, 0, 0], [200, 0, 3], [200, 0, 6]]
    assert "6 of 9 images" in notes.text


def test_tf_leads_to_the_map_unless_a_topic_is_named(tmp_path):
    moving = [tf(time, "odom", "base_link", odom_from_base(time)) for time in np.arange(-0.03, 0.4, 0.04)]
    messages = [*clouds(), *odometry(), *moving, MOUNTING, tf(0.3, "map", "odom", MAP_FROM_ODOM)]
    path = write_bag(tmp_path / "a.bag", messages)
    assert_landmarks(open_recording(path), MAP_FROM_ODOM)
    assert_landmarks(open_recording(path, topics=["odom"]))


def test_odometry_of_a_sibling_frame_is_carried_over(tmp_path):
    links = [
        tf(0, "frame", "base_link", MAP_FROM_ODOM),
        tf(0, "frame", "lidar", MAP_FROM_ODOM @ BASE_FROM_LIDAR),
    ]
    assert_landmarks(open_recording(write_bag(tmp_path / "mcap", [*clouds(), *odometry(), *links])))


def test_a_lidar_with_its_own_clock_is_timed_by_its_logging(tmp_path, notes):
    messages = [*clouds(epoch=900, late=0), *odometry(), MOUNTING]
    assert_landmarks(open_recording(write_bag(tmp_path / "a.bag", messages)))
    assert "different clocks" in notes.text


def test_what_a_bag_does_not_say_is_not_made_up(tmp_path):
    unmounted = open_recording(write_bag(tmp_path / "a.bag", [*clouds(), *odometry()])).shots[1].pose
    assert (unmounted.position, unmounted.rotation) == (pytest.approx((0.4, 0, 0), abs=1e-5), None)
    repeated = [tf(time, "base_link", "lidar", BASE_FROM_LIDAR) for time in (0, 0.1, 0.2)]
    assert not any(shot.pose for shot in open_recording(write_bag(tmp_path / "mcap", [*clouds(), *repeated])))


def test_a_cameras_cloud_is_stood_upright(tmp_path):
    mounting = tf(0, "base_link", "eye_optical_frame", BASE_FROM_LIDAR)
    recording = open_recording(
        write_bag(tmp_path / "a.bag", [*clouds(frame="eye_optical_frame"), *odometry(), mounting])
    )
    assert_landmarks(recording)
    assert np.allclose(recording.shots[0].pose.matrix[:3, 2], -BASE_FROM_LIDAR[:3, 1], atol=1e-6)


@pytest.mark.parametrize("container", ["a.bag", "sqlite"])
def test_depth_takes_its_cameras_matrix(tmp_path, container):
    depth = list(images("/camera/depth/image", "16UC1", lambda number: np.full((8, 10), 1500, "<u2")))
    matrix = {"k": [18, 0, 10, 0, 18, 8, 0, 0, 1], "binning_x": 2, "binning_y": 2}
    info = 0, "/camera/depth/camera_info", "sensor_msgs/msg/CameraInfo", header(0, "other") | matrix
    frame = open_recording(write_bag(tmp_path / container, [*depth, *colour(), info])).shots[4].read()
    assert (frame.depth.max(), frame.image[0, 0, 2]) == (1.5, 4)
    assert frame.intrinsics.tolist() == [[9, 0, 5], [0, 9, 4], [0, 0, 1]]
    with pytest.raises(InputError, match="--intrinsics"):
        open_recording(write_bag(tmp_path / "mcap", depth))
    assert (
        open_recording(tmp_path / "mcap", intrinsics=frame.intrinsics, depth_scale=500)
        .shots[0]
        .read()
        .depth.max()
        == 3
    )


def test_topics_are_found_or_listed(tmp_path, command, notes):
    messages = [*clouds(), *clouds("/registered", "odom"), *colour("/left"), *colour("/right")]
    assert open_recording(write_bag(tmp_path / "a.bag", messages)).shots[0].read().image is None
    assert "/left, /right" in notes.text
    assert open_recording(tmp_path / "a.bag", topics=["/right", "/points"]).shots[0].read().image is not None
    write_bag(tmp_path / "mcap", [*clouds(), *clouds("/rear"), *odometry(), *odometry("/gps")])
    write_bag(tmp_path / "sqlite", odometry())
    for arguments, message in (
        (["mcap"], "/points, /rear; name"),
        (["mcap", "--topic", "/rear"], "/odom, /gps; name"),
        (["mcap", "--topic", "/typo"], "/rear (PointCloud2)"),
        (["a.bag", "--topic", "/registered"], "world frame odom"),
        (["sqlite"], "only /odom (Odometry)"),
    ):
        result = command("map", "build", tmp_path / arguments[0], *arguments[1:], "-o", tmp_path / "a.map")
        assert (result.status, result.err.count("\n")) == (1, 1)
        assert message in result.err
    assert not (tmp_path / "a.map").exists()


@pytest.mark.parametrize("container", ["a.bag", "ros1.mcap"])
def test_a_cut_off_bag_and_a_missing_extra_are_named(tmp_path, container, monkeypatch):
    path = write_bag(tmp_path / container, clouds())
    path.write_bytes(path.read_bytes()[:-600])
    with pytest.raises(InputError, match=container):
        open_recording(path)
    monkeypatch.setitem(sys.modules, "rosbags", None)
    with pytest.raises(InputError, match=r"pip install 'whatwhere\[bags\]'"):
        open_recording(path)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    st.booleans(), st.sampled_from([("f", 7), ("d", 8), ("h", 3)]), st.permutations("xyzi"), st.integers(0, 5)
)
def test_points_are_read_from_any_layout(big, number, order, padding):
    (code, datatype), values = number, np.arange(24).reshape(2, 3, 4)
    point = struct.Struct(f"{'>' if big else '<'}4{code}{padding}x")
    rows = [b"".join(point.pack(*one) for one in row) + bytes(padding) for row in values.tolist()]
    size = struct.calcsize(code)
    fields = [
        SimpleNamespace(name=name, offset=size * at, datatype=datatype) for at, name in enumerate(order)
    ]
    layout = {
        "height": 2,
        "width": 3,
        "point_step": point.size,
        "row_step": len(rows[0]),
        "is_bigendian": big,
    }
    cloud = SimpleNamespace(fields=fields, data=np.frombuffer(b"".join(rows), "u1"), **layout)
    assert np.array_equal(to_points(cloud), values.reshape(6, 4)[:, [order.index(axis) for axis in "xyz"]])


def raw(encoding, pixels, big=False):
    rows = np.pad(np.ascontiguousarray(pixels).view("u1").reshape(len(pixels), -1), ((0, 0), (0, 3)))
    size = {"height": pixels.shape[0], "width": pixels.shape[1], "step": rows.shape[1]}
    return SimpleNamespace(encoding=encoding, is_bigendian=big, data=rows.ravel(), **size)


def compressed(name, pixels, prefix=b""):
    file = BytesIO()
    Image.fromarray(pixels).save(file, "PNG")
    return SimpleNamespace(format=name, data=np.frombuffer(prefix + file.getvalue(), "u1"))


def test_every_encoding_gives_the_same_pixels():
    red, green, blue = COLOURS.transpose(2, 0, 1)
    mosaic = np.zeros((16, 20), np.uint8)
    mosaic[::2, ::2], mosaic[::2, 1::2], mosaic[1::2, ::2], mosaic[1::2, 1::2] = green, red, blue, green
    for message in (
        raw("rgb8", COLOURS),
        raw("bgra8", np.dstack([blue, green, red, red])),
        raw("rgb16", COLOURS.astype(">u2"), big=True),
        raw("bayer_grbg8", mosaic),
        compressed("bgr8; png compressed bgr8", COLOURS),
    ):
        assert np.array_equal(to_pixels(message), COLOURS)
    assert np.array_equal(to_pixels(raw("yuv422", np.dstack([blue, green]))), green)
    assert np.array_equal(to_pixels(raw("32FC1", red.astype("<f4"))), red)
    inverse = np.array([[0, 4041]], np.uint16)
    depth = compressed("32FC1; compressedDepth png", inverse, struct.pack("<iff", 0, 10100, -1009))
    assert to_pixels(depth).tolist() == [[0, 2]]
    with pytest.raises(InputError, match="nv21"):
        to_pixels(raw("nv21", red))
