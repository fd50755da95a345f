import gzip
import itertools
import json
import zipfile

import pandas as pd
import pytest
import xlwt

from lib.errors import InputError
from lib.notebook import save_tables
from lib.tables import PERSON, Column, column_names, describe_columns, read_table

OFFERS = {"offer": Column("id"), "impressions": Column("count"), "clicks": Column("count")}
CLEAN = "offer,impressions,clicks\nA,7081,258\nB,950,24\n购买,12000,0\n"
EXPECTED = {"offer": ["A", "B", "购买"], "impressions": [7081, 950, 12000], "clicks": [258, 24, 0]}


def read(tmp_path, text, columns=OFFERS, name="offers.csv", **options):
    (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_table(tmp_path / name, columns, **options).to_dict("list")


SAVED_AS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "byte-order mark": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("258\n", "258\r\n"),
    "empty rows": "\n\n" + CLEAN.replace("258\n", "258\n\n,,\n  \n") + ",,\n",
    "title": "Offers, spring\n\n" + CLEAN,
    "title and crlf": ("\ufeffOffers\n\n\n" + CLEAN).replace("\n", "\r\n"),
    "title on two lines": '"Offers\nin spring",,\n' + CLEAN,
    "padded title": "Clicks,,\nExported,2024-01-01,\n,,\n" + CLEAN,
    "separator hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "header case": CLEAN.replace("offer,impressions", " OFFER , Impressions"),
    "spaces": CLEAN.replace(",", ", "),
    "thousands commas": CLEAN.replace("7081", '"7,081"').replace("12000", '"12,000"'),
    "thousands points": CLEAN.replace(",", ";").replace("7081", "7.081").replace("12000", "12.000"),
    "thousands commas and semicolons": CLEAN.replace(",", ";").replace("12000", "12,000"),
    "thousands spaces": CLEAN.replace("7081", "7\u202f081"),
    "whole numbers with a point": CLEAN.replace("258", "258.0"),
    "exponent": CLEAN.replace("7081", "7.081E+03"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "utf-16, big end first": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "aligned by spaces": " " + CLEAN.replace(",", "   ").replace("\n", " \n "),
    "blank and dash for zero": CLEAN.replace("12000,0", "12000, --"),
    "units in the header": CLEAN.replace("clicks", "Clicks (all)"),
    "points settled by another column": CLEAN.replace(",", "\t")
    .replace("clicks", "clicks\tctr")
    .replace("12000\t0", "12.000\t0\t0,00 %"),
    "footnote": CLEAN + "\nReport generated on 1 May 2024\n",
    "header again": CLEAN.replace("258\n", "258\noffer,impressions,clicks\n"),
    "totals row": CLEAN + "Total,20031,282\n",
    "line break in another column": CLEAN.replace("clicks", "clicks,note").replace(
        "258", '258,"a\nb"'
    ),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_file_as_people_save_it_reads_like_the_clean_one(tmp_path, form):
    assert read(tmp_path, SAVED_AS[form]) == EXPECTED


def test_every_format_gives_the_same_table(tmp_path):
    frame = pd.DataFrame(EXPECTED)
    frame.to_parquet(tmp_path / "a[1].parquet")
    frame.to_json(tmp_path / "it's.jsonl", orient="records", lines=True)
    frame.to_json(tmp_path / "a.ndjson.gz", orient="records", lines=True)
    (tmp_path / "it's.TSV.gz").write_bytes(gzip.compress(SAVED_AS["tabs"].encode()))
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        pd.DataFrame({"Notes": ["none"]}).to_excel(book, sheet_name="notes", index=False)
        frame.to_excel(book, sheet_name="data", index=False, startrow=2, startcol=1)
    frame.to_excel(tmp_path / "a.ods", index=False)
    book = xlwt.Workbook()
    page = book.add_sheet("data")
    for i, row in enumerate([list(frame), *frame.to_numpy().tolist()]):
        for j, cell in enumerate(row):
            page.write(i, j, cell)
    book.save(str(tmp_path / "a.xls"))
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("export/README.txt", "What the offer and clicks columns mean")
        archive.writestr("__MACOSX/._one.csv", bytes(range(99)))
        archive.writestr("export/one.csv", frame[:2].to_csv(index=False))
        archive.writestr("export/prices.csv", "offer,price\nA,5\n")
        archive.writestr("export/two.csv", frame[2:].to_csv(index=False))
    for source in [*tmp_path.iterdir(), frame, frame.set_index("offer")]:
        assert read_table(source, OFFERS).to_dict("list") == EXPECTED, source


def test_a_repeated_header_is_skipped_in_any_format(tmp_path):
    rows = [line.split(",") for line in SAVED_AS["header again"].splitlines()]
    frame = pd.DataFrame(rows[1:], columns=rows[0])
    frame.to_excel(tmp_path / "a.xlsx", index=False)
    for source in (tmp_path / "a.xlsx", frame):
        assert read_table(source, OFFERS).to_dict("list") == EXPECTED


def test_values_that_spell_the_header_are_kept(tmp_path):
    text = "A,Y\n" + "A,Y\nA,N\nB,Y\nB,N\n" * 2
    found = read(tmp_path, text, {"A": Column("auto"), "Y": Column("auto")})
    assert found == {"A": list("AABB") * 2, "Y": list("YNYN") * 2}


def test_a_glob_reads_files_in_name_order_whatever_their_layout(tmp_path):
    frame = pd.DataFrame(EXPECTED)
    frame[2:].to_parquet(tmp_path / "day3.parquet")
    frame[:1].to_csv(tmp_path / "day1.csv", index=False)
    frame[1:2].iloc[:, ::-1].to_csv(tmp_path / "day2.csv", index=False, sep=";")
    frame[:0].to_csv(tmp_path / "day4.csv", index=False)
    (tmp_path / "day5.csv").touch()
    assert read_table(tmp_path / "day*", OFFERS).to_dict("list") == EXPECTED


def test_line_breaks_in_quotes_survive_in_a_file_of_many_blocks(tmp_path):
    text = "offer,note,clicks\n" + f'A,"{"x" * 200}\ny",1\n' * 100_000
    assert read(tmp_path, text, {"clicks": Column("count")}) == {"clicks": [1] * 100_000}


@pytest.mark.parametrize("ends", list(itertools.product(["\n", "\r\n", "\r"], repeat=3)))
def test_no_row_is_lost_where_line_ends_change(tmp_path, ends):
    title, early, late = ends
    text = f"Export{title * 2}offer,clicks{early}" + f"A,1{early}" * 5000 + f"B,2{late}" * 3
    assert read(tmp_path, text, {"clicks": Column("count")}) == {"clicks": [1] * 5000 + [2] * 3}


@pytest.mark.parametrize("top", ["", "Export\n", "who,n\n", "0,1\n"])
def test_positions_work_with_or_without_a_header(tmp_path, top):
    columns = {"user": Column("id", 0), "n": Column("count", "1")}
    assert read(tmp_path, top + "u1,5\nu2,6\n", columns) == {"user": ["u1", "u2"], "n": [5, 6]}


def test_ids_stay_distinct(tmp_path):
    ids = ["007", "7", "7.0", "1.10", "1.1", "9007199254740993", "9007199254740992", "1e3", "NA"]
    column = {"user": Column("id")}
    assert read(tmp_path, "user,n\n" + "".join(f"{i},1\n" for i in ids), column) == {"user": ids}
    lines = "".join(
        f'{{"user": {json.dumps(i) if i in ("007", "1e3", "NA") else i}}}\n' for i in ids
    )
    assert read(tmp_path, lines, column, "a.jsonl") == {"user": ids}
    floats = pd.DataFrame({"user": [7.0, None, 8.0]})
    assert list(read_table(floats, column)["user"]) == ["7", "8"]


def test_nested_fields_are_columns(tmp_path):
    line = '{"a\\"b": 1, "device": {"category": "it\\": 1.5"}}\n'
    columns = {"kind": Column("id", "device.category"), "n": Column("count", 'a"b')}
    assert read(tmp_path, line, columns, "a.jsonl") == {"kind": ['it": 1.5'], "n": [1]}
    assert column_names(tmp_path / "a.jsonl") == ['a"b', "device.category"]


def test_labels_merge_spellings_and_automatic_columns_find_their_type(tmp_path):
    text = (
        "action;age;sex\nView;41,5;F\n view ;NA;f \nAddToCart;7;NA\nAddToCart;8;M\nADDTOCART;9;M\n"
    )
    found = read(
        tmp_path, text, {"action": Column("label"), "age": Column("auto"), "sex": Column("auto")}
    )
    assert found["action"] == ["view", "view", "AddToCart", "AddToCart", "AddToCart"]
    assert found["age"] == pytest.approx([41.5, float("nan"), 7, 8, 9], nan_ok=True)
    assert pd.Series(found["sex"]).fillna("missing").tolist() == ["f", "f", "missing", "M", "M"]


def test_an_offer_called_total_is_kept_unless_it_is_the_total(tmp_path):
    assert read(tmp_path, CLEAN + "Total,500,3\n")["offer"][-1] == "Total"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("offer,impressions,clicks\n", "no data rows"),
        (CLEAN.replace("clicks", "taps"), "No clicks column among: offer, impressions, taps"),
        (CLEAN.replace("7081", "7,081"), "Line 2 has more fields"),
        (CLEAN.replace("950", "about 950"), "'about 950' in data row 2 is not a number"),
        (CLEAN.replace("950", "-950"), "-950 in data row 2"),
        (CLEAN.replace("950", "9.5"), "9.5 in data row 2"),
        (CLEAN.replace("12000", "12.000"), "could mean 12 or 12000"),
        (CLEAN.replace("B,", '"B,'), "Line 3 has a stray quote"),
        (bytes(range(256)), "Save it as 'CSV UTF-8'"),
    ],
)
def test_bad_input_gets_a_message_naming_the_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


