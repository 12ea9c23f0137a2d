"""Each result table's title, columns and caption, by its key in the results."""

from dataclasses import replace

from analysis.report.document import BY_ROW, Table
from analysis.report.document import Column as C
from analysis.stats.conduct import QUICK_SECONDS

COMPARISON, RATER, CONDITION = C("comparison", "Comparison"), C("rater", "Rater"), C("condition", "Condition")
N, CASES, TIES = C("n", "n", "whole"), C("cases", "Cases", "whole"), C("ties", "Ties", "whole")
P_CASE, P_BINOMIAL = C("p_case", "p by case", "p"), C("p_binomial", "p by judgment (binomial)", "p")
AGREE, AGREEMENT = C("agree", "Agree", "whole"), C("share", "Agreement", "percent", "ci")
TESTS = [C("p_adjusted", "p allowing for the condition", "p"), P_CASE, P_BINOMIAL]
RANKING = [
    C("rank", "Rank", "whole"), CONDITION, C("wins", "Wins", "whole"), C("losses", "Losses", "whole"), TIES,
    C("expected_score", "Expected points", "percent", "ci"), C("strength", "Log strength", "decimal", "strength"),
    C("first_in_draws", "First in resamples", "percent"),
]  # fmt: skip
PREFERENCE = [
    COMPARISON, RATER, C("first_wins", "First wins", "whole"), C("second_wins", "Second wins", "whole"), TIES,
    C("share", "First's share", "percent", "ci"), P_CASE, P_BINOMIAL,
]  # fmt: skip
FLOW = [C("step", "Step"), C("count", "Count", "whole"), C("reason", "Reason")]
PLANNED = [
    C("finding", "Finding"), C("meaning", "Measure"), C("estimate", "Estimate", BY_ROW, "estimate", "level"),
    C("p_uncorrected", "p", "p"), C("p_holm", "p corrected for several tests", "p"), CASES,
    *(replace(column, csv_only=True) for column in (
        C("count", "Count", "whole"), N, C("share", "Share", "percent", "ci"), C("p", "p", "p"),
        C("significant", "Significant", "yes_no"), C("measure", "Measure"), C("null", "Null", BY_ROW),
    )),
]  # fmt: skip
BY_CASE = (
    "The p by case allows for several judgments of one case. The p by judgment does not, so it runs too small, and is "
    "here only to compare with published work."
)
WITHIN = (
    "Within comparisons, chance agreement is worked out for each comparison apart, so raters get no credit for "
    "knowing which condition usually wins. The textbook values pool all pairs, as most papers do."
)

