"""The sections that every question fills. Several questions share each table, and each keeps its own files."""

from collections import defaultdict
from dataclasses import replace

from analysis.number_text import counted, p_statement, percent
from analysis.plan import ALL, predictor_words
from analysis.report import plots
from analysis.report.catalogue import TABLES
from analysis.report.document import Block, Column, Figure, Section, Table
from analysis.report.labels import short_names
from analysis.report.tables import Maker, Row, each_question
from analysis.scores import LENGTH

TITLES = {
    "prediction": "Prediction",
    "preferences": "Preferences",
    "ranking": "Ranking",
    "reliability": "Agreement between raters",
    "checks": "Checks on the rating",
}
# Across questions, these tables show the rows that pool this field, and fold the rest away.
POOLED_FIRST = {"agreement_by_gap": "comparison", "reliability": "comparison", "position_bias": "rater"}
FOLDED_ACROSS_QUESTIONS = {"inter_rater"}


def question_sections(results: Row, maker: Maker) -> tuple[list[Section], list[Block]]:
    """The sections that apply, and each question's own tables and figures, whether or not a section shows them."""
    parts = each_question(results)
    names = short_names(results["conditions"])
    found: dict[str, list[tuple[str, Block]]] = defaultdict(list)
    everything = []
    for number, part in enumerate(parts, 1):
        own = replace(maker, question=part["question"], prefix=f"q{number}_" if number > 1 else "")
        for section, blocks in _sections(part, results["predictor"], own, names).items():
            for block in blocks:
                everything.append(_titled(block, part["question"]) if len(parts) > 1 else block)
                if isinstance(block, Table | Figure):
                    block = replace(block, key=block.key.removeprefix(own.prefix))
                if _applies(section, block, part, results):
                    found[section].append((part["question"], block))
    titles = TITLES | ({"prediction": "Length"} if _only_length(results) else {})
    sections = [
        Section(key, title, _together(found[key], results) if len(parts) > 1 else [block for _, block in found[key]])
        for key, title in titles.items()
    ]
    return sections, everything


def not_reported(results: Row) -> list[str]:
    """Why a reader will not find what other studies report."""
    if not each_question(results):
        return []
    part = each_question(results)[0]
    notes = [note for key, note in part["notes"].items() if key in part and not part[key]]
    if not part["adjusted_ranking"]["conditions"] and len(results["conditions"]) > 2:
        notes.append(part["adjusted_ranking"]["note"])
    notes = [note for note in notes if note and note != part["ranking"]["note"]]
    return [f"Not reported. {' '.join(notes)}"] if notes else []


def _only_length(part: Row) -> bool:
    """Every study records its responses' lengths, even one that predicts nothing."""
    return not part["agreement_by_gap"] and [other["predictor"] for other in part["other_predictors"]] == [LENGTH]


def _applies(section: str, block: Block, part: Row, results: Row) -> bool:
    if section == "ranking":  # Of two conditions, it would only repeat their comparison.
        return len(results["conditions"]) > 2 or bool(part["adjusted_ranking"]["conditions"])
    if isinstance(block, Table) and block.key == "circular":
        return any(row["triples"] for row in block.rows)
    if isinstance(block, Table) and block.key.endswith("_by_rater"):
        return results["counts"]["raters"] > 1 or part["counts"]["raters"] > 1
    return True


def _titled(block: Block, question: str) -> Block:
    return replace(block, title=f"{block.title}, on “{question}”") if isinstance(block, Table | Figure) else block


def _together(found: list[tuple[str, Block]], results: Row) -> list[Block]:
    """One table for all questions. Figures are the primary question's, since the forest plot has every question."""
    alike: dict[tuple[type, str], list[tuple[str, Block]]] = defaultdict(list)
    for question, block in found:
        alike[type(block), block.key if isinstance(block, Table | Figure) else str(block)].append((question, block))
    blocks: list[Block] = []
    for each in alike.values():
        questions, first = [question for question, _ in each], each[0][1]
        if isinstance(first, Table):
            blocks += _one_table([(question, table) for question, table in each if isinstance(table, Table)])
        elif isinstance(first, Figure):
            leading = each_question(results)[0]["question"]
            blocks += [_titled(first, leading)] if questions[0] == leading else []
        elif len(questions) == len(each_question(results)):
            blocks.append(first)
        else:
            blocks.append(f"On “{'”, “'.join(questions)}”: {first}")
    return blocks


