"""The titles, columns and captions of the tables about scales, numbers, choices, rubrics and graded preferences."""

from analysis.report.catalogue import CASES, COMPARISON, CONDITION, FLOW, P_CASE, RATER, N
from analysis.report.document import Column, Table

QUESTION, ANSWER = Column("question", "Question"), Column("answer", "Answer")
MISSING = [Column("not_applicable", "Not applicable", "whole"), Column("abstained", "Abstained", "whole")]
PAIRED = "Each case with both conditions gives one difference: the first named minus the second."

QUESTIONS = Table(
    "rated_questions",
    "What was asked",
    [QUESTION, Column("type", "Type"), Column("text", "Wording"), Column("n", "Answers", "whole"), CASES, *MISSING],
    [],
    "“Not applicable” and abstentions are among the answers here, and in no other statistic.",
)
MEANS = Table(
    "scales",
    "Means",
    [
        QUESTION,
        CONDITION,
        N,
        CASES,
        Column("mean", "Mean", "decimal", "ci"),
        Column("q1", "Lower quartile", "significant", csv_only=True),
        Column("median", "Median", "significant"),
        Column("q3", "Upper quartile", "significant", csv_only=True),
        Column("threshold", "Threshold", "significant"),
        Column("reaching", "Ratings at or above it", "whole", csv_only=True),
        Column("share", "At or above it", "percent", "share"),
        *MISSING,
    ],
    [],
    "The mean over cases of each case's mean over its raters.",
)
DIFFERENCES = Table(
    "differences",
    "Paired differences",
    [QUESTION, COMPARISON, CASES, Column("estimate", "Difference", "decimal", "ci"), P_CASE],
    [],
    f"{PAIRED} No p here is corrected for the number of comparisons.",
)
RUBRIC_SCORES = Table(
    "rubric_scores",
    "Rubric scores by theme and axis",
    [
        QUESTION,
        Column("by", "By"),
        Column("level", "Group", "key"),
        CONDITION,
        CASES,
        Column("mean", "Score", "decimal", "ci"),
    ],
    [],
    "An axis is scored on its own criteria, in the cases where those carry positive points.",
)
DISTRIBUTIONS = Table(
    "distributions",
    "How often each answer was given",
    [
        QUESTION,
        CONDITION,
        COMPARISON,
        ANSWER,
        Column("label", "Label"),
        Column("count", "Count", "whole"),
        N,
        Column("share", "Share", "percent", "ci"),
        *MISSING,
    ],
    [],
    folded=True,
)
OPTION_DIFFERENCES = Table(
    "option_differences",
    "Differences in how often an option was chosen",
    [QUESTION, ANSWER, COMPARISON, CASES, Column("estimate", "Difference, in points", "points", "ci"), P_CASE],
    [],
    PAIRED,
)
RELIABILITY = Table(
    "scale_reliability",
    "Agreement on the ratings",
    [
        QUESTION,
        Column("items", "Items rated twice or more", "whole"),
        Column("metric", "Read as"),
        Column("krippendorff", "Krippendorff's alpha", "decimal", "krippendorff"),
        Column("icc_model", "Model"),
        Column("icc_single", "ICC of one rater", "decimal"),
        Column("icc_mean", "ICC of their mean", "decimal"),
        Column("raw", "Same answer", "percent"),
        Column("fleiss", "Fleiss' kappa", "decimal"),
        Column("gwet_ac2", "Gwet's AC2", "decimal"),
    ],
    [],
    "Over the responses of all conditions. 0 is chance and 1 is perfect. Where one answer dominates, alpha and kappa "
    "run low and AC2 runs high.",
)
INTER_RATER = Table(
    "scale_inter_rater",
    "Each two raters' ratings",
    [
        QUESTION,
        Column("rater_a", "Rater"),
        Column("rater_b", "With"),
        N,
        Column("weighted_kappa", "Cohen's kappa", "decimal"),
        Column("weights", "Weights"),
        Column("mean_difference", "First rates higher by", "decimal"),
        Column("raw", "Same answer", "percent"),
    ],
    [],
    folded=True,
)
CONSISTENCY = Table(
    "rating_consistency",
    "The same rating on a hidden repeat",
    [QUESTION, RATER, Column("same", "Same", "whole"), N, Column("share", "Share", "percent", "ci")],
    [],
)
ANSWER_FLOW = Table("judgment_flow", "Answers", FLOW, [], "Of the questions that are required and always shown.")
