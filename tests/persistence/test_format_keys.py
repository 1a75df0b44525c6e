"""Once format 3 is released, a change that fails these tests takes a new format version."""

import ast
import inspect
import json
import zipfile

import pytest

import vecinos
from vecinos.model.options import OPTIONS_OF
from vecinos.persistence import format_3

pytestmark = pytest.mark.usefixtures("quietly")
CANDIDATE = "n_neighbors metric scale weights"
KEYS = {
    "Model": "estimator options columns named target file_format parameters decision learned "
    "validation familiar notices test peers",
    "FinalTest": "scores n_rows scheme n_set_aside n_training_rows",
    "Peer": "name validation fold_scores test",
    "Familiar": "rows time parameters decision learned validation",
    "Column": "name kind levels unit declared missing_code low_value outliers blank_is_absent "
    "symbol notation holds_phrases bounds word_value length embedding places style",
    "NumberStyle": "kind=number positive negative decimal thousands grouped_from "
    "decimals_if_whole least_decimals most_decimals mask",
    "DateStyle": "kind=date pattern language zone is_exact",
    "DurationStyle": "kind=duration pattern seconds_in_unit",
    "BooleanStyle": "kind=boolean true false",
    "Embedding": "hashes rarities axes slopes",
    "Target": "name labels dtype positive missing_code low_value order capped symbol notation "
    "style",
    "FileFormat": "separator decimal date_order missing percents headerless_width",
    "Parameters": f"{CANDIDATE} column_weights p tie_tolerance aggregate class_weights balanced "
    "constraints idle_columns proportions",
    "Limit": "columns amount unit",
    "Constraints": "same earlier within",
    "Decision": "cutoff boosts",
    "Vote": "kind=vote trend smoothing blank_cost",
    "Kriging": "kind=kriging weights trend trend_spread trend_weight rate mix noise calibration",
    "Calibration": "trend_weight power smoothing",
    "Trend": "terms slopes strength intercepts",
    "Terms": "numbers level_columns level_codes curved rank_ends flagged",
    "Validation": "candidates scores chosen scoring select limited_by_brier resampling folds "
    "held_out decided time_check",
    "Candidate": f"{CANDIDATE} p",
    "Resampling": "scheme n_rows n_rows_scored n_splits is_pooled",
    "Scheme": "method n_folds n_repeats proportion grouping column splitter",
    "Folds": "splits leaves_one_out",
    "Split": "test train",
    "HeldOut": "estimates classes truth weights rows groups variance",
    "TimeCheck": "column scoring random_score forward_score is_headline",
    "Notice": "kind action columns rows count cells details remedy",
    "Rows": "values row_numbers n_rows_given y sample_weight groups row_names row_ids as_trained",
    "AsTrained": "scales class_sizes mean_weight bounds naming_columns n_levels order_columns "
    "last_period tie_order batches model_id",
    "Scale": "columns metric scale moments quartiles with_blanks mean_gaps ranks whitening "
    "blank_columns emptiness",
    "Ranks": "column knots counts",
    "Groups": "codes source column copies",
    "Totals": "n_rows n_rows_given blanks largest class_sizes target_low target_high target_sum "
    "weighted",
}
OPTIONS = (
    "adjust aggregate class_weight column_types column_weights cv earlier location metric n_jobs "
    "n_neighbors n_repeats outer_cv p positive random_state same scale scoring select threshold "
    "tie_tolerance weights within"
)


def keys_of(struct):
    config = struct.__struct_config__
    tag = [f"{config.tag_field}={config.tag}"] if config.tag else []
    return " ".join([*tag, *struct.__struct_encode_fields__])


def test_the_keys_of_every_part():
    parts = inspect.getmembers(format_3, inspect.isclass)
    found = {name: keys_of(part) for name, part in parts if format_3.Part in part.__mro__[1:]}
    assert found == KEYS


def test_every_saved_option_is_still_a_parameter():
    assert set(OPTIONS.split()) <= set().union(*OPTIONS_OF.values())


def test_a_file_holds_those_keys(tmp_path):
    vecinos.save(vecinos.KNNRegressor(1).fit([[1], [2]], [4, 6]), tmp_path / "m")
    with zipfile.ZipFile(tmp_path / "m") as archive:
        document = json.loads(archive.read("model.json"))
    assert list(document) == ["format", "format_version", "written_by", "model", "rows"]
    assert (document["format"], document["format_version"]) == ("vecinos-model", 3)
    assert [" ".join(document[key]) for key in ("model", "rows")] == [KEYS["Model"], KEYS["Rows"]]
    assert document["rows"]["y"] == {"member": "arrays/2", "dtype": "<f8", "shape": [2]}


def test_the_format_uses_no_type_of_the_code():
    nodes = ast.walk(ast.parse(inspect.getsource(format_3)))
    assert not [n for n in nodes if isinstance(n, ast.ImportFrom) and "vecinos" in n.module]