def _one_table(tables: list[tuple[str, Table]]) -> list[Block]:
    first = tables[0][1]
    # A question's caption is the catalogue's, followed by any note of its own.
    usual = TABLES[first.key].caption if first.key in TABLES else first.caption
    notes = [
        f"On “{name}”: {table.caption.removeprefix(usual).strip()}" for name, table in tables if table.caption != usual
    ]
    whole = replace(
        first,
        key=f"all_{first.key}",
        columns=[Column("question", "Question"), *first.columns],
        rows=[row for _, table in tables for row in table.rows],
        caption=" ".join([usual, *notes]).strip(),
        folded=first.folded or first.key in FOLDED_ACROSS_QUESTIONS,
    )
    if not (field := POOLED_FIRST.get(first.key)):
        return [whole]
    pooled = replace(
        whole,
        key=f"{whole.key}_pooled",
        columns=[replace(column, csv_only=True) if column.key == field else column for column in whole.columns],
        rows=[row for row in whole.rows if row[field] == ALL],
    )
    if len({row[field] for row in whole.rows}) <= 2:  # The one comparison or rater would repeat the pooled rows.
        return [pooled]
    return [pooled, replace(whole, title=f"{whole.title}, by {field}", folded=True)]


def _sections(part: Row, predictor: str | None, maker: Maker, names: dict[str, str]) -> dict[str, list[Block]]:
    disputes = [pair | judgment for pair in part["disagreements"] for judgment in pair["judgments"]]
    raters = maker.tables(part, "reliability", "inter_rater", "disagreement_summary")
    raters += maker.table("disagreements", disputes, part["notes"].get("disagreements", ""))
    return {
        "prediction": _prediction(part, predictor, maker),
        "preferences": _preferences(part, maker, names),
        "ranking": _ranking(part, maker, names),
        "reliability": raters,
        "checks": maker.tables(part, "position_bias", "circular", "time"),
    }


def _prediction(part: Row, predictor: str | None, maker: Maker) -> list[Block]:
    words = predictor_words(predictor)
    blocks = list[Block]()
    if _only_length(part):
        blocks.append(
            "Did raters favour longer responses? Agreement is how often they chose the longer one, ties aside, and the "
            "gap is the difference in characters. Chance is 50%."
        )
    if part["agreement_curve"]:
        blocks.append(
            f"In each pair, the response that is higher on {words} is predicted to win, and the gap is by how much it "
            "is higher. Agreement is how often raters chose that response, ties aside. Chance is 50%."
        )
        blocks.append(plots.agreement_figure(maker.prefix + "agreement", part["agreement_curve"], words))
    blocks += [_against_length(row, words) for row in part["rivals"] if row["rival"] == LENGTH and row["n"]]
    if missing := sum(row["no_prediction"] for row in part["agreement_by_gap"][:1]):
        blocks.append(
            f"With equal or missing scores there is no prediction. This leaves out {counted(missing, 'judgment')}."
        )
    blocks += maker.tables(part, "agreement_by_gap", "rivals", "trend", "agreement_by_rater", "agreement_curve")
    for number, other in enumerate(part["other_predictors"], 1):
        variant = maker.variant(f"rival{number}", f"predictor: {other['predictor']}")
        blocks += variant.tables(other, "agreement_by_gap", "agreement_by_rater", "trend")
    for number, model in enumerate(part["by_model"], 1):
        blocks += maker.variant(f"model{number}", f"model: {model['model']}").tables(
            model, "agreement_by_gap", "preference"
        )
    return blocks


def _against_length(row: Row, words: str) -> str:
    verdict = "did better than" if row["difference"] > 0 else "did worse than"
    if row["p_case"] > 0.05:
        verdict = "was not clearly different from"
    return (
        f"As a predictor, {words} {verdict} simply picking the longer response: {percent(row['share'])} against "
        f"{percent(row['rival_share'])} agreement ({p_statement(row['p_case'])})."
    )


def _preferences(part: Row, maker: Maker, names: dict[str, str]) -> list[Block]:
    pooled = [row for row in part["preference"] if row["rater"] == ALL]
    if not pooled:
        return [part["notes"]["counts"]]
    figure = plots.preference_figure(maker.prefix + "preferences", pooled, names)
    return [figure, *maker.table("preference", pooled), *maker.table("preference_by_rater", part["preference"])]


def _ranking(part: Row, maker: Maker, names: dict[str, str]) -> list[Block]:
    plain, adjusted = part["ranking"], part["adjusted_ranking"]
    if not plain["conditions"]:
        return [plain["note"]] if part["counts"]["judgments"] else []
    return [
        plots.ranking_figure(maker.prefix + "ranking", plain["conditions"], adjusted["conditions"], names),
        *maker.table("ranking", plain["conditions"]),
        *filter(None, [plain["note"]]),
        *maker.table("adjusted_ranking", adjusted["conditions"], adjusted["note"]),
        *maker.table("style_effects", adjusted["effects"]),
    ]
