import json

import cv2
import numpy as np
import pytest
import sample_inputs
from footage import number_of, numbered

from retrail import BadInput, Camera, open_recording
from retrail.core.pictures import encode_jpeg
from retrail.recordings import TurnUnit
from retrail.recordings.export import export

TURNS = [0.25, -1.125, 0.0, 0.5, 1.375, -0.75]
CLEAN = "image,linear_velocity,angular_velocity\n" + "".join(f"img/{n}.jpg,0.3,{t}\n" for n, t in enumerate(TURNS))


def write_pictures(folder, names):
    folder.mkdir(parents=True, exist_ok=True)
    for number, name in enumerate(names):
        (folder / name).write_bytes(encode_jpeg(numbered(number)))


def csv_log(folder, text, encoding="utf-8"):
    write_pictures(folder / "img", [f"{n}.jpg" for n in range(len(TURNS))])
    (folder / "log.csv").write_bytes(text.encode(encoding))
    return folder / "log.csv"


def read(log):
    return [(number_of(s.frame.image), round(s.command.vx, 6), round(s.turn, 6)) for s in log.samples()]


def with_header(header):
    return header + CLEAN[CLEAN.index("\n") :]


SAVED = {
    "clean": CLEAN,
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ",").replace(",jpg", ".jpg"),
    "quoted decimal commas": CLEAN.replace("0.3,", '"0,3",'),
    "accounting minuses": CLEAN.replace("-1.125", "(1.125)").replace("-0.75", "0.75-"),
    "tabs": CLEAN.replace(",", "\t"),
    "byte order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "title and blank rows": "Angular velocity, run 3\n\n,,\n" + CLEAN.replace("\n", "\n\n,,\n"),
    "upper case": CLEAN.upper(),
    "Windows paths": CLEAN.replace("img/", "C:\\Users\\Zoë\\run 1\\img\\"),
    "spaces": CLEAN.replace(",", ", "),
    "units in the header": with_header("File name,Linear velocity (m/s),Angular velocity [rad/s]"),
    "rostopic names": with_header("frame,field.linear.x,field.angular.z"),
    "short names": with_header("path,v,w"),
    "frame numbers": CLEAN.replace("img/", "").replace(".jpg", ""),
    "a header again where two logs were joined": CLEAN.replace("img/3", CLEAN.split()[0] + "\nimg/3"),
}


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_a_csv_log_reads_the_same_however_it_was_saved(tmp_path, text):
    log = open_recording(csv_log(tmp_path, text).parent)

    assert read(log) == [(n, 0.3, turn) for n, turn in enumerate(TURNS)]
    assert log.turn_unit is TurnUnit.RAD_PER_S
    assert log.problems == []


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.replace("0.3,-1.125", "0,3,-1,125"), "line 3 has 5 cells.*decimal"),
        ("v,w,image\n0,3,0,5,img/0.jpg", "line 2 has 5 cells.*decimal"),
        (with_header("image,cmd_angular,odom_angular"), "line 1.*could each be the turn"),
        (with_header("image,a,b"), "line 1: no column is the turn.*--column"),
        (CLEAN[CLEAN.index("\n") + 1 :], "line 1: no column is the turn"),
        (with_header("image,throttle,steering"), "--turn-positive"),
        (CLEAN.split()[0], "no rows"),
        ("image;speed (mm/s);omega\n0.jpg;950;0\n1.jpg;1.050;1", "line 3: 1.050 may have a thousands mark"),
        (CLEAN.replace("img/2", '"img/2'), "not CSV after line 3"),
    ],
)
def test_an_ambiguous_csv_log_is_refused_with_the_cause(tmp_path, text, cause):
    with pytest.raises(BadInput, match=cause):
        open_recording(csv_log(tmp_path, text))


def test_utf_16_is_refused_with_the_mend(tmp_path):
    with pytest.raises(BadInput, match="CSV UTF-8"):
        open_recording(csv_log(tmp_path, CLEAN, "utf-16"))


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        (with_header("Bild,Tempo,Drehung"), {"speed": "tempo", "turn": "Drehung"}),
        (CLEAN[CLEAN.index("\n") + 1 :], {"speed": "2", "turn": "3"}),
    ],
)
def test_the_user_may_name_columns_and_the_sign(tmp_path, text, columns):
    log = open_recording(csv_log(tmp_path, text), columns=columns, left_positive=False)

    assert read(log) == [(n, 0.3, -turn) for n, turn in enumerate(TURNS)]


