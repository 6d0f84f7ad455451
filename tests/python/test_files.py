"""File I/O: every supported dialect must give the same result as the in-memory data."""

import csv
import io
import re
import resource
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.io
from scipy import sparse

import ridable as rd

COMMAND = Path(rd.__file__).parents[2] / "bin" / "ridable"
NAMES = ["Ann", "Bo B", "Zoë", "007", "7", 'Cy "C", Jr', "Eve"]


def run_command(*arguments, limits=()):
    def set_limits():
        for kind, limit in limits:
            resource.setrlimit(kind, (limit, limit))

    return subprocess.run([COMMAND, *arguments], capture_output=True, text=True, preexec_fn=set_limits)


@pytest.fixture
def write_file(tmp_path):
    def write(contents, name="data.csv"):
        (tmp_path / name).write_bytes(contents.encode() if isinstance(contents, str) else contents)
        return tmp_path / name

    return write


def solve_one_step(problem, data, **keys):
    """Returns the cost and output after one iteration, which depend on every entry of `data`."""
    result = rd.solve(problem, data, max_iterations=1, verify=False, **keys)
    return result.cost, result.output.tolist()


def format_table(rows, random, header=None, separators=",;\t "):
    """Formats `rows` as delimited text in a random dialect."""
    separator = random.choice(list(separators))
    has_decimal_comma = separator in ";\t" and random.random() < 0.5
    exponent = random.choice(["", "E", "D"])

    def format_cell(cell):
        if not isinstance(cell, float):
            return cell
        text = f"{cell:.16e}".replace("e", exponent) if exponent else repr(float(cell))
        return text.replace(".", ",") if has_decimal_comma else text

    stream = io.StringIO()
    newline = random.choice(["\n", "\r\n", "\r"])
    quoting = csv.QUOTE_ALL if random.random() < 0.3 else csv.QUOTE_MINIMAL
    writer = csv.writer(stream, delimiter=separator, lineterminator=newline, quoting=quoting)
    stream.write(random.choice(["", "\ufeff"]) + random.choice(["", f"# comment{newline}{newline}"]))
    if header:
        stream.write(random.choice(["", f"Title{newline}"]))
        writer.writerow(header)
    for row in rows:
        writer.writerow(map(format_cell, row))
        stream.write(newline * (random.random() < 0.1))
    return stream.getvalue().removesuffix(random.choice(["", newline]))


def vary_formatting(text, random):
    """Randomizes the whitespace, exponent markers, line endings and byte order mark of `text`."""
    text = text.replace(" ", random.choice([" ", "\t", "   "]))
    text = re.sub(r"(?<=\d)e(?=[-+])", random.choice(["e", "E", "D"]), text)
    newline = random.choice(["\n", "\r\n", "\r", " \n", "\n\n"])
    return random.choice(["", "\ufeff"]) + text.replace("\n", newline)


def test_reads_matrices_and_samples_in_any_dialect(write_file, random, symmetric_matrix):
    for problem, data in ("eigenvector", symmetric_matrix), ("ica", random.laplace(size=(40, 3))):
        expected = solve_one_step(problem, write_file(pd.DataFrame(data).to_csv(header=False, index=False)))
        assert expected == solve_one_step(problem, data)
        for k in range(100):
            header = [f"channel {j}" for j in range(data.shape[1])] if k % 2 else None
            text = format_table(data, random, header)
            assert solve_one_step(problem, write_file(text)) == expected, text


def test_reads_graphs_and_labels_in_any_dialect(write_file, random):
    pairs = [(i, j) for j in range(7) for i in range(j)]
    weights = random.uniform(1, 2, len(pairs))
    matrix = sparse.coo_array((weights, np.transpose(pairs)), shape=(7, 7))
    communities = [0, 1, 1, 0, 0, 1, 0]
    expected = rd.solve("community", matrix, labels=np.array(communities))
    for k in range(100):
        names = NAMES if k % 2 else range(1, 8)
        edges = [(names[i], names[j], w) for (i, j), w in zip(pairs, weights, strict=True)]
        text = format_table(edges, random, ["Source", "Target", "Weight"] if k % 3 else None)
        classes = [(name, ["red", "blue"][community]) for name, community in zip(names, communities, strict=True)]
        labels = format_table(classes, random, ["name", "side"] if k % 5 else None)
        result = rd.solve("community", write_file(text), labels=write_file(labels, "labels.csv"))
        assert (result.cost, result.metrics) == (expected.cost, expected.metrics), text + labels
        assert result.names == (NAMES if k % 2 else [])


