import copy
import pickle
import weakref

import joblib
import numpy as np
import onnxruntime
import pandas as pd
import pytest
from helpers import assert_all_close, run_python
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import neural_network
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import deltaprop as dp
from deltaprop.errors import DataError, DivergenceError, SettingError

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

RANDOM = np.random.default_rng(0)
X, WEIGHTS = RANDOM.normal(size=(230, 6)), RANDOM.uniform(0.1, 3, 230)
LABELS = np.array(["猫", "dog", "eel"])[X[:, :3].argmax(axis=1)]
TASKS = {
    "binary": ("MLPClassifier", X[:, 0] > 0.5, {}),
    "classes": ("MLPClassifier", LABELS, {}),
    "labels": ("MLPClassifier", (X[:, :4] > 0).astype(int), {}),
    "quantity": ("MLPRegressor", X[:, 0] * X[:, 1], {}),
    "quantities": ("MLPRegressor", X[:, :2] ** 2, {}),
    "counts": ("MLPRegressor", RANDOM.poisson(np.exp(X[:, 0])), {"loss": "poisson"}),
}


@pytest.mark.parametrize("name", ["MLPClassifier", "MLPRegressor"])
def test_parameters_and_defaults_are_scikit_learns(name):
    assert getattr(neural_network, name)().get_params().items() <= getattr(dp, name)().get_params().items()


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize(
    ("options", "weights"),
    [
        ({}, None),
        ({"activation": "logistic", "alpha": 0.5, "batch_size": 17}, WEIGHTS),
        ({"solver": "sgd", "learning_rate": "invscaling", "activation": "tanh", "shuffle": False}, None),
        ({"solver": "sgd", "learning_rate": "adaptive", "tol": 0.1, "n_iter_no_change": 1}, None),
        ({"early_stopping": True, "n_iter_no_change": 2, "learning_rate_init": 0.02}, WEIGHTS),
        ({"warm_start": True, "batch_size": 500, "random_state": "state"}, None),
    ],
)
@pytest.mark.filterwarnings("ignore:.*batch_size")
def test_the_same_random_state_gives_scikit_learns_model(task, options, weights):
    name, y, more = TASKS[task]
    models = []
    for library in (dp, neural_network):
        state = np.random.RandomState(3) if options.get("random_state") else 3
        model = getattr(library, name)(
            hidden_layer_sizes=(9, 5), max_iter=25, **more, **{**options, "random_state": state}
        )
        models.append(model.fit(X, y, weights).fit(X, y, weights))
    ours, theirs = models
    for attribute, expected in vars(theirs).items():
        if attribute in ("coefs_", "intercepts_"):
            assert_all_close(getattr(ours, attribute), expected, 1e-8)
        elif attribute in ("classes_", "out_activation_") or expected is None:
            assert_array_equal(getattr(ours, attribute), expected)
        elif attribute.endswith("_") and not attribute.startswith("_"):
            assert getattr(ours, attribute) == pytest.approx(expected, rel=1e-8), attribute
    assert ours.predict(X) == pytest.approx(theirs.predict(X))
    assert ours.predict(X).dtype == theirs.predict(X).dtype


@pytest.mark.parametrize("task", ["classes", "quantity"])
def test_lbfgs_follows_scikit_learns_path(task):
    name, y, _ = TASKS[task]
    options = {"hidden_layer_sizes": 7, "solver": "lbfgs", "max_iter": 10, "alpha": 0.1, "random_state": 0}
    ours, theirs = (getattr(library, name)(**options).fit(X, y, WEIGHTS) for library in (dp, neural_network))
    assert_all_close(ours.coefs_, theirs.coefs_, 1e-6)
    assert (ours.loss_, ours.n_iter_) == (pytest.approx(theirs.loss_), theirs.n_iter_)


def test_partial_fit_goes_on_across_pickling_and_missing_classes():
    ours, theirs = (library.MLPClassifier(8, random_state=0) for library in (dp, neural_network))
    for chosen in (LABELS == "dog", LABELS != "dog", slice(0, 1), slice(None)):
        for model in (ours, theirs):
            model.partial_fit(X[chosen], LABELS[chosen], classes=["dog", "eel", "猫"])
        ours = pickle.loads(pickle.dumps(ours))
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X))