@pytest.mark.parametrize(
    "header",
    [
        "image,time_ms,speed (cm/s),yaw rate (deg/s)",
        "image,time,speed,yaw rate\n,ms,cm/s,°/s",
        "image,time,speed,steering\n-,[ms],[cm/s],[deg/s to the left]",
    ],
)
def test_units_in_or_below_the_header_are_converted(tmp_path, header):
    log = open_recording(csv_log(tmp_path, header + "\nimg/0.jpg,1000,30,18\nimg/1.jpg,1050,30,-9\n"))

    assert read(log) == [(0, 0.3, 0.314159), (1, 0.3, -0.157080)]
    assert [frame.time_s for frame in log] == pytest.approx([1.0, 1.05])
    assert log.problems == []


@pytest.mark.parametrize("marks", [",.", ".,", " ,", "\N{NO-BREAK SPACE},", "'."])
def test_a_thousands_mark_is_not_taken_for_a_decimal_one(tmp_path, marks):
    write_pictures(tmp_path, ["1.jpg", "999.jpg", "1000.jpg"])
    rows = "999;950;950;0.25\n1,000;1,050.5;1,200;1.125".translate(str.maketrans(",.", marks))
    (tmp_path / "log.csv").write_text("frame;time;speed (mm/s);omega\n" + rows, "utf-8")

    log = open_recording(tmp_path)

    assert read(log) == [(1, 0.95, 0.25), (2, 1.2, 1.125)]
    assert [frame.time_s for frame in log] == pytest.approx([0.95, 1.0505])


def test_a_jetbot_run_past_its_thousandth_frame_survives_a_spreadsheet(tmp_path):
    write_pictures(tmp_path / "run", ["0001.jpg", "0999.jpg", "1000.jpg"])
    (tmp_path / "run.csv").write_text("999;0,5;0,25\n1.000;0,5;-0,25")

    assert read(open_recording(tmp_path)) == [(1, 0.5, 0.25), (2, 0.5, -0.25)]


def timed(times):
    header, *rows = CLEAN.split()
    return "\n".join([f"{header},time", *(f"{row},{time}" for row, time in zip(rows, times, strict=True))])


@pytest.mark.parametrize(
    ("times", "named"),
    [
        ([0, 0.5, "#VALUE!", 1.5, 2, 2.5], "line 4"),
        ([0, 0.5, -1e300, 1.5, 2, 2.5], "frame 2"),
        (["", 1500, 2000, 2500, 3000, "nan"], "line 2"),
        ([7, 7, 8, 8, 9, 9], None),
        ([f"02.01.2027 9:15:{n / 2:04.1f}" for n in range(6)], None),
        ([f"2027-01-02T09:15:{n / 2:04.1f}Z" for n in range(6)], None),
        ([f"2027-01-02T{t}+02:00" for t in ("09:59:59", "09:59:59.5", *(f"10:00:0{n / 2}" for n in range(4)))], None),
        (["58:59.0", "58:59.5", "59:00.0", "59:00.5", "59:01.0", "59:01.5"], None),
    ],
)
def test_times_survive_a_bad_cell_a_coarse_clock_and_a_spreadsheet(tmp_path, times, named):
    log = open_recording(csv_log(tmp_path, timed(times)))

    assert np.diff([sample.frame.time_s for sample in log.samples()]) == pytest.approx([0.5] * 5)
    assert {sample.stretch for sample in log.samples()} == {0}
    assert [named in problem for problem in log.problems] == [True] * bool(named)


def test_times_that_a_spreadsheet_cut_to_minutes_are_not_taken_for_seconds(tmp_path):
    log = open_recording(csv_log(tmp_path, timed([f"02/01/2027 09:{15 + n // 2}" for n in range(6)])))

    assert not log.timed
    assert "09:15" in log.problems[0]


def test_rows_sorted_in_a_spreadsheet_are_put_back_and_one_with_no_time_stands_alone(tmp_path):
    log = open_recording(csv_log(tmp_path, timed([0.4, 0.3, "?", 0.2, 0.1, 0])))

    assert [number for number, _, _ in read(log)] == [5, 4, 3, 1, 0, 2]
    assert [sample.stretch for sample in log.samples()] == [0, 0, 0, 0, 0, 1]


