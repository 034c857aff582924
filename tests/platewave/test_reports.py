import csv

from platewave.reports import amount, write_table


def test_only_text_that_a_spreadsheet_would_run_is_changed(tmp_path):
    safe, formulas = ["+", "-", "-3", 'a,"b"\nc', "<script>"], ["=1+1", "-A1", "@SUM(A1)", "+a"]
    write_table(path := tmp_path / "a.csv", safe, [formulas])
    with path.open(newline="", encoding="utf-8") as file:
        assert list(csv.reader(file)) == [safe, ["'" + text for text in formulas]]


def test_amounts_take_a_prefix_where_their_unit_does():
    given = [(1.234e-9, "m"), (0.9996, "V"), (0.0, "Pa"), (0.002, "FS"), (float("nan"), "V")]
    assert [amount(*each) for each in given] == ["1.23 nm", "1 V", "0 Pa", "0.002 FS", "nan V"]
