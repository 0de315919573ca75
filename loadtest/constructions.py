"""Precision and recall of the constructions beyond the paper's, by flag."""

import csv
import hashlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import click

import aspectual
from aspectual.schema.candidate import EXTENDED_FLAGS, Flag

LABELS = Path(__file__).with_name("construction_labels.csv")
BY_LINE = aspectual.ReadOptions(sentence_per_line=True)
NO_ANCHORS = ("be", "have", "do", "get", "say")
PERSONS = ("i", "we", "you", "he", "she", "who")

Findings = set[tuple[object, ...]]
"""Each starts with its flag."""


class Node(NamedTuple):
    """The columns of a CoNLL-U word."""

    id: str
    form: str
    lemma: str
    upos: str
    xpos: str
    features: str
    head: str
    relation: str
    enhanced: str
    other: str


@click.command()
@click.argument("texts", type=Path)
@click.argument("treebank", type=Path)
def main(texts: Path, treebank: Path) -> None:
    """Score on the labelled sentences in TEXTS, and on every verb of a CoNLL-U TREEBANK.

    TEXTS is the output of `training.early_exit.texts`. A treebank has few aspectual verbs, so
    each of its verbs is taken for an anchor. Its trees do not mark prepositional objects.
    """
    with aspectual.connect() as client:
        print_scores("Model-labelled", *find_on_labels(client, texts))
        print_scores("Treebank", *find_on_trees(client, treebank))


def find_on_labels(client: aspectual.Client, texts: Path) -> tuple[Findings, Findings]:
    """Return the flags found in the labelled sentences, and their labels."""
    labels = {row["sentence"]: row["flag"] for row in csv.DictReader(LABELS.open())}
    sentences = {
        text: labels[key]
        for path in texts.glob("unseen-*.txt")
        for text in path.read_text(encoding="utf-8").splitlines()
        if (key := hashlib.sha256(text.encode()).hexdigest()[:12]) in labels
    }
    order = list(sentences)
    found = client.extract(order, options=BY_LINE)
    return (
        {(flag, order[each.source["index"]]) for each in found for flag in each.flags},
        {(flag, text) for text, flag in sentences.items()},
    )


def find_on_trees(client: aspectual.Client, treebank: Path) -> tuple[Findings, Findings]:
    """Return the (flag, sentence, verb, object) that were found, and those of the trees."""
    found, expected = set(), set()
    for block in treebank.read_text(encoding="utf-8").strip().split("\n\n"):
        lines = block.splitlines()
        text = next(line for line in lines if line.startswith("# text =")).partition("=")[2]
        nodes = [Node(*line.split("\t")) for line in lines if line.split("\t")[0].isdigit()]
        verbs = {node.id: node for node in nodes if is_anchor(node)}
        expected |= {(flag, text, *pair) for flag, *pair in iter_displaced_objects(nodes, verbs)}
        forms = {verb.form for verb in verbs.values()}
        for each in client.extract(text, verbs=[v.lemma for v in verbs.values()], options=BY_LINE):
            verb = (each.verb or each.anchor).text
            if each.object and verb in forms:
                found |= {(flag, text, verb, each.object.text) for flag in each.flags}
    return {each for each in found if each[0] != Flag.PREPOSITIONAL}, expected


def is_anchor(node: Node) -> bool:
    """Whether a word is a full verb that could be asked for."""
    from lemminflect import getAllInflections

    is_known = node.lemma.isalpha() and bool(getAllInflections(node.lemma, upos="VERB"))
    return node.upos == "VERB" and is_known and node.lemma not in NO_ANCHORS


def iter_displaced_objects(
    nodes: list[Node], verbs: dict[str, Node]
) -> Iterator[tuple[Flag, str, str]]:
    """Yield (flag, verb, object). Enhanced dependencies reach through pronouns and conjunctions."""
    for verb in verbs.values():
        for node in nodes:
            arcs = node.enhanced.split("|")
            if f"{verb.id}:nsubj:pass" in arcs and node.form.lower() not in PERSONS:
                yield Flag.PASSIVE, verb.form, node.form
            if f"{verb.id}:obj" in arcs and node.head != verb.id and int(node.id) > int(verb.id):
                yield Flag.CONJUNCT, verb.form, node.form
        relations = {node.relation for node in nodes if node.head == verb.id}
        if verb.relation == "acl" and verb.xpos == "VBN" and not relations & {"aux", "nsubj"}:
            yield Flag.PASSIVE, verb.form, nodes[int(verb.head) - 1].form
        if fronted := find_fronted_object(nodes, verb):
            yield Flag.FRONTED_OBJECT, verb.form, fronted.form


def find_fronted_object(nodes: list[Node], verb: Node) -> Node | None:
    """Return an object before its verb, or the noun of a relative clause that lacks one."""
    dependents = [node for node in nodes if node.head == verb.id]
    clause = nodes[int(verb.head) - 1] if verb.relation == "xcomp" else verb
    noun = nodes[int(clause.head) - 1] if clause.relation.endswith("relcl") else None
    for node in dependents:
        if node.relation == "obj":
            is_pronoun = noun is not None and node.xpos in ("WDT", "WP", "IN")
            return None if int(node.id) > int(verb.id) else noun if is_pronoun else node
    own = [node for node in nodes if node.head in (verb.id, clause.id)]
    has_subject = any(node.relation == "nsubj" for node in own)
    is_full = any(node.relation in ("xcomp", "ccomp", "aux:pass") for node in dependents)
    has_pronoun = any(node.xpos.startswith("W") for node in own)
    return noun if has_subject and not is_full and not has_pronoun else None


def print_scores(title: str, found: Findings, expected: Findings) -> None:
    """Print each flag's figures, and those of all together."""
    print(title)
    for flags in [*({flag} for flag in sorted(EXTENDED_FLAGS)), EXTENDED_FLAGS]:
        ours, theirs = ({each for each in side if each[0] in flags} for side in (found, expected))
        if ours and theirs:
            right, name = len(ours & theirs), "all" if len(flags) > 1 else min(flags)
            print(f"  {name:16}precision {right}/{len(ours)}, recall {right}/{len(theirs)}")


if __name__ == "__main__":
    main()
