import csv

import numpy as np
import pytest

import learn
from platecore import Recording
from platewave import plot_prediction


@pytest.fixture
def saved(tmp_path):
    def save(thing, name):
        thing.save(tmp_path / name)
        return tmp_path / name

    return save


def table(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_train_finetune_evaluate_and_predict(cli, taps, saved, tmp_path):
    labels = np.where(np.arange(120) < 60, "<b>hollow</b> $^$", "=sound")
    x, y = np.arange(120) // 10 * 0.01, np.arange(120) % 10 * 0.01
    data, unseen = (saved(taps(seed=s, label=labels, x=x, y=y), f"{s}.nc") for s in (0, 1))
    model, quick = tmp_path / "model", ["--members", 1, "--epochs", 30]
    trained = cli("train", data, "-o", model, *quick, "--effect", "jitter=20 us")
    assert trained.status == 0 and "log-spectrum baseline" in trained.out
    page = (model / "report.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;hollow" in page and "<b>" not in page and page.count("<img") == 4

    again = cli("train", data, "-o", model, *quick, "--effect", "jitter=20 us")
    assert (again.status, again.out) == (0, trained.out) and "already finished" in again.err
    other = cli("train", unseen, "-o", model, *quick)
    assert other.status == 2 and "--force" in other.err

    assert cli("finetune", model, unseen, "-o", tmp_path / "tuned", "--epochs", 1).status == 0
    evaluated = cli("evaluate", model, unseen)
    assert evaluated.status == 0 and "majority class" in evaluated.out
    assert len(list(model.glob("evaluation-*.html"))) == 1

    assert cli("predict", tmp_path / "tuned", data, "-o", tmp_path / "out.csv").status == 0
    predicted = [row["predicted"] for row in table(tmp_path / "out.csv")]
    assert np.mean(predicted == np.char.replace(labels, "=", "'=")) > 0.95
    assert cli("predict", model, data, "-o", tmp_path / "out.csv").status == 2


def test_a_map_and_a_table_keep_labels_and_file_names_as_text(
    cli, tap_model, taps, saved, tmp_path
):
    labels = ('$x^$ [/bold] "a"\n\x1b[2J', "<script>")
    model = tap_model.changed(target=tap_model.design.target.changed(labels=labels))
    x, y = np.arange(12) // 3 * 0.01, np.arange(12) % 3 * 0.01
    given = np.where(np.arange(12) % 2, "", np.repeat(labels, 6))
    data = taps(12, seed=1, label=given, x=x, y=y, source=["=1+1.wav"] * 12)
    arguments = saved(model, "m"), saved(data, "a.nc"), "-o", tmp_path / "a.csv"
    assert cli("predict", *arguments, "--picture", tmp_path / "a.svg").status == 0
    rows = table(tmp_path / "a.csv")
    assert [row["predicted"] for row in rows] == np.repeat(labels, 6).tolist()
    assert rows[0]["source"] == "'=1+1.wav"
    assert "<script>" not in (tmp_path / "a.svg").read_text(encoding="utf-8")
    assert "\x1b" not in str(model.evaluate(data))
    cells = plot_prediction(model.predict(data), data).axes[0].collections[0].get_array()
    assert cells.tolist() == [[0, 0, 1, 1]] * 3


def test_whole_number_labels_come_back_as_given(cli, echo_model, echoes, saved, tmp_path):
    cli("predict", saved(echo_model, "m"), saved(echoes(4, 1), "a.nc"), "-o", tmp_path / "a.csv")
    assert [row["predicted"] for row in table(tmp_path / "a.csv")] == ["0", "10", "20", "30"]


def test_a_set_with_positions_alone_trains_a_locator(cli, echoes, saved, tmp_path):
    data, model = saved(Recording(echoes(60).data.drop_vars("label")), "a.nc"), tmp_path / "m"
    assert "median miss" in cli("train", data, "-o", model, "--members", 1, "--epochs", 1).out
    cli("predict", model, data, "-o", tmp_path / "a.csv")
    row, found = table(tmp_path / "a.csv")[3], learn.load_model(model).predict(data)
    wanted = [*found.predicted[3], found.radius[3]]
    columns = [float(row[name]) for name in ("predicted_x", "predicted_y", "radius_90")]
    assert columns == pytest.approx(wanted, abs=1e-6)


def test_data_without_labels_is_adapted_to(cli, tap_model, taps, saved, tmp_path):
    data = saved(taps(40, seed=1, label=None), "a.nc")
    result = cli("finetune", saved(tap_model, "m"), data, "-o", tmp_path / "n", "--epochs", 1)
    assert result.status == 0 and "without its labels" in result.err


def test_compare_gives_a_row_for_each_seed(cli, taps, saved, tmp_path):
    result = cli(
        "compare", saved(taps(), "a.nc"), "-o", tmp_path / "c", "--seeds", 2, "--epochs", 1
    )
    assert result.status == 0
    assert [row["majority class"] for row in table(tmp_path / "c/scores.csv")] == ["0.5", "0.5"]
    assert "Balanced accuracy" in (tmp_path / "c/report.html").read_text(encoding="utf-8")


def with_nan(recording):
    recording.data["signal"][17, 0, 0, 5] = np.nan
    return recording


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda taps: with_nan(taps()), "record 17 of"),
        (lambda taps: taps(defects=0), "a single class, 'sound'"),
        (lambda taps: taps(label=None), "has no `label`"),
        (lambda taps: taps(4, label=[0, 1, np.nan, 1]), "NaN label"),
        (lambda taps: taps(label=np.arange(120) / 7), "120 different labels"),
        (lambda taps: Recording(taps().data.assign(signal=0 * taps().data["signal"])), "all flat"),
    ],
)
def test_training_refuses_bad_data_and_writes_nothing(cli, taps, saved, tmp_path, spoil, message):
    result = cli("train", saved(spoil(taps), "a.nc"), "-o", tmp_path / "model")
    assert result.status == 2 and message in result.err
    assert not (tmp_path / "model").exists()


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda data: with_nan(Recording(data)).data, "has NaN or infinite values"),
        (lambda data: data.assign(label=data["label"] + 10), "has not seen: 40"),
        (lambda data: data.isel(sensor=[0, 1]), "1 × 2 channels (actuators × sensors), but the"),
        (lambda data: data.isel(sensor=[1, 0, 2, 3]), "check the channels' order"),
        (lambda data: data.isel(time=slice(0, None, 8)), "sample rate of 25000 Hz"),
        (lambda data: data.isel(time=slice(80)), "too short"),
        (lambda data: data.drop_vars("baseline"), "subtracts a `baseline`"),
    ],
)
def test_data_that_cannot_fit_is_refused(cli, echo_model, echoes, saved, spoil, message):
    model, data = saved(echo_model, "m"), saved(Recording(spoil(echoes(20).data)), "a.nc")
    result = cli("evaluate", model, data)
    assert result.status == 2 and message in result.err
    assert len(list(model.iterdir())) == 1


def test_a_damaged_model_is_refused(cli, tap_model, taps, saved):
    file = saved(tap_model, "m") / "model.safetensors"
    file.write_bytes(file.read_bytes()[:-100])
    result = cli("evaluate", file.parent, saved(taps(), "a.nc"))
    assert result.status == 2 and "is damaged" in result.err