def test_assigning_to_coefs_takes_effect():
    model = dp.MLPRegressor(hidden_layer_sizes=(), max_iter=1, warm_start=True, solver="sgd").fit(X, X[:, 0])
    model.coefs_, model.intercepts_ = [np.ones((6, 1))], [[2]]
    assert_allclose(model.predict(X), X.sum(axis=1) + 2)
    model.coefs_[0][1:] = 0
    assert_allclose(model.predict(X), X[:, 0] + 2)
    assert model.fit(X, X[:, 0] + 2).loss_ < 1e-5


def test_sparse_matrices_and_data_frames_give_the_same_model():
    x = X * (X > 1)
    frame = pd.DataFrame(x, columns=list("abcde重"))
    dense, *others = (
        dp.MLPClassifier(max_iter=5, random_state=0).fit(inputs, LABELS)
        for inputs in (x, sparse.csc_matrix(x), frame)
    )
    for other in others:
        assert_all_close(other.coefs_, dense.coefs_, 1e-12)
    with pytest.raises(ValueError, match="feature names"):
        others[1].predict(frame.iloc[:, ::-1])


def test_your_own_validation_set_is_scored_and_never_trained_on():
    options = {"max_iter": 8, "random_state": 0, "learning_rate_init": 0.01}
    watched = dp.MLPClassifier(**options).fit(X[:180], LABELS[:180], X_val=X[180:], y_val=LABELS[180:])
    assert_array_equal(watched.coefs_[0], dp.MLPClassifier(**options).fit(X[:180], LABELS[:180]).coefs_[0])
    assert len(watched.validation_loss_curve_) == 8
    assert watched.validation_loss_curve_[-1] == pytest.approx(
        log_loss(LABELS[180:], watched.predict_proba(X[180:]))
    )
    assert watched.validation_scores_[-1] == watched.score(X[180:], LABELS[180:])


@pytest.mark.parametrize("solver", ["adam", "lbfgs"])
def test_early_stopping_on_your_own_validation_set(solver):
    model = dp.MLPRegressor(solver=solver, early_stopping=True, n_iter_no_change=3, random_state=0)
    model.fit(X, X[:, 0], X_val=X, y_val=-X[:, 0])
    assert model.n_iter_ == np.argmax(model.validation_scores_) + 5
    assert model.score(X, -X[:, 0]) == pytest.approx(max(model.validation_scores_))


def test_a_warm_start_that_gains_nothing_restores_the_earlier_best_weights():
    model = dp.MLPRegressor(early_stopping=True, warm_start=True, max_iter=20, random_state=0)
    best = model.fit(X, X[:, 0], X_val=X, y_val=X[:, 0]).predict(X)
    assert_array_equal(model.fit(X, -X[:, 0], X_val=X, y_val=X[:, 0]).predict(X), best)


@pytest.mark.parametrize(("class_weight", "expected"), [(None, 0.1), ("balanced", 0.5), ({"rare": 3}, 0.25)])
def test_class_weights_shift_the_probability(class_weight, expected):
    y = np.where(np.arange(100) < 10, "rare", "common")
    model = dp.MLPClassifier((), solver="lbfgs", class_weight=class_weight, random_state=0).fit(
        np.zeros((100, 1)), y
    )
    assert model.predict_proba([[0]])[0, 1] == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(
    ("loss", "expected"), [("squared_error", 11), ("absolute_error", 1), ("huber", 1 + 1 / 9)]
)
def test_robust_losses_resist_an_outlier(loss, expected):
    model = dp.MLPRegressor(
        loss, (), learning_rate_init=0.3, learning_rate="linear", max_iter=500, random_state=0
    )
    model.fit(np.zeros((10, 1)), [1] * 9 + [101])
    assert model.predict([[0]])[0] == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize(
    "options",
    [
        {"dropout": [0.1, 0.2]},
        {"activation": ["gelu", "silu"]},
        {"loss": "squared_error"},
        {"label_smoothing": 0.1},
        {"solver": "adamw"},
    ],
)
def test_additions_change_the_model_alike_on_both_engines(options):
    common = {"hidden_layer_sizes": (20, 20), "max_iter": 30, "learning_rate_init": 0.02, "random_state": 0}
    ours, reference = (
        dp.MLPClassifier(**common, **options, engine=name).fit(X, LABELS)
        for name in ("compiled", "reference")
    )
    assert ours.score(X, LABELS) > 0.95
    assert_all_close(ours.coefs_, reference.coefs_, 1e-7)
    assert not np.allclose(ours.coefs_[0], dp.MLPClassifier(**common).fit(X, LABELS).coefs_[0])


