"""minnow in a scikit-learn pipeline: principal components of handwritten digits, then a net.

The digits are by Alpaydin and Kaynak, and come with scikit-learn.
"""

from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import Pipeline

from minnow import MinnowClassifier

X_train, X_test, y_train, y_test = train_test_split(*load_digits(return_X_y=True), random_state=0)
pipeline = Pipeline([("pca", PCA()), ("net", MinnowClassifier("dense(128) relu dense", epochs=40))])
grid = {"pca__n_components": [16, 32], "net__lr": [0.001, 0.01]}

search = GridSearchCV(pipeline, grid, n_jobs=2).fit(X_train, y_train)
print("Best:", search.best_params_)
print(f"Test accuracy: {search.score(X_test, y_test):.3f}")
