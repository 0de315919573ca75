"""Real models of each type, on a few short sentences."""

import csv
import json
import math

import pytest
import torch
import transformers
from msgspec.structs import replace

from aspectual.candidates.files import write_candidates
from aspectual.errors import InputError, ModelError
from aspectual.evaluation import compute_surprisal, evaluate, predict, read_predictions
from aspectual.evaluation.models import create_predictor
from aspectual.evaluation.models.causal import CausalModel
from aspectual.evaluation.models.instruction import InstructionModel
from aspectual.evaluation.models.loader import load_model, read_model_type
from aspectual.evaluation.models.masked import score_masked_events
from aspectual.evaluation.prompts import build_prompt
from aspectual.schema.candidate import Context
from tests.evaluation.support import make_candidate, run_evaluate

CAUSAL, MASKED = "distilbert/distilgpt2", "FacebookAI/roberta-base"
NLI = "cross-encoder/nli-MiniLM2-L6-H768"
ENCODER_DECODER, CHAT = "google/flan-t5-small", "HuggingFaceTB/SmolLM2-135M-Instruct"
PROMPT = build_prompt(make_candidate("a", "She *began* the book."))


def load_on_cpu(name):
    return load_model(name, read_model_type(name), torch.device("cpu"))


@pytest.fixture(scope="module")
def causal_model():
    return load_on_cpu(CAUSAL)


@torch.inference_mode()
def compute_log_probability(model, text):
    token_ids = model.create_tensor([model.tokenizer.encode("<|endoftext|>" + text)])
    return -float(model.network(token_ids, labels=token_ids).loss) * (token_ids.shape[1] - 1)


@pytest.mark.parametrize("name", [CAUSAL, MASKED])
def test_language_model_recovers_events_without_seeing_the_verb(name):
    candidates = [
        make_candidate("book", "She *finished* [reading] the novel."),
        make_candidate("other verb", "She *finished* [photographing] the novel."),
        make_candidate("wine", "He *finished* the wine."),
        make_candidate("passive", "The wine was *finished*.", flags=["passive"]),
    ]
    book, other, wine, passive = predict(name, candidates, events="reading,drink,knit")
    assert (book.list_lemmas()[0], book.label) == ("read", "entail")
    assert (other.events, other.label) == (book.events, "contradict")
    assert book.hypothesis_score > other.hypothesis_score
    assert wine.list_lemmas()[0] == wine.object_alone.list_lemmas()[0] == "drink"
    assert passive.is_empty


def test_cached_scores_share_the_scale_of_later_ones():
    predictor = create_predictor(CAUSAL, device="cpu")
    predictor.load()
    candidates = [make_candidate("a"), make_candidate("b", "She *began* [reciting] the book.")]
    events = ["read", "write"]
    list(predictor.predict(candidates[:1], events, use_context=False))
    (prediction,) = predictor.predict(candidates[1:], events, use_context=False)
    (expected,) = predict(CAUSAL, candidates[1:], events=events, device="cpu")
    assert prediction.hypothesis_score == pytest.approx(expected.hypothesis_score, abs=1e-3)


def test_causal_scores_are_sentence_log_probabilities(causal_model):
    lemmas = ["read", "memorise", "put up"]
    scores = CausalModel(causal_model).score_events({PROMPT: lemmas})[PROMPT]
    offsets = [
        scores[lemma] - compute_log_probability(causal_model, PROMPT.fill(lemma).hypothesis)
        for lemma in lemmas
    ]
    assert offsets == pytest.approx([offsets[0]] * 3, abs=1e-3)


def test_masked_scores_are_fill_mask_probabilities():
    model = load_on_cpu(MASKED)
    fill = transformers.pipeline("fill-mask", model.network, tokenizer=model.tokenizer, device=-1)
    filled = fill("She began <mask> the book.", targets=[" reading", " writing"])
    expected = {result["token_str"].strip(): result["score"] for result in filled}
    scores = score_masked_events(model, {PROMPT: ["read", "write", "memorise"]})[PROMPT]
    assert math.exp(scores["read"]) == pytest.approx(expected["reading"], rel=0.01)
    assert math.exp(scores["write"]) == pytest.approx(expected["writing"], rel=0.01)
    assert scores["memorise"] < scores["write"]


