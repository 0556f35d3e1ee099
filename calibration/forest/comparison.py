"""The apple paper's table of ten classifiers, on the user's pixels."""

import warnings

import numpy as np
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.ensemble import AdaBoostClassifier, RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessClassifier
from sklearn.gaussian_process.kernels import RBF
from sklearn.metrics import accuracy_score, precision_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from calibration.fitting.sampling import balanced
from calibration.forest.pixel_recipe import PixelRecipe
from edge.errors import OrchardError

_PIXELS = 1000  # on each side; the Gaussian process takes cubic time
_LEAST_PIXELS_A_CLASS = 10


def compare_classifiers(recipe: PixelRecipe, photo_count: int, pixels: int | None) -> dict[str, dict[str, float]]:
    """Trains on balanced pixels from the first half of the photos, and tests on the second half's."""
    if photo_count < 2:
        raise OrchardError("comparing classifiers needs two labelled photos or more; label another")
    random = np.random.default_rng(0)
    sides = {}
    for side, photos in (("train", range(photo_count // 2)), ("test", range(photo_count // 2, photo_count))):
        rows, labels = recipe.samples(photos)
        counts = np.unique(labels, return_counts=True)[1]
        if len(counts) < 2 or counts.min() < _LEAST_PIXELS_A_CLASS:
            raise OrchardError("comparing classifiers needs each class in both halves of the photos; label more")
        even = balanced(labels, min(pixels or _PIXELS, _PIXELS), random)
        sides[side] = rows[even], labels[even]

    classifiers = {
        "Nearest Neighbors": KNeighborsClassifier(3),
        "Linear SVM": SVC(kernel="linear"),
        "RBF SVM": SVC(),
        "Gaussian Process": GaussianProcessClassifier(10 * RBF(0.5), optimizer=None),
        "Decision Tree": DecisionTreeClassifier(max_depth=8, random_state=0),
        "Random Forest": RandomForestClassifier(50, max_depth=8, random_state=0),
        "Neural Net": MLPClassifier(max_iter=500, random_state=0),
        "AdaBoost": AdaBoostClassifier(random_state=0),
        "Naive Bayes": GaussianNB(),
        "QDA": QuadraticDiscriminantAnalysis(reg_param=1e-3),
    }
    table: dict[str, dict[str, float]] = {}
    for name, classifier in classifiers.items():
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            pipeline = Pipeline([*recipe.scaling_steps(), ("classifier", classifier)]).fit(*sides["train"])
        table[name] = {}
        for side, (rows, labels) in sides.items():
            found = pipeline.predict(rows)
            precision = precision_score(labels, found, labels=np.unique(labels)[1:], average="macro", zero_division=0)
            table[name][f"{side}_accuracy"] = round(float(accuracy_score(labels, found)), 3)
            table[name][f"{side}_precision"] = round(float(precision), 3)
    return table
