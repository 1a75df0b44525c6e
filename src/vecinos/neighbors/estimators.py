"""scikit-learn's estimators, each with its search replaced."""

from sklearn import neighbors

from vecinos.neighbors.mixins import KNeighborsMixin, RadiusNeighborsMixin, VotingMixin


class NearestNeighbors(KNeighborsMixin, RadiusNeighborsMixin, neighbors.NearestNeighbors):
    """Finds the nearest rows, or those within a radius.

    The parameters, attributes and results are those of
    `sklearn.neighbors.NearestNeighbors`.

    Examples
    --------
    >>> from vecinos.neighbors import NearestNeighbors
    >>> search = NearestNeighbors(n_neighbors=2).fit([[0, 0], [3, 4], [6, 8]])
    >>> search.kneighbors([[6, 8]])
    (array([[0., 5.]]), array([[2, 1]]))
    >>> search.radius_neighbors([[0, 0]], radius=5, return_distance=False)[0]
    array([0, 1])
    """


class KNeighborsClassifier(VotingMixin, KNeighborsMixin, neighbors.KNeighborsClassifier):
    """Classifies by the vote of exactly k neighbours.

    The parameters, attributes and results are those of
    `sklearn.neighbors.KNeighborsClassifier`.

    Examples
    --------
    >>> from vecinos.neighbors import KNeighborsClassifier
    >>> model = KNeighborsClassifier(3).fit([[1], [2], [4], [8], [9]], list("aabbb"))
    >>> model.predict([[2.5], [7]]).tolist()
    ['a', 'b']
    """


class KNeighborsRegressor(KNeighborsMixin, neighbors.KNeighborsRegressor):
    """Predicts the mean target of exactly k neighbours.

    The parameters, attributes and results are those of
    `sklearn.neighbors.KNeighborsRegressor`.

    Examples
    --------
    >>> from vecinos.neighbors import KNeighborsRegressor
    >>> KNeighborsRegressor(2).fit([[1], [2], [8]], [10, 20, 70]).predict([[3]])
    array([15.])
    """


class RadiusNeighborsClassifier(
    VotingMixin, RadiusNeighborsMixin, neighbors.RadiusNeighborsClassifier
):
    """Classifies by the vote of the rows within a radius.

    The parameters, attributes and results are those of
    `sklearn.neighbors.RadiusNeighborsClassifier`.

    Examples
    --------
    >>> from vecinos.neighbors import RadiusNeighborsClassifier
    >>> model = RadiusNeighborsClassifier(2, outlier_label="most_frequent")
    >>> model.fit([[1], [2], [8]], list("aab")).predict([[7], [50]]).tolist()
    ['b', 'a']
    """


class RadiusNeighborsRegressor(RadiusNeighborsMixin, neighbors.RadiusNeighborsRegressor):
    """Predicts the mean target of the rows within a radius.

    The parameters, attributes and results are those of
    `sklearn.neighbors.RadiusNeighborsRegressor`.

    Examples
    --------
    >>> from vecinos.neighbors import RadiusNeighborsRegressor
    >>> RadiusNeighborsRegressor(2).fit([[1], [2], [8]], [10.0, 20.0, 70.0]).predict([[3]])
    array([15.])
    """


class KNeighborsTransformer(KNeighborsMixin, neighbors.KNeighborsTransformer):
    """Turns rows into the sparse graph of their nearest neighbours.

    The parameters, attributes and results are those of
    `sklearn.neighbors.KNeighborsTransformer`.

    Examples
    --------
    >>> from vecinos.neighbors import KNeighborsTransformer
    >>> KNeighborsTransformer(n_neighbors=1).fit_transform([[1], [2], [8]]).toarray()
    array([[0., 1., 0.],
           [1., 0., 0.],
           [0., 6., 0.]])
    """


class RadiusNeighborsTransformer(RadiusNeighborsMixin, neighbors.RadiusNeighborsTransformer):
    """Turns rows into the sparse graph of their neighbours within a radius.

    The parameters, attributes and results are those of
    `sklearn.neighbors.RadiusNeighborsTransformer`.

    Examples
    --------
    >>> from vecinos.neighbors import RadiusNeighborsTransformer
    >>> RadiusNeighborsTransformer(radius=2).fit_transform([[1], [2], [8]]).toarray()
    array([[0., 1., 0.],
           [1., 0., 0.],
           [0., 0., 0.]])
    """


class LocalOutlierFactor(KNeighborsMixin, neighbors.LocalOutlierFactor):
    """Finds the rows whose surroundings are much sparser than their neighbours'.

    The parameters, attributes and results are those of
    `sklearn.neighbors.LocalOutlierFactor`.

    Examples
    --------
    >>> from vecinos.neighbors import LocalOutlierFactor
    >>> LocalOutlierFactor(2).fit_predict([[1], [2], [3], [4], [40]])
    array([ 1,  1,  1,  1, -1])
    """
