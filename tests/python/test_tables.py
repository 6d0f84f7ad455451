"""A file, its DataFrame and its array give the same result."""

import gzip
import json
import os
import resource
import subprocess
import zlib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ridable as rd

COMMAND = Path(rd.__file__).parents[2] / "bin" / "ridable"
TITLES = {
    "maxcut": ["source", "target", "weight"],
    "completion": ["user", "item", "rating"],
    "ordinal": ["anchor", "near", "far"],
    "ica": ["x", "y", "z"],
}
ID_FORMATS = [
    lambda k: 3 * k + 5,
    lambda k: float(k + 1),
    lambda k: 2**62 + k,
    lambda k: 2**64 - 1 - k,
    lambda k: f"{k + 1:03}",
    lambda k: f"{k + 250}.00",
    lambda k: f"taxon;{k} é",
    lambda k: f"@user{k}",
]


def solve_one_step(problem, data, **keys):
    keys |= {"rank": 1} if problem == "completion" else {}
    result = rd.solve(problem, data, max_iterations=1, verify=False, **keys)
    return result.cost, result.output.tolist(), result.names


def sample_rows(problem, format_id, random):
    if problem == "ica":
        return random.laplace(size=(30, 3)).tolist()
    if problem == "ordinal":
        return [[format_id(int(k)) for k in random.permutation(8)[:3]] for _ in range(20)]
    pairs = random.permutation([(i, j) for i in range(6) for j in range(i if problem == "maxcut" else 6)]).tolist()
    return [[format_id(i), format_id(j), random.uniform(1, 2)] for i, j in pairs]


def add_extra_columns(frame, random):
    extra_columns = {
        "note": [f"row {k}, checked" for k in range(len(frame))],
        "timestamp": 1.7e9 + np.arange(len(frame)),
        "date": pd.date_range("2024-01-31", periods=len(frame), freq="h"),
    }
    frame = frame.copy()
    for title, values in extra_columns.items():
        if random.random() < 0.5:
            frame.insert(int(random.integers(frame.shape[1] + 1)), title, values)
    return frame


@pytest.mark.parametrize("problem", TITLES)
def test_file_dataframe_and_array_agree(tmp_path, random, problem):
    for case in range(64):
        rows = sample_rows(problem, ID_FORMATS[case % len(ID_FORMATS)], random)
        expected = solve_one_step(problem, rows)
        frame = pd.DataFrame(rows, columns=TITLES[problem])
        frame = add_extra_columns(frame if problem == "ica" else frame[random.permutation(frame.columns)], random)
        assert solve_one_step(problem, frame) == expected, frame
        assert solve_one_step(problem, frame.convert_dtypes()) == expected, frame
        path = tmp_path / random.choice(["table.csv", "table.csv.gz"])
        frame.to_csv(path, sep=random.choice([",", ";", "\t"]), index=random.random() < 0.5)
        assert solve_one_step(problem, path) == expected, frame


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(("dtype", "large_id"), [("<i8", -(2**61) - 1), (">u8", 2**64 - 1)])
def test_64_bit_ids_survive_in_arrays_and_npy_files(tmp_path, dtype, large_id, order):
    edges = np.array([[5, large_id], [large_id - 1, 5], [2**53 + 1, 7]], dtype, order=order)
    np.save(tmp_path / "edges.npy", edges)
    expected = [str(k) for k in sorted(set(edges.ravel().tolist()))]
    assert rd.solve("maxcut", edges).names == rd.solve("maxcut", tmp_path / "edges.npy").names == expected


def test_any_nonzero_boolean_byte_is_one(tmp_path):
    np.save(tmp_path / "graph.npy", np.array([[0, 255], [255, 0]], np.uint8).view(bool))
    assert rd.solve("maxcut", tmp_path / "graph.npy").metrics["cut"] == 1


@pytest.mark.parametrize("column", [["a", None, "c"], pd.array([1, None, 3], "Int64"), [1, np.nan, 3]])
def test_missing_id_is_reported_with_its_row(column):
    with pytest.raises(rd.InputError, match="row 2: the id in column 2 is missing"):
        rd.solve("maxcut", pd.DataFrame({"source": [7, 8, 9], "target": column}))


def test_dataframe_index_names_the_vertices_of_a_matrix():
    assert rd.solve("maxcut", pd.DataFrame([[0, 2], [2, 0]], ["a", "b"], ["a", "b"])).names == ["a", "b"]


def test_keys_settle_ambiguous_tables(tmp_path):
    path = tmp_path / "edges.csv"
    path.write_text("0,1\n1,2\n2,3\n")
    with pytest.raises(rd.InputError, match="has_header"):
        rd.solve("maxcut", path)
    assert [rd.solve("maxcut", path, has_header=flag).metrics["cut"] for flag in (False, True)] == [3, 2]
    path.write_text("5,1,2\n6,2,3\n")
    assert rd.solve("maxcut", path, column_roles=["weight", "source", "target"]).metrics["cut"] == 11
    assert rd.solve("maxcut:column_roles=ignore,source,target", path).metrics["cut"] == 2


def test_g2o_accepts_priors_and_decimal_commas(tmp_path):
    text = "EDGE_SE2 0 1 0.5 0 0.25\nEDGE_SE2 1 2 0.5 0 1.5\nEDGE_SE2 0 2 0.5 0 1.25\n"
    results = []
    for variant in text, text.replace(".", ","), text + "EDGE_PRIOR_SE2 0 0 0 0 1 0 0 1 0 1\n":
        (tmp_path / "poses.g2o").write_text(variant)
        results.append(solve_one_step("rotation-sync", tmp_path / "poses.g2o"))
    assert results[0] == results[1] == results[2]


@pytest.mark.parametrize("encode", [bytes, gzip.compress, lambda b: gzip.compress(b[:7]) + gzip.compress(b[7:])])
def test_reads_standard_input(encode):
    edges = "".join(f"{k} {k + 1}\n" for k in range(1, 3000)).encode()
    process = subprocess.run([COMMAND, "solve", "maxcut", "-", "--json"], input=encode(edges), capture_output=True)
    assert json.loads(process.stdout)["metrics"]["cut"] == 2999


def test_gzip_above_memory_limit_is_rejected(tmp_path):
    (tmp_path / "large.gz").write_bytes(zlib.compress(b"1" * (1 << 24), wbits=31) * 100)
    process = subprocess.run(
        [COMMAND, "solve", "maxcut", tmp_path / "large.gz"],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30)),
    )
    assert (process.returncode, "GB of memory" in process.stderr) == (2, True), process.stderr


def test_file_name_need_not_be_utf8(tmp_path):
    path = tmp_path / os.fsdecode(b"caf\xe9.csv")
    with pytest.raises(rd.InputError, match="No such file"):
        rd.solve("maxcut", path)
    path.write_text("1 2\n2 3\n3 4\n")
    assert rd.solve("maxcut", path).metrics["cut"] == 3