def test_reads_triplets_in_any_dialect(write_file, random):
    triplets = np.array([[0, 1, 2], [3, 4, 5], *(random.permutation(7)[:3] for _ in range(30))])
    expected = solve_one_step("ordinal", triplets)
    for k in range(100):
        rows = np.array(NAMES)[triplets] if k % 2 else triplets
        text = format_table(rows.tolist(), random, ["anchor", "near", "far"] if k % 3 else None)
        keys = {} if k % 3 or k % 2 else {"has_header": False}  # 0,1,2 is also the default header of pandas
        assert solve_one_step("ordinal", write_file(text), **keys) == expected, text


@pytest.mark.parametrize(
    ("problem", "name", "text"),
    [
        ("eigenvector", "a.mtx", "%%MatrixMarket matrix array real symmetric\n2 2\n1.5e+00\n-2\n3e-01\n"),
        ("maxcut", "g.txt", "4 3\n1 2 1\n2 3 -2.5e+00\n1 4 1\n"),
        ("maxcut", "p.dat-s", "2\n1\n2\n1.0 1.0\n0 1 1 2 5e-01\n1 1 1 1 1\n2 1 2 2 1\n"),
        ("rotation-sync", "p.g2o", "EDGE_SE2 0 1 0 0 5e-01\nEDGE_SE2 1 2 0 0 1\nFIX 0\n"),
        ("pose-graph", "p.graph", "VERTEX2 0 1 2 3\nEDGE2 0 1 1 0 5e-01\nEDGE2 1 2 1 0 1\nEDGE2 0 2 2 1 1\nFIX 0\n"),
    ],
)
def test_fixed_formats_accept_formatting_variants(write_file, random, problem, name, text):
    expected = solve_one_step(problem, write_file(text, name))
    for _ in range(30):
        variant = vary_formatting(text, random)
        assert solve_one_step(problem, write_file(variant, name)) == expected, variant


def test_study_file_accepts_bom_crlf_and_tabs(write_file):
    text = 'seeds = 1\n\nsolvers = ["cg"]  # one\n[[problems]]\nname = "relu"\nunits = [2, 3]\n'
    costs = [
        [run["cost"] for run in rd.compare(study=write_file(variant, "study.toml")).runs]
        for variant in (text, "\ufeff" + text.replace("\n", "\r\n").replace(" ", "\t"))
    ]
    assert costs[0] == costs[1]
    assert len(costs[0]) == 2


def test_study_file_without_solvers_uses_defaults(write_file):
    runs = rd.compare(study=write_file('seeds = 1\nproblems = "relu"\n', "study.toml")).runs
    assert len({run["solver"] for run in runs}) == 5


@pytest.mark.parametrize("kind", "?" + np.typecodes["AllInteger"] + np.typecodes["AllFloat"])
def test_reads_npy_of_any_dtype_and_order(tmp_path, random, kind):
    teachers = random.integers(1, 100, (5, 3)) * np.tri(5, 3, dtype=int)
    for byte_order in "<>":
        for memory_order in "CF":
            array = teachers.astype(np.dtype(kind).newbyteorder(byte_order), order=memory_order)
            np.save(tmp_path / "a.npy", array)
            assert solve_one_step("relu", tmp_path / "a.npy") == solve_one_step("relu", array.real.astype(float))


def generate_dataframes(values):
    row_count, column_count = values.shape
    doses, times = [0.1, 0.5, 2.5], np.arange(row_count) / 250
    for headers in (None, list("abc"), range(2019, 2019 + column_count), range(1, 1 + column_count), doses):
        for labels in None, range(1, row_count + 1), [f"s{k}" for k in range(row_count)], times:
            frame = pd.DataFrame(values, index=labels, columns=headers)
            yield from (frame, frame.rename_axis("id"), frame.rename_axis("sample"))


@pytest.mark.parametrize("dialect", [{}, {"sep": ";", "decimal": ","}, {"sep": "\t"}])
def test_pandas_matrix_csv_is_read_correctly_or_rejected(write_file, random, dialect):
    values = random.laplace(size=(12, 3))
    expected = solve_one_step("relu", values)
    for frame in generate_dataframes(values):
        for header, index in np.ndindex(2, 2):
            text = frame.to_csv(header=bool(header), index=bool(index), **dialect)
            try:
                assert solve_one_step("relu", write_file(text)) == expected, text
            except rd.InputError as error:
                assert re.search(
                    r"data\.csv, line [12]: .*(may be values|may be data|'sample'|'id'|column 1 is missing)", str(error)
                ), text
    for text in (pd.DataFrame(values).to_csv(index=index, **dialect) for index in (True, False)):
        assert solve_one_step("relu", write_file(text)) == expected


