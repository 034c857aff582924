import csv

from platewave.reports import write_table


def test_only_text_that_a_spreadsheet_would_run_is_changed(tmp_path):
    safe, formulas = ["+", "-", "-3", 'a,"b"\nc', "<script>"], ["=1+1", "-A1", "@SUM(A1)", "+a"]
    write_table(path := tmp_path / "a.csv", safe, [formulas])
    with path.open(newline="", encoding="utf-8") as file:
        assert list(csv.reader(file)) == [safe, ["'" + text for text in formulas]]
