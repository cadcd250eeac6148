// Shows the robot's state and passes on the person's wishes. Names reach the page only as text, never as markup.

import { watchSticks } from "./sticks.js";

const BEAT_MS = 80;
const SILENCE_MS = 1000;
const RECONNECT_MS = 1000;
const WRONG_TOKEN = 4401;
const TONES = { driving: "good", arrived: "good", manual: "wary", searching: "wary", blocked: "wary", lost: "bad", stopped: "bad" };
const JOB_NAMES = { repeat: "Repeating", home: "Homing on", lane: "Keeping lane by", fly: "Flying" };
const EMPTY_LISTS = { recordings: "No recordings yet", routes: "No routes yet", models: "No models" };

const $ = (id) => document.getElementById(id);
let socket, state, heardAt, chosenMade;
let refused = false;
let stopUnheard = false;

function connect() {
  const token = encodeURIComponent(location.hash.slice(1));
  socket = new WebSocket(`${location.protocol.replace("http", "ws")}//${location.host}/socket?token=${token}`);
  socket.binaryType = "arraybuffer";
  socket.onopen = () => stopUnheard && stop();
  socket.onmessage = ({ data }) => (typeof data === "string" ? receive(JSON.parse(data)) : draw(data));
  socket.onclose = ({ code }) => {
    state = null;
    refused = code === WRONG_TOKEN;
    if (!refused) setTimeout(connect, RECONNECT_MS);
  };
}

// `seen` lets the robot ignore input that was held up on the way.
function send(action, fields = {}) {
  if (socket.readyState === WebSocket.OPEN) socket.send(JSON.stringify({ do: action, seen: state?.clock ?? 0, ...fields }));
}

function stop() {
  stopUnheard = true;
  send("stop");
}

function beat() {
  const [forward, left] = readStick().map((position) => (position * $("power").value) / 100);
  if (state) send("beat", { forward, left });
  if (!state || performance.now() - heardAt > SILENCE_MS) showDisconnected();
}

async function draw(data) {
  const view = new Uint8Array(data)[0];
  try {
    const picture = await createImageBitmap(new Blob([data.slice(1)]));
    const canvas = $(["live", "mind"][view]);
    [canvas.width, canvas.height] = [picture.width, picture.height];
    canvas.getContext("2d").drawImage(picture, 0, 0);
    picture.close();
    if (view === 1) $("memory").hidden = !state?.run;
  } finally {
    send("shown", { view });
  }
}

function receive(news) {
  [state, heardAt] = [news, performance.now()];
  if (state.mode === "stopped") stopUnheard = false;
  if (state.files) showFiles(state.files, state.notice.made);
  showPhrases(state.phrases);
  showState(state);
  enableButtons(state);
}

function write(id, text) {
  if ($(id).textContent !== text) $(id).textContent = text;
}

function writeOrHide(id, text) {
  write(id, text || "");
  $(id).hidden = !text;
}

function showStatus(status, tone, reason, stale) {
  write("status", status);
  $("status").dataset.tone = tone ?? "";
  writeOrHide("reason", reason);
  $("views").classList.toggle("stale", stale);
}

function showDisconnected() {
  const reason = refused
    ? "This address lacks the right token. Open the whole address that retrail cockpit printed."
    : "No connection to the robot. A run started here has stopped. Trying again…";
  showStatus(refused ? "refused" : "disconnected", "bad", reason, true);
  write("timing", "");
  for (const button of document.querySelectorAll("button:not(#stop)")) button.disabled = true;
}

function statusOf({ mode, run, tick }) {
  if (mode === "stopped") return "stopped";
  if (run?.loading) return "loading";
  if (!tick) return "no picture";
  if (mode === "manual") return "manual";
  return run ? tick.status : "ready";
}

