// The traffic of `python -m loadtest.load`, which sets the environment.
import { SharedArray } from "k6/data";
import execution from "k6/execution";
import { Counter, Trend } from "k6/metrics";
import grpc from "k6/net/grpc";

const [rate, callSize, streams, seconds] = ["RATE", "CALL_SIZE", "STREAMS", "SECONDS"].map((name) =>
  Number(__ENV[name]),
);
const sentences = new SharedArray("sentences", () => JSON.parse(open(__ENV.SENTENCES)));
const service = "aspectual.v1.AspectualService";
const latency = new Trend("latency");
const [answered, shed, failed, streamed] = ["answered", "shed", "failed", "streamed"].map(
  (name) => new Counter(name),
);

export const options = { scenarios: {}, summaryTrendStats: ["p(50)", "p(95)", "p(99)"] };
if (rate) {
  options.scenarios.unary = {
    executor: "constant-arrival-rate", // open loop: a slow server does not slow the arrivals
    exec: "unary",
    rate,
    duration: `${seconds}s`,
    preAllocatedVUs: Math.min(2 * rate, 600),
  };
}
if (streams) {
  options.scenarios.stream = {
    executor: "per-vu-iterations",
    exec: "stream",
    vus: streams,
    maxDuration: `${seconds}s`,
    gracefulStop: "0s",
  };
}

const client = new grpc.Client();
client.load(["../proto"], "aspectual/v1/aspectual.proto");
const passage = (index) => ({ text: sentences[index % sentences.length], oneSentence: true });
let isConnected = false;

function connect() {
  if (!isConnected) client.connect(__ENV.ADDRESS, { plaintext: true });
  isConnected = true;
}

export function unary() {
  connect();
  const started = Date.now();
  const first = execution.scenario.iterationInTest * callSize;
  const passages = Array.from({ length: callSize }, (_, index) => passage(first + index));
  const { status } = client.invoke(`${service}/Extract`, { passages });
  if (status === grpc.StatusOK) {
    latency.add(Date.now() - started);
    answered.add(1);
  } else {
    (status === grpc.StatusResourceExhausted ? shed : failed).add(1);
  }
}

// The streams together keep the same work in flight, however many they are.
export function stream() {
  connect();
  const [size, inFlight] = [4, Math.ceil(128 / streams)];
  const call = new grpc.Stream(client, `${service}/ExtractStream`);
  let next = execution.scenario.iterationInTest * Math.floor(sentences.length / streams);
  const send = () => call.write({ passages: Array.from({ length: size }, () => passage(next++)) });
  call.on("data", (response) => {
    streamed.add(response.results.length);
    send();
  });
  call.on("error", (error) => error.code === 1 || failed.add(1)); // 1 is the test's own end
  for (let sent = 0; sent < inFlight; sent++) send();
}

export function handleSummary(data) {
  return { stdout: JSON.stringify(data.metrics) };
}
