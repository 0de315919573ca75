"""The server's size limits. The proto's `Limits` says what each one means."""

from aspectual.v1 import aspectual_pb2 as pb

LIMITS = pb.Limits(
    message_bytes=4 * 2**20,
    passages=10_000,
    passage_characters=1_000_000,
    sentence_characters=5_000,
    sentence_anchors=32,
    verbs=64,
    streams=256,
    sentences=50_000,
)
