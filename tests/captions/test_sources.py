import bz2
import gzip
import lzma

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from effrob.spec.errors import EffrobError
from support.captions import jpeg, rows_of, url, write_download, write_laion, write_tar, yfcc_line

pytestmark = pytest.mark.slow

TENCH, GOLDFISH, TIGER_SHARK, TIGER = "n01440764", "n01443537", "n01491361", "n02129604"
ROWS = rows_of(['a tench, 5" long', 'my "goldfish"\nat home', "nothing; here", "tiger\tshark café"])
LABELS = {"0": TENCH, "1": GOLDFISH, "3": TIGER_SHARK}
COMPRESSORS = {
    "": bytes,
    ".gz": gzip.compress,
    ".bz2": lambda data: bz2.compress(data[:99]) + bz2.compress(data[99:]),  # as pbzip2 does
    ".xz": lzma.compress,
    ".zst": lambda data: pa.compress(data, "zstd", asbytes=True),
}


@pytest.mark.parametrize("width", [23, 25])
@pytest.mark.parametrize("suffix", COMPRESSORS)
def test_yfcc(label, tmp_path, width, suffix):
    lines = [
        yfcc_line(1, "sea,tiger+shark", width=width),
        yfcc_line(2, "tiger+balm", width=width),
        yfcc_line(3, "tiger", video=True, width=width),
        "4\tcut short\n",
        yfcc_line(5, "caf%C3%A9,%54iger", width=width),
        yfcc_line(6, "tench%2Cfried", width=width),
        yfcc_line(7, "", width=width),
    ]
    source = tmp_path / f"yfcc100m_dataset{suffix}"
    source.write_bytes(COMPRESSORS[suffix]("".join(lines).encode()))
    result = label(source)
    assert [(row["id"], row["url"], row["text"], row["label"]) for row in result.rows] == [
        ("1", url(1), "sea,tiger shark", TIGER_SHARK),
        ("5", url(5), "café,Tiger", TIGER),
    ]
    assert result.reasons == {
        "malformed": 1,
        "video": 1,
        "no caption or tags": 1,
        "no class matches": 2,
        "kept": 2,
    }
    assert result.malformed == [("line 4", f"2 columns, not {width}")]
    assert f"{source}, line 4" in result.said


@pytest.mark.parametrize("suffix", [".gz", ".bz2", ".xz", ".zst"])
def test_a_cut_download_is_refused(label, tmp_path, suffix):
    text = "".join(yfcc_line(number, "tench") for number in range(100))
    source = tmp_path / f"yfcc.tsv{suffix}"
    source.write_bytes(COMPRESSORS[suffix](text.encode())[:-30])
    with pytest.raises(EffrobError, match="cut short or damaged"):
        label(source)


@pytest.mark.parametrize(
    "saved_as",
    [
        {},
        {"sep": "\t"},
        {"sep": ";", "encoding": "utf-8-sig", "lineterminator": "\r\n"},
        {"quoting": 1, "header": ["sample_id", "Url", " Caption"]},
    ],
)
def test_tables_as_they_are_saved(label, tmp_path, saved_as):
    source = tmp_path / "captions.csv"
    pd.DataFrame(ROWS, columns=["SAMPLE_ID", "URL", "TEXT"]).to_csv(source, index=False, **saved_as)
    assert label(source).rows == label(write_laion(tmp_path / "laion.parquet", ROWS)).rows
    assert label(source).labels == LABELS


def test_json_lines(label, tmp_path):
    source = tmp_path / "captions.jsonl.gz"
    text = pd.DataFrame(ROWS, columns=["id", "url", "caption"]).to_json(
        orient="records", lines=True
    )
    source.write_bytes(gzip.compress(f'{text}{{"url": \n\n{{"url": "\\ud800"}}\n'.encode()))
    result = label(source)
    assert result.labels == LABELS
    assert result.malformed == [("line 5", "not a JSON object"), ("line 7", "not UTF-8")]


