"""One simulated room, written out as each release and tool would, must come back as it was."""

import json
import os
import pickle

import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat

import whatwhere as ww
from whatwhere.detection.datasets import open_dataset
from whatwhere.detection.frames import SCAN_FRAME, about_z
from whatwhere.geometry import box_iou
from whatwhere.io import write_boxes, write_cloud
from whatwhere.simulate.surfaces import Block, sample_blocks

BED, CHAIR = (0.5, 1.0, 0.3, 2.0, 1.2, 0.6, 0.5), (-1.5, -1.0, 0.45, 0.8, 0.4, 0.9, -0.6)
BOXES = np.array([BED, CHAIR])
ALIGNMENT = np.block([[about_z(0.7), np.array([[1], [-2], [0.1]])], [np.array([[0, 0, 0, 1]])]])


@pytest.fixture(scope="module")
def scene():
    """Points, and each one's object: the bed, the chair, or −1 for the floor."""
    blocks = [Block(*box[3:6], *box[:2], 0, box[6]) for box in BOXES] + [Block(5, 5, 0.001)]
    surfaces = sample_blocks(blocks, [0, 1, -1], np.empty((0, 7)), 0)
    return surfaces.points, surfaces.owners


@pytest.fixture
def hulls(scene):
    parts = [scene[0][scene[1] == k] for k in range(2)]
    return np.array([[*(p.min(0) + p.max(0)) / 2, *np.ptp(p, axis=0), 0] for p in parts], float)


def unaligned(points):
    return ((points - ALIGNMENT[:3, 3]) @ ALIGNMENT[:3, :3]).astype("f4")


def check(scan, points, boxes, owners=None):
    cloud, labels, found = scan.read()
    np.testing.assert_allclose(cloud.points, points, atol=1e-4)
    assert [box.label for box in labels] == ["bed", "chair"]
    assert labels.aligned == (not boxes[:, 6].any())
    np.testing.assert_allclose(box_iou(SCAN_FRAME.upright(labels), boxes).diagonal(), 1, atol=1e-3)
    np.testing.assert_array_equal(found, owners)


def test_raw_scannet(tmp_path, scene, hulls, notes):
    points, owners = scene
    groups = [("floor", [9]), ("double bed", [10]), ("office chair", [11]), ("unheard of", [])]
    for name in ("scene0000_00", "scene0001_00"):
        stem = tmp_path / "scans" / name / name
        write_cloud(f"{stem}_vh_clean_2.ply", unaligned(points))
        texts = {
            ".txt": f"axisAlignment = {' '.join(map(str, ALIGNMENT.ravel()))}\ncolorHeight = 968\n",
            "_vh_clean_2.0.010000.segs.json": json.dumps({"segIndices": (owners + 10).tolist()}),
            ".aggregation.json": json.dumps({"segGroups": [{"label": a, "segments": b} for a, b in groups]}),
        }
        for ending, text in texts.items():
            stem.with_name(name + ending).write_text(text)
    table = "id\traw_category\tnyu40id\n1\tfloor\t2\n2\tdouble bed\t4\n3\toffice chair\t5\n"
    (tmp_path / "scannetv2-labels.combined.tsv").write_text(table)
    (tmp_path / "scannetv2_train.txt").write_text("scene0000_00\r\nscene0007_00\r\n")
    (tmp_path / "scannetv2_val.txt").write_text("scene0001_00\n")
    dataset = open_dataset(tmp_path)
    assert [scan.name for scan in (*dataset.scans, *dataset.validation)] == ["scene0000_00", "scene0001_00"]
    assert "1 of 2 training frames are missing: scene0007_00" in notes.text
    assert (len(dataset.classes), dataset.is_benchmark) == (18, True)
    check(dataset.validation[0], points, hulls, owners)


def test_scannet_in_votenets_layout(command, narrow, tmp_path, scene, hulls):
    points, owners = scene
    np.save(tmp_path / "scene0000_00_vert.npy", np.hstack([points, np.full_like(points, 200)]))
    np.save(tmp_path / "scene0000_00_bbox.npy", np.column_stack([hulls[:, :6], [4, 5]]))
    np.save(tmp_path / "scene0000_00_ins_label.npy", (7 - owners).astype("u4"))
    check(open_dataset(tmp_path).scans[0], points, hulls, owners)
    changes = ("--preset", "3dlg-scannet", *narrow, "--set", "steps=2", "--set", "colour=true")
    assert command("train", "detector", tmp_path, "-o", tmp_path / "run", *changes).status == 0
    assert len(ww.Detector.load(tmp_path / "run").classes) == 18
    assert "bed" in command("evaluate", "detector", tmp_path, "--model", tmp_path / "run").out


def test_sunrgbd_in_votenets_layout(tmp_path, scene, notes):
    for split in ("train", "val"):
        (folder := tmp_path / f"sunrgbd_pc_bbox_votes_50k_v1_{split}").mkdir()
        np.savez(folder / "000001_pc.npz", pc=np.hstack([scene[0], np.full_like(scene[0], 0.5)]))
        for name in ("000001", "000002"):
            np.save(
                folder / f"{name}_bbox.npy", np.column_stack([BOXES * (1, 1, 1, 0.5, 0.5, 0.5, -1), [0, 3]])
            )
    check(open_dataset(tmp_path).validation[0], scene[0], BOXES)
    assert "1 of 2 validation frames are missing: 000002" in notes.text