def test_a_column_in_another_unit_is_refused_rather_than_thinned_out(tmp_path):
    in_degrees = "image,steering\n" + "".join(f"img/{n}.jpg,{20 * turn}\n" for n, turn in enumerate(TURNS))
    with pytest.raises(BadInput, match=r"line 2: the turn's size, 5,.*another unit"):
        open_recording(csv_log(tmp_path, in_degrees), left_positive=True)

    table = csv_log(tmp_path, CLEAN.replace("0.3,", "300,"))
    with pytest.raises(BadInput, match="speed=none"):
        open_recording(table)
    assert read(open_recording(table, columns={"speed": "none"})) == [(n, 0, turn) for n, turn in enumerate(TURNS)]


def test_bad_records_are_skipped_counted_and_named_and_keep_their_index(tmp_path):
    table = csv_log(tmp_path, CLEAN.replace("-1.125", "nan").replace("0.3,0.5", "0.3,left"))
    (tmp_path / "img/4.jpg").write_bytes(b"")
    log = open_recording(table)

    assert [(s.frame.index, s.stretch) for s in log.samples()] == [(0, 0), (2, 1), (5, 2)]
    damaged, unreadable = log.problems
    assert ": 2 (log.csv line 3" in damaged
    assert "line 5: 'left' is not a number" in damaged
    assert ": 1 (img/4.jpg)" in unreadable


@pytest.mark.parametrize(("name", "sign"), [("steering", 1), ("steering", -1), ("angular_z", -1)])
def test_the_pictures_settle_a_sign_that_the_name_does_not(tmp_path, name, sign):
    wall = cv2.resize(np.random.default_rng(0).integers(0, 255, (20, 120, 3), np.uint8), (720, 120))
    lefts = np.sin(np.arange(50) / 3).round(2)
    rows = [f"image,speed,{name}"]
    for number, (left, edge) in enumerate(zip(lefts, 300 - np.cumsum([0, *(5 * lefts)]).astype(int), strict=False)):
        (tmp_path / f"{number}.jpg").write_bytes(encode_jpeg(wall[:, edge : edge + 160]))
        rows.append(f"{number}.jpg,0.5,{sign * left}")
    (tmp_path / "log.csv").write_text("\n".join(rows))

    log = open_recording(tmp_path)

    if name == "steering":
        assert [sample.turn for sample in log.samples()] == pytest.approx(lefts)
        assert log.details["sign"].startswith("left" if sign > 0 else "right")
    else:
        assert "DISAGREES" in log.details["sign"]
        assert "--turn-positive" in log.problems[0]


def test_an_export_reads_back_with_its_camera(tmp_path):
    log = open_recording(csv_log(tmp_path, CLEAN))
    log.camera = Camera(70, 0.3, 10)
    export(log, tmp_path / "out")

    again = open_recording(tmp_path / "out")

    assert (read(again), again.camera) == (read(log), log.camera)


def test_a_folder_of_pictures_with_some_other_table_stays_a_folder_of_pictures(tmp_path):
    write_pictures(tmp_path, ["0.jpg", "1.jpg"])
    (tmp_path / "poses.csv").write_text("image,x,y\n0.jpg,0,0\n1.jpg,1,0\n")

    assert open_recording(tmp_path).kind == "folder of pictures"


def tub_record(index, **changes):
    fields = {"cam/image_array": f"{index}.jpg", "user/angle": index / 10, "user/throttle": 0.5, "user/mode": "user"}
    return json.dumps({"_index": index, "_timestamp_ms": 50 * index, "_session_id": "a"} | fields | changes)