def test_a_title_and_empty_rows_are_passed_over(label, tmp_path):
    source = tmp_path / "captions.csv"
    source.write_text(f"My crawl,,\n\nid,url,text\n,,\n7,{url(7)},tench\n\n")
    assert label(source).reasons == {"kept": 1}


@pytest.mark.parametrize("line", ["{text}\t{url}\n", "{url}\t{text}\n"])
def test_two_columns_without_a_header(label, tmp_path, line):
    source = tmp_path / "cc3m.tsv"
    texts = ['" a tench', "a goldfish", 'a tiger of 90"']
    source.write_text("".join(line.format(text=text, url=link) for _, link, text in rows_of(texts)))
    assert label(source).labels == {url(0): TENCH, url(1): GOLDFISH, url(2): TIGER}


def test_a_malformed_row_costs_only_itself(label, tmp_path):
    source = tmp_path / "captions.csv"
    lines = [
        "id,url,text",
        f'1,{url(1)},"a tench',
        f"2,{url(2)},a goldfish",
        f'3,{url(3)},a tiger of 90"',
        f"4,{url(4)},a tench, fried",
        "5,,a tench",
        f"6,{url(6)},a tench in a café",
        "7",
    ]
    source.write_bytes("\n".join(lines).encode("latin-1"))
    result = label(source)
    assert result.labels == {"2": GOLDFISH, "3": TIGER}
    assert result.malformed == [
        ("line 2", "a quote is not closed, or not doubled"),
        ("line 5", "4 columns, not 3"),
        ("line 6", "no URL"),
        ("line 7", "not UTF-8"),
        ("line 8", "1 columns, not 3"),
    ]


@pytest.mark.parametrize("columns", [["id", "url", "text"], ["text", "id", "url"]])
@pytest.mark.parametrize("separator", ",\t")
def test_a_row_of_several_lines_is_not_cut_between_blocks(
    label, tmp_path, monkeypatch, columns, separator
):
    rows = rows_of(["a" + "\n," * (number % 4) + ' "tench"' for number in range(40)])
    frame = pd.DataFrame([*rows, (40, "", "tench")], columns=["id", "url", "text"])
    frame[columns].to_csv(source := tmp_path / "captions.csv", index=False, sep=separator)
    monkeypatch.setattr("effrob.captions.lines.BLOCK_CHARS", 37)
    result = label(source)
    assert sorted((int(row["id"]), row["url"], row["text"]) for row in result.rows) == rows
    assert result.malformed == [("line 102", "no URL")]


def test_parquet_with_gaps(label, tmp_path):
    texts = pa.array([b"tench", b"tiger", None, b"tench", b"tench \xff"]).view(pa.string())
    table = {
        "SAMPLE_ID": [4.1e12, float("nan"), 3.0, 4.0, 5.0],
        "URL": [url(1), url(2), url(3), None, url(5)],
        "TEXT": texts,
    }
    pq.write_table(pa.table(table), source := tmp_path / "laion.parquet")
    result = label(source)
    assert result.labels == {"4100000000000": TENCH, url(2): TIGER}
    assert result.malformed == [("row 4", "no URL"), ("row 5", "not UTF-8")]
    assert result.reasons["no caption or tags"] == 1


@pytest.mark.parametrize("name", ["table.parquet", "table.csv"])
def test_a_missing_column_lists_those_found(label, tmp_path, name):
    frame = pd.DataFrame({"link": [url(1)], "words": ["tiger balm,tench"], "n": [9]})
    source = tmp_path / name
    getattr(frame, f"to_{source.suffix[1:]}")(source, index=False)
    with pytest.raises(EffrobError, match=r"url.*found: link, words, n\."):
        label(source)
    chosen = label(source, url_column="link", text_column="WORDS", id_column="n", tags=True)
    assert chosen.labels == {"9": TENCH}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", b"url,text,caption\n", "more than one column named 'text' or 'caption'"),
        ("a.csv", "url,text\n".encode("utf-16"), "not UTF-8"),
        ("a.csv", b"", "Columns found: none"),
        ("a.csv", b"url,text\n", "No row names exactly one class"),
        ("a.csv", b"url,text\n" + b"x" * 1_000_001, "line 2: longer than the limit"),
        ("a.parquet", b"PAR1", "cut short or damaged"),
        ("a.tar", b"<html>", "cut short or damaged"),
    ],
    ids=range(7),
)
def test_refusals(label, tmp_path, name, content, message):
    (source := tmp_path / name).write_bytes(content)
    with pytest.raises(EffrobError, match=message):
        label(source, out=tmp_path / "out" / "labels.parquet")
    assert not list((tmp_path / "out").iterdir())


