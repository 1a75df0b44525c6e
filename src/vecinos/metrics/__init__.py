"""Predictions, and the scores and statistics that judge them. An undefined score is NaN.

predictions  `Predictions`, the input of every score
scores       the table of scores by name
counts       statistics of right and wrong labels, such as sensitivity
curves       statistics of how probabilities rank the rows, such as the ROC AUC
confusion    the confusion matrix, with caret's statistics
sparse       probabilities of many classes, stored without their zeros
"""