def test_a_v2_tub_follows_its_manifest_and_is_cut_at_each_break(tmp_path):
    write_pictures(tmp_path / "images", [f"{n}.jpg" for n in range(10)])
    first = [tub_record(0), tub_record(1), tub_record(2), tub_record(3), tub_record(4)[:30]]
    second = [tub_record(5), tub_record(6, _session_id="b"), tub_record(7, **{"user/mode": "local"})]
    second += [tub_record(8), tub_record(9, _timestamp_ms=9000)]
    (tmp_path / "catalog_2.catalog").write_text("\n".join(first))
    (tmp_path / "catalog_10.catalog").write_text("\n".join(second))
    listing = {"paths": ["catalog_2.catalog", "catalog_10.catalog"], "deleted_indexes": [2]}
    (tmp_path / "manifest.json").write_text("[]\n[]\n{}\n{}\n" + json.dumps(listing))
    before = {file: file.read_bytes() for file in tmp_path.rglob("*.*")}

    log = open_recording(tmp_path)

    assert read(log) == [(n, 0.5, -n / 10) for n in (0, 1, 3, 5, 6, 8, 9)]
    assert [sample.stretch for sample in log.samples()] == [0, 0, 1, 2, 3, 4, 5]
    assert "catalog_2.catalog line 5: broken JSON" in log.problems[0]
    assert {file: file.read_bytes() for file in tmp_path.rglob("*.*")} == before

    (tmp_path / "manifest.json").write_text("[]\n[]\n")
    with pytest.raises(BadInput, match=r"manifest\.json is missing or damaged"):
        open_recording(tmp_path)


def test_a_tub_that_numbers_records_again_keeps_each_and_its_order(tmp_path):
    catalog = sample_inputs.tub_2(tmp_path) / "catalog_0.catalog"
    catalog.write_text(catalog.read_text().replace('"_index": 4', '"_index": 1'))

    assert [(frame.index, number_of(frame.image)) for frame in open_recording(tmp_path)] == [
        (n, n) for n in (0, 1, 3, 4, 5)
    ]


def test_a_v1_tub_is_sorted_by_number_and_honours_its_exclusions(tmp_path):
    write_pictures(tmp_path, [f"{n}.jpg" for n in range(4)])
    for index, number in enumerate((8, 9, 10, 12)):
        (tmp_path / f"record_{number}.json").write_text(tub_record(index))
    (tmp_path / "exclude.json").write_text("[8]")

    log = open_recording(tmp_path)

    assert read(log) == [(n, 0.5, -n / 10) for n in (1, 2, 3)]
    assert [sample.stretch for sample in log.samples()] == [0, 0, 1]


@pytest.mark.parametrize("header", ["", "center,left,right,steering,throttle,brake,speed\n"])
def test_a_udacity_log_loses_no_row_with_a_header_or_without(tmp_path, header):
    table = sample_inputs.udacity_log(tmp_path)
    table.write_text(header + table.read_text())

    assert [(number, turn) for number, _, turn in read(open_recording(table))] == [
        (n, pytest.approx(0.05 + n / 10)) for n in range(6)
    ]


@pytest.mark.parametrize(
    ("numbers", "turn"), [("-0,25,1,0,30,19", 0.25), ("0,1,0,30,19", 0.0), ("0,5,1,0,30,2", -0.5), ("0,1,0,0,5", None)]
)
def test_bare_decimal_commas_in_a_udacity_log_are_mended_only_where_one_reading_fits(tmp_path, numbers, turn):
    write_pictures(tmp_path / "IMG", ["c.jpg"])
    (tmp_path / "driving_log.csv").write_text(f"D:\\IMG\\c.jpg,D:\\IMG\\l.jpg,D:\\IMG\\r.jpg,{numbers}\n")

    if turn is None:
        with pytest.raises(BadInput, match=r"line 1.*more than one way"):
            open_recording(tmp_path)
    else:
        assert [sample.turn for sample in open_recording(tmp_path).samples()] == [turn]


# The means were taken from the files with awk, and turned round where right is positive.
@pytest.mark.parametrize(
    ("name", "count", "turn_mean"),
    [
        ("jetbot", 3515, -0.0334),
        ("jetbot/1653043549.5187616", 73, -0.2306),
        ("donkey_v2", 4000, -0.0524),
        ("donkey_official", 1000, -0.1605),
        ("donkey_v1", 60, -0.0548),
        ("udacity", 300, -0.0018),
        ("udacity_variants/decimal_comma", 20, -0.3743),
        ("udacity_variants/header", 20, -0.1015),
        ("udacity_variants/relative_crlf", 20, 0.2544),
        ("udacity_variants/windows_non_ascii", 20, 0.2050),
        ("udacity_variants/windows_spaces", 20, 0.0044),
    ],
)
def test_every_real_log_has_the_right_count_and_sign(data, name, count, turn_mean):
    log = open_recording(data / "driving" / name)
    turns = [sample.turn for sample in log.samples(32)]

    assert (log.count, len(turns), log.turn_unit) == (count, count, TurnUnit.STICK)
    assert np.mean(turns) == pytest.approx(turn_mean, abs=1e-4)
