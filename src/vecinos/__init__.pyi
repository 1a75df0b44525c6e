from . import dask as dask
from . import examples as examples
from . import neighbors as neighbors
from . import plots as plots
from . import report as report
from . import workflows as workflows
from .checks.table import check_table as check_table
from .errors import VecinosError as VecinosError
from .errors import VecinosWarning as VecinosWarning
from .estimators.auto import AutoKNNClassifier as AutoKNNClassifier
from .estimators.auto import AutoKNNRegressor as AutoKNNRegressor
from .estimators.functions import confusion_matrix as confusion_matrix
from .estimators.functions import knn as knn
from .estimators.functions import pairwise_distances as pairwise_distances
from .estimators.imputer import KNNImputer as KNNImputer
from .estimators.plain import KNNClassifier as KNNClassifier
from .estimators.plain import KNNRegressor as KNNRegressor
from .estimators.plain import NearestNeighbors as NearestNeighbors
from .estimators.saving import load as load
from .estimators.saving import save as save
from .estimators.tuned import KNNClassifierCV as KNNClassifierCV
from .estimators.tuned import KNNRegressorCV as KNNRegressorCV
from .explain.importance import column_importance as column_importance
from .io.readers import read_table as read_table
from .language import set_language as set_language
from .language import using_language as using_language

__version__: str
