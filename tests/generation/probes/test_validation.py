import numpy as np
import pytest
from sklearn.metrics import roc_auc_score, roc_curve

from analysis.errors import InputError
from generation.probes import baselines, measures
from generation.probes.direction import Fitter
from generation.probes.folds import make_folds
from generation.probes.pairs import Pair
from tests.generation.probes.made_up import SIGNAL_LAYER, grid, states_for, validate

PAIRS = grid()


def test_one_oversized_dimension_hides_the_signal_until_it_is_normalised():
    states = states_for(PAIRS, signal=2)
    assert validate(states, PAIRS)[1]["baselines"]["unnormalised"]["auroc"] > 0.95
    states[..., 0] = 5000 + 1000 * states[..., 0]
    direction, report = validate(states, PAIRS)
    unnormalised = report["baselines"]["unnormalised"]
    assert unnormalised["ci_low"] < 0.5 < unnormalised["ci_high"]
    assert unnormalised["lead_low"] > 0
    assert (report["auroc"] > 0.95, report["beats_chance"], report["layer"]) == (True, True, SIGNAL_LAYER)

    # The normalisation travels with the direction, so raw states of new texts are scored as well.
    fresh = states_for(PAIRS, signal=2, seed=1)[:, :, SIGNAL_LAYER]
    fresh[..., 0] = 5000 + 1000 * fresh[..., 0]
    assert measures.auroc(direction.score(fresh)) > 0.95


def test_shuffled_labels_score_at_chance():
    states, reports = states_for(PAIRS, signal=2), []
    for seed in range(8):
        swap = np.random.default_rng(seed).permutation(len(PAIRS)) % 2 == 1
        reports.append(validate(np.where(swap[:, None, None, None], states[:, ::-1], states), PAIRS)[1])
    assert np.mean([report["auroc"] for report in reports]) == pytest.approx(0.5, abs=0.06)
    assert not any(report["beats_chance"] for report in reports)


def test_the_best_of_many_layers_of_noise_is_still_chance():
    """Choosing the layer on the tested pairs would give about 0.63 here."""
    noise = [np.random.default_rng(seed).normal(size=(len(PAIRS), 2, 32, 4)) for seed in range(6)]
    assert np.mean([validate(states, PAIRS)[1]["auroc"] for states in noise]) == pytest.approx(0.5, abs=0.05)


def test_a_signal_that_each_template_has_to_itself_does_not_pass():
    states = states_for(PAIRS)
    for index, pair in enumerate(PAIRS):
        states[index, :, :, int(pair.template[-1])] += [[8], [-8]]
    assert validate(states, [pair._replace(template="") for pair in PAIRS])[1]["auroc"] > 0.95
    assert not validate(states, PAIRS)[1]["beats_chance"]


def test_the_direction_is_the_difference_of_normalised_means():
    states = states_for(PAIRS, signal=1) * np.arange(1, 17) + 40
    states[..., 7] = 3  # a dimension that never varies
    cells = make_folds(PAIRS).cells
    fitted, own = Fitter(states, cells).fit(cells > 4).at(1), states[cells > 4, :, 1]
    mean, spread = own.mean((0, 1)), own.std((0, 1)) + 1e-12
    difference = ((own - mean) / spread).mean(0).T @ [1, -1]
    expected = (states[:, :, 1] - mean) / spread @ difference * 2 / (difference @ difference)
    np.testing.assert_allclose(fitted.score(states[:, :, 1]), expected, atol=1e-9)
    np.testing.assert_allclose(fitted.score(own).mean(0), [1, -1])


def test_every_pair_is_tested_once_by_pairs_that_share_no_topic_template_or_text():
    pairs = [*PAIRS, Pair("Something new", PAIRS[0].negative.upper(), "", "topic 9", "template 5")]
    splits = list(make_folds(pairs).splits())
    assert sum(test.astype(int) for _, test in splits).tolist() == [1] * len(pairs)
    for train, test in splits:
        fitted, tested = (
            {cell.lower() for index in np.flatnonzero(mask) for cell in pairs[index] if cell} for mask in (train, test)
        )
        assert fitted
        assert fitted.isdisjoint(tested)


def test_the_order_of_the_pairs_does_not_change_their_folds():
    assert make_folds(PAIRS[::-1]).cells.tolist() == make_folds(PAIRS).cells.tolist()[::-1]


@pytest.mark.parametrize(
    ("pairs", "cause"),
    [
        (grid(topics=2), "name 2 topics"),
        (grid(templates=2), "name 2 templates"),
        ([pair._replace(negative="One for all") for pair in PAIRS], "Repeated texts"),
        ([*grid(topics=1, templates=12), *(Pair(f"a{n}", f"b{n}", topic=str(n)) for n in (1, 2))], "covers nearly all"),
    ],
)
def test_pairs_that_cannot_be_held_out_are_refused(pairs, cause):
    with pytest.raises(InputError, match=cause):
        make_folds(pairs)


def test_auroc_and_recall_equal_scikit_learns():
    scores = np.random.default_rng(0).normal([1, 0], size=(200, 2)).round(1)  # with ties
    labels = np.tile([1, 0], len(scores))
    assert measures.auroc(scores) == pytest.approx(roc_auc_score(labels, scores.ravel()))
    false, true, _ = roc_curve(labels, scores.ravel(), drop_intermediate=False)
    for rate in (0.01, 0.05):
        assert measures.recall(scores, rate) == pytest.approx(true[false <= rate].max())
    assert measures.recall(scores[:199], 0.01) is None
    assert measures.recall(scores[:39], 0.05) is None


def test_each_baseline_finds_its_own_shortcut_and_not_the_other():
    folds = make_folds(PAIRS)
    shorter = [pair._replace(negative=pair.negative + "9") for pair in PAIRS]
    worded = [pair._replace(positive=pair.positive + " maybe", negative=pair.negative + " never") for pair in PAIRS]
    found = [
        [measures.auroc(read(pairs, folds)) for read in (baselines.by_length, baselines.by_words)]
        for pairs in (shorter, worded)
    ]
    np.testing.assert_allclose(found, [[1, 0.5], [0.5, 1]], atol=0.02)
