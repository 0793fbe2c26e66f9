import gzip

import pandas as pd
import pytest

from effrob.spec.errors import EffrobError
from effrob.spec.sheets import write_csv
from effrob.spec.tables import Header, open_rows, read_table

HEADER = Header({"name"}.issubset, "`name`")


def read(file):
    return read_table(file, HEADER)


@pytest.mark.parametrize(
    "content",
    [
        b'name,size\n"a, b",1\n',
        b"\xef\xbb\xbfName;Size\r\n\r\na, b;1\r\n;\r\n",
        b"My models\t\n\nNAME\tSIZE\na, b\t 1 \n",
    ],
)
def test_a_sheet_reads_the_same_however_it_was_saved(tmp_path, content):
    (tmp_path / "sheet").write_bytes(content)
    sheet = read(tmp_path / "sheet")
    assert sheet.column(sheet.find("size")) == ["1"]
    assert [list(row.values()) for row in sheet.rows.values()] == [["a, b", "1"]]


def test_a_compressed_file_is_streamed_and_its_damage_is_named(tmp_path):
    (file := tmp_path / "a.csv.gz").write_bytes(gzip.compress(b"name\n" + b"a\n" * 10**5)[:-9])
    with open_rows(file, HEADER) as (_, rows):
        assert next(rows) == (2, ("a",))
    with pytest.raises(EffrobError, match="cut short"):
        read(file)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"name,size\na,1,5\n", "line 2: 3 cells"),
        (b"title,size\n", "Columns found: title, size"),
        ("name\né".encode("utf-16"), "Save it as UTF-8"),
    ],
)
def test_an_unreadable_sheet_is_explained(tmp_path, content, message):
    (tmp_path / "sheet").write_bytes(content)
    with pytest.raises(EffrobError, match=message):
        read(tmp_path / "sheet")


def test_formulas_are_written_as_text_and_read_back_unchanged(tmp_path):
    write_csv(pd.DataFrame({"name": ["=1+1", "plain"], "rho": [-1.5, 2]}), tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == "name,rho\n'=1+1,-1.5\nplain,2\n"
    assert read(tmp_path / "out.csv").rows[2] == {"name": "=1+1", "rho": "-1.5"}