def test_surprisal_covers_coerced_sentence_and_controls(causal_model):
    candidates = [
        make_candidate("past", "The author *began* [writing] the manuscript, before dawn."),
        make_candidate("perfect", "He had just *finished* the ale.", {"drinking": 0.9}),
        make_candidate("progressive", "She is *finishing* the novel."),
        make_candidate("no object", "She *began* [laughing]."),
    ]
    past, perfect, progressive = compute_surprisal(CAUSAL, candidates, device="cpu")

    def compute_bits(text, word):
        scores = [compute_log_probability(causal_model, part) for part in (text, f"{text} {word}")]
        return pytest.approx((scores[0] - scores[1]) / math.log(2), abs=0.01)

    for condition, verbs in {
        "coerced": "began",
        "simple": "wrote",
        "explicit": "began writing",
    }.items():
        assert past[f"{condition}_object"] == compute_bits(f"The author {verbs} the", "manuscript")
        assert past[f"{condition}_next"] == compute_bits(
            f"The author {verbs} the manuscript,", "before"
        )
    assert (perfect["simple_sentence"], perfect["coerced_next"]) == (
        "He had just drunk the ale.",
        None,
    )
    assert (
        progressive["simple_sentence"]
        == f"She is {progressive['event'].removesuffix('e')}ing the novel."
    )
    assert progressive["explicit_object"] is None


