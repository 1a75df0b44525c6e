"""The template of each kind of notice that is always worded in the same way.

A template can show each of the notice's details by name, and also `column` and `columns`, `cell`
and `cells`, `rows`, the count as `n`, and the remedy as `option`. `notices.py` fills them in. It
supplies any other value, and words the kinds that have several sentences to choose from.
"""

from vecinos.language import N_

Template = str | tuple[str, str]


def plural(for_one: str, for_many: str) -> tuple[str, str]:
    """Mark a pair of templates for the catalogue. The notice's count chooses between them."""
    return for_one, for_many


TEMPLATES: dict[str, Template] = {
    # Reading and writing files
    "other_sheets": N_("{file}: read sheet {sheet!r} and not {others}; for another, pass {option}"),
    "other_files": N_("{folder!r}: passed over {files}; only Parquet files are read"),
    "unread_r_columns": N_("{file}: left out {columns}; only vectors and factors are read"),
    "r_row_names": N_("{file}: the first field of each row is read as R's row name"),
    "rows_above": plural(
        "{file}: the table starts on {place}; skipped {n:,} row above, from {cell!r} (if it "
        "starts there, pass {option})",
        "{file}: the table starts on {place}; skipped {n:,} rows above, from {cell!r} (if it "
        "starts there, pass {option})",
    ),
    "notes_below": plural(
        "{file}: skipped {n:,} row of notes below the table, from {cell!r} (to keep them, "
        "pass {option})",
        "{file}: skipped {n:,} rows of notes below the table, from {cell!r} (to keep them, "
        "pass {option})",
    ),
    "empty_rows": plural(
        "{file}: passed over {n:,} row with no cell filled",
        "{file}: passed over {n:,} rows with no cell filled",
    ),
    "not_a_total": N_("{file}: the row {cell!r} is read as data, since it is not a sum"),
    "first_row_as_data": N_(
        "{file}: {place} is read as data, so the columns are column_1, column_2 and so on; if "
        "it holds their names, pass {option}"
    ),
    "first_row_as_header": N_(
        "{file}: {place} is taken for the column names, though it resembles the rows below; "
        "if it is data, pass {option}"
    ),
    "decimal_comma": N_(
        "{file}: {cell!r} is read with a decimal comma, as is usual with semicolons; if that "
        "is a thousands mark, pass {option}"
    ),
    "two_digit_year": N_(
        "column {column!r}: the year of {cell!r} is read as 20xx, as is any from 00 to 68; if "
        "it is 19xx, write the years in full"
    ),
    "numbers_as_codes": N_(
        "column {column!r} is read as codes, since it holds {cell!r}; if they are numbers, "
        "pass {option}"
    ),
    "na_is_a_level": N_(
        "column {column!r}: 'NA' is read as a category, like the codes beside it; if it means "
        "missing, pass {option}"
    ),
    "lost_order": N_(
        "column {column!r} was ordered in pandas, but is read as plain categories; give its "
        "levels in order with {option}"
    ),
    "quantities_as_levels": N_(
        "column {column!r} is read as categories, since it holds text such as {cell!r}; to "
        "use it as numbers, move one unit for all to the column's name"
    ),
    "word_among_amounts": N_(
        "column {column!r} is read as categories, but holds only {amounts} besides {cells}; "
        "if that means missing, pass {option}"
    ),
    "text_among_amounts": N_(
        "column {column!r} is read as categories: most of its cells are {amounts}, but over a "
        "tenth are not, such as {cell!r}; correct those, or pass {option} if they are all "
        "codes"
    ),
    "borrowed_mark": N_(
        "column {column!r}: {cell!r} can be read two ways, and is read with the file's decimal "
        "mark, {mark!r}; if that is wrong here, pass {option}"
    ),
    "maybe_serials": N_(
        "column {column!r} is read as numbers, but {cell} may be Excel's count of days; if so, "
        "format the column as dates and save the file again"
    ),
    "name_in_use": N_("the table already has a column {column!r}, so the new one is {new!r}"),
    "column_not_shown": N_("the page leaves out {column!r}, whose cells it cannot show"),
    "index_saved": N_(
        "the model file keeps the labels of the frame's index, to name the neighbours; to do "
        "without them, fit on X.reset_index(drop=True)"
    ),
    "factor_without_effect": N_(
        "Auto gives no weight to {columns}, so the column weight that multiplies it does nothing"
    ),
    "not_adjusted": N_(
        "this model does not adjust its neighbours, so every adjustment is 0; only Auto does, and "
        "only where a trend helps"
    ),
    "no_workers": N_("the scheduler has no workers yet; waiting for one: dask worker {address}"),
    # Units and stray cells, in training rows and in queries
    "bounds": plural(
        "column {column!r}: {n:,} cell is a bound, and is read as its number: {cells}, in {rows}",
        "column {column!r}: {n:,} cells are bounds, and each is read as its number: {cells}, in "
        "{rows}",
    ),
    "repeated_words": plural(
        "column {column!r}: {n:,} cell holds a word that is a value of its own, near only to "
        "itself: {cells}, in {rows}",
        "column {column!r}: {n:,} cells hold a word that is a value of its own, near only to "
        "itself: {cells}, in {rows}",
    ),
    "error_markers": plural(
        "column {column!r}: {n:,} cell holds a spreadsheet's error, and is read as a blank: "
        "{cells}, in {rows}",
        "column {column!r}: {n:,} cells hold a spreadsheet's error, and are read as blanks: "
        "{cells}, in {rows}",
    ),
    "stray_texts": plural(
        "column {column!r}: {n:,} cell holds stray text, and is read as a blank: {cells}, in "
        "{rows}",
        "column {column!r}: {n:,} cells hold stray text, and are read as blanks: {cells}, in "
        "{rows}",
    ),
    "other_units": plural(
        "column {column!r} is in {unit!r}, so {n:,} cell in another unit is read as a blank: "
        "{units}, in {rows}; to use it, convert it",
        "column {column!r} is in {unit!r}, so {n:,} cells in other units are read as blanks: "
        "{units}, in {rows}; to use them, convert them",
    ),
    "unknown_units": N_(
        "column {column!r} had no unit in training, and here has {units}; the numbers are read as "
        "they are, so check that the unit is the same"
    ),
    "assumed_points": N_(
        "column {column!r}: {cell!r} can be read two ways, and a point is taken for the decimal "
        "mark and a comma for the thousands; if that is wrong, convert the column to numbers"
    ),
    "date_serials": plural(
        "column {column!r}: {n:,} cell holds a number, and is read as Excel's count of days: "
        "{cells}, in {rows}",
        "column {column!r}: {n:,} cells hold numbers, and are read as Excel's count of days: "
        "{cells}, in {rows}",
    ),
    "mixed_units": N_(
        "column {column!r} is not read as numbers, since it mixes the units {units}; convert its "
        "cells to one unit, or pass {option} if they are categories"
    ),
    "unknown_date_order": N_(
        "column {column!r} is not read as dates, since {cell!r} may have the day or the month "
        "first; convert it to dates"
    ),
    # The columns and cells of a training table
    "index_order": N_(
        "X and {role} have the same index labels in different orders, and are paired by "
        "position; to pair them by label, pass {role}.loc[X.index]"
    ),
    "unlabelled_rows": plural(
        "left out {n:,} row with no value for {target}",
        "left out {n:,} rows with no value for {target}",
    ),
    "coded_rows": plural(
        "left out {n:,} row where {target} is {code:g}, which the model takes for a blank",
        "left out {n:,} rows where {target} is {code:g}, which the model takes for a blank",
    ),
    "blank_labels": plural(
        "left out {n:,} row with a blank label", "left out {n:,} rows with a blank label"
    ),
    "identifier": N_(
        "left out of the distance as an identifier, which only names the rows: {columns}; to "
        "use it, {advice}"
    ),
    "identifier_kept": N_(
        "column {column!r} seems only to name the rows, but is kept as the only predictor"
    ),
    "phrases_not_used": N_(
        "the words of free text are not compared: {columns}; to compare them, pass {option}"
    ),
    "phrases_on_a_cluster": N_(
        "the words of free text are not compared, since a model on a cluster cannot do that: "
        "{columns}"
    ),
    "phrases_did_not_help": N_(
        "the words of free text did not help to predict held-out rows, and are not compared: "
        "{columns}; to compare them anyway, pass {option}"
    ),
    "phrases_quote_target": N_(
        "the words of free text are not compared, since they often quote {target}: {columns}; if "
        "new rows will quote it too, pass {option}"
    ),
    "phrases_helped": N_(
        "compared as free text, since its words help to predict held-out rows: {columns}"
    ),
    "only_text": N_("compared as free text, since there is no other predictor: {columns}"),
    "quotes_target": N_(
        "the text of column {column!r} often quotes {target}; if new rows will not, the scores "
        "flatter the model, so remove that from the text or leave the column out"
    ),
    "text_saved": N_("the model file holds every text of {columns}, since the model uses them"),
    "empty_column": N_("left out of the distance, since it is blank in every row: {columns}"),
    "blank_means_absent": N_(
        "taken as binary, since it holds one value or nothing, so a blank means absent: "
        "{columns}; if a blank means unknown, pass {option}"
    ),
    "word_among_numbers": N_(
        "column {column!r} is taken for categories, but holds only numbers besides {cells}; "
        "if that means missing, make it blank and the column numeric"
    ),
    "missing_code": N_(
        "{code} in {place} is taken for a blank, now and in later rows, since it repeats and "
        "lies far below the rest; if it is a real value, pass {option}"
    ),
    "low_value": N_(
        "{value} in {place} repeats and lies far below the rest, and is kept as a real value; if "
        "it stands for a blank, {advice}"
    ),
    "outliers": plural(
        "column {column!r} holds {cells}, far beyond its other values, so its scale is "
        "learned without that cell; check it, or pass {option} to let it count",
        "column {column!r} holds {cells}, far beyond its other values, so its scale is "
        "learned without those; check it, or pass {option} to let it count",
    ),
    "capped_targets": plural(
        "{target} is {cells}, far beyond its other values and its neighbours', so the model and "
        "its scores count it as the median of those; correct it, or if it is real, pass {option}",
        "{target} is {cells}, far beyond its other values and their neighbours', so the model and "
        "its scores count each as the median of those; correct them, or if they are real, "
        "pass {option}",
    ),
    "score_as_typed": N_(
        "if the replaced targets are real, the RMSE on held-out rows is {typed:.4g} and not "
        "{capped:.4g}"
    ),
    "far_targets": N_(
        "{target} is {cells}, far beyond its other values; that may be real, and is kept, but "
        "check it"
    ),
    "far_targets_unchecked": N_(
        "{target} is {cells}, far beyond its other values; check it, since on a cluster a mistyped "
        "target is not capped"
    ),
    "leak": N_(
        "a possible leak: {columns} alone all but settles {target}; if it is only known once "
        "the target is, leave it out, or the scores will flatter"
    ),
    "filled_for_one_class": N_(
        "a possible leak: column {column!r} is filled only, or almost only, where {target} is "
        "{label!r}; if it is only known once the target is, leave it out, or the scores will "
        "flatter"
    ),
    "leaking_pair": N_(
        "a possible leak: {operation} of {column!r} and {other!r} all but settles {target}; if "
        "one of them is only known once the target is, leave it out, or the scores will flatter"
    ),
    "score_without": N_("without {columns}, {scoring} is {score:.3f} on held-out rows"),
    "sample_score_without": N_(
        "without {columns}, {scoring} is {score:.3f} in a sample of {n:,} rows"
    ),
    "metric_not_scaled": N_(
        "the columns are not scaled, since scaling would change the {measured} that the "
        "{metric} distance measures; to scale them, pass {option}"
    ),
    "unit_rows_not_scaled": N_(
        "the columns are not scaled, since every row has length 1; to scale them, pass {option}"
    ),
    # The table that an imputer fills
    "identifier_unfilled": N_(
        "left blank as an identifier, which only names the rows: {columns}; to fill it, {advice}"
    ),
    "empty_column_unfilled": N_("left blank, since no row has a value to fill it from: {columns}"),
    "blank_filled_as_absent": N_(
        "a blank means absent in a column of one value or nothing, so it becomes 0 or false, "
        "or among text stays blank: {columns}; if a blank means unknown, pass {option}"
    ),
    "blank_may_mean_none": N_(
        "left blank, since a blank may mean none, and no filled cell says that: {columns}; if a "
        "blank means unknown, pass {option}"
    ),
    "code_fills_nothing": N_(
        "{code} in column {column!r} looks like a code for a blank, so it fills no other "
        "cell, and stays as it is; to fill it, {advice}, or if it is a real value, pass "
        "{option}"
    ),
    "outlier_fills_nothing": N_(
        "column {column!r} holds {cells}, far beyond its other values, which fills no other "
        "cell; check it, or pass {option} to let it count"
    ),
    # The folds, the choice of k, and the cut-off
    "crossed_groups": N_(
        "the rows of one value of {columns} cannot be held out together as well as those of "
        "{groups}, so the scores may flatter for new values of it"
    ),
    "one_setting_on_a_cluster": N_(
        "on a cluster, known ids, copies and rows within the training period are not validated "
        "apart, so they get the cautious setting too; for a setting of their own, train in memory"
    ),
    "single_row_classes": N_(
        "only one row of {target} is {labels}: too few to both learn from and test on, so "
        "such a row is always missed when it is held out"
    ),
    "tested_on_latest": N_(
        "later rows, in the order of {column!r}, are harder to predict, so the test takes the "
        "latest; for random rows, pass {option}"
    ),
    "test_of_known_groups": plural(
        "the test is optimistic for new groups: {n:,} of its rows has a {column!r} that training "
        "has too",
        "the test is optimistic for new groups: {n:,} of its rows have a {column!r} that training "
        "has too",
    ),
    "test_of_copies": plural(
        "the test is optimistic for new rows: {n:,} of its rows is nearly a copy of a training row",
        "the test is optimistic for new rows: {n:,} of its rows are nearly copies of training rows",
    ),
    "test_within_the_period": plural(
        "the test is optimistic for later rows: {n:,} of its rows is earlier than the last "
        "training row, in the order of {column!r}",
        "the test is optimistic for later rows: {n:,} of its rows are earlier than the last "
        "training row, in the order of {column!r}",
    ),
    "same_settings": plural(
        "skipped {n:,} setting of the grid, which gives the same distances as one before it",
        "skipped {n:,} settings of the grid, which give the same distances as ones before them",
    ),
    "between_training_and_test": plural(
        "left out {n:,} row from both training and the test, so that the test rows are later "
        "and also of new groups",
        "left out {n:,} rows from both training and the test, so that the test rows are later "
        "and also of new groups",
    ),
    "rows_without_time": plural(
        "{n:,} row has no time, and so a place in no fold",
        "{n:,} rows have no time, and so a place in no fold",
    ),
    "rows_not_scored": plural(
        "{n:,} training row has no other with {constraints}; a held-out row with no eligible "
        "neighbour is not scored",
        "{n:,} training rows have no other with {constraints}; a held-out row with no "
        "eligible neighbour is not scored",
    ),
    "scored_a_sample": N_(
        "scoring a seeded sample of {sample:,} of the {n:,} rows, each against its whole "
        "training fold"
    ),
    "limited_by_brier": N_(
        "k = {best} has the best ROC AUC, but a Brier score over 10% above the best, so k = "
        "{chosen} is chosen; for the best AUC alone, pass {option}"
    ),
    "cutoff_moved": N_(
        "the majority vote misses most of {missed}, so the model predicts {label} when its "
        "probability is {cutoff:.4g} or more; to keep the majority, pass {option}"
    ),
    "classes_boosted": N_(
        "the majority vote misses most of {missed}, so rare classes are boosted; to keep the "
        "majority, pass {option}"
    ),
    "still_missed": N_(
        "the model finds only {found:.1%} of {label!r} among held-out rows; to find "
        "about {possible:.0%}, at an accuracy of {accuracy:.0%}, pass {option}"
    ),
    "never_predicted": N_(
        "the model never predicts {labels} for a held-out row, and no other rule finds it "
        "without a loss of accuracy; to accept that loss, pass {option}"
    ),
    "always_in_the_set": N_(
        "every set holds {labels}: too few rows to rule out at a coverage of {coverage:g}"
    ),
    "blanks_not_calibrated": N_(
        "a model on a cluster cannot measure what a blank or an unseen category costs, so a row "
        "with one gets the set or the width of a guess; for narrower ones, train on one machine"
    ),
    # Rows that are predicted or scored
    "unseen_levels": plural(
        "{n:,} cell holds a category never seen in training, which differs from every other: "
        "{places}",
        "{n:,} cells hold a category never seen in training, which differs from every other: "
        "{places}",
    ),
    "unseen_classes": N_(
        "{target} holds classes that the model never saw, and cannot predict: {labels}"
    ),
    "missing_keys": plural(
        "{n:,} row has no key for {columns}, which is read as a blank: {rows}",
        "{n:,} rows have no key for {columns}, which is read as a blank: {rows}",
    ),
    "incomplete_rows": plural(
        "{n:,} row has a blank in {columns}, so trust its prediction less: {rows}",
        "{n:,} rows have a blank in {columns}, so trust their predictions less: {rows}",
    ),
    "no_neighbors": plural(
        "{n:,} row has no neighbour, and so a blank result, since no training row has "
        "{constraints}: {rows}",
        "{n:,} rows have no neighbour, and so a blank result, since no training row has "
        "{constraints}: {rows}",
    ),
    "far_rows": plural(
        "{n:,} row is far even from its nearest neighbour, so trust its prediction less: {rows}",
        "{n:,} rows are far even from their nearest neighbours, so trust their predictions less: "
        "{rows}",
    ),
    "dates_beyond_training": plural(
        "{n:,} date in {column!r} lies beyond the training range, and a date there counts as "
        "that range's end",
        "{n:,} dates in {column!r} lie beyond the training range, and a date there counts as "
        "that range's end",
    ),
    "numbers_beyond_training": plural(
        "{n:,} number in {column!r} lies beyond the training range, and counts as that range's end",
        "{n:,} numbers in {column!r} lie beyond the training range, and count as that range's end",
    ),
    "rows_without_id": plural(
        "{n:,} row has no {column!r}, so it is predicted as for a new one",
        "{n:,} rows have no {column!r}, so they are predicted as for a new one",
    ),
    "subjects_saved": N_(
        "the model file keeps the values of {columns}, to recognise them in new rows; to save "
        "none, give it a weight of 0 in {option}"
    ),
    "mostly_blank": N_(
        "blank in all or nearly all of these rows, though filled in training: {columns}; the "
        "predictions do without it"
    ),
    "changed_unit": N_(
        "much larger or smaller in these rows than in training: {columns}; check that the "
        "unit is the same"
    ),
    # Adding rows
    "level_without_place": N_(
        "column {column!r}: {cells} has no place in the order of its levels, so it is blank in "
        "{rows}; to keep it, remove those rows and add them again, and {advice}"
    ),
    "third_value": N_(
        "column {column!r} had two values in training, so {cells} is blank in {rows}; to keep it, "
        "train the model again"
    ),
    "rows_repeated": N_(
        "{n:,} of the new rows equal rows that the model has, so they now vote twice, and their "
        "scores flatter; if they are the same records, remove them again"
    ),
    "nearly_empty_rows": N_(
        "over half of the columns are blank in {rows}, and this distance puts such a row near to "
        "all others; fill it in or remove it, or train the model again"
    ),
    "labels_in_use": N_(
        "the model already has some labels of the new rows' index, so those rows are labelled from "
        "{first} on"
    ),
}
TEMPLATES["missing_code_in_target"] = TEMPLATES["missing_code"]
TEMPLATES["low_target"] = TEMPLATES["low_value"]