function showState(state) {
  const { tick, run, recording, teaching, notice } = state;
  const status = statusOf(state);
  const takenOver = run && state.mode === "manual" && "You have taken over. Resume hands back to the pilot.";
  const lag = state.lagging && "The connection is too slow to drive by.";
  const hung = run && !run.loading && !tick && "The pilot is not answering, so the robot has stopped.";
  const reason = state.halted || state.problem || lag || tick?.reason || takenOver || hung;
  showStatus(status, tick ? TONES[status] : "bad", reason, !tick);

  const progress = teaching ?? (run ? tick?.progress : null);
  const percent = progress == null ? "" : `${Math.round(100 * progress)}% · `;
  $("progress").value = progress ?? 0;
  write("job", run ? `${percent}${JOB_NAMES[run.job]} ${run.name}` : teaching === null ? "" : `${percent}Teaching`);
  writeOrHide("recording", recording && `● ${Math.floor(recording.seconds)} s`);
  write("timing", tick ? `${tick.rate_hz.toFixed(0)} Hz · ${Math.round(1000 * tick.delay_s)} ms` : "");
  const { vx = 0, yaw_rate: turn = 0 } = tick?.command ?? {};
  write("velocity", `${vx.toFixed(2)} m/s\n${Math.abs(turn).toFixed(2)} rad/s${turn > 0 ? " left" : turn < 0 ? " right" : ""}`);
  writeOrHide("notice", notice.text);
  $("notice").classList.toggle("bad", notice.bad);
  write("mind-title", run?.job === "fly" ? "Belief" : "Memory");
  if (!run) $("memory").hidden = true;
}

function enableButtons({ mode, run, recording, teaching }) {
  const busy = Boolean(run) || teaching !== null;
  write("record", recording ? "Finish" : "Record");
  $("record").disabled = false;
  $("name").disabled = Boolean(recording);
  $("teach").disabled = busy || Boolean(recording) || !$("recordings").value;
  $("repeat").disabled = $("home").disabled = busy || mode === "stopped" || !$("routes").value;
  $("lane").disabled = busy || mode === "stopped";
  write("fly", run?.job === "fly" ? "Tell it" : "Fly");
  $("fly").disabled = (busy && run?.job !== "fly") || mode === "stopped";
  $("resume").disabled = !(mode === "stopped" || (run && mode === "manual"));
  $("end-run").disabled = !run;
}

function showPhrases(phrases) {
  if ($("phrases").length !== phrases.length) $("phrases").replaceChildren(...phrases.map((phrase) => new Option(phrase)));
  $("fly-row").hidden = !phrases.length;
}

function showFiles(files, made) {
  for (const [kind, names] of Object.entries(files)) {
    const list = $(kind);
    const chosen = list.value;
    if (list.dataset.names !== JSON.stringify(names)) {
      list.dataset.names = JSON.stringify(names);
      const options = names.map((name) => new Option(name, name, false, name === chosen));
      list.replaceChildren(...(names.length ? options : [new Option(EMPTY_LISTS[kind], "")]));
    }
    if (made !== chosenMade && names.includes(made)) list.value = chosenMade = made;
  }
  $("lane-row").hidden = !files.models.length;
}

const readStick = watchSticks($("pad"), $("knob"), { changed: beat, stop });

// A press counts at once, and even while another finger holds the stick, when browsers send no click.
$("stop").onpointerdown = $("stop").onclick = stop;
$("resume").onclick = () => send("resume");
$("end-run").onclick = () => send("end run");
for (const [action, list] of Object.entries({ teach: "recordings", repeat: "routes", home: "routes", lane: "models" })) {
  $(action).onclick = () => send(action, { name: $(list).value });
}
$("fly").onclick = () => send(state?.run ? "intend" : "fly", { name: $("phrases").value });
$("record-form").onsubmit = (event) => {
  event.preventDefault();
  send(state?.recording ? "end recording" : "record", { name: $("name").value });
  document.activeElement.blur(); // so that the keys drive again
};
$("power").oninput = () => write("power-shown", `${$("power").value}%`);
$("power").oninput();
addEventListener("hashchange", () => location.reload());

connect();
setInterval(beat, BEAT_MS);
