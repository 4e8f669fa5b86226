"""`train` with no options on five real tables, beside RealMLP, scikit-learn's MLP and gradient boosting.

pip install -e ".[bench]"
python benchmarks/tables.py FOLDER [--seeds N]

Every fifth row is the test set. FOLDER holds the files named in TABLES, from UCI and seaborn-data.
"""

import argparse
import logging
import time
import warnings
from pathlib import Path
from statistics import geometric_mean, mean

import machine  # isort: skip
import numpy as np
import pandas as pd
from sklearn import ensemble, neural_network
from sklearn.compose import TransformedTargetRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import deltaprop as dp

TABLES = {  # the file, its target, what to drop, and whether the target is classes
    "concrete": ("Concrete_Data.xls", -1, [], False),
    "energy": ("ENB2012_data.xlsx", -2, ["Y2"], False),
    "wine": ("winequality-red.csv", -1, [], False),
    "titanic": ("titanic.csv", 0, ["alive"], True),
    "letter": ("letter-recognition.data", 0, [], True),
}


def read(folder, file, target, drop):
    is_sheet = ".xls" in file
    frame = (
        pd.read_excel(folder / file, engine="calamine") if is_sheet else pd.read_csv(folder / file, sep=None)
    )
    frame = frame.dropna(how="all").dropna(axis=1, how="all")
    name = frame.columns[target]
    return frame.drop(columns=[name, *drop]), frame[name]


def deltaprop(x, y, x_test, y_test, classifies, seed):
    return dp.train((x, y), test=(x_test, y_test), seed=seed, verbose=False).predict(x_test)


def numeric(x, x_test):
    x, x_test = (pd.get_dummies(each, dtype=float).astype(float) for each in (x, x_test))
    return x.fillna(x.median()), x_test.reindex(columns=x.columns, fill_value=0).fillna(x.median())


def realmlp(x, y, x_test, y_test, classifies, seed):
    import pytabkit

    def filled(frame):
        numbers = x.select_dtypes("number")
        words = frame.drop(columns=numbers.columns).astype(object).fillna("").astype(str).astype("category")
        return frame[numbers.columns].fillna(numbers.median()).join(words)

    model = (pytabkit.RealMLP_TD_Classifier if classifies else pytabkit.RealMLP_TD_Regressor)(
        random_state=seed
    )
    return model.fit(filled(x), y.to_numpy()).predict(filled(x_test))


def sklearn_mlp(x, y, x_test, y_test, classifies, seed):
    x, x_test = numeric(x, x_test)
    regressor = TransformedTargetRegressor(
        neural_network.MLPRegressor(random_state=seed), transformer=StandardScaler()
    )
    model = neural_network.MLPClassifier(random_state=seed) if classifies else regressor
    return make_pipeline(StandardScaler(), model).fit(x, y).predict(x_test)


def boosting(x, y, x_test, y_test, classifies, seed):
    x, x_test = numeric(x, x_test)
    kind = ensemble.HistGradientBoostingClassifier if classifies else ensemble.HistGradientBoostingRegressor
    return kind(random_state=seed).fit(x, y).predict(x_test)


def measure(side, x, y, classifies, seed):
    tested, start = np.arange(len(y)) % 5 == 4, time.perf_counter()
    predicted = np.ravel(side(x[~tested], y[~tested], x[tested], y[tested], classifies, seed))
    seconds, truth = time.perf_counter() - start, y[tested].to_numpy()
    return 100 * np.mean(predicted != truth) if classifies else np.sqrt(
        np.mean((predicted - truth) ** 2)
    ), seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=3, help="of deltaprop; each peer runs once")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    logging.disable()
    print(machine.describe("pytabkit", "torch"))
    results = {side: [] for side in (deltaprop, realmlp, sklearn_mlp, boosting)}
    for number, (name, (*source, classifies)) in enumerate(TABLES.items()):
        x, y = read(options.folder, *source)
        for side, found in results.items():
            if not number:
                measure(side, x[:200], y[:200], classifies, 0)  # loads, and compiles
            runs = [
                measure(side, x, y, classifies, seed)
                for seed in range(options.seeds if side is deltaprop else 1)
            ]
            found.append([mean(each) for each in zip(*runs, strict=True)])
        cells = [
            f"{side.__name__} {found[-1][0]:.3g} in {found[-1][1]:.1f} s" for side, found in results.items()
        ]
        print(f"{name:9}{'% wrong' if classifies else 'RMSE':8}", ", ".join(cells), flush=True)
    ours, theirs = np.array(results[deltaprop]), np.array(results[realmlp])
    error, seconds = geometric_mean(ours[:, 0] / theirs[:, 0]), ours[:, 1].sum() / theirs[:, 1].sum()
    print(f"Against RealMLP: {error:.3f} of its error (geometric mean), in {seconds:.3f} of its time")


if __name__ == "__main__":
    main()
