"""The tables that `evaluate` and `path` fit models to."""

import datetime

import numpy as np
import pandas as pd
import pytest
from support import refused

from foldwise._cli.data import Data

ROWS = 30
TABLE = pd.DataFrame(
    {
        "dose": np.linspace(0.5, 15, ROWS),
        "site": np.resize(["Köln", "Average", "None"], ROWS),
        "seen": pd.date_range("2024-01-30", periods=ROWS).strftime("%Y-%m-%d"),
        "y": np.arange(ROWS) / 4,
    }
)


def load(folder, table=TABLE, text=None, **options):
    path = folder / "data.csv"
    path.write_text(table.to_csv(index=False) if text is None else text, encoding="utf-8")
    return Data(target="y", **options).load(str(path))


def with_cell(column, value):
    return TABLE.assign(**{column: [*TABLE[column][:4], value, *TABLE[column][5:]]})


def test_columns_get_their_types(tmp_path):
    features = load(tmp_path, with_cell("dose", "n/a")).features
    assert features.row(0) == (0.5, "Köln", datetime.date(2024, 1, 30))
    assert features.row(2)[1] == "None"
    assert (features.height, features["dose"].null_count()) == (ROWS, 1)


@pytest.mark.parametrize(
    "text",
    [
        TABLE.to_csv(),
        TABLE.to_csv(sep=";", decimal=",", index=False),
        "\ufeffDoses\n\n" + TABLE.rename(columns={"y": "Y "}).to_csv(index=False) + ",,,\n",
    ],
    ids=["an index", "decimal commas", "a title"],
)
def test_a_table_as_people_save_it_reads_as_the_clean_one(tmp_path, text):
    clean, saved = load(tmp_path), load(tmp_path, text=text)
    assert saved.features.equals(clean.features)
    assert saved.target.to_list() == clean.target.to_list()


def test_a_row_of_totals_is_left_out_with_a_warning(tmp_path):
    with pytest.warns(UserWarning, match="Summary rows .Total."):
        assert load(tmp_path, text=TABLE.to_csv(index=False) + "232.5,Total,,108.75\n").features.height == ROWS


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (with_cell("dose", "about 3"), "row 6, column 'dose': 'about 3' is not a number"),
        (with_cell("y", "high"), "row 6, column 'y': 'high' is not a number"),
        (with_cell("y", None), "row 6, column 'y': the value is missing"),
        (with_cell("seen", "2024-02-31"), "row 6, column 'seen': '2024-02-31' is no date"),
        (TABLE.assign(seen="01/02/2024"), "ambiguous.*day-first.*01 February 2024.*month-first.*02 January 2024"),
        (TABLE.assign(dose=[f"{dose} mg" for dose in TABLE.dose]), "Move the unit"),
    ],
)
def test_text_among_numbers_or_dates_is_refused(tmp_path, table, message):
    with refused(message):
        load(tmp_path, table)


def test_an_infinite_feature_is_refused_by_its_place(tmp_path):
    with refused("row 6, column 'dose': the value is infinite"):
        load(tmp_path, with_cell("dose", np.inf))
    assert load(tmp_path, with_cell("dose", np.inf), drop=["dose"]).features.columns == ["site", "seen"]


def test_a_column_may_be_declared_categorical_or_dropped(tmp_path):
    table = with_cell("dose", "about 3")
    assert load(tmp_path, table, categorical=["dose"]).features["dose"][4] == "about 3"
    assert load(tmp_path, table, drop=["dose"]).features.columns == ["site", "seen"]