def test_limits_missing_files_and_wrong_formats_are_refused(tmp_path):
    with pytest.raises(InputError, match="limit of 2 rows"):
        read(tmp_path, CLEAN, max_rows=2)
    with pytest.raises(InputError, match="No file matches"):
        read_table(tmp_path / "absent*.csv", OFFERS)
    for name in ("a.parquet", "a.xlsx", "a.jsonl", "a.csv.gz"):
        with pytest.raises(InputError, match=f"{name} cannot be read"):
            read(tmp_path, CLEAN, name=name)


def test_a_damaged_file_is_refused_rather_than_read_in_part(tmp_path):
    rows = [f"offer {i},{i * 7919},1\n" for i in range(100_000)]
    zipped = gzip.compress((CLEAN + "".join(rows)).encode())
    for cut in (len(zipped) // 2, len(zipped) // 2 + 20_000, len(zipped) - 4):
        with pytest.raises(InputError, match="cannot be read"):
            read(tmp_path, zipped[:cut], name="cut.csv.gz")
    with pytest.raises(InputError, match="Line 5 has a stray quote"):
        read(tmp_path, CLEAN + '"big tv,9,1\n' + "".join(rows[:500]) + 'tv 55",9,1\n')


def test_a_first_row_with_a_written_date_is_not_a_header(tmp_path):
    text = "ab,13 Oct 2024 10:00\ncd,14 Oct 2024 10:00\n"
    assert read(tmp_path, text, {"user": Column("id", 0)}) == {"user": ["ab", "cd"]}


def test_files_of_a_glob_must_agree_on_the_column(tmp_path):
    (tmp_path / "1.csv").write_text("user_id,n\nu,1\n")
    (tmp_path / "2.csv").write_text("user_id,user\nu,other\n")
    with pytest.raises(InputError, match="would be 'user', but an earlier file's is 'user_id'"):
        read_table(tmp_path / "*.csv", {"user": Column("id", aliases=["user_id"])})


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-16"])
@pytest.mark.parametrize("n_plain", [0, 300_000])
def test_accents_survive_wherever_the_first_one_stands(tmp_path, encoding, n_plain):
    names = ["Köln", "5 € off", "crème brûlée", "“Año”"]
    text = "offer,n\n" + "A,1\n" * n_plain + "".join(f"{name},1\n" for name in names)
    found = read(tmp_path, text.encode(encoding), {"offer": Column("id")})
    assert found["offer"] == ["A"] * n_plain + names


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["25%", "2.5 %", "0.5"], [0.25, 0.025, 0.5]),
        (["12,5%", "-3%"], [0.125, -0.03]),
        (["12.50 EUR", "-12.50 EUR", "EUR -3", "€ 1,200.00"], [12.5, -12.5, -3, 1200]),
        (["R$ 1.234,50", "12,50", "(R$ 3,00)", "4,00-"], [1234.5, 12.5, -3, -4]),
        (["-$5", "$-5", "($5.00)", "$1,23,456.50"], [-5, -5, -5, 123456.5]),
        (["1", "#DIV/0!", "--", "None", "NA", ""], [1] + [float("nan")] * 5),
    ],
)
def test_numbers_as_reports_write_them(cells, expected):
    frame = pd.DataFrame({"x": cells, "name": "a"})
    found = read_table(frame, {"x": Column("number"), "name": Column("id")})["x"]
    assert list(found) == pytest.approx(expected, nan_ok=True)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["None", "10", "20"], ["None", "10", "20"]),
        (["None", "10%", "N/A"], ["None", "10%", None]),
        (["None", "mail", "call"], ["None", "mail", "call"]),
        (["NA", "EU", "APAC"], ["NA", "EU", "APAC"]),
        (["NA", "Europe", "null"], ["NA", "Europe", None]),
        (["NA", "control", "mail"], [None, "control", "mail"]),
        (["NA", "Yes", "No", "None"], [None, "Yes", "No", None]),
        (["None", "0", "1"], [None, 0, 1]),
        (["NA", "10", "20"], [None, 10, 20]),
        (["None", *map(str, range(20, 40))], [None, *range(20, 40)]),
    ],
)
def test_none_and_na_are_missing_only_where_the_column_shows_it(cells, expected):
    frame = pd.DataFrame({"x": cells, "name": "a"})
    found = read_table(frame, {"x": Column("auto"), "name": Column("id")})["x"]
    assert [None if pd.isna(cell) else cell for cell in found] == expected