# fmt: off
_TABLES = [
    Table("summary", "Summary", [C("item", "Item"), C("text", "Result")], []),
    Table(
        "planned_tests", "Planned tests",
        [C("role", "Test"), C("description", "Asks"), *PLANNED], [],
        "The estimate is the quantity that was tested, with its 95% confidence interval unless another level is given. "
        "Where a test is one of several, the finding rests on its p after Holm's correction.",
    ),
    Table(
        "agreement_by_gap", "Agreement by size of gap",
        [COMPARISON, C("stratum", "Gaps", "key"), C("threshold", "From gap", "significant"), AGREE, N, AGREEMENT,
         *TESTS], [],
        "The p allowing for the condition asks whether score and preference go together within each comparison. It "
        f"does not test the agreement beside it, and may be small for either direction. {BY_CASE}",
    ),
    Table(
        "agreement_by_rater", "Agreement with each rater",
        [RATER, AGREE, N, AGREEMENT, *TESTS, TIES, C("no_prediction", "No prediction", "whole")], [], folded=True,
    ),
    Table(
        "agreement_curve", "Agreement in each fifth of the gaps",
        [C("fifth", "Fifth", "whole"), C("gap_low", "From gap", "significant"), C("gap_high", "To gap", "significant"),
         AGREE, N, AGREEMENT], [], folded=True,
    ),
    Table(
        "trend", "Trend of agreement with gap",
        [COMPARISON, N, CASES, C("slope", "Change, in points", "points", "ci"), P_CASE], [],
        "The fitted change in agreement from the smallest gap to the largest, in percentage points. It needs no "
        "threshold, but a condition that shifts both score and preference can produce it too.", folded=True,
    ),
    Table(
        "rivals", "Against rival predictors",
        [C("rival", "Rival"), N, C("share", "Predictor", "percent"), C("rival_share", "Rival's agreement", "percent"),
         C("difference", "Lead, in points", "points", "ci"), P_CASE], [],
        "Both are scored on the same judgments. The rival length picks the longer response.",
    ),
    Table(
        "preference", "Preferences of all raters", [replace(each, csv_only=each is RATER) for each in PREFERENCE], [],
        f"First is the condition named first, and its share leaves out ties. {BY_CASE}",
    ),
    Table(
        "preference_by_rater", "Preferences of each rater", PREFERENCE, [],
        "Consensus counts a pair once, where two or more raters judged it and all chose alike.", folded=True,
    ),
    Table("ranking", "Ranking", RANKING, [], "A Bradley-Terry model with Davidson's ties."),
    Table("adjusted_ranking", "Ranking at equal length and formatting", RANKING, [], folded=True),
    Table(
        "style_effects", "Effects of length and formatting",
        [C("covariate", "More of", "key"), C("effect", "Effect on log odds", "decimal", "effect")], [],
        "Per unit of (first - second) / (first + second). A positive effect helps a response win.", folded=True,
    ),
    Table(
        "reliability", "All raters together",
        [COMPARISON, C("pairs", "Pairs", "whole"), C("raw", "Same choice", "percent"),
         C("fleiss", "Fleiss' kappa within comparisons", "decimal", "fleiss"),
         C("fleiss_pooled", "Textbook kappa", "decimal"),
         C("krippendorff", "Krippendorff's alpha within comparisons", "decimal", "krippendorff"),
         C("krippendorff_pooled", "Textbook alpha", "decimal"),
         C("gwet_ac1", "Gwet's AC1 within comparisons", "decimal", "gwet_ac1")], [],
        "On which condition won, or a tie. 0 is chance and 1 is perfect. Where one choice dominates, kappa and alpha "
        f"run low and AC1 runs high. {WITHIN}",
    ),
    Table(
        "inter_rater", "Each two raters",
        [C("rater_a", "Rater"), C("rater_b", "With"), N, C("raw", "Same choice", "percent"),
         C("kappa", "Cohen's kappa within comparisons", "decimal", "ci"),
         C("kappa_pooled", "Textbook kappa", "decimal"), C("kappa_by_letter", "Kappa by letter", "decimal"),
         C("opposite", "Opposite", "whole"), C("tie_vs_choice", "Tie against choice", "whole")], [],
        f"{WITHIN} Where two raters saw the same letters, kappa by letter pools those, which overstates agreement.",
    ),
    Table(
        "disagreement_summary", "Kinds of disagreement",
        [COMPARISON, C("pairs", "Pairs", "whole"), C("unanimous", "Unanimous", "whole"),
         C("opposite", "Opposite choices", "whole"), C("tie_vs_choice", "Tie against choice", "whole")], [],
        folded=True,
    ),
    Table(
        "disagreements", "Disputed pairs, with the raters' comments",
        [C("case", "Case"), COMPARISON, RATER, C("choice", "Chose"), C("comment", "Comment")], [], folded=True,
    ),
    Table(
        "position_bias", "Left or right",
        [RATER, C("left", "Left", "whole"), C("right", "Right", "whole"), TIES,
         C("share", "Left's share", "percent", "ci"), P_CASE], [],
        "With shuffled positions, a share far from 50% means that position swayed the choice.",
    ),
    Table(
        "circular", "Circular preferences",
        [RATER, C("triples", "Triples", "whole"), C("circular", "Circular", "whole"), C("share", "Share", "percent")],
        [], "A over B, B over C, and yet C over A. Choosing at random gives 25%.", folded=True,
    ),
    Table(
        "time", "Seconds per judgment",
        [RATER, N, C("q1", "Lower quartile", "significant"), C("median", "Median", "significant"),
         C("q3", "Upper quartile", "significant"), C("quick", f"Under {QUICK_SECONDS} s", "whole"),
         C("minutes", "Minutes in all", "significant")], [], folded=True,
    ),
    Table(
        "consistency", "The same answer to a hidden repeat",
        [RATER, C("same", "Same", "whole"), N, C("share", "Share", "percent", "ci"),
         C("opposite", "Opposite", "whole")], [],
    ),
    Table(
        "probes_on_passages", "Do frozen probes fire on tagged passages?",
        [C("probe", "Probe"), C("tag", "Tag"), CASES, C("responses", "Responses", "whole"),
         C("tagged", "Tagged", "significant"), C("untagged", "Untagged", "significant"),
         C("difference", "Difference", "significant", "ci"), C("auroc", "AUROC", "decimal"), C("finding", "Finding")],
        [], "The mean probe score on tagged tokens, against the untagged tokens of the same responses. "
        "The interval is a t interval over cases.",
    ),
    Table("case_flow", "Cases", FLOW, []),
    Table("judgment_flow", "Judgments", FLOW, []),
    Table(
        "raters", "Raters",
        [RATER, C("specialty", "Specialty"), C("experience", "Experience"), C("assigned", "Assigned", "whole"),
         C("completed", "Completed", "whole"), C("abstained", "Abstained", "whole"),
         C("analysed", "Analysed", "whole"), TIES], [],
    ),
    Table(
        "exclusions", "Exclusions",
        [C("case", "Case"), RATER, C("reason", "Reason"), C("author", "Author"),
         C("after_unsealing", "After unsealing", "yes_no"), C("judgments", "Judgments", "whole")], [],
    ),
    Table(
        "sensitivity", "The primary test with and without the exclusions",
        [C("exclusions", "Exclusions applied"), *PLANNED], [],
    ),
    Table("conditions", "Conditions", [C("name", "Condition"), C("model", "Model"), C("prompt", "System message"),
                                       C("steering", "Steering")], []),
]
# fmt: on
TABLES = {table.key: table for table in _TABLES}
