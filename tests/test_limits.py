"""Files and options that would fill the memory are refused, by a process that has little of it."""

import gzip
import json
import struct
import sys
import zipfile
import zlib

import numpy as np
import pytest
import xlsxwriter
from drawing import saved
from helpers import run_python, write
from PIL import Image

ZEROS = gzip.compress(bytes(2**24))  # gzip files may be joined
RUN_EACH = """
import contextlib, io, json, os, resource
os.environ.update(POLARS_MAX_THREADS="1", OMP_NUM_THREADS="1")  # each thread reserves addresses
resource.setrlimit(resource.RLIMIT_DATA, (1500 * 2**20,) * 2)
from deltaprop.cli import main
found = []
for line in {}:
    with contextlib.redirect_stderr(io.StringIO()) as messages:
        found.append([main(line.split()), messages.getvalue().splitlines()[-1]])
print(json.dumps(found))
"""


def idx_header(*shape):
    return struct.pack(f">HBB{len(shape)}I", 0, 8, len(shape), *shape)


def packed_zeros(name, member, start=b""):
    with zipfile.ZipFile(name, "w", zipfile.ZIP_DEFLATED) as archive, archive.open(member, "w") as file:
        file.write(start)
        for _ in range(6):
            file.write(bytes(2**24))
    return name


def far_cells():
    with xlsxwriter.Workbook("far.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row("A1", [1, 2])
        sheet.write("XFD1048576", 3)
    return "far.xlsx"


def gigapixel_png():
    header = b"IHDR" + struct.pack(">IIBBBBB", 40_000, 40_000, 1, 0, 0, 0, 0)
    whole = saved(Image.new("1", (8, 8)))
    return whole[:12] + header + struct.pack(">I", zlib.crc32(header)) + whole[33:]


def terabyte_npy():
    with write("huge.npy", b"").open("wb") as file:
        np.lib.format.write_array_header_1_0(
            file, {"descr": "<f8", "fortran_order": False, "shape": (10**11, 9)}
        )
    return "huge.npy"


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
def test_refusals_under_a_memory_cap():
    write("small.csv", "a,b,y\n" + "".join(f"{n % 7},{n * n % 11},{n / 3}\n" for n in range(40)))
    tensor = json.dumps({"w": {"dtype": "F32", "shape": [10**12], "data_offsets": [0, 4 * 10**12]}}).encode()
    endless, rows = gzip.compress(idx_header(10**7, 28, 28)) + ZEROS * 400, gzip.compress(b"1,2\n" * 2**22)
    cases = {
        f"train {write('a-idx3', idx_header(2**31, 999, 999))}": "over the limit",
        f"train {write('b-idx3', idx_header(10**7, 28, 28))}": "truncated",
        f"train {write('c-idx3', endless)}": "200 times",
        f"train {write('d-idx3', gzip.compress(endless))}": "200 times",
        f"train {write('rows.csv.gz', rows * 400)} --target 1": "200 times",
        f"train {write('line.csv.gz', gzip.compress(b'1' * 2**24) * 400)} --target 1": "200 times",
        f"train {packed_zeros('a.zip', 'a/1.png')}": "200 times",
        f"train {packed_zeros('a.xlsx', 'xl/worksheets/sheet1.xml')} --target 1": "200 times",
        f"train {packed_zeros('a.npz', 'x.npy')} --target 1": "200 times",
        f"train {far_cells()} --target 1": "row 1,048,576 and column XFD",
        f"train {terabyte_npy()} --target 1": "can't be read",
        f"read {write('a.png', gigapixel_png())}": "megapixels",
        f"evaluate {write('m', struct.pack('<Q', 2**42) + b'{}')} mnist": "not a deltaprop model",
        f"evaluate {write('n', struct.pack('<Q', len(tensor)) + tensor)} mnist": "not a deltaprop model",
        "train mnist --hidden 1000000000": "the limit is",
        "train small.csv --target y --hidden 20000,20000": "the limit is",
        "train small.csv --target y --hidden 9000000": "the limit is",
        "train small.csv --target y --hidden " + ",".join("1" * 5000): "the limit is",
        "train small.csv --target y --hidden 3000 --solver lm": "make it smaller",
        "lab xor --hidden 1000000000": "the limit is",
        "explain --hidden 100000,100000": "smaller",
    }
    outcomes = json.loads(run_python(RUN_EACH.format(list(cases))).stdout)
    wrong = [
        (line[:60], outcome)
        for (line, words), outcome in zip(cases.items(), outcomes, strict=True)
        if outcome[0] != 1 or words not in outcome[1] or "enough memory" in outcome[1]
    ]
    assert not wrong
