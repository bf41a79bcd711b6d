// The page of `profgate convert --format html`.
import "../widgets/theme.css";
import "./page.css";
import { unpackRecording } from "../profile/recording";
import { element } from "../widgets/dom";
import { RecordingView } from "./recording-view";

async function start(main: HTMLElement): Promise<void> {
  const data = document.getElementById("recording");
  const recording = await unpackRecording(data?.textContent ?? "");
  data?.remove();
  document.title = `${recording.title} · profgate`;
  main.replaceChildren();
  if (recording.profiles.length) new RecordingView(main, recording);
  else main.append(element("p", { class: "empty" }, "This recording holds no samples."));
}

const main = document.querySelector("main");
if (main) {
  start(main).catch((cause: Error) => {
    const text = `This page cannot be shown: ${cause.message}. Convert the recording again.`;
    main.replaceChildren(element("p", { class: "empty", role: "alert" }, text));
  });
}
