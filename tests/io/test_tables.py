import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from whatwhere.errors import InputError
from whatwhere.io import read_cloud
from whatwhere.io.table import open_table

ROWS = [[1.5, -2.25, 1003.0], [4.0, 5.5, 6.125]]
quick = settings(derandomize=True, database=None, deadline=None, max_examples=60)


@pytest.fixture(scope="module")
def save(tmp_path_factory):
    def save(text, name="a.csv", encoding="utf-8"):
        path = tmp_path_factory.getbasetemp() / name
        path.write_bytes(text.encode(encoding))
        return path

    return save


@pytest.mark.parametrize(
    "text",
    [
        "  1.5   -2.25 1003\n\n4 5.5 6.125",
        "1.5, -2.25, 1.003e3,\r\n4, 5.5, 6.125,\r\n",
        "\ufeffX;Y;Z\r\n1,5;-2,25;1003\r\n;;\r\n4;5,5;6,125\r\n",
        "sep=;\nKitchen, 3 May 2024;;\nZ (m);X (m);Y (m)\nm;m;m\n1.003,0;1,5;−2,25\n6,125;4;5,5\n",
        "//X Y Z\n2\n1.5 -2.25 1003\nnan nan nan\n# a comment\n4 5.5 6.125\n",
        'id,note,x,y,z\n1,"by the door, left",1.5,-2.25,"1,003.0"\n2,,,,\n3,,4,5.5,6.125\n',
        '"1,5","-2,25",1003\n4,"5,5","6,125"\n',
        "Scan of room 12\nP1\t1,5\t-2,25\t1003\nP2\t4\t5,5\t6,125\n",
        "Northing,Easting,Elevation\n-2.25,1.5,1003\nNorthing,Easting,Elevation\n5.5,4,6.125\n",
    ],
)
def test_text_as_people_save_it(save, text):
    assert read_cloud(save(text)).points.tolist() == ROWS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,234\t5,678\t9,012\n", "decimals or thousands"),
        ("1,5;2.5;3\n", "mixes decimal marks"),
        ("x,y,z\n1,5,2,5,3,5\n", "line 2 has 6 values"),
        ("1 2 3\n4 5 6\n7 8", "line 3 has 2 values"),
        ("1 oops 3\n4 5 6\n7 8 9\n", "line 1: 'oops'"),
        ("lat,lon,alt\n1,2,3\n", "name x, y, z"),
        ("x,y,z,x\n1,2,3,4\n", "twice"),
        ("".join(f"{i},0.5,0.6,0.7\n" for i in range(9)), "point number"),
        ("x,y,z\n", "no rows"),
    ],
)
def test_unclear_text_gets_a_message(save, text, message):
    with pytest.raises(InputError, match=message):
        read_cloud(save(text))


def test_utf16_is_named_as_the_cause(save):
    with pytest.raises(InputError, match="UTF-8"):
        read_cloud(save("1\t2\t3\n", encoding="utf-16"))


def test_pts_with_two_scans(save):
    text = "1\n1.5 -2.25 1003 90 10 20 30\n1\n4 5.5 6.125 80 40 50 60\n"
    cloud = read_cloud(save(text, "a.pts"))
    assert cloud.points.tolist() == ROWS
    assert cloud.colors.tolist() == [[10, 20, 30], [40, 50, 60]]
    with pytest.raises(InputError, match="cut off"):
        read_cloud(save(text + "5\n", "a.pts"))


def test_named_columns_keep_text_as_typed(save):
    table = open_table(save("X;Y;Z;Name\n1,5;2;3;0012\n4;5;6;=1+1\n"), ("name", "x", "y", "z"))
    assert table.texts("name") == ["0012", "=1+1"]
    assert table.numbers("z", "x").tolist() == [[3, 1.5], [6, 4]]


@quick
@given(
    rows=st.lists(st.tuples(*[st.floats(-1e7, 1e7)] * 3), min_size=1, max_size=6),
    marks=st.sampled_from([",.", ";.", ";,", "\t.", "\t,", " .", " ,", "|."]),
    order=st.permutations(range(3)),
    title=st.sampled_from(["", "\ufeff", "Survey 7\n\n"]),
    newline=st.sampled_from(["\n", "\r\n", "\r", "\n\n"]),
)
def test_every_dialect_gives_the_same_points(save, rows, marks, order, title, newline):
    table = ["xyz", *([f"{value:.4f}".replace(".", marks[1]) for value in row] for row in rows)]
    text = title + newline.join(marks[0].join(cells[i] for i in order) for cells in table)
    np.testing.assert_allclose(read_cloud(save(text)).points, rows, rtol=0, atol=1e-4)


@quick
@given(
    header=st.sampled_from(
        [
            ("a.xyz", "1 2 3\n"),
            ("a.pcd", "FIELDS x y z\nPOINTS 2\nDATA ascii\n1 2 3\n"),
            (
                "a.ply",
                "ply\nformat ascii 1.0\nelement vertex 2\nproperty float x\nproperty float y\n"
                "property float z\nend_header\n1 2 3\n",
            ),
        ]
    ),
    tail=st.lists(st.sampled_from([*'0179.,;- \t\ne"', "nan", "inf", "1e999"])).map("".join),
)
def test_any_ending_gives_finite_points_or_one_line(save, header, tail):
    try:
        cloud = read_cloud(save(header[1] + tail, header[0]))
    except InputError as error:
        assert "\n" not in str(error)
    else:
        assert np.isfinite(cloud.points).all()
