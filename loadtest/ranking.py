"""The sustained speed of Rank through gRPC, and the CPU time that the server's processes use."""

import random

import click
import grpc
from more_itertools import chunked

import aspectual
from aspectual.rpc.ranking import build_premise
from aspectual.v1 import aspectual_pb2 as pb
from aspectual_server.service import SERVICE_NAME
from loadtest.sustained import measure_stream, run_server

_PREMISES_PER_REQUEST = {"cpu": 32, "cuda": 256}


@click.command()
@click.argument("paths", nargs=-1, required=True)
@click.option("--device", default="auto", help="The server's device: auto, cpu or cuda.")
@click.option("--seconds", default=20.0, help="The duration, after a warm-up of a quarter of it.")
@click.option("--candidates", "are_candidates", is_flag=True, help="PATHS are candidate files.")
def main(paths: tuple[str, ...], device: str, seconds: float, are_candidates: bool) -> None:
    """Extract the candidates of the corpus in PATHS, and rank them in a loop with their context.

    Every candidate counts, including those that the rules exclude without running the network.
    """
    with run_server("aspectual_server", f"--device={device}") as (address, server):
        with aspectual.connect(address) as client:
            batch_size = _PREMISES_PER_REQUEST[client.info().device]
            if are_candidates:
                candidates = [c for path in paths for c in aspectual.read_candidates(path)]
            else:
                candidates = list(client.extract_paths(paths))
        premises = list(map(build_premise, candidates))
        random.Random(0).shuffle(premises)
        batches = list(chunked(premises, batch_size))
        requests = [pb.RankRequest(premises=batch).SerializeToString() for batch in batches]
        stream = grpc.insecure_channel(address).stream_stream(f"/{SERVICE_NAME}/Rank")
        list(stream(iter(requests[:1])))  # the model loads on first use
        count, elapsed, server_seconds, worker_seconds = measure_stream(
            stream, requests, list(map(len, batches)), seconds, server
        )
    print(f"{count / elapsed:,.0f} candidates/s for {elapsed:.0f} s, from {len(premises):,}")
    print(f"the server's process: {1000 * server_seconds / count:.3f} ms of CPU a candidate")
    print(f"the workers: {1000 * worker_seconds / count:.3f} ms of CPU a candidate")


if __name__ == "__main__":
    main()