@pytest.mark.parametrize("layout", ["webdataset", "files"])
def test_img2datasets_output(label, tmp_path, layout):
    samples = [(link, text, jpeg(number)) for number, link, text in ROWS]
    folder = write_download(tmp_path / "images", [*samples, (url(9), "tench", None)], layout, 2)
    result = label(folder)
    assert [(row["id"], row["url"], row["label"], row["image"]) for row in result.rows] == [
        ("000000000", url(0), TENCH, {"bytes": jpeg(0)}),
        ("000000001", url(1), GOLDFISH, {"bytes": jpeg(1)}),
        ("000010001", url(3), TIGER_SHARK, {"bytes": jpeg(3)}),
    ]
    assert result.reasons == {"no class matches": 1, "kept": 3}


def test_a_shell_pattern_over_shards_and_the_files_beside_them(label, tmp_path):
    samples = [(link, text, jpeg(number)) for number, link, text in ROWS]
    folder = write_download(tmp_path / "images", samples, per_shard=2)
    assert label(*folder.iterdir()).rows == label(folder).rows


def test_bad_samples_are_counted_by_key(label, tmp_path):
    members = {
        "a.jpg": jpeg(1),
        "a.txt": b"tench",
        "._a.jpg": b"resource fork",
        "b.txt": b"tench",
        "c.jpg": jpeg(3),
        "c.json": b"{",
        "d.mp4": b"film",
        "d.txt": b"tench",
        "e.jpg": b"<html>",
        "e.txt": b"tench",
        "f.jpg": jpeg(6, (200, 200))[:-200],
        "f.txt": b"tench",
    }
    result = label(write_tar(tmp_path / "0.tar", members))
    assert result.reasons == {"malformed": 4, "video": 1, "kept": 1}
    assert [position for position, _ in result.malformed] == [f"sample '{key}'" for key in "bcef"]


def test_ids_stored_as_doubles_read_the_same_from_shards_as_from_tables(label, tmp_path):
    members = {}
    for number, written in enumerate(["4100000000000.0", "1.5e+16", "NaN"]):
        members[f"k{number}.jpg"] = jpeg(number)
        members[f"k{number}.json"] = f'{{"SAMPLE_ID": {written}, "caption": "tench"}}'.encode()
    result = label(write_tar(tmp_path / "0.tar", members))
    assert sorted(result.excluded) == ["15000000000000000", "4100000000000", "k2"]


@pytest.mark.parametrize("length", [700, 1024, 2048])
def test_a_cut_shard_is_refused(label, tmp_path, length):
    shard = write_tar(
        tmp_path / "0.tar", {"a.txt": b"tench", "a.jpg": jpeg(1)[:512], "b.txt": b"x"}
    )
    shard.write_bytes(shard.read_bytes()[:length])
    with pytest.raises(EffrobError, match=r"0\.tar is cut short"):
        label(shard)


def test_the_input_is_never_overwritten(label, tmp_path):
    source = write_laion(tmp_path / "meta" / "laion.parquet", ROWS)
    before = source.read_bytes()
    for given, out in [(source, source), (source.parent, source.with_name("labels.parquet"))]:
        with pytest.raises(EffrobError, match="Give --out another place"):
            label(given, out=out)
    assert source.read_bytes() == before