def test_raw_sunrgbd(tmp_path):
    def labelled(box, name):
        turn = [np.cos(box[6]), np.sin(box[6]), 0]
        return {"centroid": box[:3], "coeffs": box[[4, 3, 5]] / 2, "orientation": turn, "classname": name}

    millimetres = np.array([[0, 1500], [9000, 2001]], np.uint16)
    camera, tilt = np.array([[100.0, 0, 1], [0, 50, 1], [0, 0, 1]]), about_z(np.pi / 2)
    objects = [[labelled(BOXES[0], "bed"), labelled(BOXES[1], "chair"), labelled(BOXES[1], "cup")], []]
    objects.append(objects[0][0])
    frames = []
    for k, boxes in enumerate(objects):
        (folder := tmp_path / f"SUNRGBD/kv2/frame{k}/depth").mkdir(parents=True)
        Image.fromarray(millimetres << 3 | millimetres >> 13).save(folder / "a.png")
        paths = dict.fromkeys(("depthpath", "rgbpath"), f"/n/fs/sun3d/data/SUNRGBD//kv2/frame{k}/depth/a.png")
        frames.append(
            paths | {"K": camera, "Rtilt": tilt, "groundtruth3DBB": boxes, "rgbpath": "a/b/none.jpg"}
        )
    (toolbox := tmp_path / "SUNRGBDtoolbox/Metadata").mkdir(parents=True)
    savemat(toolbox / "SUNRGBDMeta.mat", {"SUNRGBDMeta": frames[:2]})
    savemat(tmp_path / "SUNRGBDMeta3DBB_v2.mat", {"SUNRGBDMeta": frames})
    savemat(toolbox / "allsplit.mat", {"alltest": np.array(["/n/fs/sun3d/data/SUNRGBD/kv2/frame0/"], object)})

    newer, older = open_dataset(tmp_path), open_dataset(toolbox / "SUNRGBDMeta.mat")
    assert [len(scan.read().labels) for scan in (*newer.scans, *older.scans)] == [0, 1, 0]
    points = np.array([[0.015, 1.5, 0], [0, 8, -0.16], [0.02001, 2.001, -0.04002]])
    check(newer.validation[0], points @ tilt.T, BOXES)


@pytest.mark.parametrize("stored_aligned", [False, True])
def test_scannet_in_mmdetection3ds_layout(tmp_path, scene, hulls, stored_aligned):
    points, owners = scene
    for name, values in (
        ("points", points if stored_aligned else unaligned(points)),
        ("instance_mask", owners),
    ):
        (tmp_path / name).mkdir()
        values.astype("f4" if name == "points" else "i8").tofile(tmp_path / name / "a.bin")
    frame = {
        "lidar_points": {"lidar_path": "a.bin", "num_pts_feats": 3},
        "instances": [
            {"bbox_3d": list(box[:6]), "bbox_label_3d": np.int64(k)} for k, box in enumerate(hulls, 1)
        ],
        "axis_align_matrix": ALIGNMENT.tolist(),
        "pts_instance_mask_path": "a.bin",
    }
    for split in ("train", "val"):
        (tmp_path / f"scannet_infos_{split}.pkl").write_bytes(pickle.dumps({"data_list": [frame]}))
    check(open_dataset(tmp_path).validation[0], points, hulls, owners)


@pytest.mark.parametrize(("sense", "protocol"), [(1, 2), (-1, 4), (-1, 5)])
def test_older_info_files_have_either_sense_of_yaw(tmp_path, scene, sense, protocol):
    (tmp_path / "points").mkdir()
    scene[0].tofile(tmp_path / "points/a.bin")
    labels = {"gt_boxes_upright_depth": BOXES * (1, 1, 1, 1, 1, 1, sense), "class": np.array([0, 3])}
    frame = {"pts_path": "points/a.bin", "point_cloud": {"num_features": 3}}
    frames = [
        frame | {"annos": labels | {"name": np.array(["bed", "chair"])}},
        frame | {"annos": {"gt_num": 0}},
    ]
    (tmp_path / "sunrgbd_infos_train.pkl").write_bytes(pickle.dumps(frames, protocol))
    check(open_dataset(tmp_path).scans[0], scene[0], BOXES)


def test_a_pickles_code_is_not_run(tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    (tmp_path / "sunrgbd_infos.pkl").write_bytes(pickle.dumps([MakesAFolder()]))
    with pytest.raises(ww.InputError, match=r"would run \w+\.mkdir"):
        open_dataset(tmp_path)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("scan", "labels"),
    [("a.ply", "a.csv"), ("pointclouds/a.ply", "labels/a.json"), ("lidar/a.npy", "label/a.json")],
)
def test_labels_are_found_where_tools_keep_them(tmp_path, scene, scan, labels):
    turns = [(0, 0, np.sin(box[6] / 2), np.cos(box[6] / 2)) for box in BOXES]
    write_cloud(tmp_path / scan, scene[0])
    write_boxes(
        tmp_path / labels, ww.Boxes(tuple(map(ww.Box, ("bed", "chair"), BOXES[:, :3], BOXES[:, 3:6], turns)))
    )
    (only,) = open_dataset(tmp_path).scans
    check(only, scene[0], BOXES)


def test_two_scans_cannot_share_labels(tmp_path, scene):
    for name in ("a.ply", "a.npy"):
        write_cloud(tmp_path / name, scene[0])
    write_boxes(tmp_path / "a.json", ww.Boxes())
    with pytest.raises(ww.InputError, match="could label"):
        open_dataset(tmp_path)