def test_a_refused_fit_leaves_the_model_whole():
    model = dp.MLPClassifier(max_iter=2).fit(X, LABELS)
    before = model.predict(X)
    with pytest.raises(ValueError, match="sample_weight"):
        model.fit(X[:, :2], X[:, 0] > 0, sample_weight=[1, 2])
    assert_array_equal(model.predict(X), before)


@pytest.mark.parametrize("estimator", [dp.MLPClassifier, dp.MLPRegressor])
def test_a_misspelt_keyword_gets_the_nearest_right_one(estimator):
    with pytest.raises(TypeError, match=f"{estimator.__name__} has no option 'epochs'.*'max_iter'"):
        estimator(epochs=3)
    for fit in (estimator().fit, estimator().partial_fit):
        with pytest.raises(SettingError, match="did you mean 'sample_weight'"):
            fit(X, X[:, 0] > 0, sample_weights=WEIGHTS)


def test_validation_weights_need_a_validation_set():
    with pytest.raises(SettingError, match="give X_val and y_val"):
        dp.MLPClassifier().fit(X, LABELS, sample_weight_val=WEIGHTS)


@pytest.mark.parametrize(
    ("method", "options"), [("fit", {}), ("fit", {"solver": "lbfgs"}), ("partial_fit", {"batch_size": 999})]
)
def test_a_warning_names_the_users_line(method, options):
    with pytest.warns(UserWarning) as caught:
        getattr(dp.MLPRegressor(max_iter=1, **options), method)(X, X[:, 0])
    assert [warning.filename for warning in caught] == [__file__]


def test_grid_search_over_processes_matches_one_process():
    search = GridSearchCV(
        dp.MLPClassifier(max_iter=5, random_state=0), {"alpha": [0, 10]}, cv=2, scoring="neg_log_loss"
    )
    alone, parallel = (
        search.set_params(n_jobs=jobs).fit(X, LABELS).cv_results_["mean_test_score"] for jobs in (1, 2)
    )
    assert_array_equal(alone, parallel)


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("form", [np.asfortranarray, sparse.csr_array, sparse.csc_matrix, "frame"])
@pytest.mark.parametrize("options", [{}, {"solver": "sgd", "learning_rate": "invscaling", "batch_size": 5}])
def test_a_stream_of_batches_gives_scikit_learns_model(task, form, options):
    """Batches of the same size share their set-up. Other fits, edits and copies come in between."""
    name, y, more = TASKS[task]
    convert = (lambda x: pd.DataFrame(x, columns=list("abcdef"))) if form == "frame" else form
    ours, theirs = (
        getattr(library, name)(hidden_layer_sizes=7, random_state=0, **more, **options)
        for library in (dp, neural_network)
    )
    keywords = {"classes": range(4) if y.ndim == 2 else np.unique(y)} if name == "MLPClassifier" else {}
    for call, size in enumerate([10, 10, 10, 10, 7, 7, 10, 10, 10, 10, 10, 10, 10, 10]):
        chosen = slice(10 * call, 10 * call + size)
        weights = WEIGHTS[chosen] if call in (6, 7) else None
        for model in (ours, theirs):
            model.partial_fit(convert(X[chosen]), y[chosen], weights, **keywords)
            model.coefs_[0] *= 0.9
            if call == 9:
                model.coefs_[1] = model.coefs_[1] + 0.1
        copy.deepcopy(ours).partial_fit(convert(X[:size]), y[:size])
        if call == 11:
            ours = pickle.loads(pickle.dumps(ours))
    assert_all_close([*ours.coefs_, ours.loss_curve_], [*theirs.coefs_, theirs.loss_curve_], 1e-9)