def test_a_table_that_we_wrote_reads_back_as_it_was(tmp_path):
    offers = ["-10%", "+1 free", "=SUM(A1)", "@home", "'tis the season", "-5"]
    save_tables(tmp_path, split=pd.DataFrame({"offer": offers, "share": 0.1}))
    assert list(read_table(tmp_path / "split.csv", {"offer": Column("id")})["offer"]) == offers


@pytest.mark.parametrize(
    "ids",
    [
        ["1.23450E+15", "u7"],
        ["1,2345E+15"],
        ["5E+11"],
        [f"{123456789012345 + i}0000" for i in range(9)],
    ],
)
def test_ids_that_a_spreadsheet_rounded_are_refused(ids):
    with pytest.raises(InputError, match="spreadsheet has lost digits"):
        read_table(pd.DataFrame({"user": ids}), {"user": Column("id")})


def test_rows_repeat_across_files_only_where_they_can_be_identified(tmp_path):
    (tmp_path / "a.csv").write_text("id,spend\n1,5\n2,0\n2,0\n")
    (tmp_path / "b.csv").write_text("spend,id\n0,2\n0,3\n")
    columns = {"spend": Column("number")}
    assert len(read_table(tmp_path / "*.csv", columns, identified_by=["person"])) == 5
    columns["person"] = PERSON
    once = read_table(tmp_path / "*.csv", columns, identified_by=["person"], origins=True)
    assert list(once["person"]) == ["1", "2", "2", "3"]
    assert list(once["source_file"]) == ["a.csv", "a.csv", "b.csv", "b.csv"]
    assert once.attrs["set_aside"]["a copy in another file"] == 1
    assert describe_columns(once) == "Took “spend” as the spend, “id” as the person."