def test_command_compares_contexts_and_writes_surprisals(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    contexts = {
        "writing": "Ann is a novelist. She writes every day, and she loves writing.",
        "reading": "Ann went to the library. She reads every day, and she loves reading.",
    }
    candidates = [
        make_candidate(verb, f"She *began* [{verb}] the book.", context=Context([text], []))
        for verb, text in contexts.items()
    ]
    write_candidates(candidates, "c.jsonl")
    options = ["--model", CAUSAL, "--events=read,write", "--context", "--surprisal=s.csv", "--json"]
    without_context, with_context, *_ = json.loads(run_evaluate("c.jsonl", *options).stdout)
    assert (without_context["value"], with_context["value"]) == (0.5, 1)
    assert with_context["differences"][CAUSAL]["value"] == 0.5
    assert len(read_predictions("predictions/distilbert--distilgpt2--context.jsonl")) == 2
    rows = list(csv.DictReader((tmp_path / "s.csv").read_text("utf-8-sig").splitlines()))
    assert [row["model"] for row in rows] == [CAUSAL] * 2 + [f"{CAUSAL}+context"] * 2
    assert rows[0]["coerced_object"] == rows[1]["coerced_object"] != rows[3]["coerced_object"]


def test_command_runs_nli_classifier_and_rescores_its_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    opposite = {"premise": "She began the book.", "hypothesis": "Nobody ever opened the book."}
    candidates = [
        make_candidate("same"),
        make_candidate("long", "It rained. " * 300 + "She *began* [reading] the book."),
        replace(make_candidate("opposite"), **opposite),
        make_candidate("unjudged"),
    ]
    write_candidates(candidates, "c.jsonl")
    labels = {"same": "entail", "long": "entail", "opposite": "contradict"}
    rows = [f"{item},{rater},{label}" for item, label in labels.items() for rater in "xy"]
    (tmp_path / "j.csv").write_text("\n".join(["item,rater,label", *rows]))

    def list_results(*options):
        results = json.loads(
            run_evaluate("c.jsonl", "--judgments=j.csv", "--json", *options).stdout
        )
        return [(result["measure"], result["value"], result["baselines"]) for result in results]

    expected = list_results("--model", NLI)
    path = tmp_path / "predictions" / "cross-encoder--nli-MiniLM2-L6-H768.jsonl"
    predictions = read_predictions(path)
    assert predictions.keys() == labels.keys()
    assert (predictions["same"].label, predictions["opposite"].label) == ("entail", "contradict")
    assert "object alone, same model" in expected[0][2]
    assert list_results("--predictions", path) == expected
    assert "pass --force" in run_evaluate("c.jsonl", "--model", NLI, exit_code=1).stderr

    with pytest.raises(InputError, match="applies to no candidate"):
        evaluate([make_candidate("a", "I *began* it.")], models=NLI, output=path.parent, force=True)
    assert read_predictions(path) == predictions


@pytest.mark.parametrize("name", [ENCODER_DECODER, CHAT])
def test_instruction_model_answers_both_tasks(name):
    candidates = [make_candidate("nli"), make_candidate("explicit", "He *finished* the wine.")]
    pair, sentence = predict(name, candidates, events="read,drink", ask=True)
    assert sum(pair.probabilities.values()) == pytest.approx(1, abs=1e-4)
    assert pair.label == max(pair.probabilities, key=pair.probabilities.get)
    assert sentence.has_implicit_verb is not None
    assert pair.list_lemmas() == ["read", "drink"]


@pytest.mark.parametrize("name", [ENCODER_DECODER, CHAT])
def test_instruction_scores_are_answer_log_probabilities(name):
    model, lemmas = load_on_cpu(name), {"read": "reading", "memorise": "memorising"}
    question = (
        'Sentence: She began the book.\nWhich verb is left unsaid after the word "began"?'
        " Answer with one verb in its -ing form."
    )

    @torch.inference_mode()
    def compute_probability(answer):
        labels = answer_ids = model.tokenizer.encode(answer, add_special_tokens=False)
        input_ids = model.tokenizer.encode(question)
        if name == CHAT:
            messages = [{"role": "user", "content": question}]
            encoded = model.tokenizer.apply_chat_template(messages, add_generation_prompt=True)
            input_ids = encoded["input_ids"] + answer_ids
            labels = [-100] * len(encoded["input_ids"]) + answer_ids
        loss = model.network(torch.tensor([input_ids]), labels=torch.tensor([labels])).loss
        return math.exp(-float(loss) * len(answer_ids))

    scores = InstructionModel(model).score_events({PROMPT: list(lemmas)})[PROMPT]
    for lemma, answer in lemmas.items():
        expected = compute_probability(answer) + compute_probability(answer.capitalize())
        assert scores[lemma] == pytest.approx(math.log(expected), abs=1e-3)


@pytest.mark.parametrize(
    ("name", "message"),
    [(CAUSAL, "has no chat template"), ("google-t5/t5-small", "does not follow instructions")],
)
def test_model_without_instruction_tuning_is_not_asked(name, message):
    with pytest.raises(ModelError, match=message):
        predict(name, [], ask=True)


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"architectures": ["BertForSequenceClassification"]}, "has the labels 'LABEL_0'"),
        ({"architectures": ["BertForTokenClassification"]}, "expected an NLI classifier"),
        ({"model_type": "custom", "auto_map": {"AutoConfig": "custom.Config"}}, "custom code"),
    ],
)
def test_unsupported_model_is_rejected_without_running_its_code(tmp_path, config, message):
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "bert"} | config))
    (tmp_path / "custom.py").write_text(f"open({str(tmp_path / 'marker')!r}, 'w')")
    with pytest.raises(ModelError, match=message):
        create_predictor(str(tmp_path))
    assert not (tmp_path / "marker").exists()


def test_classifier_without_trained_head_is_rejected(tmp_path):
    labels = {0: "ENTAILMENT", 1: "neutral", 2: "contradiction"}
    sizes = {"hidden_size": 4, "num_hidden_layers": 1, "num_attention_heads": 1}
    config = transformers.BertConfig(vocab_size=9, intermediate_size=4, id2label=labels, **sizes)
    transformers.BertModel(config).save_pretrained(tmp_path)
    path = tmp_path / "config.json"
    path.write_text(path.read_text().replace("BertModel", "BertForSequenceClassification"))
    with pytest.raises(ModelError, match="lacks the weights 'classifier"):
        predict(str(tmp_path), [])