@pytest.mark.parametrize(("problem", "width"), [("maxcut", 2), ("ordinal", 3)])
@pytest.mark.parametrize("base", [0, 1])
def test_pandas_index_csv_is_read_correctly_or_rejected(write_file, random, problem, width, base):
    for k in range(40):
        rows = base + np.array([random.permutation(30)[:width] for _ in range(90)])
        rows = np.unique(rows, axis=0) if k % 2 else rows
        expected = solve_one_step(problem, rows)
        for header, index in (False, False), (True, False), (True, True):
            text = pd.DataFrame(rows).to_csv(header=header, index=index)
            try:
                assert solve_one_step(problem, write_file(text)) == expected, text
            except rd.InputError as error:
                assert re.search(r"line 1: '0,1(,2)?' may be data or a header", str(error)), text


def test_reads_correlation_matrix_with_and_without_labels(write_file, random):
    matrix = np.corrcoef(np.cumsum(random.standard_normal((12, 5000)), axis=0))
    matrix[0, 1] += 2e-16
    names = [*"bcdefghijkl", "mean"]
    for frame, has_labels in ((pd.DataFrame(matrix), False), (pd.DataFrame(matrix, names, names), True)):
        text = frame.to_csv(header=has_labels, index=has_labels)
        assert solve_one_step("eigenvector", write_file(text)) == solve_one_step("eigenvector", matrix)


def test_stacked_matrices_equal_3d_array(write_file, random):
    factors = random.standard_normal((5, 3, 8))
    matrices = factors @ factors.transpose(0, 2, 1)
    for table in matrices.reshape(15, 3), matrices.reshape(5, 9):
        text = pd.DataFrame(table).to_csv(header=False, index=False)
        assert solve_one_step("spd-mean", write_file(text)) == solve_one_step("spd-mean", matrices)


def test_completion_accepts_named_rows_and_columns(write_file, random):
    ratings = np.outer(random.uniform(1, 2, 6), random.uniform(1, 2, 7))
    users, films = list("abcdef"), NAMES
    rows = [(users[i], films[j], ratings[i, j]) for i, j in np.ndindex(6, 7) if (i, j) != (4, 5)]
    result = rd.solve("completion", write_file(format_table(rows, random, ["user", "film", "stars"])), rank=1)
    factors = dict(zip(result.names, result.output, strict=True))
    assert factors["e"] @ factors[films[5]] == pytest.approx(ratings[4, 5])
    path = write_file(format_table([*rows, ("g", "Ann", 1.0)], random))
    assert "g" in rd.solve("completion", path, rank=2).names
    with pytest.raises(rd.InputError, match="row 'g' has 1 observed entries"):
        rd.solve("completion", path, rank=2, regularize=False)


def test_start_file_skips_label_detection(write_file):
    point = "".join(f"{k / 8},{(-1) ** k}\n" for k in range(9))
    result = rd.solve("ordinal", items=9, start=write_file(point), max_iterations=0)
    assert np.array_equal(result.point, np.loadtxt(write_file(point), delimiter=","))


def test_column_selection_uses_file_column_indices(write_file, random):
    frame = pd.DataFrame(random.laplace(size=(40, 3)))
    expected = solve_one_step("ica", frame.to_numpy()[:, :2])
    for header in True, False:
        assert solve_one_step("ica", write_file(frame.to_csv(header=header)), columns="2-3") == expected


@pytest.mark.parametrize(
    ("problem", "contents", "message"),
    [
        ("eigenvector", "1,2\n2,\n", "line 2: the value in column 2 is missing"),
        ("eigenvector", "1,2\n2,NaN\n", "line 2: 'NaN' in column 2 is not a finite"),
        ("eigenvector", "1,2\n2,1,0\n", "line 2: expected 2 values"),
        ("eigenvector", "1,2\n2", "line 2: .* truncated"),
        ("eigenvector", "1,2\n2,1\n".encode("utf-16"), "UTF-16"),
        ("eigenvector", "\u2212" * 400_000, "no column of numbers"),
        *((name, "1,2\n3,1\n", "not symmetric") for name in ("eigenvector", "subspace", "z2-sync")),
        ("maxcut:form=cost", "1,2\n3,1\n", "not symmetric"),
        ("ica", "1.5,2,7,4\n4,0,5,1\n", "transposed"),
        ("dictionary", "1.5,2,7,4\n4,0,5,1\n", "each row must be a sample"),
    ],
    ids=lambda value: ascii(value)[:24],
)
def test_input_error_reports_file_and_cause(write_file, problem, contents, message):
    with pytest.raises(rd.InputError, match=rf"data\.csv.*{message}"):
        rd.solve(problem, write_file(contents))