def test_json_keys_may_be_many_rare_or_late(tmp_path):
    records = [{"user": "u", f"key{i % 70}": i} for i in range(26_000)]
    records.append({"user": "v", "late": {"deep": {"deeper": "x"}}})
    (tmp_path / "user=partition").mkdir()
    path = tmp_path / "user=partition" / "a.jsonl"
    path.write_text("\n".join(map(json.dumps, records)))
    found = read_table(path, {"user": Column("id"), "x": Column("id", "late.deep.deeper")})
    assert found["user"].value_counts().to_dict() == {"u": 26_000, "v": 1}
    assert found["x"].dropna().to_dict() == {26_000: "x"}


def test_a_long_file_is_refused_before_its_rows_are_read(tmp_path, monkeypatch):
    monkeypatch.setattr("lib.tables.reading._fetch", None)
    frame = pd.DataFrame(EXPECTED).sample(5000, replace=True, random_state=0)
    frame.to_csv(tmp_path / "a.csv.gz", index=False)
    frame.to_csv(tmp_path / "a.zip", index=False)
    frame.to_parquet(tmp_path / "a.parquet")
    frame.to_json(tmp_path / "a.jsonl.gz", orient="records", lines=True)
    for source in [*tmp_path.iterdir(), frame]:
        with pytest.raises(InputError, match="limit of 1,000 rows"):
            read_table(source, OFFERS, max_rows=1000)


def test_columns_of_one_name_are_told_apart_by_position():
    frame = pd.DataFrame([["a", "b", "c"]], columns=["offer", "note", "note"])
    assert read_table(frame, {"offer": Column("id"), "note": Column("id", 2)})["note"][0] == "c"
    with pytest.raises(InputError, match="Several columns could be the note"):
        read_table(frame, {"note": Column("id")})


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("cell", ['"Zoë"', ' "Zoë"'])
def test_a_header_cell_may_span_lines(tmp_path, line_end, encoding, cell):
    text = '"Customer\nID",name\n' + f"7,{cell}\n" * 200
    (tmp_path / "a.csv").write_text(text, encoding, newline=line_end)
    found = read_table(tmp_path / "a.csv", {"customer_id": Column("id"), "name": Column("text")})
    assert found.to_numpy().tolist() == [["7", "Zoë"]] * 200
