from .gallery import save_plots as save_plots
from .page import write_report as write_report
from .predictions import write_predictions as write_predictions