@pytest.mark.parametrize(
    "options",
    [{"dropout": 0.3}, {"solver": "sgd", "momentum": 0, "batch_size": 1}, {"class_weight": {"dog": 3}}],
)
@pytest.mark.parametrize("dtypes", [("float32", "float64"), ("float64", "float32")])
def test_a_stream_with_additions_and_mixed_types_is_alike_on_both_engines(options, dtypes):
    x = np.tile(X * (X > 1), 8)
    models = [
        dp.MLPClassifier(9, random_state=np.random.RandomState(0), engine=name, **options)
        for name in ("compiled", "reference")
    ]
    for call in range(5):
        chosen = slice(10 * call, 10 * call + 10)
        for model in models:
            model.partial_fit(x[chosen].astype(dtypes[call > 0]), LABELS[chosen], classes=np.unique(LABELS))
    assert_all_close(models[0].coefs_, models[1].coefs_, 1e-5)


def test_a_refused_batch_changes_nothing_in_a_stream():
    models = [
        dp.MLPClassifier(random_state=0).partial_fit(X, LABELS, classes=np.unique(LABELS)) for _ in range(2)
    ]
    for x, y in ((X * np.nan, LABELS), (X[:, 1:], LABELS), (X, np.full(len(X), "fox")), (X, LABELS[1:])):
        with pytest.raises(ValueError, match=r"NaN|features|classes|inconsistent"):
            models[0].partial_fit(x, y)
        for model in models:
            model.partial_fit(X, LABELS)
    assert_array_equal(models[0].coefs_[0], models[1].coefs_[0])


def test_a_stream_keeps_neither_the_rows_nor_the_estimator_alive():
    x = X.copy()
    model = dp.MLPRegressor().partial_fit(x, X[:, 0])
    rows, estimator = weakref.ref(x), weakref.ref(model)
    del x
    assert rows() is None
    del model
    assert estimator() is None


def test_new_settings_take_effect_in_a_stream_and_the_momentum_stays():
    model = dp.MLPRegressor(
        hidden_layer_sizes=(), solver="sgd", nesterovs_momentum=False, alpha=0, random_state=0
    )
    x, y = np.zeros((4, 1)), np.ones(4)
    first = model.partial_fit(x, y).intercepts_[0].item()
    second = model.partial_fit(x, y).intercepts_[0].item()
    model.set_params(learning_rate_init=0.2, momentum=0.5).partial_fit(x, y)
    assert model.intercepts_[0].item() == pytest.approx(second + 0.5 * (second - first) - 0.2 * (second - 1))
    with pytest.raises(SettingError, match="momentum"):
        model.set_params(momentum=2).partial_fit(x, y)


@pytest.mark.parametrize("early_stopping", [False, True])
@pytest.mark.parametrize(("epochs", "words"), [(3, "the loss rose"), (50, "non-finite")])
def test_a_fit_that_diverges_raises(early_stopping, epochs, words):
    model = dp.MLPRegressor(activation="identity", solver="sgd", learning_rate_init=1, random_state=0)
    model.set_params(max_iter=epochs, early_stopping=early_stopping, batch_size=150)
    with pytest.raises(DivergenceError, match=words):
        model.fit(X, X[:, 0])


def test_a_loss_that_is_large_from_the_start_is_no_divergence():
    y = np.where(np.arange(len(X)) < 9, 0, 1e9)
    assert dp.MLPRegressor(max_iter=2, batch_size=1, shuffle=False, random_state=0).fit(X, y).loss_ > 1e17


@pytest.mark.parametrize("form", [sparse.csr_matrix, sparse.csc_array])
def test_sparse_labels_give_sparse_predictions(form):
    y = form(TASKS["labels"][1])
    ours, theirs = (
        library.MLPClassifier(max_iter=5, random_state=0).fit(X, y).predict(X)
        for library in (dp, neural_network)
    )
    assert (type(ours), ours.dtype) == (type(theirs), theirs.dtype)
    assert_array_equal(ours.toarray(), theirs.toarray())