@pytest.mark.parametrize("problem", ["subspace:n=9", "eigenvector:n=9,field=complex", "maxcut:n=9"])
def test_output_round_trips_exactly(tmp_path, problem):
    expected = rd.solve(problem).output.reshape(9, -1)
    readers = {
        "npy": np.load,
        "mtx": scipy.io.mmread,
        "txt": lambda path: np.loadtxt(path, expected.dtype),
        "csv": lambda path: np.loadtxt(path, expected.dtype, delimiter=","),
        "tsv": lambda path: pd.read_csv(path, sep="\t", header=None).to_numpy().astype(expected.dtype),
    }
    for extension, read in readers.items():
        path = tmp_path / f"out.{extension}"
        assert run_command("solve", problem, "--output", path).returncode == 0
        assert np.array_equal(read(path).reshape(9, -1), expected), extension


def test_vertex_names_round_trip(write_file, tmp_path):
    edges = pd.DataFrame({"source": NAMES[:-1], "target": NAMES[1:]})
    run_command("solve", "maxcut", write_file(edges.to_csv()), "--output", tmp_path / "cut.csv")
    assert pd.read_csv(tmp_path / "cut.csv", header=None, dtype=str)[0].tolist() == NAMES


def test_failed_write_is_atomic(write_file, tmp_path):
    existing_file = write_file("old")
    process = run_command("solve", "eigenvector", "--output", existing_file, limits=[(resource.RLIMIT_FSIZE, 100)])
    assert (process.returncode, "too large" in process.stderr) == (2, True)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_checkpoint_is_saved_after_rank_increase(tmp_path):
    point = tmp_path / "point.npy"
    arguments = ["maxcut:n=2000,rank=1,gap=1e-13", "--solver", "gd", "--max-iterations", "1000000000"]
    with subprocess.Popen([COMMAND, "solve", *arguments, "--point", point, "--save-every", "0.01"]) as process:
        while process.poll() is None and not (point.exists() and np.load(point).size > 2000):
            pass
        was_running = process.poll() is None
        process.kill()
    assert was_running
    assert rd.solve("maxcut:n=2000,rank=1", start=np.load(point), max_iterations=0).cost < 0


RESOURCE_LIMITS = [(resource.RLIMIT_AS, 1 << 30), (resource.RLIMIT_CPU, 5)]
OVERSIZED_KEYS = {
    "relu": {"units": 1e4, "dimension": 3e8},
    "tensor": {"n": 300},
    "ica": {"sources": 9e3, "samples": 1e7},
    "eigenvector": {"n": 1e4},
    "subspace": {"n": 1e4},
    "sparse-pca": {"variable_count": 1e6, "sample_count": 1e7},
    "spd-mean": {"n": 1e4, "count": 1e6},
    "phase-retrieval": {"n": 2500, "m": 9e5, "masks": 1e6},
    "dictionary": {"n": 300, "samples": 1e6},
    "feasibility": {"n": 250, "m": 3e5},
    "maxcut": {"n": 3e6},
    "phase-sync": {"n": 8e3},
    "z2-sync": {"n": 11e3},
    "community": {"n": 3e7},
    "ordinal": {"items": 1e3, "triplets": 3e7},
    "rotation-sync": {"n": 3e5},
    "pose-graph": {"n": 1e6},
    "completion": {"rows": 1e6, "columns": 1e6},
}


@pytest.mark.parametrize("problem", OVERSIZED_KEYS)
def test_rejects_keys_above_memory_limit(problem):
    for key, size in OVERSIZED_KEYS[problem].items():
        process = run_command("solve", f"{problem}:{key}={size}", limits=RESOURCE_LIMITS)
        assert (process.returncode, "GB of memory" in process.stderr) == (2, True), process.stderr
        assert run_command("solve", f"{problem}:{key}=9e15", limits=RESOURCE_LIMITS).returncode == 2


@pytest.mark.parametrize(
    "text",
    [
        "%%MatrixMarket matrix coordinate real general\n50000000 50000000 1\n1 1 1\n",
        "%%MatrixMarket matrix coordinate real general\n9 9 2000000000\n1 1 1\n",
        "%%MatrixMarket matrix array real general\n20000 20000\n1\n",
        "50000000 1\n1 2 1\n",
        "5000000 1\n1 2 1\n",
    ],
)
def test_rejects_header_sizes_above_memory_limit(write_file, text):
    process = run_command("solve", "maxcut", write_file(text), limits=RESOURCE_LIMITS)
    assert (process.returncode, "GB of memory" in process.stderr) == (2, True), process.stderr
