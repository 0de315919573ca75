import re

from aspectual.v1 import aspectual_pb2 as pb


def rank_text(client, text, **options):
    """Return the last candidate of `text`, ranked."""
    *_, candidate = client.extract([text], **options)
    return next(client.rank([candidate]))


def make_premise(text, anchor, head=None, **fields):
    """Return a premise whose anchor and object are the first occurrences of those words."""

    def find_word(word):
        start = re.search(rf"\b{word}\b", text).start()
        return pb.Word(text=word, start=start, end=start + len(word))

    return pb.Premise(
        text=text, anchor=find_word(anchor), object=head and find_word(head), **fields
    )
