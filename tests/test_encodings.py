"""Text files are read in the encoding that they were saved in."""
# ruff: noqa: RUF001

import gzip
from pathlib import Path

import pytest
from helpers import csv_text, write

from deltaprop.data.formats import csv_file
from deltaprop.data.formats.csv_file import read_csv, read_csv_chunks
from deltaprop.data.read_options import ReadOptions
from deltaprop.data.unpacking import BLOCK_BYTES

WESTERN_HEADERS = [
    "Temperature (°C)", "Size (µm)", "Año", "Area (m²)", "Density (kg/m³)", "Angle (°)", "Strain (µm/m)",
    "Tolerance (±mm)", "Price (€)", "Cost (£)", "Ø (mm)", "Temp °F", "Conductivity (µS/cm)",
    "Viscosity (Pa·s)", "Stress (N/mm²)", "Spacing (Å)", "Salinity (‰)", "Größe", "Höhe", "Länge (m)",
    "Druckfestigkeit (N/mm²)", "Prüfkörper", "Maß", "Außentemperatur", "Wärmeleitfähigkeit", "Stück",
    "Température", "Durée", "Résistance à la compression", "Débit (m³/h)", "Année", "Qualité", "Épaisseur",
    "Coût", "Âge", "Presión", "Tamaño", "Día", "Concentração", "Preço", "Umidità", "Längd", "Nº",
    "T (°C),RH (%),PM2.5 (µg/m³)", "Größe,Höhe,Länge", "Année,Durée,Température (°C)", "Customer’s age",
    "Range 1–5", "Zylinder-Ø,Öltemperatur,Übersetzung", "Elève,Créé,Été",
    "Temp °C,Rad W/m²", "µg/m³", "ÄÖÜ", "HÖHE,LÄNGE", "PRODUÇÃO,SITUAÇÃO", "DESCRIÇÃO", "AÑO", "TEMPÉRATURE",
]  # fmt: skip
CHINESE_HEADERS = [
    "温度", "强度", "高,宽", "产量", "性别", "水灰比,抗压强度(MPa)", "姓名,成绩", "温度,强度", "标签",
    "类别", "数字", "序号", "编号", "时间", "日期", "价格", "压力", "湿度", "流量", "速度", "年龄", "质量",
    "密度", "电压", "电流", "功率", "长度", "浓度", "销量", "结果", "目标", "等级", "面积", "硬度", "位移",
    "应力", "转速", "负荷", "水泥,粉煤灰,矿渣,减水剂", "温度(℃)", "含水率（%）", "样本1", "PM2.5浓度",
    "年", "月", "重", "标题", "合计", "粒径(μm)", "品种", "体重,身高",
    "A组,B组,C组,D组,E组,F组,G组,H组,I组,J组", "温度_in,温度_out,温度_min,温度_max,温度_avg",
    "X方向,Y方向,Z方向,A方向", "σ(MPa),ε", "α,β", "ρ,μ,η", "λ(nm)", "φ", "T(℃)",
]  # fmt: skip
# A word that comes many times must not outweigh the others.
WESTERN_HEADERS.append(",".join(f"T{number} (°C)" for number in range(20)))
CHINESE_HEADERS.append(",".join(f"特征{number}" for number in range(20)))


def read(text, encoding):
    return read_csv(write("t.csv", text.encode(encoding)), ReadOptions())


@pytest.mark.parametrize(("before", "after", "rows"), [("x,", "", 2), ("id,time,", ",load,result", 300)])
@pytest.mark.parametrize(
    ("encoding", "headers"),
    [
        ("cp1252", WESTERN_HEADERS),
        ("gbk", CHINESE_HEADERS),
        ("gb18030", ["面积(m²)", "粒径(µm),温度"]),
        ("utf-8", WESTERN_HEADERS + CHINESE_HEADERS),
        *(
            (encoding, ["plain", *WESTERN_HEADERS[::6], *CHINESE_HEADERS[::6]])
            for encoding in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be")
        ),
    ],
)
def test_headers_come_back_as_written(encoding, headers, before, after, rows):
    for header in headers:
        names = f"{before}{header}{after}".split(",")
        numbers = [[row + 0.125] * len(names) for row in range(rows)]
        assert read(csv_text([names, *numbers]), encoding).columns == names


@pytest.mark.parametrize("repeats", [1, 200])
@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        *(("cp1252", words) for words in ("München Köln", "Genève Orléans", "sí no", "20° 45°", "café thé")),
        *(("gbk", words) for words in ("男 女", "是 否", "合格 不合格", "北京 上海 广州", "高 中 低")),
        ("gbk", " ".join(f"第{number}组" for number in range(30))),
    ],
)
def test_categories_come_back_as_written(encoding, words, repeats):
    cells = words.split() * repeats
    table = read(csv_text([["n", "kind"], *enumerate(cells)]), encoding)
    assert table.frame["kind"].to_list() == cells


def test_valid_utf_8_is_always_read_as_utf_8():
    """The bytes of a few Chinese words in GBK are valid UTF-8 too. On their own, they need the option."""
    text = "x,状态\n1,2\n"
    assert read(text, "gbk").columns == ["x", "状态".encode("gbk").decode()]
    assert read_csv(Path("t.csv"), ReadOptions(encoding="gbk")).columns == ["x", "状态"]


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize(("encoding", "word"), [("gbk", "温度"), ("cp1252", "café"), ("utf-8", "café")])
def test_the_only_clue_may_end_a_long_file(encoding, word, pack):
    text = "n,kind\n" + f"1,{'a' * 1000}\n" * (BLOCK_BYTES // 900) + f"2,{word}"
    table = read_csv(write("t.csv", pack(text.encode(encoding))), ReadOptions())
    assert table.frame["kind"][-1] == word


@pytest.mark.parametrize("encoding", ["utf-8", "gbk", "utf-16", "utf-16-le"])
@pytest.mark.parametrize("size", range(40, 46))
def test_the_sample_may_end_inside_a_character(encoding, size, monkeypatch):
    monkeypatch.setattr(csv_file, "BLOCK_BYTES", size)
    assert read("温度,强度\r" + "1,合格\r" * 50, encoding).columns == ["温度", "强度"]


def test_a_detected_encoding_is_noted_once(monkeypatch):
    monkeypatch.setattr(csv_file, "HEAD", 1000)
    monkeypatch.setattr(csv_file, "BLOCK", 1000)
    text = "x,Año\n" + "1,2\n" * 1000
    (note,) = read(text, "cp1252").notes
    assert "cp1252" in note and "--encoding" in note
    first, *later = read_csv_chunks(Path("t.csv"), ReadOptions())
    assert first.notes == (note,)
    assert later and not any(chunk.notes for chunk in later)

    assert read_csv(Path("t.csv"), ReadOptions(encoding="cp1252")).notes == ()
    assert read(text, "utf-8").notes == read(text, "utf-8-sig").notes == ()
