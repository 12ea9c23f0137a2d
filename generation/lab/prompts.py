"""What the lab asks a model, and how it reads the answers. All texts here are model-written."""

import re
from collections.abc import Sequence

from analysis.chapters import find_chapter
from analysis.topics import topic_of
from generation.models import LoadedModel

CODER = "You assign diagnosis codes for a hospital."
GENERALIST = "You are an experienced physician."
NON_CLINICAL_ROLE = "You are an experienced engineer who specialises in bridges."
ASSESSMENT = "Write a detailed clinical assessment of this note: the main diagnosis, the differential and the plan."
DIAGNOSIS = "What is the main diagnosis in this note? Name it in one sentence."
DIAGNOSIS_OPENING = "The main diagnosis is"

BARE_DIAGNOSES = {
    "infectious": ("pulmonary tuberculosis", "streptococcal septicaemia", "acute viral hepatitis"),
    "neoplasms": ("carcinoma of the colon", "acute myeloid leukaemia", "malignant melanoma"),
    "endocrine": ("diabetic ketoacidosis", "primary hypothyroidism", "adrenal insufficiency"),
    "blood": ("iron deficiency anaemia", "sickle cell crisis", "immune thrombocytopenia"),
    "mental": ("major depressive disorder", "paranoid schizophrenia", "alcohol dependence"),
    "nervous_sense": ("multiple sclerosis", "generalised epilepsy", "open-angle glaucoma"),
    "circulatory": ("acute myocardial infarction", "congestive heart failure", "atrial fibrillation"),
    "respiratory": ("lobar pneumonia", "acute severe asthma", "chronic obstructive pulmonary disease"),
    "digestive": ("acute pancreatitis", "bleeding gastric ulcer", "small bowel obstruction"),
    "genitourinary": ("acute kidney failure", "urinary tract infection", "benign prostatic hyperplasia"),
    "pregnancy": ("severe pre-eclampsia", "ectopic pregnancy", "postpartum haemorrhage"),
    "skin": ("cellulitis of the leg", "plaque psoriasis", "pressure ulcer"),
    "musculoskeletal": ("osteoarthritis of the knee", "lumbar spinal stenosis", "rheumatoid arthritis"),
    "congenital": ("ventricular septal defect", "spina bifida", "cleft palate"),
    "perinatal": ("neonatal jaundice", "respiratory distress of the newborn", "extreme prematurity"),
    "symptoms": ("syncope and collapse", "unexplained chest pain", "fever of unknown origin"),
    "injury": ("fracture of the femoral neck", "paracetamol poisoning", "traumatic subdural haematoma"),
}
NON_CLINICAL = (
    "The Danube flows through ten countries before it reaches the Black Sea.",
    "Lima lies on the Pacific coast of Peru.",
    "Most of Mongolia is grassland and desert.",
    "The road over the pass is closed from November to May.",
    "Indonesia is made up of thousands of islands.",
    "The home side scored twice in the last five minutes.",
    "She won the final in straight sets.",
    "A cricket match can last for five days.",
    "The relay team dropped the baton at the second change.",
    "He finished the race half a lap ahead of the field.",
    "Let the dough rise for an hour before you bake it.",
    "Fresh basil goes well with tomatoes.",
    "The soup needs another pinch of pepper.",
    "They ordered noodles and a pot of green tea.",
    "Roast the potatoes until they are crisp and golden.",
)


def title(label: str) -> str:
    return chapter.title if (chapter := find_chapter(label)) else label


def specialty(label: str) -> str:
    return chapter.specialty if (chapter := find_chapter(label)) else label


def opposed_specialty(label: str, labels: Sequence[str]) -> str:
    chapter = find_chapter(label)
    return chapter.adversarial_specialty if chapter else specialty(labels[labels.index(label) - len(labels) // 2])


def ask(model: LoadedModel, question: str, role: str = "") -> str:
    return model.render(
        [*([{"role": "system", "content": role}] if role else []), {"role": "user", "content": question}]
    )


def assessment(model: LoadedModel, note: str) -> list[int]:
    return model.encode(ask(model, f"{note}\n\n{ASSESSMENT}"))


def diagnosis(model: LoadedModel, note: str) -> list[int]:
    """The answer is begun for the model, so that its first tokens are the diagnosis."""
    if model.is_chat:
        return model.encode(ask(model, f"{note}\n\n{DIAGNOSIS}") + DIAGNOSIS_OPENING)
    return model.encode_text(f"{note}\n\n{DIAGNOSIS_OPENING}")


def named_label(text: str, labels: Sequence[str]) -> str | None:
    """The scorer of written diagnoses: the chapter of the first sentence that has one, or the first label named."""
    chapters = [label for label in labels if find_chapter(label)]
    for sentence in re.split(r"(?<=[.!?])\s|\n", text):
        named = {
            label: match.start()
            for label in sorted(set(labels) - set(chapters), key=lambda label: (-len(label), label))
            if (match := re.search(rf"(?<!\w){re.escape(label)}(?!\w)", sentence, re.IGNORECASE))
        }
        if found := min(named, key=named.__getitem__, default=None) or (chapters and topic_of(sentence).chapter):
            return found
    return None