@pytest.mark.parametrize("form", ["csr", "csc", "coo", "dense"])
@pytest.mark.parametrize("trained_on", ["float32", "float64"])
def test_predictions_have_scikit_learns_type_and_values(form, trained_on):
    x = 9 * sparse.random_array((300, 50), density=0.1, format="csr", rng=0)
    ours, theirs = (
        library.MLPRegressor(max_iter=1, random_state=0).fit(x.astype(trained_on), np.arange(300))
        for library in (dp, neural_network)
    )
    for dtype in ("float32", "float64", "int64", "uint8"):
        for rows in (x[:2], x):
            inputs = rows.astype(dtype).toarray() if form == "dense" else rows.astype(dtype).asformat(form)
            assert ours.predict(inputs).dtype == theirs.predict(inputs).dtype
            assert_allclose(ours.predict(inputs), theirs.predict(inputs), atol=1e-4)


@pytest.mark.parametrize("form", [sparse.csr_array, sparse.csc_array])
def test_a_bad_sparse_matrix_is_refused(form):
    model = dp.MLPRegressor(max_iter=1).fit(X, X[:, 0])
    with pytest.raises(ValueError, match="NaN"):
        model.predict(form(X[:6] * np.nan))
    for position in (-1, 6):
        x = form(X[:6])
        x.indices[3] = position
        with pytest.raises(DataError, match="outside its shape"):
            model.predict(x)


@pytest.mark.parametrize("task", ["binary", "classes", "labels", "quantity"])
def test_skl2onnx_converts_a_pipeline(task):
    name, y, _ = TASKS[task]
    model = make_pipeline(StandardScaler(), getattr(dp, name)(max_iter=5, random_state=0)).fit(X, y)
    x = X.astype(np.float32)
    # skl2onnx can't be imported beside a scikit-learn that is newer than it.
    graph = pytest.importorskip("skl2onnx", exc_type=ImportError).to_onnx(model, x[:1])
    found = onnxruntime.InferenceSession(graph.SerializeToString()).run(None, {"X": x})
    expected = model.predict_proba(X) if name == "MLPClassifier" else model.predict(X)[:, None]
    assert_allclose(found[-1], expected, atol=1e-5)


def test_a_plain_fit_imports_only_what_it_needs():
    code = """
import sys
from deltaprop import MLPClassifier
MLPClassifier(max_iter=1).fit([[0], [1]], [0, 1]).predict([[0]])
print(*sys.modules)
"""
    unused = {"deltaprop.network.network", "deltaprop.training.full_batch", "deltaprop.engines.reference"}
    assert not unused & set(run_python(code).stdout.split())


def test_a_stream_may_go_back_to_a_constant_rate():
    model = dp.MLPRegressor(hidden_layer_sizes=(), solver="sgd", momentum=0, learning_rate="invscaling")
    x, y = np.zeros((4, 1)), np.ones(4)
    bias = model.set_params(random_state=0).partial_fit(x, y).intercepts_[0].item()
    model.set_params(learning_rate="constant").partial_fit(x, y)
    assert model.intercepts_[0].item() == pytest.approx(bias - model.learning_rate_init * (bias - 1))


def test_between_partial_fits_a_model_can_be_hashed_edited_and_frozen():
    x = np.random.default_rng(0).normal(size=(24, 6))
    model = dp.MLPRegressor(hidden_layer_sizes=(9, 5), activation=["relu", "relu"], random_state=0)
    model.partial_fit(x, x[:, 0])
    copy = pickle.loads(pickle.dumps(model)).set_params(activation=["tanh", "relu"])
    assert joblib.hash(model) != joblib.hash(copy)
    model.activation[0] = "tanh"
    for _ in range(2):
        assert model.partial_fit(x, x[:, 0]).loss_ == pytest.approx(copy.partial_fit(x, x[:, 0]).loss_)
        model.coefs_[0].flags.writeable = False


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
@pytest.mark.parametrize("size", [1e18, -1e30])
def test_very_large_targets_train_in_float64(method, size):
    x = X.astype(np.float32)
    y = size * (x[:, 0] + 5)
    ours = getattr(dp.MLPRegressor(max_iter=2, random_state=0), method)(x, y)
    theirs = neural_network.MLPRegressor(max_iter=2, random_state=0)
    getattr(theirs, method)(x.astype(float), y.astype(float))
    assert_allclose(ours.loss_curve_, theirs.loss_curve_)
    assert_allclose(ours.predict(x), theirs.predict(x.astype(float)), atol=1e-6)
    assert np.isfinite(ours.partial_fit(x, y).loss_)
