"""What one would write with pandas and scikit-learn: `plain_sklearn.py JOB ARGUMENT ...`."""

import pickle
import sys
from pathlib import Path

import pandas as pd
from sklearn import compose, impute, linear_model, pipeline, preprocessing


def read(path):
    frame = pd.read_csv(path, engine="pyarrow")
    return frame.drop(columns="label"), frame["label"]


def encoder():
    numbers = compose.make_column_selector(dtype_include="number")
    others = compose.make_column_selector(dtype_exclude="number")
    return compose.make_column_transformer(
        (pipeline.make_pipeline(impute.SimpleImputer(), preprocessing.StandardScaler()), numbers),
        (impute.MissingIndicator(error_on_new=False), numbers),
        (preprocessing.OneHotEncoder(handle_unknown="ignore"), others),
    )


def model(rows, l2, solver="newton-cg", tol=1e-4):
    regression = linear_model.LogisticRegression(alpha=l2 * rows, solver=solver, tol=tol)
    return pipeline.make_pipeline(encoder(), regression)


def report(fitted, splits, folder):
    """The metrics, four of the figures, and the predictions."""
    import matplotlib

    matplotlib.use("agg")
    from sklearn import calibration, metrics

    for X, y in splits:
        p, own = fitted.predict_proba(X)[:, 1], (y == fitted.classes_[1]).to_numpy()
        for metric in ("log_loss", "roc_auc_score", "average_precision_score", "brier_score_loss"):
            getattr(metrics, metric)(own, p)
        metrics.precision_recall_fscore_support(own, p >= 0.5)
    for display, scores in (
        (metrics.RocCurveDisplay, p),
        (metrics.PrecisionRecallDisplay, p),
        (calibration.CalibrationDisplay, p),
        (metrics.ConfusionMatrixDisplay, p >= 0.5),
    ):
        display.from_predictions(own, scores).figure_.savefig(Path(folder, display.__name__))
    pd.DataFrame({"label": y, "p": p}).to_csv(Path(folder, "predictions.csv"))


def train(path, l2, folder):
    from sklearn.model_selection import train_test_split

    X, y = read(path)
    X, X_test, y, y_test = train_test_split(X, y, test_size=0.2, stratify=y, random_state=0)
    fitted = model(len(y), float(l2)).fit(X, y)
    report(fitted, [(X, y), (X_test, y_test)], folder)
    Path(folder, "model.pickle").write_bytes(pickle.dumps(fitted))


def predict(folder, path, out):
    import pyarrow as pa
    import pyarrow.csv

    fitted = pickle.loads(Path(folder, "model.pickle").read_bytes())
    p = fitted.predict_proba(pd.read_csv(path, engine="pyarrow"))
    pyarrow.csv.write_csv(pa.table({"prediction": p.argmax(1), "no": p[:, 0], "yes": p[:, 1]}), out)


def sweep(path, *penalties):
    from sklearn.model_selection import GridSearchCV

    X, y = read(path)
    grid = {"logisticregression__alpha": [float(l2) * len(y) for l2 in penalties]}
    GridSearchCV(model(len(y), 1), grid, scoring="neg_log_loss").fit(X, y)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
